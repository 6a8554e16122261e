//! A project's folder in the state directory: its lock and the journals of its runs.

use std::fmt;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::tail::Landmarks;
use super::{FORMAT, Holder, Presence, Record};
use crate::digest;
use crate::error::{Context, Error, Result};
use crate::host::{Host, Invocation};
use crate::workspace::write_atomic;

const KEPT_RUNS: usize = 200;
const NAMEPLATE: &str = "project.json";
const RUNNING: &str = "running";
const STOPPING: &str = "stopping";

/// Runs are numbered, not dated, so a clock that jumps cannot reorder them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RunId(pub(super) u64);

impl RunId {
    /// For what happens outside any run.
    pub const NONE: Self = Self(0);
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug)]
pub struct Store {
    folder: PathBuf,
}

/// Whose store it is, as of its last run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Nameplate {
    pub project: PathBuf,
    pub invocation: Invocation,
    /// Its name in a swarm or a batch.
    pub lane: Option<String>,
}

/// Held for as long as anything may change the project or its store. The kernel frees it however wgm ends.
pub struct Lock {
    _file: File,
}

impl Store {
    /// Touches nothing.
    pub fn of(host: &Host) -> Self {
        Self::for_project(&host.cwd, host)
    }

    pub fn for_project(project: &Path, host: &Host) -> Self {
        let name = project.file_name().unwrap_or_default().to_string_lossy();
        let name: String =
            name.chars().filter(|letter| letter.is_ascii_alphanumeric() || *letter == '-').take(40).collect();
        let key = digest::short(project.as_os_str().as_encoded_bytes());
        Self { folder: host.state_dir.join("projects").join(format!("{name}-{key}")) }
    }

    pub fn all(host: &Host) -> impl Iterator<Item = Self> {
        let entries = fs::read_dir(host.state_dir.join("projects")).into_iter().flatten().flatten();
        entries.map(|entry| Self { folder: entry.path() })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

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
    pub fn attend(&self, _: &Lock, host: &Host, lane: Option<&str>) -> Result<Option<Presence>> {
        let plate =
            Nameplate { project: host.cwd.clone(), invocation: host.invocation.clone(), lane: lane.map(str::to_owned) };
        let presence = Presence::take(&self.folder.join(RUNNING)).map_err(|cause| self.unwritable(cause))?;
        // A path that is not UTF-8 has no JSON, and is no reason not to run.
        serde_json::to_vec(&plate).map_or(Ok(()), |json| write_atomic(&self.folder.join(NAMEPLATE), json))?;
        Ok(presence)
    }

    pub fn attendant(&self) -> Option<Holder> {
        Presence::holder(&self.folder.join(RUNNING))
    }

    pub fn nameplate(&self) -> Option<Nameplate> {
        serde_json::from_slice(&fs::read(self.folder.join(NAMEPLATE)).ok()?).ok()
    }

    /// Takes the project out of `wgm status` until it runs again. Its journals and snapshots stay.
    pub fn remove_nameplate(&self) {
        let _ = fs::remove_file(self.folder.join(NAMEPLATE));
    }

    /// For display only: a signal carries the request.
    pub fn note_stopping(&self, pid: i32) {
        let _ = fs::write(self.folder.join(STOPPING), pid.to_string());
    }

    pub fn is_stopping(&self, pid: i32) -> bool {
        fs::read_to_string(self.folder.join(STOPPING)).is_ok_and(|noted| noted == pid.to_string())
    }

    pub fn lock(&self) -> Result<Lock> {
        let path = self.folder.join("lock");
        self.make()?;
        let mut file = File::options().append(true).create(true).open(&path).map_err(|cause| self.unwritable(cause))?;
        if let Err(TryLockError::WouldBlock) = file.try_lock().or_else(|_| {
            // A child of a killed run shares the lock for the instant before it starts its own program.
            std::thread::sleep(std::time::Duration::from_millis(100));
            file.try_lock()
        }) {
            let holder = fs::read_to_string(&path).unwrap_or_default();
            return Err(Error::config(format!("another run holds this project's lock (process {})", holder.trim()))
                .hint("Wait for it, or end it after its current iteration with `wgm stop`."));
        }
        let noted = file.set_len(0).and_then(|()| writeln!(file, "{}", std::process::id()));
        noted.context(|| format!("cannot write {}", path.display()))?;
        Ok(Lock { _file: file })
    }

    /// Oldest first.
    pub fn runs(&self) -> Vec<RunId> {
        numbered(&self.folder.join("runs"), ".jsonl").into_iter().map(RunId).collect()
    }

    /// Passes each whole record to `visit`, and returns how many bytes those take. A crash may
    /// leave part of a line at the end, which was never acted on and is left out.
    pub fn read(&self, run: RunId, mut visit: impl FnMut(Record)) -> Result<u64> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let path = self.path(run);
        let unreadable = || format!("cannot read the journal {}", path.display());
        let mut reader = BufReader::new(File::open(&path).context(unreadable)?);
        let (mut line, mut length) = (Vec::new(), 0);
        for number in 1.. {
            line.clear();
            reader.read_until(b'\n', &mut line).context(unreadable)?;
            if !line.ends_with(b"\n") {
                break;
            }
            if number == 1 && serde_json::from_slice(&line).is_ok_and(|header: Header| header.format > FORMAT) {
                return Err(Error::config(format!("a newer wgm wrote the journal {}", path.display()))
                    .hint("Upgrade wgm, or pass --fresh to start a new run."));
            }
            visit(serde_json::from_slice(&line).map_err(|cause| {
                Error::config(format!("the journal {} is damaged at line {number}", path.display()))
                    .caused_by(cause)
                    .hint("Pass --fresh to start a new run.")
            })?);
            length += line.len() as u64;
        }
        Ok(length)
    }

    /// Starts the next run's journal, and drops the oldest past the limit.
    pub fn create(&self, _: &Lock) -> Result<Journal> {
        let runs = self.runs();
        for old in runs.iter().rev().skip(KEPT_RUNS - 1) {
            let _ = fs::remove_file(self.path(*old));
        }
        self.open(RunId(runs.last().map_or(1, |last| last.0 + 1)), 0)
    }

    /// `length` is what [`Self::read`] returned.
    pub fn reopen(&self, _: &Lock, run: RunId, length: u64) -> Result<Journal> {
        self.open(run, length)
    }

    fn open(&self, run: RunId, length: u64) -> Result<Journal> {
        let path = self.path(run);
        let file =
            File::options().append(true).create(true).open(&path).and_then(|file| file.set_len(length).map(|()| file));
        let file = file.context(|| format!("cannot open the journal {}", path.display()))?;
        Ok(Journal { file, landmarks: Landmarks::open(self, run), run, path, length })
    }

    pub fn path(&self, run: RunId) -> PathBuf {
        self.folder.join("runs").join(format!("{run}.jsonl"))
    }
}

/// The numbers of a folder's files that are named by one, in order.
pub(super) fn numbered(folder: &Path, suffix: &str) -> Vec<u64> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let number = |name: &str| name.strip_suffix(suffix)?.parse().ok();
    let mut numbers: Vec<_> = entries.filter_map(|entry| number(entry.file_name().to_str()?)).collect();
    numbers.sort_unstable();
    numbers
}

pub struct Journal {
    pub run: RunId,
    file: File,
    landmarks: Landmarks,
    path: PathBuf,
    length: u64,
}

impl Journal {
    pub fn append(&mut self, record: &Record) -> Result<()> {
        let mut line = serde_json::to_vec(record).context(|| "cannot encode an event")?;
        line.push(b'\n');
        if let Err(cause) = self.file.write_all(&line) {
            // On a full disk, part of the line may be there, and would spoil the next one.
            let _ = self.file.set_len(self.length);
            return Err(self.unwritable(cause));
        }
        self.landmarks.note(&record.event, self.length);
        self.length += line.len() as u64;
        Ok(())
    }

    /// Waits for the disk.
    pub fn sync(&self) -> Result<()> {
        self.file.sync_data().map_err(|cause| self.unwritable(cause))
    }

    fn unwritable(&self, cause: io::Error) -> Error {
        Error::failed(format!("cannot write the journal {}", self.path.display()))
            .caused_by(cause)
            .hint("Free some space there, then repeat the command.")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::journal::Event;

    fn notice(text: &str) -> Record {
        Record { at: jiff::Timestamp::UNIX_EPOCH, runtime_ms: 1, event: Event::Notice { text: text.into() } }
    }

    fn read(store: &Store, run: RunId) -> Result<(Vec<Record>, u64)> {
        let mut records = Vec::new();
        store.read(run, |record| records.push(record)).map(|length| (records, length))
    }

    #[test]
    fn a_journal_cut_at_any_byte_opens_and_goes_on() {
        let root = tempfile::tempdir().unwrap();
        let store = Store::of(&Host::scratch(root.path(), &[]));
        let lock = store.lock().unwrap();
        let mut journal = store.create(&lock).unwrap();
        let written = [notice("é\n"), notice("two")];
        written.iter().for_each(|record| journal.append(record).unwrap());
        let bytes = fs::read(&journal.path).unwrap();
        for cut in 0..=bytes.len() {
            fs::write(&journal.path, &bytes[..cut]).unwrap();
            let (_, length) = read(&store, journal.run).unwrap();
            store.reopen(&lock, journal.run, length).unwrap().append(&notice("next")).unwrap();
            let whole = bytes[..cut].iter().filter(|byte| **byte == b'\n').count();
            assert_eq!(read(&store, journal.run).unwrap().0, [&written[..whole], &[notice("next")]].concat());
        }
    }

    #[test]
    fn a_newer_format_and_a_damaged_line_are_named() {
        let root = tempfile::tempdir().unwrap();
        let store = Store::of(&Host::scratch(root.path(), &[]));
        let journal = store.create(&store.lock().unwrap()).unwrap();
        for (text, expected) in [("{\"format\":2}\n", "a newer wgm"), ("{\n", "damaged at line 1")] {
            fs::write(&journal.path, text).unwrap();
            assert!(read(&store, journal.run).unwrap_err().to_string().contains(expected));
        }
    }

    #[test]
    fn old_journals_are_dropped_and_numbers_are_not_reused() {
        let root = tempfile::tempdir().unwrap();
        let store = Store::of(&Host::scratch(root.path(), &[]));
        let lock = store.lock().unwrap();
        (0..KEPT_RUNS + 2).for_each(|_| drop(store.create(&lock).unwrap()));
        assert_eq!(store.runs(), (3..KEPT_RUNS as u64 + 3).map(RunId).collect::<Vec<_>>());
    }
}
