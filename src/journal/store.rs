//! A project's folder in the state directory: its lock and the journals of its runs.

use std::fmt;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Holder, Presence};
use crate::digest;
use crate::error::{Context, Error, Result};
use crate::host::{Host, Invocation};
use crate::workspace::{read_state, write_atomic};

const PROJECT_INFO: &str = "project.json";
const RUNNING: &str = "running";
const STOPPING: &str = "stopping";

/// The number of a run within its project, from 1. Runs are numbered, not dated, so a clock that jumps cannot reorder
/// them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RunId(pub(super) u64);

impl RunId {
    /// This id stands for what happens outside any run.
    pub const NONE: Self = Self(0);
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A project's folder in the state directory, which holds its lock, journals and logs.
#[derive(Clone, Debug)]
pub struct Store {
    folder: PathBuf,
}

/// The project that a store belongs to, and how its last run was started.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProjectInfo {
    pub project: PathBuf,
    pub invocation: Invocation,
    /// The run's name in a swarm or a batch.
    pub lane: Option<String>,
    /// How many lanes that swarm or batch has.
    #[serde(default)]
    pub lanes: usize,
}

/// The exclusive lock on a project, held for as long as anything may change the project or its store. The kernel frees
/// it however wgm ends.
pub struct Lock {
    _file: File,
}

impl Store {
    /// Returns the store of the current folder, without touching the disk.
    pub fn of(host: &Host) -> Self {
        Self::for_project(&host.cwd, host)
    }

    /// Returns the store of the project at this path, without touching the disk.
    pub fn for_project(project: &Path, host: &Host) -> Self {
        let name = project.file_name().unwrap_or_default().to_string_lossy();
        let name: String =
            name.chars().filter(|letter| letter.is_ascii_alphanumeric() || *letter == '-').take(40).collect();
        let key = digest::short(project.as_os_str().as_encoded_bytes());
        Self { folder: host.state_dir.join("projects").join(format!("{name}-{key}")) }
    }

    /// Lists the store of every project in the state directory.
    pub fn all(host: &Host) -> impl Iterator<Item = Self> {
        let entries = fs::read_dir(host.state_dir.join("projects")).into_iter().flatten().flatten();
        entries.map(|entry| Self { folder: entry.path() })
    }

    /// Returns the store's own folder, which may not exist yet.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Creates the store's folders, for the user alone to read.
    pub fn make(&self) -> Result<()> {
        let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(self.folder.join("runs"));
        made.map_err(|cause| self.unwritable(cause))
    }

    fn unwritable(&self, cause: io::Error) -> Error {
        Error::config(format!("cannot write to wgm's state directory, {}", self.folder.display()))
            .caused_by(cause)
            .hint("Make it writable, or set XDG_STATE_HOME to a folder that is.")
    }

    /// Shows the run to `wgm status` and `wgm stop`, so the process must by now be listening for signals.
    pub fn attend(&self, _: &Lock, host: &Host, lane: Option<&str>, lanes: usize) -> Result<Option<Presence>> {
        let info = ProjectInfo {
            project: host.cwd.clone(),
            invocation: host.invocation.clone(),
            lane: lane.map(str::to_owned),
            lanes,
        };
        let presence = Presence::take(&self.folder.join(RUNNING)).map_err(|cause| self.unwritable(cause))?;
        // A path that is not UTF-8 has no JSON, and is no reason not to run.
        if let Ok(json) = serde_json::to_vec(&info) {
            write_atomic(&self.folder.join(PROJECT_INFO), json)?;
        }
        Ok(presence)
    }

    /// Returns the process that is running in this project now, if one is.
    pub fn attendant(&self) -> Option<Holder> {
        Presence::holder(&self.folder.join(RUNNING))
    }

    /// Reads what the last run noted about the project. It is `None` if that is missing or unreadable.
    pub fn project_info(&self) -> Option<ProjectInfo> {
        serde_json::from_slice(&read_state(&self.folder.join(PROJECT_INFO)).ok()?).ok()
    }

    /// Takes the project out of `wgm status` until it runs again. Its journals and snapshots stay.
    pub fn remove_project_info(&self) {
        let _ = fs::remove_file(self.folder.join(PROJECT_INFO));
    }

    /// Notes that this process has been asked to stop. The note is for display only: a signal carries the request.
    pub fn note_stopping(&self, pid: i32) {
        let _ = fs::write(self.folder.join(STOPPING), pid.to_string());
    }

    /// Returns whether [`Self::note_stopping`] was last called for this process.
    pub fn is_stopping(&self, pid: i32) -> bool {
        fs::read_to_string(self.folder.join(STOPPING)).is_ok_and(|noted| noted == pid.to_string())
    }

    /// Takes the project's lock, and writes this process's id into it. It fails if another run holds the lock.
    pub fn lock(&self) -> Result<Lock> {
        let path = self.folder.join("lock");
        self.make()?;
        let mut file = File::options().append(true).create(true).open(&path).map_err(|cause| self.unwritable(cause))?;
        let mut locked = file.try_lock();
        if locked.is_err() {
            // A child of a killed run shares the lock for the instant before it starts its own program.
            std::thread::sleep(std::time::Duration::from_millis(100));
            locked = file.try_lock();
        }
        if let Err(TryLockError::WouldBlock) = locked {
            let holder = fs::read_to_string(&path).unwrap_or_default();
            return Err(Error::config(format!("another run holds this project's lock (process {})", holder.trim()))
                .hint("Wait for it, or end it after its current iteration with `wgm stop`."));
        }
        let cannot_write = || format!("cannot write {}", path.display());
        file.set_len(0).context(cannot_write)?;
        writeln!(file, "{}", std::process::id()).context(cannot_write)?;
        Ok(Lock { _file: file })
    }

    /// Lists the runs that have a journal, oldest first.
    pub fn runs(&self) -> Vec<RunId> {
        numbered(&self.folder.join("runs"), ".jsonl").into_iter().map(RunId).collect()
    }

    /// Returns the path of a run's journal.
    pub fn path(&self, run: RunId) -> PathBuf {
        self.folder.join("runs").join(format!("{run}.jsonl"))
    }
}

/// Returns the number of each file in `folder` that is named by a number and `suffix`, in ascending order.
pub(super) fn numbered(folder: &Path, suffix: &str) -> Vec<u64> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let number = |name: &str| name.strip_suffix(suffix)?.parse().ok();
    let mut numbers: Vec<_> = entries.filter_map(|entry| number(entry.file_name().to_str()?)).collect();
    numbers.sort_unstable();
    numbers
}
