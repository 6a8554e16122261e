//! One ceiling for all lanes.

use std::num::NonZeroU64;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::journal::{Cost, Counters};
use crate::runner::policy::Spend;

/// Limits what all lanes may spend together. Each lane's own limits hold as well.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ceilings {
    pub cost: Option<Cost>,
    pub tokens: Option<NonZeroU64>,
}

/// Adds up what the lanes have spent, and compares that with their common ceilings.
pub struct SharedBudget {
    ceilings: Ceilings,
    /// Each lane has its cost and its tokens here, including the call that is under way.
    spent: Mutex<Vec<(Cost, u64)>>,
}

impl SharedBudget {
    /// Creates a budget for this many lanes, none of which has spent anything.
    pub fn new(ceilings: Ceilings, lanes: usize) -> Self {
        Self { ceilings, spent: Mutex::new(vec![(Cost::ZERO, 0); lanes]) }
    }

    /// Returns how many lanes share the budget.
    pub fn lanes(&self) -> usize {
        self.spent().len()
    }

    /// Makes room for one more lane, and returns its place.
    pub fn add_lane(&self) -> usize {
        let mut spent = self.spent();
        spent.push((Cost::ZERO, 0));
        spent.len() - 1
    }

    /// Notes what a lane has spent. A lane's sum never falls: a call that is cut off before it is recorded has been
    /// paid for all the same.
    pub fn post(&self, lane: usize, counters: &Counters, unsettled: Spend) {
        let (cost, tokens) = &mut self.spent()[lane];
        *cost = (*cost).max(counters.cost + unsettled.cost.unwrap_or_default());
        *tokens = (*tokens).max(counters.tokens.saturating_add(unsettled.tokens));
    }

    /// Says which ceiling the lanes have reached together, if any.
    pub fn reached(&self) -> Option<String> {
        let (cost, tokens) = sum(self.spent().iter().copied());
        match (self.ceilings.cost, self.ceilings.tokens) {
            (Some(limit), _) if cost >= limit => Some(format!("Reached max cost ({cost} >= {limit})")),
            (_, Some(limit)) if tokens >= limit.get() => Some(format!("Reached max tokens ({tokens} >= {limit})")),
            _ => None,
        }
    }

    /// Returns what is left under the cost ceiling, or `None` if there is no such ceiling.
    pub fn cost_left(&self) -> Option<Cost> {
        self.ceilings.cost.map(|limit| limit.saturating_sub(self.cost()))
    }

    /// Returns what all lanes have spent, in the unit of `--max-cost`.
    pub fn cost(&self) -> Cost {
        sum(self.spent().iter().copied()).0
    }

    fn spent(&self) -> MutexGuard<'_, Vec<(Cost, u64)>> {
        self.spent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn sum(spent: impl Iterator<Item = (Cost, u64)>) -> (Cost, u64) {
    spent.fold((Cost::ZERO, 0), |all, one| (all.0 + one.0, all.1.saturating_add(one.1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_in_flight_count_for_every_lane_and_are_never_given_back() {
        let shared_budget = SharedBudget::new(Ceilings { cost: Some(Cost::cents(100)), tokens: None }, 2);
        let spend = |cents, tokens| Spend { cost: Some(Cost::cents(cents)), tokens };
        let settled = Counters { cost: Cost::cents(30), tokens: 5, ..Counters::default() };
        shared_budget.post(0, &settled, spend(20, 7));
        shared_budget.post(1, &Counters::default(), spend(49, u64::MAX));
        shared_budget.post(0, &settled, Spend::default());
        assert_eq!((shared_budget.reached(), shared_budget.cost_left()), (None, Some(Cost::cents(1))));
        shared_budget.post(shared_budget.add_lane(), &Counters::default(), spend(1, 1));
        assert_eq!(shared_budget.reached().as_deref(), Some("Reached max cost (1 >= 1)"));
    }
}
