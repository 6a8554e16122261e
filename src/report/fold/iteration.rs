//! The events that make up an iteration: its calls of agents, its checks and its end.

use super::Fold;
use crate::journal::{Cost, Finished, Mark, Outcome, Role, Usage};
use crate::report::checks::Evaluation;
use crate::report::model::{Amount, StopReason, Work};

impl Fold {
    /// Returns the agent's part of the open iteration, if the call was that agent's.
    pub(super) fn call(&mut self, role: Role, usage: Usage) -> Option<&mut Work> {
        self.turn_to(None);
        self.report.summary.total_usage.add_call(usage);
        self.report.summary.usage_by_role.entry(role).or_default().add_call(usage);
        let iteration = self.open()?;
        iteration.usage.add_call(usage);
        let work = (role == iteration.role).then_some(&mut iteration.agent)?;
        work.usage.add_call(usage);
        Some(work)
    }

    pub(super) fn evaluate(&mut self, evaluation: Evaluation, is_baseline: bool) {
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

    pub(super) fn finish_iteration(&mut self, Finished { row, after, feedback, counters, ending, .. }: Finished) {
        self.turn_to(None);
        self.checks.keep();
        let headline = feedback.map(|feedback| feedback.headline);
        let summary = &mut self.report.summary;
        summary.counted_cost = (counters.cost > Cost::ZERO).then(|| counters.cost.into());
        summary.last_failure.clone_from(&headline);
        let Some(iteration) = self.open() else { return };
        (iteration.result, iteration.duration_ms) = (Some(row.result), row.duration_ms);
        (iteration.after, iteration.cost) = (Some(after), row.cost.map(Amount::from));
        let was_cut_short =
            row.result == Mark::Fail && ending.as_ref().is_some_and(|it| it.outcome == Outcome::Aborted);
        if was_cut_short && !iteration.agent.ok {
            iteration.agent.stop_reason = StopReason::Aborted;
        }
        let ruled = Some(std::mem::take(&mut iteration.reason)).filter(|reason| !reason.is_empty());
        iteration.reason = headline.or(ruled).or(ending.map(|ending| ending.reason)).unwrap_or_default();
    }
}
