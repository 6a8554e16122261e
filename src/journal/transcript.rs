//! All that a project's runs have printed, in numbered files of which the newest few are kept.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::Store;
use super::store::numbered;

const PART_BYTES: u64 = 4 << 20;
const KEPT_PARTS: usize = 5;
const READ_BYTES: u64 = 256 << 10;

/// The stored copy of what a project's runs have printed. Like a log it is a convenience, so a failure to write it
/// never fails a run.
pub struct Transcript {
    folder: PathBuf,
    /// The newest part and its length, once something has been written.
    part: Option<(File, u64)>,
}

/// A place in a transcript, which stays good while parts come and go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bookmark {
    folder: PathBuf,
    part: u64,
    offset: u64,
}

impl Transcript {
    /// Returns the transcript in this store, without touching the disk.
    pub fn of(store: &Store) -> Self {
        Self { folder: store.folder().join("output"), part: None }
    }

    /// Returns the folder that holds the numbered parts.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Returns a bookmark at the end, from which only new output is read.
    pub fn end(&self) -> Bookmark {
        self.last(0, 0)
    }

    /// Returns a bookmark where the last `lines` begin, but no more than `bytes` from the end.
    pub fn last(&self, mut lines: usize, mut bytes: u64) -> Bookmark {
        let mut mark = Bookmark { folder: self.folder.clone(), part: 1, offset: 0 };
        let mut is_last_byte = true;
        for part in numbered(&self.folder, ".log").into_iter().rev() {
            let Ok(mut file) = File::open(part_path(&self.folder, part)) else { break };
            mark.part = part;
            mark.offset = file.metadata().map_or(0, |file| file.len());
            while mark.offset > 0 {
                let length = mark.offset.min(READ_BYTES).min(bytes);
                if lines == 0 || length == 0 {
                    return mark;
                }
                mark.offset -= length;
                bytes -= length;
                let block = read_at(&mut file, mark.offset, length);
                // The line break that ends the transcript begins no line.
                let searched = block.len().saturating_sub(usize::from(std::mem::take(&mut is_last_byte)));
                for at in memchr::memrchr_iter(b'\n', &block[..searched]) {
                    lines -= 1;
                    if lines == 0 {
                        return Bookmark { offset: mark.offset + at as u64 + 1, ..mark };
                    }
                }
            }
        }
        mark
    }

    fn open_part(&self) -> io::Result<(File, u64)> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let mut parts = numbered(&self.folder, ".log");
        let length = |part| part_path(&self.folder, part).metadata().map_or(0, |file| file.len());
        let newest = match parts.last().copied() {
            Some(part) if length(part) < PART_BYTES => {
                parts.pop();
                part
            }
            Some(full) => full + 1,
            None => 1,
        };
        let file = File::options().append(true).create(true).open(part_path(&self.folder, newest))?;
        for old in parts.into_iter().rev().skip(KEPT_PARTS - 1) {
            let _ = fs::remove_file(part_path(&self.folder, old));
        }
        Ok((file, length(newest)))
    }
}

impl Write for Transcript {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let open = self.part.take().filter(|(_, length)| *length < PART_BYTES);
        let (mut file, length) = match open {
            Some(part) => part,
            None => self.open_part()?,
        };
        let written = file.write(bytes)?;
        self.part = Some((file, length + written as u64));
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Bookmark {
    /// Reads the next piece and moves past it. It returns nothing at the end, and skips parts that have been dropped.
    pub fn read(&mut self) -> Vec<u8> {
        loop {
            // A part is complete once a later one exists, so that is asked first.
            let later = numbered(&self.folder, ".log").into_iter().find(|part| *part > self.part);
            let file = File::open(part_path(&self.folder, self.part));
            let bytes = file.map(|mut file| read_at(&mut file, self.offset, READ_BYTES)).unwrap_or_default();
            self.offset += bytes.len() as u64;
            match later {
                Some(later) if bytes.is_empty() => {
                    self.part = later;
                    self.offset = 0;
                }
                _ => return bytes,
            }
        }
    }
}

fn part_path(folder: &Path, part: u64) -> PathBuf {
    folder.join(format!("{part}.log"))
}

fn read_at(file: &mut File, offset: u64, length: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = file.seek(SeekFrom::Start(offset)).and_then(|_| file.take(length).read_to_end(&mut bytes));
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::Host;

    fn rest(mark: &mut Bookmark) -> String {
        let pieces = std::iter::repeat_with(|| mark.read()).take_while(|piece| !piece.is_empty());
        String::from_utf8(pieces.collect::<Vec<_>>().concat()).unwrap()
    }

    #[test]
    fn the_last_lines_are_found_with_or_without_a_final_line_break() {
        let root = tempfile::tempdir().unwrap();
        let mut transcript = Transcript::of(&Store::of(&Host::scratch(root.path(), &[])));
        let mut before_any = transcript.end();
        transcript.write_all(b"a\n\nb\n").unwrap();
        let last = |transcript: &Transcript, lines| rest(&mut transcript.last(lines, u64::MAX));
        assert_eq!([0, 1, 2, 3, 9].map(|lines| last(&transcript, lines)), ["", "b\n", "\nb\n", "a\n\nb\n", "a\n\nb\n"]);
        transcript.write_all(b"cut").unwrap();
        assert_eq!(last(&transcript, 2), "b\ncut");
        assert_eq!(rest(&mut transcript.last(9, 2)), "ut");
        assert_eq!(rest(&mut before_any), "a\n\nb\ncut");
    }

    #[test]
    fn parts_rotate_under_a_reader_who_misses_nothing() {
        let root = tempfile::tempdir().unwrap();
        let mut transcript = Transcript::of(&Store::of(&Host::scratch(root.path(), &[])));
        let (mut following, mut asleep) = (transcript.end(), transcript.end());
        let line = |number: u64| format!("{number:02}{}\n", "x".repeat(PART_BYTES as usize / 2 - 3));
        for number in 0..15 {
            transcript.write_all(line(number).as_bytes()).unwrap();
            assert!(rest(&mut following) == line(number));
        }
        assert_eq!(numbered(transcript.folder(), ".log"), [4, 5, 6, 7, 8]);
        assert!(rest(&mut transcript.last(2, u64::MAX)) == line(13) + &line(14));
        assert!(asleep.read().starts_with(b"06"));
    }
}
