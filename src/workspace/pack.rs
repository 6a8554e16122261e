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

pub(super) struct Pack {
    pub index_path: PathBuf,
    index: File,
    counts: Vec<usize>,
}

impl Pack {
    /// The packs under an `objects` folder. One that cannot be read holds nothing.
    pub fn all(objects: &Path) -> Vec<Self> {
        let paths = fs::read_dir(objects.join("pack")).into_iter().flatten().flatten().map(|entry| entry.path());
        paths.filter(|path| path.extension().is_some_and(|end| end == "idx")).filter_map(Self::open).collect()
    }

    fn open(index_path: PathBuf) -> Option<Self> {
        let index = File::open(&index_path).ok().filter(|_| index_path.with_extension("pack").exists())?;
        let mut head = [0; NAMES_AT];
        index.read_exact_at(&mut head, 0).ok()?;
        let counts =
            head.strip_prefix(SIGNATURE)?.as_chunks().0.iter().map(|&count| u32::from_be_bytes(count) as usize);
        Some(Self { index_path, index, counts: std::iter::once(0).chain(counts).collect() })
    }

    pub fn holds(&self, oid: Oid) -> bool {
        let (mut low, mut high) = (self.counts[usize::from(oid.0[0])], self.counts[usize::from(oid.0[0]) + 1]);
        let mut names = [[0; 20]; WINDOW];
        let read = |names: &mut [[u8; 20]], at: usize| {
            self.index.read_exact_at(names.as_flattened_mut(), (NAMES_AT + at * 20) as u64).is_ok()
        };
        while high > low + WINDOW {
            let middle = low.midpoint(high);
            if !read(&mut names[..1], middle) {
                return false;
            }
            *(if oid.0 < names[0] { &mut high } else { &mut low }) = middle;
        }
        let names = &mut names[..high.saturating_sub(low)];
        read(names, low) && names.binary_search(&oid.0).is_ok()
    }

    /// The index comes last, since it is what makes a pack visible.
    pub fn files(&self) -> [PathBuf; 2] {
        [self.index_path.with_extension("pack"), self.index_path.clone()]
    }

    pub fn size(&self) -> u64 {
        self.files().iter().filter_map(|file| fs::metadata(file).ok()).map(|found| found.len()).sum()
    }

    pub fn link_into(&self, objects: &Path) -> io::Result<()> {
        self.files().iter().try_for_each(|file| {
            match fs::hard_link(file, objects.join("pack").join(file.file_name().unwrap_or_default())) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
                linked => linked,
            }
        })
    }
}
