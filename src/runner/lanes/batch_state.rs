//! What a swarm or a batch must know after its process is killed. The lanes' own journals hold the rest.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Context, Result};
use crate::journal::{Ending, RunId};
use crate::workspace::{read_state, write_atomic};

/// Records on disk which lanes have started and ended, so that the same command can resume them.
#[derive(Serialize, Deserialize)]
pub struct BatchState<T> {
    #[serde(skip)]
    path: PathBuf,
    /// Tells one command's lanes from another's.
    subject: String,
    /// This is what the swarm or batch fixed at its start, such as a swarm's base commit.
    pub terms: T,
    /// Each lane has one entry, in the order of the pool's members.
    pub entries: Vec<Entry>,
}

/// Records how far one lane has come. Both fields are `None` while it waits.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Entry {
    pub start: Option<Start>,
    pub end: Option<End>,
}

/// Records the start of a lane.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Start {
    /// This was the last run in the lane's workspace before its own.
    pub after: Option<RunId>,
    /// This is the time since the first lane started, without the time for which wgm was down.
    pub at: Duration,
}

/// Records how a lane ended.
#[derive(Clone, Serialize, Deserialize)]
pub struct End {
    /// This is the lane's run, or `None` if it ended before its run began.
    pub run: Option<RunId>,
    pub ending: Ending,
}

impl<T: Serialize + DeserializeOwned> BatchState<T> {
    /// Creates a state in which no lane has started. It writes nothing yet.
    pub fn new(path: PathBuf, subject: String, terms: T, lanes: usize) -> Self {
        Self { path, subject, terms, entries: vec![Entry::default(); lanes] }
    }

    /// Loads the state that the same command has left unfinished. Returns `None` if the file is missing, damaged, or
    /// has another subject.
    pub fn unfinished(path: &Path, subject: &str) -> Option<Self> {
        let batch_state: Self = serde_json::from_slice(&read_state(path).ok()?).ok()?;
        if batch_state.subject != subject {
            return None;
        }
        Some(Self { path: path.to_owned(), ..batch_state })
    }

    /// Replaces the state's file atomically.
    pub fn save(&self) -> Result<()> {
        write_atomic(&self.path, serde_json::to_vec(self).context(|| "cannot describe the lanes")?)
    }

    /// Removes the state's file, so that the same command starts anew.
    pub fn close(&self) -> Result<()> {
        fs::remove_file(&self.path).context(|| format!("cannot remove {}", self.path.display()))
    }
}
