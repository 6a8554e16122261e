//! Whether a claim that the work is done stands.

use crate::error::Result;
use crate::journal::{Feedback, Scoring};
use crate::plan::{Plan, Status};
use crate::runner::Run;
use crate::runner::context::RunContext;
use crate::runner::holdouts::scenario_runner::Scope;
use crate::runner::iteration::Iteration;
use crate::runner::policy::{Closing, Fault};
use crate::runner::sentinel::Message;
use crate::text::{named, one_line};

/// How the feedback on every refused claim begins.
pub const REFUSED: &str = "The claim that the work is done is refused";
/// How many characters of a blocked task's reason are shown.
const MAX_REASON: usize = 1000;

/// A claim that the whole of the work is done, as the plan sees it.
pub enum Claim {
    /// The run has no check to test it with.
    Unverifiable,
    /// Nothing but the plan and notes has changed, and no check tests the work itself.
    Unsupported,
    /// The claim can be tested. The objections are what the plan itself has against it.
    Made { objections: Vec<String> },
}

impl Claim {
    /// Whether only the host's checks can still refuse it.
    pub fn is_unopposed(&self) -> bool {
        matches!(self, Self::Made { objections } if objections.is_empty())
    }
}

/// Upholds or refuses the claim, if there is one, and notes any other request to end the run.
/// It scores the holdouts too, since a claim decides which of them are played.
pub async fn assess(run: &Run<'_>, it: &mut Iteration) -> Result<()> {
    let scope = if it.claim.as_ref().is_some_and(Claim::is_unopposed) { Scope::Full } else { Scope::Exact };
    let scoring = match &run.holdouts {
        Some(holdouts) if it.is_sound() => holdouts.score(&run.project.workspace, it, scope).await?,
        _ => None,
    };
    match it.claim.take() {
        None => {}
        Some(_) if !it.is_sound() => {
            it.fail(Fault::Other, Feedback::new(format!("{REFUSED}, since the iteration failed.")));
            it.refuse_claim();
        }
        Some(Claim::Unverifiable) => it.seen.closing = Some(Closing::Unverifiable),
        Some(Claim::Unsupported) => it.seen.closing = Some(Closing::Unsupported),
        Some(Claim::Made { objections }) => match refusal(run.context, &objections, scoring) {
            // The rest of the plan is for other lanes, so this one has finished, though it has proved nothing.
            Some(_) if run.context.environment.lane.has_a_share() => it.seen.closing = Some(Closing::ShareDone),
            refusal => {
                it.seen.closing = Some(Closing::Claim { upheld: refusal.is_none() });
                it.feedback = refusal.map(|why| Feedback::new(format!("{REFUSED}{why}")));
            }
        },
    }
    if it.is_done() {
        return Ok(());
    }
    match run.context.sentinel.read() {
        // The operator may have asked for a stop in the meantime.
        Some(Message::Stop) => it.seen.closing = Some(Closing::Stop),
        Some(Message::Blocked) => it.seen.closing = Some(Closing::Blocked { reasons: reasons_for_block(run) }),
        Some(Message::Done) | None => {}
    }
    Ok(())
}

/// Returns one line for each blocked task, and one for whatever the sentinel itself says.
fn reasons_for_block(run: &Run) -> Vec<String> {
    let blocked =
        run.project.plan().into_iter().flat_map(Plan::must_haves).filter(|task| task.status == Status::Blocked);
    let reasons = blocked.map(|task| format!("{}: {}", task.title, task.why_blocked()));
    let note = run.context.sentinel.blocked_note();
    reasons.chain(note).map(|reason| one_line(&reason, MAX_REASON)).collect()
}

/// Returns why the claim is refused, as the end of a sentence, or `None` if it stands.
fn refusal(context: &RunContext, objections: &[String], scoring: Option<Scoring>) -> Option<String> {
    match scoring {
        _ if !objections.is_empty() => Some(format!(":\n{}", named(objections, "\n"))),
        Some(scoring) if !scoring.converged() => Some(format!(": the holdouts score {}", scoring.summary())),
        None if context.has_holdouts => Some(": the holdouts could not be scored".to_owned()),
        _ => None,
    }
}
