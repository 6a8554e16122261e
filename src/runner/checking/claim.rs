//! Whether a claim that the work is done stands.

use crate::error::Result;
use crate::journal::{Feedback, Scoring};
use crate::plan::{Plan, Status};
use crate::runner::Run;
use crate::runner::driver::Iteration;
use crate::runner::holdouts::scenario_runner::Scope;
use crate::runner::policy::{Closing, Fault};
use crate::runner::sentinel::Message;
use crate::text::{named, one_line};

pub const REFUSED: &str = "The claim that the work is done is refused";
/// How many characters of a blocked task's reason are shown.
const MAX_REASON: usize = 1000;

pub enum Claim {
    /// The run has no check to test it with.
    Unverifiable,
    /// Nothing but the plan and notes has changed, and no check tests the work itself.
    Unsupported,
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
    pub async fn assess_claim(&self, it: &mut Iteration) -> Result<()> {
        let scope = if it.claim.as_ref().is_some_and(Claim::is_unopposed) { Scope::Full } else { Scope::Exact };
        let scoring = if it.is_sound() { self.score(it, scope).await? } else { None };
        match it.claim.take() {
            None => {}
            Some(_) if !it.is_sound() => {
                it.fail(Fault::Other, Feedback::new(format!("{REFUSED}, since the iteration failed.")));
                it.seen.closing = Some(Closing::Claim { upheld: false });
            }
            Some(Claim::Unverifiable) => it.seen.closing = Some(Closing::Unverifiable),
            Some(Claim::Unsupported) => it.seen.closing = Some(Closing::Unsupported),
            Some(Claim::Made { objections }) => match self.refusal(&objections, scoring) {
                // The rest of the plan is for other lanes, so this one has finished, though it has proved nothing.
                Some(_) if self.environment.lane.has_a_share() => it.seen.closing = Some(Closing::ShareDone),
                refusal => {
                    it.seen.closing = Some(Closing::Claim { upheld: refusal.is_none() });
                    it.feedback = refusal.map(|why| Feedback::new(format!("{REFUSED}{why}")));
                }
            },
        }
        if it.is_done() {
            return Ok(());
        }
        match self.sentinel.read() {
            // The operator may have asked for a stop in the meantime.
            Some(Message::Stop) => it.seen.closing = Some(Closing::Stop),
            Some(Message::Blocked) => it.seen.closing = Some(Closing::Blocked { reasons: self.reasons_for_block() }),
            Some(Message::Done) | None => {}
        }
        Ok(())
    }

    /// One line for each blocked task, and one for whatever the sentinel itself says.
    fn reasons_for_block(&self) -> Vec<String> {
        let blocked = self.plan.iter().flat_map(Plan::must_haves).filter(|task| task.status == Status::Blocked);
        let reasons = blocked.map(|task| format!("{}: {}", task.title, task.why_blocked()));
        let note = self.sentinel.blocked_note();
        reasons.chain(note).map(|reason| one_line(&reason, MAX_REASON)).collect()
    }

    fn refusal(&self, objections: &[String], scoring: Option<Scoring>) -> Option<String> {
        match scoring {
            _ if !objections.is_empty() => Some(format!(":\n{}", named(objections, "\n"))),
            Some(scoring) if !scoring.converged() => Some(format!(": the holdouts score {}", scoring.summary())),
            None if self.scenario_runner.is_some() => Some(": the holdouts could not be scored".to_owned()),
            _ => None,
        }
    }
}
