//! What a report says. These names are those of the JSON, which scripts rely on.

mod iteration;
mod spend;

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::ops::Range;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

pub use self::iteration::{AgentWork, Changes, Iteration, StopReason};
pub use self::spend::{Amount, Spend};
use super::checks::{CheckSummary, Evaluation};
use super::holdouts::ScenarioScore;
use super::patch::Patch;
use crate::journal::{DroppedTest, Ending, Mode, Outcome, PlanKind, Role, RunId};
use crate::workspace::{ProjectPath, SnapshotId};

/// The report of one run. Its JSON form is the summary's fields, and a list of the iterations.
#[derive(Clone, Debug, Default, Serialize)]
pub struct RunReport {
    #[serde(flatten)]
    pub summary: Summary,
    pub iterations: Vec<Iteration>,
    /// What the run was doing, and in which milliseconds of its runtime.
    #[serde(skip)]
    pub(super) activity: Vec<(Activity, Range<u64>)>,
    /// The paths of the holdout scenarios, which are left out of every diff.
    #[serde(skip)]
    pub(super) holdouts: Vec<ProjectPath>,
    /// The snapshot of the project as the run left it.
    #[serde(skip)]
    pub(super) left: Option<SnapshotId>,
    /// The diff of the whole run.
    #[serde(skip)]
    pub(super) patch: Option<Patch>,
}

/// Whether the run had ended when the report was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Running,
    /// It has no outcome, and no process is at work on it.
    Interrupted,
    Ended,
}

/// What a run spends its time on. Each has a row in the timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Activity {
    Agent,
    Check,
    Wait,
}

/// What a report says of the run as a whole.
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
    /// Every caveat that the reader should weigh against the outcome.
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
    /// The sandbox's description of itself.
    pub environment: String,
    /// Whether the sandbox was on for the whole run, across resumes.
    pub sandboxed: bool,
    pub guards: Vec<String>,
    pub refused_hosts: Vec<RefusedHost>,
    pub restored: Vec<Restored>,
    pub checks: Vec<CheckSummary>,
    /// The tests of the start that no longer ran at the last claim, with the agent's reasons.
    pub dropped_tests: Vec<DroppedTest>,
    /// Each holdout scenario that has been played, as it last scored.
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
    /// Records how the run ended.
    pub(super) fn end(&mut self, Ending { outcome, reason, hints, exit_code, .. }: Ending) {
        self.error = if outcome == Outcome::Error { Some(reason.clone()) } else { None };
        self.state = State::Ended;
        self.outcome = Some(outcome);
        self.success = outcome == Outcome::Success;
        self.reason = reason;
        self.hints = hints;
        self.exit_code = Some(exit_code);
    }
}

/// The ceilings that the run was given. `None` is no limit.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    pub max_iterations: Option<NonZeroU64>,
    pub max_runtime_ms: Option<u64>,
    pub max_cost: Option<Amount>,
    pub max_tokens: Option<NonZeroU64>,
}

/// A host that the sandbox was kept from reaching, and why.
#[derive(Clone, Debug, Serialize)]
pub struct RefusedHost {
    pub host: String,
    pub explanation: String,
}

/// Protected paths that were changed in iteration `number`, and put back. `discarded` is the snapshot that still has
/// the changes.
#[derive(Clone, Debug, Serialize)]
pub struct Restored {
    pub number: u64,
    pub paths: Vec<String>,
    pub discarded: SnapshotId,
}

/// The last count of a feature graph's features, by their state.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Features {
    pub verified: usize,
    pub passed: usize,
    pub blocked: usize,
    pub total: usize,
    /// The last move of each feature that this run has moved.
    pub moved: Vec<Feature>,
}

/// A feature's last change of status, which came in iteration `number`.
#[derive(Clone, Debug, Serialize)]
pub struct Feature {
    pub id: String,
    pub status: String,
    pub reason: String,
    pub number: u64,
}

/// What the agent answered in iteration `number`, in a mode that asks a question.
#[derive(Clone, Debug, Serialize)]
pub struct Answer {
    pub number: u64,
    pub text: String,
}

/// What a loop spec's preflight found. It is `ok` when there are no errors.
#[derive(Clone, Debug, Serialize)]
pub struct Preflight {
    pub ok: bool,
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

/// The results of the checks before the first iteration, and whether they satisfied a loop spec already.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Baseline {
    pub satisfied: bool,
    pub reason: String,
    pub evaluations: Vec<Evaluation>,
}

/// The result of testing a loop spec's checks against known faults, as `wgm validate-checks` does.
#[derive(Clone, Debug, Serialize)]
pub struct Validation {
    #[serde(rename = "checkValidation")]
    pub report: Value,
    #[serde(rename = "checkValidationInputs")]
    pub inputs: Value,
    #[serde(rename = "checkValidationUnmappedEvaluators")]
    pub unmapped: Vec<String>,
}
