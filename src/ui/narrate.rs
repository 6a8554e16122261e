//! A run's events and its agent's activity, as lines.

use std::num::NonZeroU64;

use super::{Console, Tone};
use crate::agent::Activity;
use crate::journal::{Check, Cost, Ending, Event, Finished, Mark, Mode, Outcome, Role, Usage, Verdict, Verification};

/// How many characters of a tool call's detail are shown. The log has all of it.
const MAX_DETAIL: usize = 120;

/// Turns a run's events and its agent's activity into lines on the console.
#[derive(Clone)]
pub struct Narrator {
    pub console: Console,
    pub mode: Mode,
    pub max_iterations: Option<NonZeroU64>,
    /// Whether costs come from `--cost-cmd`, in a unit of the user's own. Otherwise they are dollars.
    pub has_own_cost_unit: bool,
}

impl Narrator {
    /// Prints the lines for an event of the journal. Many events have none.
    pub fn event(&self, event: &Event) {
        let say = |tone, text: String| self.console.say(tone, &text);
        match event {
            Event::RunResumed { iteration } => say(
                Tone::Warning,
                format!("Resuming the run that was cut off, at iteration {iteration}. --fresh starts a new one."),
            ),
            Event::SandboxReady { description } => say(Tone::Quiet, description.clone()),
            Event::ProbePassed => say(Tone::Quiet, "Capability probe passed".to_owned()),
            // Scripts count iterations by this line, so no other may hold `wgm` and the mode.
            Event::IterationStarted { iteration, role, task, .. } => {
                let of = self.max_iterations.map(|limit| format!("/{limit}")).unwrap_or_default();
                say(Tone::Heading, format!("\n=== wgm {} ({role}) iteration {iteration}{of} ===", self.mode));
                if let Some(task) = task {
                    say(Tone::Normal, format!("Task: {task}"));
                }
            }
            Event::AttemptFinished { usage, .. } if !usage.is_nothing() => {
                say(Tone::Quiet, format!("  this turn: {}", spent(*usage)));
            }
            Event::Retrying { retry, of, delay_ms, after } => {
                say(Tone::Warning, format!("{after}; retry {retry}/{of} in {:.1}s", seconds(*delay_ms)));
            }
            Event::WaitingForUsageLimit { until, message } => {
                let until = until.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%a %H:%M:%S");
                say(
                    Tone::Warning,
                    format!("Usage limit ({message}): waiting until {until}, which costs no iteration or retry"),
                );
            }
            Event::GateStarted { name, task: Some(task), .. } => {
                say(Tone::Normal, format!("Validation of {task}: {name}"))
            }
            Event::GateStarted { number, of, name, evaluator, task: None } => {
                let kind = if *evaluator { "Evaluator" } else { "Project gate" };
                say(Tone::Normal, format!("{kind} {number}/{of}: {name}"))
            }
            Event::GateFinished(check) => self.check(check),
            Event::AttemptStarted { role: Role::Verifier, .. } => say(Tone::Normal, "Asking the verifier".to_owned()),
            Event::Verified(Verification { verdict: Verdict::Pass, task, .. }) => {
                say(Tone::Good, format!("Verified: {task}"))
            }
            Event::Scored(scoring) => {
                say(
                    if scoring.holds { Tone::Good } else { Tone::Bad },
                    format!("Holdout score: {}", scoring.summary()),
                );
                for line in scoring.failures().lines() {
                    say(Tone::Normal, format!("  {line}"));
                }
            }
            Event::HostRefused { explanation, .. } => say(Tone::Warning, format!("Refused: {explanation}")),
            Event::PathsRestored { discarded, .. } | Event::Reverted { discarded, .. } => {
                say(Tone::Quiet, format!("To get back what wgm is discarding: wgm undo --to {discarded}"));
            }
            Event::Committed { commit, .. } => say(Tone::Quiet, format!("Committed {commit:.10}")),
            Event::Switched { to: Role::Main } => {
                say(Tone::Warning, "The frugal agent is stuck: escalating to main agent".to_owned())
            }
            Event::Switched { to: Role::Frugal } => {
                say(Tone::Normal, "Steady progress: returning to the frugal agent".to_owned())
            }
            Event::IterationFinished(finished) => self.iteration(finished),
            Event::Notice { text } | Event::WaitingForEngine { text } | Event::Caveat { text } => {
                say(Tone::Warning, text.clone())
            }
            Event::Graph(event) if let Some(line) = event.line() => say(Tone::Normal, line),
            Event::Spec(event) if let Some(line) = event.line() => say(Tone::Normal, line),
            Event::Goal(event) if let Some(line) = event.line() => say(Tone::Normal, line),
            _ => {}
        }
    }

    /// Prints how many tests a relative gate found failing. Any other failure is told with its iteration.
    fn check(&self, Check { name, failure, failing, baseline, .. }: &Check) {
        match (failure, failing) {
            (_, Some(failing)) if *baseline => {
                self.console.say(Tone::Normal, &format!("Baseline of `{name}`: {failing} failing"))
            }
            (None, Some(failing @ 1..)) => {
                self.console.say(Tone::Normal, &format!("`{name}`: {failing} failing, none of them new"))
            }
            _ => {}
        }
    }

    fn iteration(&self, Finished { row, feedback, .. }: &Finished) {
        if let Some(feedback) = feedback {
            self.console.say(Tone::Bad, &feedback.headline);
        }
        let plan = if row.plan_changed { ", plan changed" } else { "" };
        let cost = match row.cost {
            Some(cost) if self.has_own_cost_unit => format!(", cost {cost} by --cost-cmd"),
            Some(cost) => format!(", cost ${cost}"),
            None => String::new(),
        };
        let tone = if row.result == Mark::Ok { Tone::Good } else { Tone::Bad };
        let time = seconds(row.duration_ms);
        self.console.say(tone, &format!("Iteration {}: {} in {time:.1}s{plan}{cost}", row.iteration, row.result));
    }

    /// Prints what the agent has just said or done. `on_stderr` says which stream raw output goes to.
    pub fn activity(&self, activity: &Activity, on_stderr: bool) {
        match activity {
            Activity::Raw(bytes) if on_stderr => self.console.stderr(bytes),
            Activity::Raw(bytes) => self.console.stdout(bytes),
            Activity::Text(text) => self.console.line(text.trim_end()),
            Activity::Tool { name, detail } => {
                let more = if detail.chars().count() > MAX_DETAIL { "…" } else { "" };
                self.console.say(Tone::Quiet, &format!("  > {name} {detail:.MAX_DETAIL$}{more}"));
            }
            Activity::Notice(text) => self.console.say(Tone::Warning, &format!("  ! {text}")),
            Activity::Usage(usage) => self.console.say(Tone::Quiet, &format!("  so far: {}", spent(*usage))),
        }
    }

    /// Prints why the run ended, its hints, and its outcome, which is the last line of every run.
    pub fn ending(&self, Ending { outcome, reason, hints, exit_code, .. }: &Ending) {
        if outcome.is_orderly() {
            self.console.line(reason);
            for hint in hints {
                self.console.line(&format!("hint: {hint}"));
            }
        } else {
            self.console.fault(reason, hints);
        }
        let tone = match (outcome, exit_code) {
            (Outcome::Success, _) => Tone::Good,
            (_, 0) => Tone::Heading,
            _ => Tone::Bad,
        };
        self.console.say(tone, &format!("outcome: {outcome}"));
    }
}

/// Describes a cost and its tokens in one line, such as `cost unknown; tokens: 10 in, 5 out`.
pub fn spent(usage: Usage) -> String {
    let cost = match usage.cost {
        Some(cost) if !usage.partial => format!("${cost}"),
        Some(cost) if cost > Cost::ZERO => format!("at least ${cost}"),
        _ => "cost unknown".to_owned(),
    };
    let Some(tokens) = usage.tokens else { return cost };
    let cache = [(tokens.cache_read, "read from cache"), (tokens.cache_write, "written to cache")];
    let cache: String =
        cache.iter().filter(|(count, _)| *count > 0).map(|(count, how)| format!(", {count} {how}")).collect();
    format!("{cost}; tokens: {} in, {} out{cache}", tokens.input, tokens.output)
}

fn seconds(milliseconds: u64) -> f64 {
    milliseconds as f64 / 1000.0
}
