//! A journal, record by record, into a [`RunReport`].

mod iteration;
mod plans;

use indexmap::{IndexMap, IndexSet};

use super::checks::{CheckSummaries, Evaluation};
use super::holdouts::ScenarioScores;
use super::model::{Activity, Amount, Answer, Feature, Iteration, Limits, RefusedHost, Restored, StopReason};
use super::{RunReport, State, credentials};
use crate::journal::{Event, Record, Role, RunId, Terms, Usage};
use crate::text::named;

/// Builds a [`RunReport`] from a journal's records, which it is given in order.
#[derive(Default)]
pub(super) struct ReportBuilder {
    report: RunReport,
    /// The run's runtime at the last record, in milliseconds.
    now: u64,
    /// The activity that has begun and not ended, and the runtime at which it began.
    doing: Option<(Activity, u64)>,
    warnings: IndexSet<String>,
    notices: IndexSet<String>,
    refused: IndexMap<String, String>,
    checks: CheckSummaries,
    scenarios: ScenarioScores,
    /// What a call that has not finished has reported so far.
    in_flight: Option<(Role, Usage)>,
    features: IndexMap<String, Feature>,
    unsandboxed: bool,
}

impl ReportBuilder {
    /// Returns a builder that has seen none of this run's records.
    pub fn new(run: RunId) -> Self {
        let mut builder = Self::default();
        builder.report.summary.run = Some(run);
        builder
    }

    /// Adds one record to the report, after masking anything in it that has the shape of a key.
    pub fn apply(&mut self, Record { at, runtime_ms, mut event }: Record) {
        for text in event.texts_mut() {
            credentials::mask(text);
        }
        self.now = runtime_ms;
        let number = self.number();
        if let Some(iteration) = self.open_iteration() {
            iteration.during.end = runtime_ms;
        }
        let summary = &mut self.report.summary;
        match event {
            Event::RunStarted { subject, .. } => {
                summary.spec = subject.name.or(subject.plan.map(|plan| plan.to_string())).unwrap_or_default();
                summary.mode = Some(subject.mode);
                summary.kind = Some(subject.kind);
                summary.started_at = Some(at);
            }
            Event::RunResumed { iteration } => {
                self.report.left = None;
                self.doing = None;
                self.warnings.insert(format!(
                    "The run was cut off, and resumed at iteration {iteration}. What an agent had spent and not \
                     yet reported is not counted."
                ));
            }
            Event::SandboxReady { description } => summary.environment = description,
            Event::Armed(terms) => self.set_terms(terms),
            Event::IterationStarted { iteration, role, before, mut task, .. } => {
                if let Some(task) = &mut task {
                    credentials::mask(task);
                }
                self.checks.keep();
                // An iteration that is begun again still starts where it first did, and keeps what it has spent.
                let first = self.report.iterations.pop_if(|last| last.number == iteration).unwrap_or_else(|| {
                    let during = runtime_ms..runtime_ms;
                    Iteration { started_at: at, during, before: Some(before), ..Iteration::default() }
                });
                self.report.iterations.push(Iteration {
                    iteration: iteration.saturating_sub(1),
                    number: iteration,
                    role,
                    task,
                    evaluations: Vec::new(),
                    reverted: false,
                    discarded: None,
                    ..first
                });
            }
            Event::AttemptStarted { .. } => self.switch_activity(Some(Activity::Agent)),
            Event::Spending { role, usage, .. } => self.in_flight = Some((role, usage)),
            Event::AttemptFinished { role, usage, failure, summary, conversation, out_of_turns, .. } => {
                self.in_flight = None;
                let Some(work) = self.add_call(role, usage) else { return };
                work.stop_reason = match failure {
                    Some(_) => StopReason::Error,
                    None if out_of_turns => StopReason::MaxTurns,
                    None => StopReason::Completed,
                };
                work.ok = failure.is_none();
                work.error = failure;
                work.summary = summary;
                work.session_id = conversation;
            }
            Event::Retrying { retry, of, after, .. } => self.wait(format!("{after}; retry {retry} of {of}")),
            Event::WaitingForUsageLimit { message, .. } => self.wait(format!("Waited for a usage limit: {message}")),
            Event::Answered { iteration, text } => summary.answers.push(Answer { number: iteration, text }),
            Event::GateFinished(check) => {
                self.report.activity.push((Activity::Check, runtime_ms.saturating_sub(check.duration_ms)..runtime_ms));
                let is_baseline = check.baseline;
                self.add_evaluation(check.into(), is_baseline);
            }
            Event::TestsCompared { dropped } => summary.dropped_tests = dropped,
            Event::Verified(verification) => self.add_evaluation(verification.into(), false),
            Event::Scored(scoring) => {
                self.add_evaluation(Evaluation::from(&scoring), false);
                self.scenarios.add(scoring);
            }
            Event::ChangedByOthers { rebased, .. } => {
                if let Some(iteration) = self.open_iteration()
                    && let Some((_, moved)) = rebased.iter().find(|(from, _)| Some(*from) == iteration.before)
                {
                    iteration.before = Some(*moved);
                }
            }
            Event::PathsRestored { paths, discarded } => {
                let paths: Vec<_> = paths.iter().map(ToString::to_string).collect();
                let caveat = format!("Protected paths were changed, and wgm put them back: {}", named(&paths, ", "));
                summary.restored.push(Restored { number, paths, discarded });
                self.warn(caveat);
            }
            Event::Left { snapshot } => self.report.left = Some(snapshot),
            Event::Reverted { discarded, .. } => {
                if let Some(iteration) = self.open_iteration() {
                    iteration.reverted = true;
                    iteration.discarded = Some(discarded);
                }
                self.checks.revert();
            }
            Event::HostRefused { host, explanation } => {
                self.refused.insert(host, explanation);
            }
            Event::Committed { commit, .. } => {
                if let Some(last) = self.report.iterations.last_mut() {
                    last.commit = Some(commit);
                }
            }
            Event::IterationFinished(finished) => self.finish_iteration(*finished),
            Event::Switched { to } => self.note(Some(format!("The {to} agent takes over"))),
            Event::Notice { text } | Event::WaitingForEngine { text } => {
                if let Some(iteration) = self.open_iteration() {
                    iteration.events.push(text.clone());
                }
                self.notices.insert(text);
            }
            Event::Caveat { text } => self.warn(text),
            Event::Graph(event) => self.graph(event),
            Event::Spec(event) => self.spec(event),
            Event::Goal(event) => self.note(event.line()),
            Event::RunEnded(ending) => {
                summary.end(ending);
                summary.ended_at = Some(at);
            }
            _ => {}
        }
    }

    /// Completes the report. `unended` is the state of a run whose journal has no outcome.
    pub fn finish(mut self, unended: State) -> RunReport {
        if let Some((role, usage)) = self.in_flight.take() {
            self.add_call(role, Usage { partial: true, ..usage });
        }
        self.switch_activity(None);
        let RunReport { summary, iterations, .. } = &mut self.report;
        if summary.outcome.is_none() {
            summary.state = unended;
            summary.reason = match unended {
                State::Interrupted => "The run was cut off. Repeat its command to resume it.",
                _ => "The run has not ended.",
            }
            .to_owned();
        }
        let mut warnings = Vec::new();
        if self.unsandboxed {
            warnings.push("The sandbox was off, so the agent had all your access.".to_owned());
        }
        if let Some(last) = iterations.last_mut() {
            last.satisfied |= summary.success;
            if last.result.is_none() {
                last.duration_ms = last.during.end.saturating_sub(last.during.start);
                warnings.push(format!("Iteration {} has not finished, so its changes are not shown.", last.number));
            }
        }
        let Usage { cost, partial, .. } = summary.total_usage.usage;
        if partial && cost.is_some() {
            warnings.push("Some calls reported no cost, so the true cost is higher.".to_owned());
        }
        summary.warnings = self.warnings.into_iter().chain(warnings).collect();
        summary.notices = self.notices.into_iter().collect();
        summary.duration_ms = self.now;
        summary.checks = self.checks.into_list();
        summary.scenarios = self.scenarios.into_list();
        let refused = self.refused.into_iter().map(|(host, explanation)| RefusedHost { host, explanation });
        summary.refused_hosts = refused.collect();
        if let Some(features) = &mut summary.features {
            features.moved = self.features.into_values().collect();
        }
        self.report
    }

    /// Returns the number of the iteration that began last, or 0.
    fn number(&self) -> u64 {
        self.report.iterations.last().map_or(0, |last| last.number)
    }

    /// Returns the last iteration, unless it has finished.
    fn open_iteration(&mut self) -> Option<&mut Iteration> {
        self.report.iterations.last_mut().filter(|last| last.result.is_none())
    }

    /// Ends the current activity, records its stretch of time, and begins the next.
    fn switch_activity(&mut self, next: Option<Activity>) {
        if let Some((activity, since)) = self.doing {
            self.report.activity.push((activity, since..self.now));
        }
        self.doing = next.map(|next| (next, self.now));
    }

    /// Adds a line to the last iteration's events.
    fn note(&mut self, line: Option<String>) {
        if let Some(last) = self.report.iterations.last_mut()
            && let Some(line) = line
        {
            last.events.push(line);
        }
    }

    fn wait(&mut self, why: String) {
        self.switch_activity(Some(Activity::Wait));
        self.note(Some(why));
    }

    fn warn(&mut self, text: String) {
        if let Some(iteration) = self.open_iteration() {
            iteration.warnings.push(text.clone());
        }
        self.warnings.insert(text);
    }

    fn set_terms(&mut self, terms: Terms) {
        let Terms {
            project, sandboxed, max_iterations, max_runtime_ms, max_cost, max_tokens, guards, holdouts, ..
        } = terms;
        let summary = &mut self.report.summary;
        self.unsandboxed |= !sandboxed;
        summary.project = project;
        summary.sandboxed = !self.unsandboxed;
        summary.guards = guards;
        for guard in &mut summary.guards {
            credentials::mask(guard);
        }
        summary.limits = Limits { max_iterations, max_runtime_ms, max_cost: max_cost.map(Amount::from), max_tokens };
        self.report.holdouts.extend(holdouts);
    }
}
