//! The last test of a claim. Dependency folders, caches and background jobs are the agent's and are in no snapshot, so
//! the checks must pass without them.

use super::claim::REFUSED;
use crate::config::Toolchain;
use crate::error::Result;
use crate::journal::{Feedback, Scored};
use crate::runner::Run;
use crate::runner::course::Course;
use crate::runner::driver::Iteration;
use crate::runner::holdouts::exam::Scope;
use crate::runner::policy::{Closing, Fault};
use crate::runner::site::equipment::{Equipment, Kit};
use crate::sandbox::egress::Network;
use crate::text::named;
use crate::toolchain::Shelf;

impl<'a> Run<'a> {
    pub async fn confirm_afresh(&mut self, course: &mut dyn Course, it: &mut Iteration) -> Result<()> {
        if !it.is_done() {
            return Ok(());
        }
        let had_residence = self.dismiss_residence(it).await?;
        let equipment = self.equipment_to_renew(it);
        let mut failures =
            if self.checks_need_provisions(it) { self.provisions.standing_failures() } else { Vec::new() };
        match equipment {
            _ if !failures.is_empty() => {}
            Some(equipment) => {
                self.recorder.notice("The work is claimed done, so the checks run once more, on a fresh install")?;
                let caches = equipment.fitter.caches()?;
                caches.empty_fresh_shelf().and_then(|()| equipment.reshelve(Shelf::Fresh))?;
                let checked = self.check_on_fresh_shelf(course, it, equipment).await;
                let restored = equipment.reshelve(Shelf::Kept).and(caches.empty_fresh_shelf());
                failures = checked?;
                restored?;
            }
            None if had_residence => {
                self.recorder
                    .notice("The work is claimed done, so the checks run once more, with the agent's jobs ended")?;
                self.repeat_checks(course, it).await?;
            }
            None => {}
        }
        if !failures.is_empty() {
            self.refuse_for_failed_install(it, failures);
            return Ok(());
        }
        self.provisions.forget_refusals();
        if it.is_sound() {
            return self.name_what_is_stale(equipment.map(Equipment::kit).as_deref());
        }
        let why = match equipment {
            Some(_) => "with what is in the dependency folders or caches, and not on a fresh install",
            None => "while the agent's background jobs are there",
        };
        it.seen.closing = Some(Closing::Claim { upheld: false });
        it.fail(Fault::Other, Feedback::new(format!("{REFUSED}: the checks pass only {why}.")));
        Ok(())
    }

    /// `None` where nothing can be installed, or no check would use it.
    fn equipment_to_renew(&self, it: &Iteration) -> Option<&'a Equipment> {
        let equipment = self.site.equipment.as_ref().filter(|_| self.settings.sandbox.network != Network::None)?;
        let kit = equipment.kit();
        let is_used = self.checks_in_sandbox() || it.plan_has_checks || self.replays_holdouts(&kit);
        (!kit.stack.is_empty() && is_used).then_some(equipment)
    }

    /// On a fresh install of a compiled language, each scenario would begin with a cold build, and time out.
    fn replays_holdouts(&self, kit: &Kit) -> bool {
        let is_compiled = kit.stack.toolchains().iter().any(|it| matches!(it, Toolchain::Rust | Toolchain::Go));
        self.exam.as_ref().is_some_and(|exam| exam.uses_dependencies() && exam.has_exact()) && !is_compiled
    }

    /// Returns the steps of the install that failed, after which no check runs.
    async fn check_on_fresh_shelf(
        &mut self,
        course: &mut dyn Course,
        it: &mut Iteration,
        equipment: &Equipment,
    ) -> Result<Vec<Feedback>> {
        let kit = equipment.kit();
        let failures = self.install(it, equipment, kit.stack.parts(), Shelf::Fresh).await?;
        if !failures.is_empty() {
            return Ok(failures);
        }
        if it.is_sound() {
            self.repeat_checks(course, it).await?;
        }
        if it.is_sound() && self.replays_holdouts(&kit) {
            self.replay_holdouts(it).await?;
        }
        Ok(Vec::new())
    }

    /// A test may skip itself for want of a dependency, so the tests are compared again if the gates show others.
    async fn repeat_checks(&mut self, course: &mut dyn Course, it: &mut Iteration) -> Result<()> {
        let shown_before = std::mem::take(&mut it.shown_tests);
        self.run_checks(course, it).await?;
        if it.shown_tests == shown_before { Ok(()) } else { self.fail_if_tests_are_lost(it).await }
    }

    /// None may do worse than it has just done. The judge is not paid a second time.
    async fn replay_holdouts(&self, it: &mut Iteration) -> Result<()> {
        let before = self.recorder.history(|history| history.scoring.clone()).map(|scoring| scoring.scenarios);
        let Some(now) = self.play_holdouts(it, Scope::Replay).await? else { return Ok(()) };
        let has_fallen =
            |now: &&Scored| before.iter().flatten().any(|was| was.name == now.name && was.score > now.score);
        let fallen = Vec::from_iter(now.scenarios.iter().filter(has_fallen).map(|scenario| &scenario.name));
        if fallen.is_empty() {
            return Ok(());
        }
        it.fail(Fault::Other, Feedback::new(format!("These holdouts do worse: {}", named(&fallen, ", "))));
        self.record_scoring(&now)
    }

    fn name_what_is_stale(&self, renewed: Option<&Kit>) -> Result<()> {
        let stack = renewed.map(|kit| kit.stack.clone()).unwrap_or_default();
        let mut stale: Vec<_> = stack.unmanaged(self.workspace.project()).into_iter().map(String::from).collect();
        stale.extend(renewed.iter().flat_map(|kit| &kit.unmounted).map(ToString::to_string));
        if renewed.is_some() && self.settings.gates.iter().any(|gate| gate.on_host) {
            stale.push("the gates on the host".into());
        }
        let has_stack = self.site.equipment.iter().any(|equipment| !equipment.kit().stack.is_empty());
        match self.exam.as_ref().filter(|exam| has_stack && exam.uses_dependencies()) {
            Some(_) if !renewed.is_some_and(|kit| self.replays_holdouts(kit)) => stale.push("the holdouts".into()),
            Some(exam) if exam.has_judged() => stale.push("the judged holdouts".into()),
            _ => {}
        }
        if stale.is_empty() {
            return Ok(());
        }
        self.recorder.caveat(format!(
            "wgm did not install dependencies afresh for {}, so the checks may have run with some that the agent changed",
            named(&stale, ", ")
        ))
    }
}
