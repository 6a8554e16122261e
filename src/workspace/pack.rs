//! Asks a git pack whether it holds an object, without loading its index.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::oid::Oid;

/// A version 2 index starts with these bytes and 256 running counts, one for each first byte. Sorted names follow.
const SIGNATURE: &[u8] = b"\xfftOc\0\0\0\x02";
const NAMES_AT: usize = 8 + 256 * 4;
/// So many names are read at once.
const WINDOW: usize = 128;

/// One git pack, with its index file open.
pub(super) struct Pack {
    pub index_path: PathBuf,
    index: File,
    counts: Vec<usize>,
}

impl Pack {
    /// Opens the packs under an `objects` folder. One that cannot be read holds nothing.
    pub fn all(objects: &Path) -> Vec<Self> {
        let paths = fs::read_dir(objects.join("pack")).into_iter().flatten().flatten().map(|entry| entry.path());
        paths.filter(|path| path.extension().is_some_and(|end| end == "idx")).filter_map(Self::open).collect()
    }

    fn open(index_path: PathBuf) -> Option<Self> {
        let index = File::open(&index_path).ok()?;
        if !index_path.with_extension("pack").exists() {
            return None;
        }
        let mut head = [0; NAMES_AT];
        index.read_exact_at(&mut head, 0).ok()?;
        let counts =
            head.strip_prefix(SIGNATURE)?.as_chunks().0.iter().map(|&count| u32::from_be_bytes(count) as usize);
        Some(Self { index_path, index, counts: std::iter::once(0).chain(counts).collect() })
    }

    /// Returns whether the pack has this object, by a binary search of its index.
    pub fn holds(&self, oid: Oid) -> bool {
        let mut low = self.counts[usize::from(oid.0[0])];
        let mut high = self.counts[usize::from(oid.0[0]) + 1];
        let mut names = [[0; 20]; WINDOW];
        let read = |names: &mut [[u8; 20]], at: usize| {
            self.index.read_exact_at(names.as_flattened_mut(), (NAMES_AT + at * 20) as u64).is_ok()
        };
        while high > low + WINDOW {
            let middle = low.midpoint(high);
            if !read(&mut names[..1], middle) {
                return false;
            }
            if oid.0 < names[0] {
                high = middle;
            } else {
                low = middle;
            }
        }
        let names = &mut names[..high.saturating_sub(low)];
        read(names, low) && names.binary_search(&oid.0).is_ok()
    }

    /// Returns the paths of the pack and of its index. The index comes last, since it is what makes a pack visible.
    pub fn files(&self) -> [PathBuf; 2] {
        [self.index_path.with_extension("pack"), self.index_path.clone()]
    }

    /// Returns the size of both files together, in bytes.
    pub fn size(&self) -> u64 {
        self.files().iter().filter_map(|file| fs::metadata(file).ok()).map(|found| found.len()).sum()
    }

    /// Hard-links both files into another `objects` folder, unless they are there.
    pub fn link_into(&self, objects: &Path) -> io::Result<()> {
        for file in self.files() {
            match fs::hard_link(&file, objects.join("pack").join(file.file_name().unwrap_or_default())) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                linked => linked?,
            }
        }
        Ok(())
    }
}
