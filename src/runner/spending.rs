//! What a run has spent, and what its ceilings leave.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::Run;
use super::driver::Iteration;
use super::lanes::Lane;
use super::policy::{Policy, Spend};
use crate::config::Settings;
use crate::error::Result;
use crate::journal::{Cost, Counters, Ending, Event, Outcome, Role, Usage};

/// How often a call's running usage goes into the journal, at most.
const METER_TIME: Duration = Duration::from_millis(100);

/// `--cost-cmd` has a unit of its own, which dollars cannot be added to.
pub fn spend(usage: Usage, settings: &Settings) -> Spend {
    let used = usage.tokens.unwrap_or_default();
    let tokens =
        if settings.plan_config.counts_cached_tokens() { used.total() } else { used.input.saturating_add(used.output) };
    Spend { cost: usage.cost.filter(|_| settings.cost_cmd.is_none()), tokens }
}

/// The ceilings, and all that counts against them.
#[derive(Clone, Copy)]
pub struct Budget<'a> {
    pub policy: &'a Policy,
    pub settings: &'a Settings,
    pub lane: &'a Lane,
    pub counters: &'a Counters,
    /// What agents have reported since `counters`.
    pub unsettled: Usage,
}

impl Budget<'_> {
    pub fn after(self, usage: Usage) -> Self {
        Self { unsettled: self.unsettled + usage, ..self }
    }

    /// The run's ending, once it has reached a ceiling of its own, or one that it shares with other lanes.
    pub fn exceeded(&self) -> Option<Ending> {
        if let Some(reason) =
            self.lane.post(self.counters, self.own()).and_then(|shared_budget| shared_budget.reached())
        {
            return Some(self.policy.ending(Outcome::BudgetExceeded, reason, self.counters));
        }
        let ending = self.policy.forbids_turn(self.counters, self.own(), Duration::ZERO);
        ending.filter(|ending| ending.outcome == Outcome::BudgetExceeded)
    }

    /// What is left under the nearer of those ceilings, in dollars, for a CLI that can stop itself.
    pub fn left(&self) -> Option<Cost> {
        if self.settings.cost_cmd.is_some() {
            return None;
        }
        let own = self.policy.budget(self.counters, self.own());
        let shared = self.lane.post(self.counters, self.own()).and_then(|shared_budget| shared_budget.cost_left());
        own.into_iter().chain(shared).min()
    }

    /// What this run has spent since `counters`.
    pub fn own(&self) -> Spend {
        spend(self.unsettled, self.settings)
    }
}

/// Keeps the usage of calls under way from flooding the journal.
pub struct Meter(Mutex<(Usage, Instant)>);

impl Default for Meter {
    fn default() -> Self {
        Self(Mutex::new((Usage::default(), Instant::now())))
    }
}

impl Meter {
    /// The event to record, if one is due.
    pub fn read(&self, iteration: u64, role: Role, usage: Usage) -> Option<Event> {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        (usage != last.0 && last.1.elapsed() >= METER_TIME).then(|| {
            *last = (usage, Instant::now());
            Event::Spending { iteration, role, usage }
        })
    }
}

/// A call that never finished has been paid for all the same.
pub fn lost_call(iteration: u64, role: Role, usage: Usage) -> Event {
    Event::unquoted_attempt(iteration, role, Usage { partial: true, ..usage }, Some("the call was cut off".to_owned()))
}

/// How long to wait for a usage limit, and until when that is.
pub fn limit_wait(policy: &Policy, resets_at: Option<Timestamp>, earlier_waits: u32) -> (Duration, Timestamp) {
    let now = Timestamp::now();
    let left = resets_at.map(|time| time.duration_since(now).try_into().unwrap_or_default());
    let wait = policy.limit_wait(left, earlier_waits);
    (wait, now.checked_add(wait).unwrap_or(Timestamp::MAX))
}

impl Run<'_> {
    pub(super) fn budget(&self) -> Budget<'_> {
        let (Self { policy, settings, counters, .. }, lane) = (self, &self.environment.lane);
        Budget { policy, settings, lane, counters, unsettled: self.recorder.history(|history| history.unsettled) }
    }

    pub(super) fn over_budget(&self) -> Option<Ending> {
        self.budget().exceeded()
    }

    /// A lower bound counts toward the ceiling, but must not stand in the ledger as if it were the cost.
    pub(super) fn cost_is_whole(&self) -> bool {
        self.settings.cost_cmd.is_some() || !self.recorder.history(|history| history.unsettled.partial)
    }

    /// Records what one call has reported so far, and tells whether that takes the run past a ceiling.
    pub(super) fn meter(&self, iteration: u64, role: Role) -> impl Fn(Usage) -> Option<Ending> + Sync {
        let (budget, recorder, meter) = (self.budget(), self.recorder, Meter::default());
        move |usage| {
            // The loop's own next record reports a journal that cannot be written.
            let _ = meter.read(iteration, role, usage).map(|event| recorder.record(event));
            budget.after(usage).exceeded()
        }
    }

    /// For one that went with its container, or in a crash.
    pub(super) fn charge_lost_call(&self) -> Result<()> {
        let lost = self.recorder.history(|history| history.in_flight);
        lost.map_or(Ok(()), |(iteration, role, usage)| self.recorder.record(lost_call(iteration, role, usage)))
    }

    pub(super) async fn price(&self, it: &mut Iteration) -> Result<()> {
        it.seen.spend = spend(self.budget().unsettled, self.settings);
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
