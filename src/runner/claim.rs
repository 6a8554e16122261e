//! Whether a claim that the work is done stands.

use super::Run;
use super::course::Course;
use super::driver::Iteration;
use super::equipment::Equipment;
use super::policy::{Closing, Fault};
use super::sentinel::{self, Message};
use crate::error::Result;
use crate::journal::{Feedback, Scoring};
use crate::sandbox::egress::Network;
use crate::text::named;
use crate::toolchain::Shelf;

const REFUSED: &str = "The claim that the work is done is refused";

pub enum Claim {
    /// The run has no check to test it with.
    Unverifiable,
    /// With what the plan itself has against it.
    Made { objections: Vec<String> },
}

impl Claim {
    pub fn is_unopposed(&self) -> bool {
        matches!(self, Self::Made { objections } if objections.is_empty())
    }
}

impl Run<'_> {
    /// Scores the holdouts too, since a claim decides which of them are played.
    pub(super) async fn weigh_claim(&self, it: &mut Iteration) -> Result<()> {
        let in_full = it.claim.as_ref().is_some_and(Claim::is_unopposed);
        let scoring = if it.is_sound() { self.score(it, in_full).await? } else { None };
        match it.claim.take() {
            None => {}
            Some(_) if !it.is_sound() => {
                it.fail(Fault::Other, Feedback::new(format!("{REFUSED}, since the iteration failed.")));
                it.seen.closing = Some(Closing::Claim { upheld: false });
            }
            Some(Claim::Unverifiable) => it.seen.closing = Some(Closing::Unverifiable),
            Some(Claim::Made { objections }) => match self.refusal(&objections, scoring) {
                // The rest of the plan is for other lanes, so this one has finished, though it has proved nothing.
                Some(_) if self.site.lane.has_a_share() => it.seen.closing = Some(Closing::Stop),
                refusal => {
                    it.seen.closing = Some(Closing::Claim { upheld: refusal.is_none() });
                    it.feedback = refusal.map(|why| Feedback::new(format!("{REFUSED}{why}")));
                }
            },
        }
        // The operator may have asked for a stop in the meantime.
        if !it.is_done() && sentinel::read(self.workspace.project()) == Some(Message::Stop) {
            it.seen.closing = Some(Closing::Stop);
        }
        Ok(())
    }

    fn refusal(&self, objections: &[String], scoring: Option<Scoring>) -> Option<String> {
        match scoring {
            _ if !objections.is_empty() => Some(format!(":\n{}", named(objections, "\n"))),
            Some(scoring) if !scoring.converged() => Some(format!(": the holdouts score {}", scoring.summary())),
            None if self.exam.is_some() => Some(": the holdouts could not be scored".to_owned()),
            _ => None,
        }
    }

    /// Dependency folders and caches are the agent's to write and are in no snapshot, so a claim stands only once the
    /// gates have passed without them.
    pub(super) async fn confirm_afresh(&mut self, course: &mut dyn Course, it: &mut Iteration) -> Result<()> {
        if !it.is_done() {
            return Ok(());
        }
        let had_residence = self.dismiss_residence(it).await?;
        let has_network = self.settings.sandbox.network != Network::None;
        let equipment = self.site.equipment.as_ref().filter(|_| has_network && self.checks_in_sandbox());
        let kit = equipment.map(Equipment::kit).filter(|kit| !kit.stack.is_empty());
        if let Some((equipment, kit)) = equipment.zip(kit.as_ref()) {
            self.recorder.notice("The work is claimed done, so the gates run once more, on a fresh install")?;
            let caches = equipment.fitter.caches()?;
            caches.empty_fresh_shelf().and_then(|()| equipment.reshelve(Shelf::Fresh))?;
            let mut checked = self.install(it, equipment, kit.stack.parts(), Shelf::Fresh).await;
            if checked.is_ok() && it.is_sound() {
                checked = self.run_checks(course, it).await;
            }
            checked.and(equipment.reshelve(Shelf::Kept)).and(caches.empty_fresh_shelf())?;
        } else if had_residence {
            self.recorder
                .notice("The work is claimed done, so the gates run once more, with the agent's jobs ended")?;
            self.run_checks(course, it).await?;
        }
        if !it.is_sound() {
            it.seen.closing = Some(Closing::Claim { upheld: false });
            let why = match kit {
                Some(_) => {
                    "the gates pass only with what is in the dependency folders or caches, and not on a fresh install"
                }
                None => "the gates pass only while the agent's background jobs are there",
            };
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
        self.recorder.caveat(format!(
            "wgm did not install dependencies afresh for {}, so the checks may have run with some that the agent changed",
            named(&stale, ", ")
        ))
    }
}
