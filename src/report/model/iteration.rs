//! What a report says of one iteration.

use std::ops::Range;

use jiff::Timestamp;
use serde::Serialize;

use super::{Amount, Spend};
use crate::journal::{Mark, Role};
use crate::report::checks::Evaluation;
use crate::report::patch::Patch;
use crate::workspace::SnapshotId;

/// One iteration of a run: the agent's work, the checks, the changes and the cost.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Iteration {
    /// The iteration's index, from 0.
    pub iteration: u64,
    /// The iteration's number, from 1, as wgm counts everywhere else.
    pub number: u64,
    /// The role of the agent that did the work.
    pub role: Role,
    pub task: Option<String>,
    /// The iteration's mark in the ledger, or `None` until it has finished.
    pub result: Option<Mark>,
    /// Whether the run's goal held after it.
    pub satisfied: bool,
    pub reason: String,
    pub started_at: Timestamp,
    pub duration_ms: u64,
    pub agent: AgentWork,
    pub evaluations: Vec<Evaluation>,
    /// What the agents of all roles used in this iteration.
    pub usage: Spend,
    /// The cost as the ledger has it.
    pub cost: Option<Amount>,
    /// Whether any file changed, or `None` where the snapshots were not compared.
    pub changed: Option<bool>,
    #[serde(flatten)]
    pub changes: Changes,
    pub reverted: bool,
    pub commit: Option<String>,
    pub warnings: Vec<String>,
    /// Lines about retries, waits, and what happened to the plan.
    pub events: Vec<String>,
    /// When it began and ended, in milliseconds of the run's runtime.
    #[serde(skip)]
    pub(in crate::report) during: Range<u64>,
    /// The snapshot of the project as the iteration found it.
    #[serde(skip)]
    pub(in crate::report) before: Option<SnapshotId>,
    /// The snapshot with which the iteration finished.
    #[serde(skip)]
    pub(in crate::report) after: Option<SnapshotId>,
    /// The snapshot of what a revert took back.
    #[serde(skip)]
    pub(in crate::report) discarded: Option<SnapshotId>,
    #[serde(skip)]
    pub(in crate::report) patch: Option<Patch>,
}

/// The files that a run or an iteration changed, without the holdout scenarios.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    /// The paths that changed, or `None` where they are not known.
    pub changed_files: Option<Vec<String>>,
    /// The counts of files and lines, in the form of the last line of `git diff --stat`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff_stat: Option<String>,
}

/// The working agent's part of an iteration, as its last attempt left it. `usage` covers all its attempts.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentWork {
    pub ok: bool,
    pub stop_reason: StopReason,
    pub summary: String,
    pub changed_files: Option<Vec<String>>,
    pub usage: Spend,
    pub error: Option<String>,
    /// The CLI's id for the conversation of the last attempt.
    pub session_id: Option<String>,
    /// A loop spec's report has this field. It is null, since the CLI's own output goes to the logs.
    pub raw: (),
}

/// Why the agent's last attempt ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    Completed,
    MaxTurns,
    /// The run was aborted before the agent had finished.
    Aborted,
    Error,
    /// No attempt has finished.
    #[default]
    Unknown,
}
