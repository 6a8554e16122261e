//! What a swarm or a batch must know after its process is killed. The lanes' own journals hold the rest.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Context, Result};
use crate::journal::{Ending, RunId};
use crate::workspace::{read_state, write_atomic};

#[derive(Serialize, Deserialize)]
pub struct BatchState<T> {
    #[serde(skip)]
    path: PathBuf,
    /// Tells one command's lanes from another's.
    subject: String,
    /// What was settled at the start.
    pub terms: T,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Entry {
    pub start: Option<Start>,
    pub end: Option<End>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Start {
    /// The last run in the lane's workspace before its own.
    pub after: Option<RunId>,
    /// Since the first lane started, without the time for which wgm was down.
    pub at: Duration,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct End {
    /// `None` when it never began.
    pub run: Option<RunId>,
    pub ending: Ending,
}

impl<T: Serialize + DeserializeOwned> BatchState<T> {
    /// Writes nothing yet.
    pub fn new(path: PathBuf, subject: String, terms: T, lanes: usize) -> Self {
        Self { path, subject, terms, entries: vec![Entry::default(); lanes] }
    }

    /// The one that the same command has left unfinished.
    pub fn unfinished(path: &Path, subject: &str) -> Option<Self> {
        let batch_state: Self = serde_json::from_slice(&read_state(path).ok()?).ok()?;
        (batch_state.subject == subject).then(|| Self { path: path.to_owned(), ..batch_state })
    }

    pub fn save(&self) -> Result<()> {
        write_atomic(&self.path, serde_json::to_vec(self).context(|| "cannot describe the lanes")?)
    }

    /// After this, the same command starts anew.
    pub fn close(&self) -> Result<()> {
        fs::remove_file(&self.path).context(|| format!("cannot remove {}", self.path.display()))
    }
}
