//! What a run has spent, and what its ceilings leave.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::context::RunContext;
use super::lanes::Lane;
use super::policy::{Policy, Spend};
use crate::config::Settings;
use crate::error::Result;
use crate::journal::{Cost, Counters, Ending, Event, Outcome, Role, Usage};

/// How often a call's running usage goes into the journal, at most.
const METER_TIME: Duration = Duration::from_millis(100);

/// Returns how much of this usage counts toward the ceilings. Dollars do not, where `--cost-cmd` has a unit of its own.
pub fn spend(usage: Usage, settings: &Settings) -> Spend {
    let used = usage.tokens.unwrap_or_default();
    let tokens = if settings.plan_config.rules().counts_cached_tokens {
        used.total()
    } else {
        used.input.saturating_add(used.output)
    };
    let cost = if settings.cost_cmd.is_some() { None } else { usage.cost };
    Spend { cost, tokens }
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
    /// Returns the budget as it would be with this much more spent.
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
    /// Returns the event to record, if one is due.
    pub fn read(&self, iteration: u64, role: Role, usage: Usage) -> Option<Event> {
        let mut last = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if usage == last.0 || last.1.elapsed() < METER_TIME {
            return None;
        }
        *last = (usage, Instant::now());
        Some(Event::Spending { iteration, role, usage })
    }
}

/// Returns the event for a call that never finished, which has been paid for all the same.
pub fn lost_call(iteration: u64, role: Role, usage: Usage) -> Event {
    Event::unquoted_attempt(iteration, role, Usage { partial: true, ..usage }, Some("the call was cut off".to_owned()))
}

/// Returns how long to wait for a usage limit, and until when that is.
pub fn limit_wait(policy: &Policy, resets_at: Option<Timestamp>, earlier_waits: u32) -> (Duration, Timestamp) {
    let now = Timestamp::now();
    let left = resets_at.map(|time| time.duration_since(now).try_into().unwrap_or_default());
    let wait = policy.limit_wait(left, earlier_waits);
    (wait, now.checked_add(wait).unwrap_or(Timestamp::MAX))
}

/// What the run has spent at one moment, against its ceilings.
pub struct Spending<'a> {
    context: &'a RunContext<'a>,
    counters: Counters,
    /// What agents have reported since the last iteration finished.
    unsettled: Usage,
}

impl<'a> Spending<'a> {
    pub fn new(context: &'a RunContext<'a>) -> Self {
        Self { context, counters: context.counters(), unsettled: context.recorder.history(|history| history.unsettled) }
    }

    /// Returns the ceilings, with all that counts against them.
    pub fn budget(&self) -> Budget<'_> {
        let RunContext { policy, settings, environment, .. } = self.context;
        Budget { policy, settings, lane: &environment.lane, counters: &self.counters, unsettled: self.unsettled }
    }

    /// Returns the run's ending, if it has reached a ceiling on cost or tokens.
    pub fn over_budget(&self) -> Option<Ending> {
        self.budget().exceeded()
    }

    /// Whether the iteration's cost is exact. A lower bound counts toward the ceiling, but stays out of the ledger.
    pub fn is_cost_whole(&self) -> bool {
        self.context.settings.cost_cmd.is_some() || !self.unsettled.partial
    }

    /// Returns a function that records what one call has reported so far, and says if that reaches a ceiling.
    pub fn meter(&self, iteration: u64, role: Role) -> impl Fn(Usage) -> Option<Ending> + Sync {
        let budget = self.budget();
        let recorder = self.context.recorder;
        let meter = Meter::default();
        move |usage| {
            if let Some(event) = meter.read(iteration, role, usage) {
                // The loop's own next record reports a journal that cannot be written.
                let _ = recorder.record(event);
            }
            budget.after(usage).exceeded()
        }
    }

    /// Records the usage of a call that never finished, because it went with its container or in a crash.
    pub fn charge_lost_call(self) -> Result<()> {
        let recorder = self.context.recorder;
        let Some((iteration, role, usage)) = recorder.history(|history| history.in_flight) else { return Ok(()) };
        recorder.record(lost_call(iteration, role, usage))
    }

    /// Returns what the iteration that is ending has spent, asking `--cost-cmd` if there is one.
    pub async fn of_iteration(self, number: u64) -> Result<Spend> {
        let RunContext { halt, hooks, recorder, .. } = self.context;
        let mut spend = self.budget().own();
        // After the deadline the iteration still has its cost, but a signal leaves no time to ask for it.
        match halt.or_signal(hooks.cost(number)).await.flatten() {
            Some(Ok(cost)) => spend.cost = Some(cost),
            Some(Err(error)) => {
                recorder.notice(format!("The cost of this iteration is unknown: --cost-cmd {error}"))?
            }
            None => {}
        }
        Ok(spend)
    }
}
