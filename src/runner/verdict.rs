//! What the host makes of an iteration, besides its gates: artifacts, progress, claims and cost.

use super::Run;
use super::driver::Iteration;
use super::policy::{Fault, Sentinel};
use super::sentinel::{self, Message};
use super::survey::named;
use crate::checks::artifact::{self, Patterns, READY};
use crate::error::{Context, Result};
use crate::journal::{Ending, Event, Feedback, Mode, Outcome};
use crate::plan::Plan;

impl Run<'_> {
    /// What extract mode is measured against.
    pub(super) fn patterns(&self) -> Result<Option<Patterns>> {
        (self.settings.mode == Mode::Extract).then(|| Patterns::read(self.workspace.project())).transpose()
    }

    pub(super) fn check_artifact(
        &self,
        it: &mut Iteration,
        patterns: Option<Patterns>,
        answer: Option<String>,
    ) -> Result<()> {
        let fault = match (self.settings.mode, patterns) {
            (Mode::Plan, _) => artifact::plan_fault(&self.settings.plan, it.plan_before.as_ref(), self.plan.as_ref()),
            (_, Some(before)) => Patterns::read(self.workspace.project())?.fault_since(&before),
            (mode, None) => {
                let text = answer.unwrap_or_default();
                let readiness = artifact::readiness(&text);
                self.recorder.record(Event::Answered { iteration: it.number, text })?;
                match readiness {
                    _ if mode != Mode::Preflight => None,
                    None => Some("Phase artifact missing: the answer has no line `readiness: N`".to_owned()),
                    Some(READY..) => None,
                    Some(score) => {
                        let ending =
                            Ending::fault(Outcome::PreflightFailed, format!("Readiness is {score}, under {READY}"));
                        it.end(ending.hint("Close the gaps that the answer names, by hand or with `wgm plan`."));
                        None
                    }
                }
            }
        };
        fault.into_iter().for_each(|fault| it.fail(Fault::Other, Feedback::new(fault)));
        Ok(())
    }

    pub(super) fn weigh_progress(&mut self, it: &mut Iteration) -> Result<()> {
        it.seen.plan_changed =
            it.plan_before.as_ref().map(Plan::fingerprint) != self.plan.as_ref().map(Plan::fingerprint);
        it.seen.closed_a_task = self.remember_tasks()?;
        Ok(())
    }

    /// Returns whether a task has been closed since the last look.
    pub(super) fn remember_tasks(&mut self) -> Result<bool> {
        let Some(plan) = self.plan.as_ref().filter(|_| self.settings.mode == Mode::Build) else { return Ok(false) };
        let before = self.tasks.clone();
        let closed = self.tasks.observe(plan);
        if self.tasks != before {
            self.recorder.record(Event::PlanSeen {
                memory: serde_json::to_value(&self.tasks).context(|| "cannot record the plan")?,
            })?;
        }
        Ok(!closed.is_empty())
    }

    pub(super) fn weigh_sentinel(&self, it: &mut Iteration) {
        const REFUSED: &str = "The claim that the work is done is refused";
        let Some(message) = sentinel::read(self.workspace.project()) else { return };
        it.seen.sentinel = Some(match message {
            Message::Done if self.settings.mode != Mode::Build => Sentinel::Stop,
            Message::Stop => Sentinel::Stop,
            Message::Done if !it.is_sound() => {
                it.fail(Fault::Other, Feedback::new(format!("{REFUSED}, since the iteration failed.")));
                Sentinel::Claim { upheld: false }
            }
            Message::Done if self.settings.gates.is_empty() => Sentinel::Unverifiable,
            Message::Done => {
                let objections = self.plan.as_ref().map(|plan| self.tasks.objections(plan)).unwrap_or_default();
                if !objections.is_empty() {
                    it.feedback = Some(Feedback::new(format!("{REFUSED}:\n{}", named(&objections, "\n"))));
                }
                Sentinel::Claim { upheld: objections.is_empty() }
            }
        });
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
