//! Which of a project's runs is the current one, and which wait to be resumed.
//!
//! A run that was cut off keeps its number while runs of other plans or modes come and go. So once it resumes, the
//! current run is not the one with the highest number.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Lock, RunId, Store, Subject};
use crate::error::{Context, Result};
use crate::workspace::{SnapshotId, read_state, write_atomic};

/// The stored facts about the order of a project's runs that their numbers do not tell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunOrder {
    /// The current run, if it was resumed after a run with a higher number had begun.
    pub resumed: Option<RunId>,
    /// The runs that wait to be resumed. There is at most one for each subject.
    pub waiting: Vec<WaitingRun>,
}

/// A run that has no outcome, and that another run has followed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WaitingRun {
    pub run: RunId,
    pub subject: Subject,
    /// The snapshots that its unfinished work would be judged against or reverted to.
    pub snapshots: Vec<SnapshotId>,
}

impl RunOrder {
    /// Returns the run with this subject that waits to be resumed, if there is one.
    pub fn waiting_for(&self, subject: &Subject) -> Option<RunId> {
        self.waiting.iter().find(|waiting| waiting.subject == *subject).map(|waiting| waiting.run)
    }

    /// Returns whether this run waits to be resumed.
    pub fn is_waiting(&self, run: RunId) -> bool {
        self.waiting.iter().any(|waiting| waiting.run == run)
    }
}

impl Store {
    /// Reads the run order, which is empty if its file is missing or unreadable. A project in which no run has ever
    /// waited has no such file.
    pub fn run_order(&self) -> RunOrder {
        let json = read_state(&self.run_order_path()).unwrap_or_default();
        serde_json::from_slice(&json).unwrap_or_default()
    }

    /// Writes the run order, unless it is unchanged. The caller must hold the project's lock.
    pub fn set_run_order(&self, _: &Lock, order: &RunOrder) -> Result<()> {
        if *order == self.run_order() {
            return Ok(());
        }
        write_atomic(&self.run_order_path(), serde_json::to_vec(order).context(|| "cannot list the waiting runs")?)
    }

    /// Returns the run that began or resumed last.
    pub fn current_run(&self) -> Option<RunId> {
        self.recent_runs().first().copied()
    }

    /// Lists the current run, and then the others from the highest number down.
    pub fn recent_runs(&self) -> Vec<RunId> {
        let resumed = self.run_order().resumed;
        let mut runs = self.runs();
        runs.reverse();
        runs.sort_by_key(|run| Some(*run) != resumed);
        runs
    }

    fn run_order_path(&self) -> PathBuf {
        self.folder().join("run-order.json")
    }
}
