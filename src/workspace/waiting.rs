//! Keeps the state of a run that was cut off while other runs use the project, and gives it back when it resumes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::oid::Oid;
use super::project::if_present;
use super::repo::Tracked;
use super::snapshots::Record;
use super::snapshotter::Snapshotter;
use super::state::State;
use super::{Options, ProjectPath, SnapshotId, Snapshots, Workspace, read_state, remove_folder, tree, write_atomic};
use crate::error::{Context, Result};

/// It holds a folder for each waiting run, with [`STATE_FILE`] and copies of the run's memos.
const FOLDER: &str = "waiting";
const STATE_FILE: &str = "state.json";

/// What the store keeps of a waiting run.
#[derive(Serialize, Deserialize)]
pub(super) struct Waiting {
    pub state: State,
    /// The project when the next run began. Changes up to it may be this run's agent's, and later ones are not.
    left: SnapshotId,
    /// The other snapshots that pruning must spare.
    needed: Vec<SnapshotId>,
}

/// What other runs and the user changed while a run waited.
#[derive(Clone, Debug)]
pub struct OthersChanges {
    from: Oid,
    to: Oid,
    paths: BTreeSet<ProjectPath>,
}

impl OthersChanges {
    /// Returns whether this path is among the changes.
    pub fn includes(&self, path: &ProjectPath) -> bool {
        self.paths.contains(path)
    }
}

impl Waiting {
    /// Puts aside the store's last run, whose state the next one will overwrite.
    pub fn begin(snapshots: &Snapshots, state: State, needed: &[SnapshotId], tracked: &Tracked) -> Result<()> {
        // Under another run's rules a snapshot could differ where no file does.
        let mut snapshotter = Snapshotter::after(snapshots, state.start)?;
        snapshotter.track(tracked.files.iter().chain(&tracked.submodules).cloned());
        snapshotter.walk(snapshots)?;
        let left = snapshotter.keep(snapshots)?;
        let needed = needed.iter().copied().filter(|snapshot| snapshots.record(*snapshot).is_ok()).collect();

        let folder = folder_of(&snapshots.dir, &state.run);
        copy_memos(&snapshots.dir, &folder, &state.run)?;
        let json = serde_json::to_vec(&Self { state, left, needed }).context(|| "cannot describe the waiting run")?;
        write_atomic(&folder.join(STATE_FILE), json)
    }

    /// Reads what is kept of `run`. Returns `None` if the run is not waiting, and when a power cut has spoilt the file.
    pub fn read(store: &Path, run: &str) -> Result<Option<Self>> {
        let path = folder_of(store, run).join(STATE_FILE);
        let json = if_present(read_state(&path)).context(|| format!("cannot read {}", path.display()))?;
        Ok(json.and_then(|json| serde_json::from_slice(&json).ok()))
    }

    /// Puts the run's memos back, and returns its state with what `later` has learned about the whole project.
    pub fn resume(&self, store: &Path, later: Option<&State>) -> Result<State> {
        let mut state = self.state.clone();
        copy_memos(&folder_of(store, &state.run), store, &state.run)?;
        if let Some(later) = later {
            state.added = later.added;
            state.secrets.extend(later.secrets.iter().cloned());
        }
        Ok(state)
    }

    /// Returns what has changed between the start of the next run and the tree `now`.
    pub fn changes_up_to(&self, snapshots: &Snapshots, now: Oid) -> Result<OthersChanges> {
        let from = snapshots.record(self.left)?.tree;
        let paths = snapshots.deltas(from, now)?.into_iter().map(|delta| delta.path).collect();
        Ok(OthersChanges { from, to: now, paths })
    }

    /// Lists the snapshots that all waiting runs need.
    pub fn snapshots(store: &Path) -> Result<Vec<SnapshotId>> {
        let mut snapshots = Vec::new();
        for run in runs(store) {
            if let Some(Self { state, left, needed }) = Self::read(store, &run)? {
                snapshots.extend([state.start, state.latest, left]);
                snapshots.extend(needed);
            }
        }
        Ok(snapshots)
    }

    /// Removes what is kept for runs that can no longer be resumed.
    pub fn remove_abandoned(store: &Path, options: &Options) -> Result<()> {
        for run in runs(store) {
            if run != options.run && !options.waiting.contains_key(&run) {
                remove(store, &run)?;
            }
        }
        Ok(())
    }
}

impl Workspace {
    /// Makes a snapshot that is `snapshot` with `changes` applied. Returns `None` if that one is no longer kept.
    pub fn rebase(&self, snapshot: SnapshotId, changes: &OthersChanges) -> Result<Option<SnapshotId>> {
        let Ok(mut record) = self.snapshots.record(snapshot) else { return Ok(None) };
        let failed = || format!("cannot write to the snapshot store in {}", self.snapshots.dir.display());
        record.tree = tree::apply(&self.snapshots.objects, record.tree, changes.from, changes.to).context(failed)?;
        let Record { ignored, owner_only, .. } = &self.snapshotter.record;
        for (then, now) in [(&mut record.ignored, ignored), (&mut record.owner_only, owner_only)] {
            then.retain(|path| !changes.includes(path));
            then.extend(now.iter().filter(|path| changes.includes(path)).cloned());
        }
        self.snapshots.keep(&record).map(Some).context(failed)
    }

    /// Applies `changes` to the run's first snapshot, as [`Self::rebase`] does.
    pub fn rebase_start(&mut self, changes: &OthersChanges) -> Result<()> {
        self.state.start = self.rebase(self.state.start, changes)?.unwrap_or(self.state.start);
        self.state.write(&self.snapshots.dir)
    }

    /// Removes what was kept of this run while it waited. Call it once the journal has the changes of others. Until
    /// then, a run that resumes finds them again.
    pub fn end_waiting(&self) -> Result<()> {
        remove(&self.snapshots.dir, &self.state.run)
    }
}

fn folder_of(store: &Path, run: &str) -> PathBuf {
    store.join(FOLDER).join(run)
}

fn runs(store: &Path) -> impl Iterator<Item = String> {
    let entries = fs::read_dir(store.join(FOLDER)).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}

fn remove(store: &Path, run: &str) -> Result<()> {
    let folder = folder_of(store, run);
    remove_folder(&folder).context(|| format!("cannot remove {}", folder.display()))
}

/// A memo's first line names the run that wrote it.
fn copy_memos(from: &Path, to: &Path, run: &str) -> Result<()> {
    let list = || fs::read_dir(from)?.collect::<io::Result<Vec<_>>>();
    for entry in list().context(|| format!("cannot list {}", from.display()))? {
        let path = entry.path();
        if path.extension().is_some_and(|extension| extension == "memo") {
            let memo = read_state(&path).context(|| format!("cannot read {}", path.display()))?;
            if memo.starts_with(format!("{run}\n").as_bytes()) {
                write_atomic(&to.join(entry.file_name()), memo)?;
            }
        }
    }
    Ok(())
}
