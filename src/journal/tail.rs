//! The end of a journal, read in a time that does not depend on its length.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::file::MAX_LINE_BYTES;
use super::{Event, Record, RunId, Store, graph};
use crate::error::{Context, Result};
use crate::workspace::read_state;

const BLOCK_BYTES: u64 = 16 << 10;
/// So that a flood of one kind of event, such as refused hosts, is only skimmed.
const MAX_OF_A_KIND: usize = 400;

/// An index of the last run's journal: the run's number, then where the latest is of each event that holds for long.
/// It is only a help to [`Store::tail`], which does without it.
pub(super) struct JournalIndex(Option<File>);

impl JournalIndex {
    /// Opens the index for this run, and empties it if it was another run's.
    pub fn open(store: &Store, run: RunId) -> Self {
        let is_new = Self::read(store, run).is_none();
        let journal_index =
            Self(File::options().write(true).create(true).truncate(is_new).open(Self::path(store)).ok());
        journal_index.write(0, run.0);
        journal_index
    }

    /// Notes that `event` begins at `offset` in the journal, if it is of a kind that is indexed.
    pub fn note(&self, event: &Event, offset: u64) {
        match event {
            Event::Armed(_) => self.write(1, offset),
            Event::Graph(graph::Event::Tally { .. }) => self.write(2, offset),
            Event::Scored(_) => self.write(3, offset),
            _ => {}
        }
    }

    fn write(&self, slot: u64, value: u64) {
        if let Some(file) = &self.0 {
            let _ = file.write_all_at(&value.to_le_bytes(), slot * 8);
        }
    }

    fn read(store: &Store, run: RunId) -> Option<BTreeSet<u64>> {
        let bytes = read_state(&Self::path(store)).ok()?;
        let mut slots = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes);
        if slots.next()? != run.0 {
            return None;
        }
        Some(slots.collect())
    }

    fn path(store: &Store) -> PathBuf {
        store.folder().join("landmarks")
    }
}

impl Store {
    /// Reads the end of a run's journal. It returns, in order, the first record, the indexed ones, and then those from
    /// the end of the `iterations`th last iteration on.
    pub fn tail(&self, run: RunId, iterations: usize) -> Result<Vec<Record>> {
        let path = self.path(run);
        let read = || {
            let file = File::open(&path)?;
            let mut records = Vec::new();
            let mut counts = HashMap::<Vec<u8>, usize>::new();
            let earliest = lines_backwards(&file, |line| {
                let count = counts.entry(kind(line).to_owned()).or_default();
                *count += 1;
                if *count <= MAX_OF_A_KIND {
                    records.push(serde_json::from_slice(line)?);
                }
                let enough = *count >= iterations && kind(line) == b"iteration_finished";
                Ok(if enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            })?;
            let mut reader = BufReader::new(file);
            let mut offsets = JournalIndex::read(self, run).unwrap_or_default();
            offsets.insert(0);
            for offset in offsets.into_iter().rev().filter(|offset| *offset < earliest) {
                let mut line = Vec::new();
                reader.seek(SeekFrom::Start(offset))?;
                (&mut reader).take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
                // After a power cut the index may point into a line.
                if let Ok(record) = serde_json::from_slice(&line) {
                    records.push(record);
                }
            }
            records.reverse();
            io::Result::Ok(records)
        };
        read().context(|| format!("cannot read the journal {}", path.display()))
    }
}

/// A record's `type`, without parsing it. Only a time and a number come before that field.
fn kind(line: &[u8]) -> &[u8] {
    const KEY: &[u8] = b"\"type\":\"";
    let rest = memchr::memmem::find(line, KEY).map_or(&[][..], |at| &line[at + KEY.len()..]);
    &rest[..memchr::memchr(b'"', rest).unwrap_or(0)]
}

/// Passes on each whole line, from the last, and returns where the earliest of them begins.
fn lines_backwards(file: &File, mut visit: impl FnMut(&[u8]) -> io::Result<ControlFlow<()>>) -> io::Result<u64> {
    // `unread` holds the file from `start` up to the lines that have been passed on.
    let mut start = file.metadata()?.len();
    let mut unread = Vec::new();
    while start > 0 {
        if unread.len() as u64 > MAX_LINE_BYTES {
            return Err(io::Error::other(format!("a line is longer than {} MiB", MAX_LINE_BYTES >> 20)));
        }
        let length = start.min(BLOCK_BYTES.max(unread.len() as u64));
        start -= length;
        let mut block = vec![0; length as usize];
        file.read_exact_at(&mut block, start)?;
        block.append(&mut unread);
        unread = block;
        while let Some(end) = memchr::memrchr(b'\n', &unread) {
            let begin = match memchr::memrchr(b'\n', &unread[..end]) {
                Some(at) => at + 1,
                None if start == 0 => 0,
                None => break,
            };
            if visit(&unread[begin..end])?.is_break() {
                return Ok(start + begin as u64);
            }
            unread.truncate(begin);
        }
    }
    Ok(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_of_any_length_come_back_whole_and_a_torn_one_is_left_out() {
        let mut random = fastrand::Rng::with_seed(8);
        for torn in [0, 1, 40_000] {
            let lengths = [0, 1, 100, BLOCK_BYTES as usize - 1, BLOCK_BYTES as usize, 50_000];
            let mut line = |_| random.alphabetic().to_string().repeat(lengths[random.usize(..lengths.len())]);
            let lines: Vec<_> = (0..40).map(&mut line).collect();
            let file = tempfile::tempfile().unwrap();
            file.write_all_at(format!("{}\n{}", lines.join("\n"), "#".repeat(torn)).as_bytes(), 0).unwrap();
            let mut seen = Vec::new();
            let earliest = lines_backwards(&file, |line| {
                seen.insert(0, String::from_utf8(line.to_vec()).unwrap());
                Ok(ControlFlow::Continue(()))
            });
            assert!(earliest.unwrap() == 0 && seen == lines);
        }
    }
}
