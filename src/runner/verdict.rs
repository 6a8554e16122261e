//! What the host makes of an iteration, besides its gates: artifacts, progress, claims and cost.

use super::Run;
use super::driver::Iteration;
use super::equipment::Equipment;
use super::policy::{Fault, Sentinel};
use super::sentinel::{self, Message};
use super::survey::named;
use crate::checks::artifact::{self, Patterns, READY};
use crate::error::{Context, Result};
use crate::journal::{Ending, Event, Feedback, Mode, Outcome};
use crate::plan::Plan;
use crate::sandbox::egress::Network;
use crate::toolchain::Shelf;

const REFUSED: &str = "The claim that the work is done is refused";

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

    /// Scores the holdouts too, since a claim decides which of them are played.
    pub(super) async fn weigh_sentinel(&self, it: &mut Iteration) -> Result<()> {
        let claims = sentinel::read(self.workspace.project()) == Some(Message::Done);
        let objections =
            self.plan.as_ref().filter(|_| claims).map(|plan| self.tasks.objections(plan)).unwrap_or_default();
        let scoring = if it.is_sound() { self.score(it, claims && objections.is_empty()).await? } else { None };

        // The operator may have asked for a stop in the meantime.
        let Some(message) = sentinel::read(self.workspace.project()) else { return Ok(()) };
        it.seen.sentinel = Some(match message {
            Message::Done if self.settings.mode != Mode::Build => Sentinel::Stop,
            Message::Stop => Sentinel::Stop,
            Message::Done if !it.is_sound() => {
                it.fail(Fault::Other, Feedback::new(format!("{REFUSED}, since the iteration failed.")));
                Sentinel::Claim { upheld: false }
            }
            Message::Done if self.settings.gates.is_empty() && self.exam.is_none() => Sentinel::Unverifiable,
            Message::Done => {
                let refusal = match scoring {
                    _ if !objections.is_empty() => Some(format!(":\n{}", named(&objections, "\n"))),
                    Some(scoring) if !scoring.converged() => {
                        Some(format!(": the holdouts score {}", scoring.summary()))
                    }
                    None if self.exam.is_some() => Some(": the holdouts could not be scored".to_owned()),
                    _ => None,
                };
                it.feedback = refusal.as_ref().map(|why| Feedback::new(format!("{REFUSED}{why}")));
                Sentinel::Claim { upheld: claims && refusal.is_none() }
            }
        });
        Ok(())
    }

    /// Dependency folders and caches are the agent's to write and are in no snapshot, so a claim stands only once the
    /// gates have passed without them.
    pub(super) async fn confirm_afresh(&mut self, it: &mut Iteration) -> Result<()> {
        if it.seen.sentinel != Some(Sentinel::Claim { upheld: true }) {
            return Ok(());
        }
        let has_network = self.settings.sandbox.network != Network::None;
        let in_sandbox = self.settings.gates.iter().any(|gate| !gate.on_host);
        let equipment = self.site.equipment.as_ref().filter(|_| has_network && in_sandbox);
        let kit = equipment.map(Equipment::kit).filter(|kit| !kit.stack.is_empty());
        if let Some((equipment, kit)) = equipment.zip(kit.as_ref()) {
            self.recorder.notice("The work is claimed done, so the gates run once more, on a fresh install")?;
            let caches = equipment.fitter.caches()?;
            caches.empty_fresh_shelf().and_then(|()| equipment.reshelve(Shelf::Fresh))?;
            let mut checked = self.install(it, equipment, kit.stack.parts(), Shelf::Fresh).await;
            if checked.is_ok() && it.is_sound() {
                checked = self.run_gates(it).await;
            }
            checked.and(equipment.reshelve(Shelf::Kept)).and(caches.empty_fresh_shelf())?;
        }
        if !it.is_sound() {
            it.seen.sentinel = Some(Sentinel::Claim { upheld: false });
            let why =
                "the gates pass only with what is in the dependency folders or caches, and not on a fresh install";
            it.fail(Fault::Other, Feedback::new(format!("{REFUSED}: {why}.")));
            return Ok(());
        }
        let stack = kit.as_ref().map(|kit| kit.stack.clone()).unwrap_or_default();
        let mut stale: Vec<_> = stack.unmanaged(self.workspace.project()).into_iter().map(String::from).collect();
        stale.extend(kit.iter().flat_map(|kit| &kit.unmounted).map(ToString::to_string));
        if kit.is_some() && self.settings.gates.iter().any(|gate| gate.on_host) {
            stale.push("the gates on the host".into());
        }
        if self.exam.is_some() && self.site.equipment.iter().any(|equipment| !equipment.kit().stack.is_empty()) {
            stale.push("the holdouts".into());
        }
        if stale.is_empty() {
            return Ok(());
        }
        self.recorder.notice(format!(
            "wgm did not install dependencies afresh for {}, so the checks may have run with some that the agent changed",
            named(&stale, ", ")
        ))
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
