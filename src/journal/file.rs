//! One run's journal on disk: a record on each line.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;

use serde::Deserialize;

use super::tail::JournalIndex;
use super::{FORMAT, Lock, Record, RunId, Store};
use crate::error::{Context, Error, Result};

const KEPT_RUNS: usize = 200;
/// The longest line that is read. It is several times what the largest plan's memory takes.
pub(super) const MAX_LINE_BYTES: u64 = 256 << 20;

impl Store {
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
        let mut line = Vec::new();
        let mut length = 0;
        for number in 1.. {
            line.clear();
            (&mut reader).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).context(unreadable)?;
            // One that reaches the limit is cut there, and so is found to be damaged.
            if !line.ends_with(b"\n") && (line.len() as u64) < MAX_LINE_BYTES {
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

    /// Starts the next run's journal, and drops the oldest past the limit, unless they wait to be resumed.
    pub fn create(&self, _: &Lock) -> Result<Journal> {
        let runs = self.runs();
        let order = self.run_order();
        for old in runs.iter().rev().skip(KEPT_RUNS - 1).filter(|old| !order.is_waiting(**old)) {
            let _ = fs::remove_file(self.path(*old));
        }
        self.open(RunId(runs.last().map_or(1, |last| last.0 + 1)), 0)
    }

    /// Opens a run's journal to go on with it, and cuts off any partial line at its end. `length` is what
    /// [`Self::read`] returned.
    pub fn reopen(&self, _: &Lock, run: RunId, length: u64) -> Result<Journal> {
        self.open(run, length)
    }

    fn open(&self, run: RunId, length: u64) -> Result<Journal> {
        let path = self.path(run);
        let cannot_open = || format!("cannot open the journal {}", path.display());
        let file = File::options().append(true).create(true).open(&path).context(cannot_open)?;
        file.set_len(length).context(cannot_open)?;
        Ok(Journal { file, journal_index: JournalIndex::open(self, run), run, path, length })
    }
}

/// A run's journal, open for appending.
pub struct Journal {
    pub run: RunId,
    file: File,
    journal_index: JournalIndex,
    path: PathBuf,
    length: u64,
}

impl Journal {
    /// Writes a record as one line, without waiting for the disk. A write that fails is taken back.
    pub fn append(&mut self, record: &Record) -> Result<()> {
        let mut line = serde_json::to_vec(record).context(|| "cannot encode an event")?;
        line.push(b'\n');
        if let Err(cause) = self.file.write_all(&line) {
            // On a full disk, part of the line may be there, and would spoil the next one.
            let _ = self.file.set_len(self.length);
            return Err(self.unwritable(cause));
        }
        self.journal_index.note(&record.event, self.length);
        self.length += line.len() as u64;
        Ok(())
    }

    /// Waits until all that has been appended is on the disk.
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
    use crate::host::Host;
    use crate::journal::{Event, RunOrder, WaitingRun};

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

    #[test]
    fn the_journal_of_a_waiting_run_is_never_dropped() {
        let root = tempfile::tempdir().unwrap();
        let store = Store::of(&Host::scratch(root.path(), &[]));
        let lock = store.lock().unwrap();
        let run = store.create(&lock).unwrap().run;
        let subject = serde_json::from_str(r#"{"mode": "build"}"#).unwrap();
        let waiting = vec![WaitingRun { run, subject, snapshots: Vec::new() }];
        store.set_run_order(&lock, &RunOrder { resumed: None, waiting }).unwrap();
        (0..KEPT_RUNS + 1).for_each(|_| drop(store.create(&lock).unwrap()));
        assert_eq!(store.runs()[..2], [run, RunId(3)]);
    }
}
