//! What the loop does next. Facts go in and decisions come out: there is no clock, process or file here.

#[cfg(test)]
mod tests;

use std::num::NonZeroU64;
use std::time::Duration;

use crate::config::{Escalation, Limits, Retry};
use crate::journal::{Cost, Counters, Ending, Mark, Mode, Outcome, PlanKind, Role};
use crate::text::first_of;

/// With a ceiling set, this many unreadable costs in a row mean that it cannot be kept.
const MAX_UNPRICED: u64 = 3;
/// From this many scorings with no rise, editing the plan no longer counts as progress for escalation.
const MAX_FLAT_SCORINGS: u64 = 2;
/// This many iterations in a row that close no task and raise no score are a stall, however the plan is edited.
const MAX_FRUITLESS: u64 = 10;
/// How many blocked tasks an ending lists.
const MAX_REASONS: usize = 200;
/// The wait for a usage limit whose end the agent did not name.
const UNKNOWN_LIMIT_WAIT: Duration = Duration::from_secs(15 * 60);
const MIN_LIMIT_WAIT: Duration = Duration::from_secs(2);

/// The rules by which a run goes on, changes its agent or ends.
#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    pub mode: Mode,
    pub kind: PlanKind,
    pub builders: Builders,
    pub limits: Limits,
    pub retry: Retry,
    pub escalation: Escalation,
    pub require_done: bool,
}

/// Which of the two building agents the run has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Builders {
    #[default]
    MainOnly,
    FrugalOnly,
    Both,
}

/// What the host saw of one iteration.
#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub fault: Option<Fault>,
    pub passed_gates: Vec<String>,
    pub plan_changed: bool,
    pub closed_a_task: bool,
    /// The plan is a Markdown one with must-have tasks, so progress can be told from its rewording.
    pub plan_has_tasks: bool,
    /// The run ended while it waited to retry an agent that had failed.
    pub agent_failed: bool,
    pub closing: Option<Closing>,
    /// How the holdouts' score has moved, or `None` when they were not scored.
    pub holdouts: Option<Trend>,
    pub spend: Spend,
    /// How long the iteration took, without waits for a usage limit.
    pub duration: Duration,
}

impl Observed {
    /// Whether the runtime limit ended a step that was under way. That is no failure, but the work is unchecked.
    pub fn is_cut_short(&self) -> bool {
        matches!(&self.fault, Some(Fault::Final(ending)) if ending.outcome == Outcome::MaxRuntime) && !self.agent_failed
    }

    fn has_failed(&self) -> bool {
        self.fault.is_some() && !self.is_cut_short()
    }
}

/// Why an iteration has failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The check of this name has failed.
    Gate(String),
    /// Another iteration cannot help: a signal, the deadline, a bad login.
    Final(Ending),
    Other,
}

/// A request or a claim that could end the run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Closing {
    Stop,
    /// The agent cannot go on without a person, for these reasons.
    Blocked {
        reasons: Vec<String>,
    },
    /// A lane's claim that its share of the plan is done.
    ShareDone,
    /// A claim of done, with no change and no check that bears it out.
    Unsupported,
    /// A claim of done, in a run that has no check to test it with.
    Unverifiable,
    /// A claim of done that the plan and the holdouts do, or do not, bear out.
    Claim {
        upheld: bool,
    },
}

/// How the holdouts' score compares with the best so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trend {
    Rose,
    /// There is nothing to gain.
    Holds,
    Flat,
}

/// What counts toward the ceilings on cost and tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spend {
    pub cost: Option<Cost>,
    pub tokens: u64,
}

/// What the policy makes of an iteration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    pub counters: Counters,
    pub mark: Mark,
    pub ending: Option<Ending>,
}

impl Policy {
    /// Returns which agent builds next.
    pub fn role(&self, counters: &Counters) -> Role {
        match self.builders {
            Builders::FrugalOnly => Role::Frugal,
            Builders::Both if !counters.escalated => Role::Frugal,
            _ => Role::Main,
        }
    }

    /// Returns the run's ending if a ceiling forbids another call. `unsettled` is what has been spent since `counters`.
    pub fn forbids_turn(&self, counters: &Counters, unsettled: Spend, runtime: Duration) -> Option<Ending> {
        let Limits { max_iterations, max_runtime, .. } = self.limits;
        let over_budget = self.over_budget(counters, unsettled);
        let (outcome, reason) = match (over_budget, max_iterations, max_runtime) {
            (Some(reason), ..) => (Outcome::BudgetExceeded, reason),
            (_, Some(limit), _) if counters.iterations >= limit.get() => {
                let outcome = match self.mode {
                    Mode::Build => Outcome::MaxIterations,
                    _ if counters.last_failed => Outcome::Failed,
                    _ => Outcome::Success,
                };
                if outcome == Outcome::Success && self.mode == Mode::Plan && self.kind == PlanKind::Markdown {
                    let next_step = "Read it over, with the holdout scenarios. Then start the build: wgm 20";
                    return Some(self.ending(outcome, "The plan is written".to_owned(), counters).hint(next_step));
                }
                (outcome, format!("Reached max iterations ({limit})"))
            }
            (.., Some(limit)) if runtime >= limit => return Some(self.out_of_time(counters)),
            _ => return None,
        };
        Some(self.ending(outcome, reason, counters))
    }

    /// Returns the ending at the runtime limit.
    pub fn out_of_time(&self, counters: &Counters) -> Ending {
        let seconds = self.limits.max_runtime.unwrap_or_default().as_secs();
        self.ending(Outcome::MaxRuntime, format!("Reached max runtime ({seconds}s)"), counters)
    }

    /// Returns the ending at a stop sentinel.
    pub fn stopped(&self, counters: &Counters) -> Ending {
        self.ending(Outcome::Stopped, "Stop sentinel found".to_owned(), counters)
    }

    /// Returns the ending at `wgm stop`.
    pub fn asked_to_stop(&self, counters: &Counters) -> Ending {
        self.ending(Outcome::Stopped, "Stopped by `wgm stop`".to_owned(), counters)
    }

    /// Returns what is left under the cost ceiling.
    pub fn budget(&self, counters: &Counters, unsettled: Spend) -> Option<Cost> {
        self.limits.max_cost.map(|limit| limit.saturating_sub(counters.cost + unsettled.cost.unwrap_or_default()))
    }

    /// Returns the wait before retry number `retry`, from 1, or `None` when there is none. `chance` is uniform in 0..1.
    pub fn retry_delay(&self, retry: u64, chance: f64) -> Option<Duration> {
        let Retry { max_retries, base_delay, max_delay } = self.retry;
        let factor = 2u32.saturating_pow(u32::try_from(retry - 1).unwrap_or(u32::MAX));
        (retry <= max_retries).then(|| base_delay.saturating_mul(factor).min(max_delay).mul_f64(chance))
    }

    /// The wait for a usage limit. The floor grows with each wait in a row, so a reset time that is
    /// always in the past cannot make the loop spin.
    pub fn limit_wait(&self, until_reset: Option<Duration>, earlier_waits: u32) -> Duration {
        let floor = MIN_LIMIT_WAIT.saturating_mul(2u32.saturating_pow(earlier_waits)).min(UNKNOWN_LIMIT_WAIT);
        until_reset.map_or(UNKNOWN_LIMIT_WAIT, |wait| wait.max(floor))
    }

    /// Counts an iteration, and decides whether the run goes on and with which agent.
    pub fn after_iteration(&self, before: &Counters, seen: &Observed) -> Decision {
        let mut counters = self.count(before, seen);
        let broken = reached(self.limits.max_consecutive_failures, counters.failures);
        let stall = self.stall(&counters, seen);
        let main_is_due = (broken || stall.is_some()) && self.can_escalate(before);

        let ending = if let Some(Fault::Final(ending)) = &seen.fault {
            let least_exit_code = u8::from(seen.has_failed());
            Some(Ending { exit_code: ending.exit_code.max(least_exit_code), ..ending.clone() })
        } else if let Some(ending) = self.closing_ending(&counters, seen) {
            Some(ending)
        } else if broken && !main_is_due {
            let reason = format!("Circuit breaker: {} consecutive failed iterations", counters.failures);
            Some(Ending::fault(Outcome::Failed, reason))
        } else if stall.is_some() && !main_is_due {
            stall
        } else {
            self.past_a_limit(&counters)
        };
        if ending.is_none() {
            self.switch_builders(&mut counters, main_is_due);
        }
        let mark = match &ending {
            _ if seen.has_failed() => Mark::Fail,
            Some(Ending { outcome: Outcome::Stalled, .. }) => Mark::Stall,
            _ => Mark::Ok,
        };
        Decision { counters, mark, ending }
    }

    /// How a request or a claim ends the run, if it does.
    fn closing_ending(&self, counters: &Counters, seen: &Observed) -> Option<Ending> {
        let unproven = |why: &str| {
            let reason = format!("Stop sentinel found: the agent says that the work is done, but {why}");
            self.ending(Outcome::Stopped, reason, counters)
        };
        let succeeded = |reason: &str| self.ending(Outcome::Success, reason.to_owned(), counters);
        match seen.closing.as_ref()? {
            Closing::Stop | Closing::ShareDone => Some(self.stopped(counters)),
            Closing::Blocked { reasons } => Some(blocked(reasons)),
            _ if seen.fault.is_some() => None,
            Closing::Claim { upheld: false } => None,
            Closing::Claim { upheld: true } => Some(match self.kind {
                PlanKind::Graph => succeeded("Every feature is done, and the host's checks agree"),
                PlanKind::Spec => succeeded("The success rule holds"),
                PlanKind::Markdown | PlanKind::Goal => {
                    succeeded("The agent says that the work is done, and the host's checks agree")
                }
            }),
            Closing::Unverifiable => Some(
                unproven("with no gate, validation or holdout nothing can verify it")
                    .hint("List your checks under `gates:` in wgm.yml."),
            ),
            Closing::Unsupported => Some(
                unproven("nothing besides the plan and notes has changed, and no validation or holdout bears it out")
                    .hint("If it was done before this run, give the tasks a `validation:` command that shows it."),
            ),
        }
    }

    /// The end of a run that has stopped making progress. Turning the stall guard off turns off both of its rules.
    fn stall(&self, counters: &Counters, seen: &Observed) -> Option<Ending> {
        let limit = self.limits.max_no_progress_iterations?.get();
        let reason = if seen.fault.is_none() && counters.unchanged >= limit {
            let exception = if self.is_refused(seen) { ", or changed only for a claim that was refused" } else { "" };
            format!("No progress: plan unchanged for {} iterations{exception}", counters.unchanged)
        } else if counters.fruitless >= limit.max(MAX_FRUITLESS) {
            format!("No progress: no task closed and no score raised in {} iterations", counters.fruitless)
        } else {
            return None;
        };
        Some(Ending::fault(Outcome::Stalled, reason))
    }

    /// Whether the agent's own claim was refused. With any other kind of plan it is the host that claims.
    fn is_refused(&self, seen: &Observed) -> bool {
        self.kind == PlanKind::Markdown && seen.closing == Some(Closing::Claim { upheld: false })
    }

    fn count(&self, before: &Counters, seen: &Observed) -> Counters {
        let mut counters = before.clone();
        counters.been_green.extend(seen.passed_gates.iter().cloned());
        // A suite may stay red until a late task, and that is no reason to give up while tasks are being closed.
        let excused =
            matches!(&seen.fault, Some(Fault::Gate(name)) if seen.closed_a_task && !counters.been_green.contains(name));
        let sound = seen.fault.is_none() || excused;
        let score_rose = seen.holdouts == Some(Trend::Rose);
        let bore_fruit = seen.closed_a_task || score_rose;
        // Only build is asked to change the plan.
        let progressed = bore_fruit || (seen.plan_changed && !self.is_refused(seen)) || self.mode != Mode::Build;
        let streak = |count: u64, goes_on: bool| if goes_on { count + 1 } else { 0 };

        counters.iterations += 1;
        if !seen.is_cut_short() {
            counters.last_failed = seen.fault.is_some();
        }
        counters.claim_stands = seen.fault.is_none()
            && matches!(
                seen.closing,
                Some(Closing::Claim { upheld: true } | Closing::Unverifiable | Closing::ShareDone)
            );
        counters.fruitless = streak(before.fruitless, seen.plan_has_tasks && !bore_fruit);
        counters.failures = streak(before.failures, !sound);
        counters.unchanged = if progressed { 0 } else { before.unchanged + u64::from(seen.fault.is_none()) };
        counters.flat_scorings =
            seen.holdouts.map_or(before.flat_scorings, |trend| streak(before.flat_scorings, trend == Trend::Flat));
        let stuck = seen.holdouts.is_some() && counters.flat_scorings >= MAX_FLAT_SCORINGS;
        let advanced = progressed && sound && !stuck;
        counters.with_progress = streak(before.with_progress, advanced);
        counters.without_progress = streak(before.without_progress, !advanced);
        counters.idle = if progressed { Duration::ZERO } else { before.idle.saturating_add(seen.duration) };
        counters.cost = before.cost + seen.spend.cost.unwrap_or_default();
        counters.tokens = before.tokens.saturating_add(seen.spend.tokens);
        counters.unpriced = streak(before.unpriced, seen.spend.cost.is_none());
        counters
    }

    fn past_a_limit(&self, counters: &Counters) -> Option<Ending> {
        if let Some(limit) = self.limits.idle_timeout.filter(|limit| counters.idle >= *limit) {
            return Some(self.ending(
                Outcome::Idle,
                format!("Idle timeout: no progress for {}s", limit.as_secs()),
                counters,
            ));
        }
        if self.limits.max_cost.is_some() && counters.unpriced >= MAX_UNPRICED {
            let reason = format!(
                "The cost of {MAX_UNPRICED} iterations in a row could not be read, so --max-cost cannot be kept"
            );
            return Some(
                Ending::fault(Outcome::Failed, reason)
                    .hint("Make --cost-cmd print one non-negative number, or set the model's price under `prices:`."),
            );
        }
        self.over_budget(counters, Spend::default())
            .map(|reason| self.ending(Outcome::BudgetExceeded, reason, counters))
    }

    fn over_budget(&self, counters: &Counters, unsettled: Spend) -> Option<String> {
        let cost = counters.cost + unsettled.cost.unwrap_or_default();
        let tokens = counters.tokens.saturating_add(unsettled.tokens);
        match (self.limits.max_cost, self.limits.max_tokens) {
            (Some(limit), _) if cost >= limit => Some(format!("Reached max cost ({cost} >= {limit})")),
            (_, Some(limit)) if tokens >= limit.get() => Some(format!("Reached max tokens ({tokens} >= {limit})")),
            _ => None,
        }
    }

    fn can_escalate(&self, counters: &Counters) -> bool {
        self.builders == Builders::Both && !counters.escalated && self.escalation.escalate_after.is_some()
    }

    fn switch_builders(&self, counters: &mut Counters, main_is_due: bool) {
        let up = self.can_escalate(counters)
            && (main_is_due || reached(self.escalation.escalate_after, counters.without_progress));
        let down = counters.escalated && reached(self.escalation.downgrade_after, counters.with_progress);
        if up || down {
            counters.escalated = up;
            counters.with_progress = 0;
            counters.without_progress = 0;
        }
    }

    /// Returns an ending with the exit code that its outcome and the last iteration call for.
    pub fn ending(&self, outcome: Outcome, reason: String, counters: &Counters) -> Ending {
        let good = outcome == Outcome::Success || outcome.is_orderly() && !counters.last_failed && !self.require_done;
        Ending { outcome, reason, hints: Vec::new(), exit_code: u8::from(!good), disk_fault: None }
    }
}

fn blocked(reasons: &[String]) -> Ending {
    let reason = match reasons {
        [] => "Stop sentinel found: the agent is blocked, and has not said why".to_owned(),
        _ => format!("Stop sentinel found: the agent is blocked.\n{}", first_of(reasons, MAX_REASONS, "\n")),
    };
    Ending::fault(Outcome::Blocked, reason).hint(
        "Give it what it needs, or answer in the plan. Then set the blocked tasks to pending, and run this again.",
    )
}

fn reached(limit: Option<NonZeroU64>, count: u64) -> bool {
    limit.is_some_and(|limit| count >= limit.get())
}
