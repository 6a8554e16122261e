//! What a run has spent, and what its ceilings leave.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::Run;
use super::driver::Iteration;
use super::lanes::Lane;
use super::policy::{Policy, Spend};
use crate::config::{Feed, Settings};
use crate::error::Result;
use crate::journal::{Counters, Ending, Event, Outcome, Seat, Usage};

/// How often a call's running usage goes into the journal, at most.
const METER_TIME: Duration = Duration::from_secs(1);

/// `--cost-cmd` has a unit of its own, which dollars cannot be added to.
pub fn spend(usage: Usage, settings: &Settings) -> Spend {
    let used = usage.tokens.unwrap_or_default();
    // A spec's `maxTokens` is defined without the cache's tokens, which are many times as many.
    let tokens =
        if matches!(settings.feed, Feed::Spec(_)) { used.input.saturating_add(used.output) } else { used.total() };
    Spend { cost: usage.cost.filter(|_| settings.cost_cmd.is_none()), tokens }
}

/// Tells whether a call that has used so much, after `earlier`, takes the run past a ceiling.
pub fn budget_guard(
    policy: &Policy,
    counters: &Counters,
    settings: &Settings,
    lane: &Lane,
    earlier: Usage,
) -> impl Fn(Usage) -> Option<Ending> + Sync {
    move |usage| {
        let unsettled = lane.pooled(counters, spend(earlier + usage, settings));
        let ending = policy.forbids_turn(counters, unsettled, Duration::ZERO);
        ending.filter(|ending| ending.outcome == Outcome::BudgetExceeded)
    }
}

impl Run<'_> {
    /// What agents have reported since the last iteration was recorded.
    pub(super) fn unsettled(&self) -> Spend {
        spend(self.recorder.history(|history| history.unsettled), self.settings)
    }

    /// The same, with all that the lanes beside this one have spent.
    pub(super) fn pooled(&self) -> Spend {
        self.site.lane.pooled(&self.counters, self.unsettled())
    }

    /// A lower bound counts toward the ceiling, but must not stand in the ledger as if it were the cost.
    pub(super) fn cost_is_whole(&self) -> bool {
        self.settings.cost_cmd.is_some() || !self.recorder.history(|history| history.unsettled.partial)
    }

    pub(super) fn budget_guard(&self) -> impl Fn(Usage) -> Option<Ending> + Sync {
        let earlier = self.recorder.history(|history| history.unsettled);
        budget_guard(&self.policy, &self.counters, self.settings, &self.site.lane, earlier)
    }

    /// The budget guard of one call, which also records what the call has reported so far.
    pub(super) fn meter(&self, iteration: u64, seat: Seat) -> impl Fn(Usage) -> Option<Ending> + Sync {
        let (guard, recorder, last) =
            (self.budget_guard(), self.recorder, Mutex::new((Usage::default(), Instant::now())));
        move |usage| {
            let mut last = last.lock().unwrap_or_else(PoisonError::into_inner);
            if usage != last.0 && last.1.elapsed() >= METER_TIME {
                *last = (usage, Instant::now());
                // The loop's own next record reports a journal that cannot be written.
                let _ = recorder.record(Event::Spending { iteration, seat, usage });
            }
            guard(usage)
        }
    }

    /// A call that was lost with its container, or in a crash, has been paid for all the same.
    pub(super) fn charge_lost_call(&self) -> Result<()> {
        let Some((iteration, seat, usage)) = self.recorder.history(|history| history.in_flight) else { return Ok(()) };
        let (usage, failure) = (Usage { partial: true, ..usage }, Some("the call was cut off".to_owned()));
        self.recorder.record(Event::unquoted_attempt(iteration, seat, usage, failure))
    }

    pub(super) async fn price(&self, it: &mut Iteration) -> Result<()> {
        it.seen.spend = self.unsettled();
        // After the deadline the iteration still has its cost, but a signal leaves no time to ask for it.
        match self.halt.or_signal(self.hooks.cost(it.number)).await.flatten() {
            Some(Ok(cost)) => it.seen.spend.cost = Some(cost),
            Some(Err(error)) => {
                self.recorder.notice(format!("The cost of this iteration is unknown: --cost-cmd {error}"))?
            }
            None => {}
        }
        Ok(())
    }
}
