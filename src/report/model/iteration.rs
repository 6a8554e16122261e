//! What a report says of one iteration.

use std::ops::Range;

use jiff::Timestamp;
use serde::Serialize;

use super::{Amount, Spend};
use crate::journal::{Mark, Role};
use crate::report::checks::Evaluation;
use crate::report::patch::Patch;
use crate::workspace::SnapshotId;

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Iteration {
    /// From 0.
    pub iteration: u64,
    /// From 1, as wgm counts everywhere else.
    pub number: u64,
    pub role: Role,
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
    pub(in crate::report) during: Range<u64>,
    #[serde(skip)]
    pub(in crate::report) before: Option<SnapshotId>,
    #[serde(skip)]
    pub(in crate::report) after: Option<SnapshotId>,
    /// What a revert took back.
    #[serde(skip)]
    pub(in crate::report) discarded: Option<SnapshotId>,
    #[serde(skip)]
    pub(in crate::report) patch: Option<Patch>,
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
    /// The CLI's id for the conversation of the last attempt.
    pub session_id: Option<String>,
    /// A loop spec's report has this field. It is null, since the CLI's own output goes to the logs.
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
