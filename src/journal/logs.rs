//! What agents and gates printed, kept beside the journal within a fixed size.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use super::{RunId, Store};

const FILE_BYTES: u64 = 16 << 20;
const TOTAL_BYTES: u64 = 256 << 20;
const TOTAL_FILES: usize = 5000;
const RECENT: usize = 64;

/// A project's folder of logs, as one run writes to it. The oldest logs are deleted to keep it within its limits.
pub struct Logs {
    folder: PathBuf,
    run: RunId,
    kept: Mutex<Kept>,
}

struct Kept {
    /// The finished logs and their sizes, oldest first.
    files: VecDeque<(PathBuf, u64)>,
    bytes: u64,
}

/// The log of one step of one iteration. A log is a convenience, so a failure to write one never fails a run.
pub struct Log<'a> {
    logs: &'a Logs,
    path: PathBuf,
    file: Option<File>,
    length: u64,
}

impl Logs {
    /// Opens the folder of logs, and takes stock of those that earlier runs left.
    pub fn open(store: &Store, run: RunId) -> Self {
        let folder = store.folder().join("logs");
        let entries = fs::create_dir_all(&folder).and_then(|()| fs::read_dir(&folder)).into_iter().flatten().flatten();
        let mut found: Vec<_> = entries.filter_map(|entry| Some((entry.metadata().ok()?, entry.path()))).collect();
        found.sort_by_key(|(file, _)| file.modified().ok());
        let bytes = found.iter().map(|(file, _)| file.len()).sum();
        let files = found.into_iter().map(|(file, path)| (path, file.len())).collect();
        Self { folder, run, kept: Mutex::new(Kept { files, bytes }) }
    }

    /// Returns the log for a step of an iteration. Nothing is created until something is written. A retry goes on in
    /// the same file.
    pub fn log(&self, iteration: u64, step: &str) -> Log<'_> {
        Log { logs: self, path: self.path(iteration, step), file: None, length: 0 }
    }

    /// Returns the file of a step's log, which may not exist.
    pub fn path(&self, iteration: u64, step: &str) -> PathBuf {
        self.folder.join(format!("{}-{iteration}-{step}.log", self.run))
    }
}

impl Log<'_> {
    /// Appends to the log. Once that has reached its size limit, a last line says so and the rest is dropped.
    pub fn write(&mut self, bytes: &[u8]) {
        if self.file.is_none() && !bytes.is_empty() {
            self.file = File::options().append(true).create(true).open(&self.path).ok();
            self.length = self.path.metadata().map_or(0, |file| file.len());
        }
        if self.length >= FILE_BYTES {
            return;
        }
        let Some(file) = &mut self.file else { return };
        let _ = file.write_all(bytes);
        self.length += bytes.len() as u64;
        if self.length >= FILE_BYTES {
            let _ = writeln!(file, "\n[wgm: the log ends here, at {} MiB]", FILE_BYTES >> 20);
        }
    }
}

impl Drop for Log<'_> {
    fn drop(&mut self) {
        if self.file.is_none() {
            return;
        }
        let mut kept = self.logs.kept.lock().unwrap_or_else(PoisonError::into_inner);
        let Kept { files, bytes } = &mut *kept;
        // A log is only ever taken up again in its own iteration, so it is among the newest.
        let again = files.iter().enumerate().rev().take(RECENT).find(|(_, (path, _))| *path == self.path);
        let earlier = again.map(|(at, _)| at).and_then(|at| files.remove(at)).map_or(0, |(_, length)| length);
        *bytes = *bytes - earlier + self.length;
        files.push_back((std::mem::take(&mut self.path), self.length));
        while *bytes > TOTAL_BYTES || files.len() > TOTAL_FILES {
            let Some((oldest, length)) = files.pop_front() else { break };
            let _ = fs::remove_file(oldest);
            *bytes -= length;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::Host;

    #[test]
    fn each_log_and_all_of_them_are_bounded() {
        let root = tempfile::tempdir().unwrap();
        let store = Store::of(&Host::scratch(root.path(), &[]));
        let run = store.create(&store.lock().unwrap()).unwrap().run;
        let old = store.folder().join("logs/0-1-agent.log");
        fs::create_dir(old.parent().unwrap()).unwrap();
        File::create(&old).unwrap().set_len(TOTAL_BYTES - 1).unwrap();

        let logs = Logs::open(&store, run);
        let mut log = logs.log(1, "agent");
        (0..20).for_each(|_| log.write(&[b'x'; 1 << 20]));
        let path = log.path.clone();
        drop(log);
        assert!((FILE_BYTES..FILE_BYTES + 100).contains(&path.metadata().unwrap().len()));
        assert!(!old.exists());
    }
}
