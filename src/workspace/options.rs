//! How a run wants the project to be treated.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::{CommitStyle, ProjectPath, SnapshotId};

/// The settings with which [`super::Workspace::open`] begins or resumes a run.
#[derive(Clone, Debug)]
pub struct Options {
    /// This project's own folder in the state directory.
    pub store: PathBuf,
    /// The run's id. If it is that of the store's last run or of a waiting one, that run is resumed, under the rules
    /// that it began with.
    pub run: String,
    /// The other runs that may still be resumed, by id, each with the snapshots that it will then need.
    pub waiting: BTreeMap<String, Vec<SnapshotId>>,
    /// Whether the agent runs in a container.
    pub sandboxed: bool,
    /// Whether the run will commit.
    pub commit: bool,
    pub commit_style: CommitStyle,
    /// The plan file, which is always in snapshots, even when git ignores it.
    pub plan: Option<ProjectPath>,
    /// Paths that the agent may not change, such as wgm's config and the ledger.
    pub protected: Vec<ProjectPath>,
    /// More such paths, as the user wrote them in `protect:`.
    pub protected_globs: Vec<String>,
    /// The holdout folder, which is hidden and protected. Leave it out for a mode that writes them.
    pub holdouts: Option<ProjectPath>,
    /// Globs of ignored `.env*` files that are not to be hidden.
    pub reveal: Vec<String>,
    /// Files or folders of wgm's own beyond the usual ones, such as a ledger at a custom path.
    pub runner_files: Vec<ProjectPath>,
    /// A lane's copies of its parent's files and folders. They may differ from HEAD, and no commit holds them.
    pub carried: Vec<ProjectPath>,
    /// How many bytes older snapshots may take, beyond the run's first and latest.
    pub store_limit: u64,
}

impl Options {
    /// Returns the options of a sandboxed run with nothing else turned on.
    pub fn new(store: impl Into<PathBuf>, run: impl Into<String>) -> Self {
        Self {
            store: store.into(),
            run: run.into(),
            waiting: BTreeMap::new(),
            sandboxed: true,
            commit: false,
            commit_style: CommitStyle::Declared,
            plan: None,
            protected: Vec::new(),
            protected_globs: Vec::new(),
            holdouts: None,
            reveal: Vec::new(),
            runner_files: Vec::new(),
            carried: Vec::new(),
            store_limit: 2 << 30,
        }
    }
}
