//! How an iteration ended. Like the events that hold them, these types are a stored format.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Cost, Ending, Mode, Role};
use crate::workspace::SnapshotId;

/// An iteration's facts, and the decision that was taken on them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finished {
    pub row: Row,
    /// The snapshot of the project after the iteration.
    pub after: SnapshotId,
    /// What the next prompt is to say went wrong.
    pub feedback: Option<Feedback>,
    pub counters: Counters,
    /// How the run ends, if it ends with this iteration.
    pub ending: Option<Ending>,
}

/// One row of the ledger.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    pub started: Timestamp,
    pub ended: Timestamp,
    pub iteration: u64,
    pub mode: Mode,
    #[serde(rename = "seat")]
    pub role: Role,
    pub duration_ms: u64,
    pub plan_changed: bool,
    pub result: Mark,
    pub cost: Option<Cost>,
    /// The parent task from the settings, if one is set.
    pub parent: Option<String>,
}

/// The result of an iteration, as the ledger's `result` column shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    Ok,
    Fail,
    /// The run ended as `stalled` with this iteration.
    Stall,
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Why an iteration failed, or why its claim of done was refused.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Feedback {
    /// The reason, in brief.
    pub headline: String,
    /// The details, such as what a failing check printed.
    pub output: String,
    /// The files that the iteration changed, one on each line.
    pub changes: String,
}

impl Feedback {
    /// Makes feedback that has only a headline.
    pub fn new(headline: impl Into<String>) -> Self {
        Self { headline: headline.into(), ..Self::default() }
    }

    /// Adds the details that go under the headline.
    pub fn with_output(self, output: impl Into<String>) -> Self {
        Self { output: output.into(), ..self }
    }
}

/// All that the policy carries from one iteration to the next.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    /// How many iterations have finished.
    pub iterations: u64,
    /// Whether main has taken over from frugal.
    pub escalated: bool,
    pub last_failed: bool,
    /// Iterations in a row that failed, for the breaker.
    pub failures: u64,
    /// Good iterations since the plan last changed, for the stall guard.
    pub unchanged: u64,
    /// Iterations in a row that closed no task and raised no score, where the plan has tasks.
    #[serde(default)]
    pub fruitless: u64,
    /// The last iteration claimed that its work was done, and nothing refused that.
    #[serde(default)]
    pub claim_stands: bool,
    /// Iterations in a row in which the agent in the current role made no progress, for escalation.
    pub without_progress: u64,
    /// Iterations in a row in which it did make progress.
    pub with_progress: u64,
    /// Scorings of the holdouts in a row that fell short and did not rise.
    #[serde(default)]
    pub flat_scorings: u64,
    /// Runtime since the plan last changed, without waits for a usage limit.
    pub idle: Duration,
    /// What has been spent, in the unit of `--max-cost`.
    pub cost: Cost,
    pub tokens: u64,
    /// Iterations in a row whose cost could not be read.
    pub unpriced: u64,
    /// The names of the gates that have passed in this run.
    pub been_green: BTreeSet<String>,
}
