//! What an iteration makes of its feature. Nothing here touches a file.

use jiff::Timestamp;

use crate::journal::Verification;
use crate::journal::graph::{Decision, FeatureState, Proof, Status};
use crate::plan::graph::Feature;
use crate::text::one_line;

const MAX_REASON: usize = 500;
const MAX_SUBJECT: usize = 72;

/// Says how an iteration's work on its feature ended.
pub enum Fate {
    /// The work was accepted. This holds the verifier's pass, if there is a verifier.
    Accepted(Option<Verification>),
    /// The attempt failed, and counts against the feature's retries.
    Failed,
    /// The coder says that it cannot be done.
    GivenUp,
    /// The run was stopped, or the operator changed the feature.
    Void,
}

/// Works out the feature's next state. It is blocked when the coder gives up, or when it has failed more than `retries`
/// times.
pub fn decide(iteration: u64, feature: &Feature, fate: Fate, reason: &str, retries: u64, now: Timestamp) -> Decision {
    let was = &feature.state;
    let reason = one_line(reason, MAX_REASON);
    let blocked =
        |attempts, why| FeatureState { status: Status::Blocked, attempts, blocked_reason: Some(why), ..was.clone() };
    let accepted = matches!(fate, Fate::Accepted(_));
    let attempts = was.attempts + 1;
    let to = match fate {
        Fate::Accepted(verification) => Some(FeatureState {
            status: if verification.is_some() { Status::Verified } else { Status::Passed },
            attempts: was.attempts,
            blocked_reason: None,
            verification: verification.map(|verification| Proof::of(verification, now)),
        }),
        Fate::Failed if attempts > retries => Some(blocked(attempts, format!("attempt {attempts} failed: {reason}"))),
        Fate::Failed => Some(FeatureState { attempts, ..was.clone() }),
        Fate::GivenUp => Some(blocked(was.attempts, reason.clone())),
        Fate::Void => None,
    };
    Decision { iteration, feature: feature.id.clone(), accepted, from: was.status, to, reason }
}

/// Returns the one-line commit message for a decision that moves its feature to the state `to`.
pub fn commit_message(decision: &Decision, to: &FeatureState) -> String {
    let what = match to.status {
        Status::Pending => format!("attempt {} failed", to.attempts),
        status => status.to_string(),
    };
    let [id, reason] = [&decision.feature, &decision.reason].map(|text| one_line(text, MAX_SUBJECT));
    format!("ralph({id}): {what} — {reason}")
}
