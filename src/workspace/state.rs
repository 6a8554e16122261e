//! What the store remembers of its last run.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::land::PendingCommit;
use super::ownership::Ownership;
use super::project::if_present;
use super::quarantine::Quarantine;
use super::waiting::Waiting;
use super::{ProjectPath, SnapshotId, Snapshots, read_state, write_atomic};
use crate::error::{Context, Result};

const STATE_FILE: &str = "run.json";

/// What a resumed run needs, and what the next run must know if this one is killed.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct State {
    pub run: String,
    pub start: SnapshotId,
    pub latest: SnapshotId,
    pub ownership: Ownership,
    /// The iteration, the id and the paths of the run's last commit.
    pub last_commit: Option<(u64, String, Vec<ProjectPath>)>,
    /// Set for as long as a sandboxed agent may have written something that no walk has seen.
    pub quarantine: Option<Quarantine>,
    /// The `.env*` files that were ignored when this run or an earlier one began. No edit of an ignore file exposes them.
    pub secrets: BTreeSet<ProjectPath>,
    /// Bytes added to the store since it was last pruned.
    pub added: u64,
}

impl State {
    /// Reads the state of the store's last run. Returns `None` before the first run, and when a power cut has spoilt
    /// the file.
    pub fn read(store: &Path) -> Result<Option<Self>> {
        let path = store.join(STATE_FILE);
        let json = if_present(read_state(&path)).context(|| format!("cannot read {}", path.display()))?;
        Ok(json.and_then(|json| serde_json::from_slice(&json).ok()))
    }

    /// Replaces the stored state in one step.
    pub fn write(&self, store: &Path) -> Result<()> {
        write_atomic(&store.join(STATE_FILE), serde_json::to_vec(self).context(|| "cannot describe the run")?)
    }

    /// Records that a commit was made, with this id.
    pub fn record_commit(&mut self, pending: &PendingCommit, id: String) {
        self.ownership.committed(pending, Some(id.clone()));
        self.last_commit = Some((pending.iteration, id, pending.items.iter().map(|(path, _)| path.clone()).collect()));
    }
}

impl Snapshots {
    /// Returns the last snapshot that `run` took, if it is the store's last run or a waiting one.
    pub fn latest_of(&self, run: &str) -> Option<SnapshotId> {
        let last = State::read(&self.dir).ok()?.filter(|state| state.run == run);
        let state = last.or_else(|| Some(Waiting::read(&self.dir, run).ok()??.state))?;
        Some(state.latest)
    }
}
