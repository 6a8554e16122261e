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
    pub after: SnapshotId,
    /// For the next prompt.
    pub feedback: Option<Feedback>,
    pub counters: Counters,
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
    pub parent: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    Ok,
    Fail,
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
    pub headline: String,
    pub output: String,
    pub changes: String,
}

impl Feedback {
    pub fn new(headline: impl Into<String>) -> Self {
        Self { headline: headline.into(), ..Self::default() }
    }

    pub fn with_output(self, output: impl Into<String>) -> Self {
        Self { output: output.into(), ..self }
    }
}

/// All that the policy carries from one iteration to the next.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    /// How many have finished.
    pub iterations: u64,
    /// Whether main has taken over from frugal.
    pub escalated: bool,
    pub last_failed: bool,
    /// In a row, for the breaker.
    pub failures: u64,
    /// Good iterations since the plan last changed, for the stall guard.
    pub unchanged: u64,
    /// Iterations in a row that closed no task and raised no score, where the plan has tasks.
    #[serde(default)]
    pub fruitless: u64,
    /// The last iteration claimed that its work was done, and nothing refused that.
    #[serde(default)]
    pub claim_stands: bool,
    /// The two streaks of the agent in its seat, for escalation.
    pub without_progress: u64,
    pub with_progress: u64,
    /// Scorings of the holdouts in a row that fell short and did not rise.
    #[serde(default)]
    pub flat_scorings: u64,
    /// Runtime since the plan last changed, without waits for a usage limit.
    pub idle: Duration,
    /// In the unit of `--max-cost`.
    pub cost: Cost,
    pub tokens: u64,
    /// Iterations in a row whose cost could not be read.
    pub unpriced: u64,
    /// The names of the gates that have passed in this run.
    pub been_green: BTreeSet<String>,
}
