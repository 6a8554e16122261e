//! What a report says. These names are those of the JSON, which scripts rely on.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::ops::Range;

use jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::checks::{Evaluation, Standing};
use super::patch::Patch;
use crate::journal::{Cost, Ending, Mark, Mode, Outcome, PlanKind, RunId, Scored, Seat, Usage};
use crate::workspace::{ProjectPath, SnapshotId};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Receipt {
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
    pub usage_by_role: BTreeMap<Seat, Spend>,
    /// What counts toward `--max-cost`, in its unit.
    pub counted_cost: Option<Amount>,
    pub limits: Limits,
    pub environment: String,
    pub sandboxed: bool,
    pub guards: Vec<String>,
    pub refused_hosts: Vec<RefusedHost>,
    pub restored: Vec<Restored>,
    pub checks: Vec<Standing>,
    /// As last scored.
    pub scenarios: Vec<Scored>,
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
pub struct Iteration {
    /// From 0.
    pub iteration: u64,
    /// From 1, as wgm counts everywhere else.
    pub number: u64,
    pub role: Seat,
    pub task: Option<String>,
    /// `None` until it has finished.
    pub result: Option<Mark>,
    /// Whether the run's goal held after it.
    pub satisfied: bool,
    pub reason: String,
    pub started_at: Timestamp,
    pub duration_ms: u64,
    pub agent: Work,
    pub evaluations: Vec<Evaluation>,
    /// Of all roles.
    pub usage: Spend,
    /// As the ledger has it.
    pub cost: Option<Amount>,
    pub changed: Option<bool>,
    #[serde(flatten)]
    pub changes: Changes,
    pub reverted: bool,
    pub commit: Option<String>,
    pub warnings: Vec<String>,
    /// Retries, waits, and what happened to the plan.
    pub events: Vec<String>,
    /// In milliseconds of runtime.
    #[serde(skip)]
    pub(super) during: Range<u64>,
    #[serde(skip)]
    pub(super) before: Option<SnapshotId>,
    #[serde(skip)]
    pub(super) after: Option<SnapshotId>,
    /// What a revert took back.
    #[serde(skip)]
    pub(super) discarded: Option<SnapshotId>,
    #[serde(skip)]
    pub(super) patch: Option<Patch>,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    /// `None` where they are not known.
    pub changed_files: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff_stat: Option<String>,
}

/// The agent's part of an iteration.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Work {
    pub ok: bool,
    pub stop_reason: StopReason,
    pub summary: String,
    pub changed_files: Option<Vec<String>>,
    pub usage: Spend,
    pub error: Option<String>,
    /// A loop spec's report has these two. The journal keeps neither, so they are null.
    pub session_id: (),
    pub raw: (),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    Completed,
    MaxTurns,
    Aborted,
    Error,
    #[default]
    Unknown,
}

/// Calls of agents, and what they used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Spend {
    pub usage: Usage,
    pub calls: u64,
}

impl Spend {
    pub(super) fn add_call(&mut self, usage: Usage) {
        *self = Self { usage: self.usage.and_call(usage), calls: self.calls + 1 };
    }
}

impl Serialize for Spend {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(rename_all = "camelCase")]
        struct Fields {
            input_tokens: Option<u64>,
            output_tokens: Option<u64>,
            cache_read_tokens: Option<u64>,
            cache_write_tokens: Option<u64>,
            total_tokens: Option<u64>,
            cost_usd: Option<Amount>,
            partial: bool,
            turns: u64,
        }
        let Usage { tokens, cost, partial } = self.usage;
        let fields = Fields {
            input_tokens: tokens.map(|tokens| tokens.input),
            output_tokens: tokens.map(|tokens| tokens.output),
            cache_read_tokens: tokens.map(|tokens| tokens.cache_read),
            cache_write_tokens: tokens.map(|tokens| tokens.cache_write),
            total_tokens: tokens.map(|tokens| tokens.total()),
            cost_usd: cost.map(Amount::from),
            partial,
            turns: self.calls,
        };
        fields.serialize(serializer)
    }
}

/// A cost as a JSON number.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Amount(pub f64);

impl From<Cost> for Amount {
    fn from(cost: Cost) -> Self {
        Self(cost.to_string().parse().unwrap_or_default())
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
