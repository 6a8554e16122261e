//! What a report says. These names are those of the JSON, which scripts rely on.

mod iteration;
mod spend;

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::ops::Range;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

pub use self::iteration::{Changes, Iteration, StopReason, Work};
pub use self::spend::{Amount, Spend};
use super::checks::{CheckSummary, Evaluation};
use super::holdouts::ScenarioScore;
use super::patch::Patch;
use crate::journal::{DroppedTest, Ending, Mode, Outcome, PlanKind, Role, RunId};
use crate::workspace::{ProjectPath, SnapshotId};

#[derive(Clone, Debug, Default, Serialize)]
pub struct RunReport {
    #[serde(flatten)]
    pub summary: Summary,
    pub iterations: Vec<Iteration>,
    /// What the run was doing, and in which milliseconds of its runtime.
    #[serde(skip)]
    pub(super) activity: Vec<(Activity, Range<u64>)>,
    #[serde(skip)]
    pub(super) holdouts: Vec<ProjectPath>,
    /// The project as the run left it.
    #[serde(skip)]
    pub(super) left: Option<SnapshotId>,
    #[serde(skip)]
    pub(super) patch: Option<Patch>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Running,
    /// It has no outcome, and no process is at work on it.
    Interrupted,
    Ended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Activity {
    Agent,
    Check,
    Wait,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub run: Option<RunId>,
    /// What the spec or the goal calls itself, or else the plan's path.
    pub spec: String,
    pub project: String,
    pub mode: Option<Mode>,
    pub kind: Option<PlanKind>,
    pub state: State,
    pub outcome: Option<Outcome>,
    pub success: bool,
    pub reason: String,
    /// Why the last iteration failed, if it did.
    pub last_failure: Option<String>,
    pub hints: Vec<String>,
    pub exit_code: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Every caveat.
    pub warnings: Vec<String>,
    pub notices: Vec<String>,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub duration_ms: u64,
    pub total_usage: Spend,
    pub usage_by_role: BTreeMap<Role, Spend>,
    /// What counts toward `--max-cost`, in its unit.
    pub counted_cost: Option<Amount>,
    pub limits: Limits,
    pub environment: String,
    pub sandboxed: bool,
    pub guards: Vec<String>,
    pub refused_hosts: Vec<RefusedHost>,
    pub restored: Vec<Restored>,
    pub checks: Vec<CheckSummary>,
    /// The tests of the start that no longer ran at the last claim, with the agent's reasons.
    pub dropped_tests: Vec<DroppedTest>,
    /// Each one that has been played, as it last scored.
    pub scenarios: Vec<ScenarioScore>,
    pub features: Option<Features>,
    pub answers: Vec<Answer>,
    #[serde(flatten)]
    pub changes: Changes,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preflight: Option<Preflight>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Baseline>,
    #[serde(flatten)]
    pub validation: Option<Validation>,
}

impl Summary {
    pub(super) fn end(&mut self, Ending { outcome, reason, hints, exit_code }: Ending) {
        self.error = (outcome == Outcome::Error).then(|| reason.clone());
        (self.state, self.outcome, self.success) = (State::Ended, Some(outcome), outcome == Outcome::Success);
        (self.reason, self.hints, self.exit_code) = (reason, hints, Some(exit_code));
    }
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    pub max_iterations: Option<NonZeroU64>,
    pub max_runtime_ms: Option<u64>,
    pub max_cost: Option<Amount>,
    pub max_tokens: Option<NonZeroU64>,
}

#[derive(Clone, Debug, Serialize)]
pub struct RefusedHost {
    pub host: String,
    pub explanation: String,
}

/// Protected paths that were changed, and put back.
#[derive(Clone, Debug, Serialize)]
pub struct Restored {
    pub number: u64,
    pub paths: Vec<String>,
    pub discarded: SnapshotId,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Features {
    pub verified: usize,
    pub passed: usize,
    pub blocked: usize,
    pub total: usize,
    /// The last move of each feature that this run has moved.
    pub moved: Vec<Feature>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Feature {
    pub id: String,
    pub status: String,
    pub reason: String,
    pub number: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Answer {
    pub number: u64,
    pub text: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Preflight {
    pub ok: bool,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Baseline {
    pub satisfied: bool,
    pub reason: String,
    pub evaluations: Vec<Evaluation>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Validation {
    #[serde(rename = "checkValidation")]
    pub report: Value,
    #[serde(rename = "checkValidationInputs")]
    pub inputs: Value,
    #[serde(rename = "checkValidationUnmappedEvaluators")]
    pub unmapped: Vec<String>,
}
