//! One ceiling for all lanes.

use std::num::NonZeroU64;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::journal::{Cost, Counters};
use crate::runner::policy::Spend;

/// Without one of these, each lane answers only for its own spend of that kind.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ceilings {
    pub cost: Option<Cost>,
    pub tokens: Option<NonZeroU64>,
}

pub struct Purse {
    ceilings: Ceilings,
    /// By lane, with the call that is under way.
    spent: Mutex<Vec<(Cost, u64)>>,
}

impl Purse {
    pub fn new(ceilings: Ceilings, lanes: usize) -> Self {
        Self { ceilings, spent: Mutex::new(vec![(Cost::ZERO, 0); lanes]) }
    }

    pub fn lanes(&self) -> usize {
        self.spent().len()
    }

    /// Notes what a lane has spent, and returns `unsettled` with what all the others have. A lane's sum never falls: a
    /// call that is cut off before it is recorded has been paid for all the same.
    pub fn post(&self, lane: usize, counters: &Counters, unsettled: Spend) -> Spend {
        let mut spent = self.spent();
        let (cost, tokens) = spent[lane];
        spent[lane] = (
            cost.max(counters.cost + unsettled.cost.unwrap_or_default()),
            tokens.max(counters.tokens.saturating_add(unsettled.tokens)),
        );
        let (cost, tokens) = sum(spent.iter().enumerate().filter(|(at, _)| *at != lane).map(|(_, spent)| *spent));
        Spend {
            cost: self.ceilings.cost.map(|_| cost + unsettled.cost.unwrap_or_default()).or(unsettled.cost),
            tokens: unsettled.tokens.saturating_add(self.ceilings.tokens.map_or(0, |_| tokens)),
        }
    }

    pub fn is_empty(&self) -> bool {
        let (cost, tokens) = sum(self.spent().iter().copied());
        self.ceilings.cost.is_some_and(|limit| cost >= limit)
            || self.ceilings.tokens.is_some_and(|limit| tokens >= limit.get())
    }

    /// In the unit of `--max-cost`.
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
    fn a_lane_hears_of_the_others_calls_in_flight_only_where_a_ceiling_is_shared() {
        let purse = Purse::new(Ceilings { cost: Some(Cost::cents(100)), tokens: None }, 2);
        let spend = |cents, tokens| Spend { cost: Some(Cost::cents(cents)), tokens };
        let settled = Counters { cost: Cost::cents(30), tokens: 5, ..Counters::default() };
        assert_eq!(purse.post(0, &settled, spend(20, 7)), spend(20, 7));
        assert_eq!(purse.post(1, &Counters::default(), spend(49, 1)), spend(99, 1));
        assert!(!purse.is_empty());
        assert_eq!(purse.post(0, &settled, Spend::default()), spend(49, 0));
        purse.post(1, &Counters::default(), spend(50, 1));
        assert!(purse.is_empty());
    }
}
