//! The events that make up an iteration: its calls of agents, its checks and its end.

use super::ReportBuilder;
use crate::journal::{Cost, Finished, Mark, Outcome, Role, Usage};
use crate::report::checks::Evaluation;
use crate::report::model::{AgentWork, Amount, StopReason};

impl ReportBuilder {
    /// Adds a call's usage to the run and to the open iteration. Returns the agent's part of that iteration, if the
    /// call was that agent's.
    pub(super) fn add_call(&mut self, role: Role, usage: Usage) -> Option<&mut AgentWork> {
        self.switch_activity(None);
        self.report.summary.total_usage.add_call(usage);
        self.report.summary.usage_by_role.entry(role).or_default().add_call(usage);
        let iteration = self.open_iteration()?;
        iteration.usage.add_call(usage);
        if role != iteration.role {
            return None;
        }
        let work = &mut iteration.agent;
        work.usage.add_call(usage);
        Some(work)
    }

    /// Adds a check's result to the last iteration, or before the first to the baseline.
    pub(super) fn add_evaluation(&mut self, evaluation: Evaluation, is_baseline: bool) {
        match self.report.iterations.last_mut() {
            // Only the first baseline shows the project as the run found it.
            Some(_) if is_baseline => {}
            Some(last) => {
                self.checks.add(&evaluation, last.number);
                match (last.result, &evaluation.failure) {
                    (None, _) => last.evaluations.push(evaluation),
                    (Some(_), Some(why)) => {
                        last.events.push(format!("After this iteration, `{}` {why}", evaluation.name))
                    }
                    (Some(_), None) => {}
                }
            }
            None => {
                self.checks.add(&evaluation, 0);
                let baseline = &mut self.report.summary.baseline.get_or_insert_default().evaluations;
                baseline.retain(|earlier| earlier.name != evaluation.name);
                baseline.push(evaluation);
            }
        }
    }

    /// Closes the open iteration, with its result, its cost and its reason.
    pub(super) fn finish_iteration(&mut self, Finished { row, after, feedback, counters, ending, .. }: Finished) {
        self.switch_activity(None);
        self.checks.keep();
        let headline = feedback.map(|feedback| feedback.headline);
        let summary = &mut self.report.summary;
        summary.counted_cost = if counters.cost > Cost::ZERO { Some(counters.cost.into()) } else { None };
        summary.last_failure.clone_from(&headline);
        let Some(iteration) = self.open_iteration() else { return };
        iteration.result = Some(row.result);
        iteration.duration_ms = row.duration_ms;
        iteration.after = Some(after);
        iteration.cost = row.cost.map(Amount::from);
        let was_cut_short =
            row.result == Mark::Fail && ending.as_ref().is_some_and(|it| it.outcome == Outcome::Aborted);
        if was_cut_short && !iteration.agent.ok {
            iteration.agent.stop_reason = StopReason::Aborted;
        }
        // A reason that is there already is a loop spec's ruling, which only the feedback's headline beats.
        if let Some(headline) = headline {
            iteration.reason = headline;
        } else if iteration.reason.is_empty()
            && let Some(ending) = ending
        {
            iteration.reason = ending.reason;
        }
    }
}
