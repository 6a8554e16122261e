//! How a file is known to be unchanged without reading it, within a run and from one run to the next.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use rustix::fs::Stat;

use crate::workspace::oid::Oid;
use crate::workspace::{read_state, write_atomic};

const CACHE_FILE: &str = "stamps";
/// Reading fewer files than this again costs less than writing a new cache.
const WORTH_WRITING: usize = 200;

/// The parts of a file's metadata that show whether it has changed. An agent can set a file's mtime back, but not its
/// ctime.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileStat {
    inode: u64,
    pub size: u64,
    pub mode: u32,
    modified: i64,
    changed: i64,
}

impl FileStat {
    /// Takes those parts from the result of a `stat` call.
    #[allow(clippy::unnecessary_cast, reason = "the types of these fields differ between systems")]
    pub fn of(stat: &Stat) -> Self {
        let nanos = |seconds: i64, nanos: i64| seconds.wrapping_mul(1_000_000_000).wrapping_add(nanos);
        Self {
            inode: stat.st_ino as u64,
            size: stat.st_size as u64,
            mode: stat.st_mode as u32,
            modified: nanos(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: nanos(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        }
    }

    /// Returns the time in nanoseconds since the epoch, for [`Self::if_settled`].
    pub fn now() -> i64 {
        SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64)
    }

    /// Returns whether neither the group nor others may read the file.
    pub fn is_owner_only(self) -> bool {
        self.mode & 0o044 == 0
    }

    /// Returns the stat only if it is old enough to rely on. A second write in the same tick of the file system's clock
    /// leaves it as it is, so a recent one proves nothing. Some file systems tick only every two seconds.
    pub fn if_settled(self, now: i64) -> Option<Self> {
        let tick = if self.changed % 1_000_000_000 == 0 { 2_100_000_000 } else { 30_000_000 };
        (self.changed < now - tick).then_some(self)
    }
}

type Key = [u8; 44];
type Line = [u8; 64];

/// The content that each path had under each stat, as the first snapshot of an earlier run found it. It is only a
/// cache: a line counts while the store has its object.
#[derive(Default)]
pub struct StatCache {
    /// Lines, in order.
    bytes: Vec<u8>,
    misses: AtomicUsize,
}

impl StatCache {
    /// Loads the cache from the store. One that cannot be read is empty.
    pub fn read(store: &Path) -> Self {
        Self { bytes: read_state(&store.join(CACHE_FILE)).unwrap_or_default(), misses: AtomicUsize::new(0) }
    }

    /// Looks a file's content up by its path and its stat. `stat` is not called if the cache is empty.
    pub(super) fn find(
        &self,
        folder: &[u8],
        name: &[u8],
        stat: impl FnOnce() -> io::Result<FileStat>,
    ) -> Option<(FileStat, Oid)> {
        let lines: &[Line] = self.bytes.as_chunks().0;
        let look_up = || {
            if lines.is_empty() {
                return None;
            }
            let stat = stat().ok()?;
            let key = key(folder, name, stat);
            let at = lines.binary_search_by(|line| line[..key.len()].cmp(&key)).ok()?;
            Some((stat, Oid(*lines[at].last_chunk()?)))
        };
        let found = look_up();
        if found.is_none() {
            self.misses.fetch_add(1, Ordering::Relaxed);
        }
        found
    }

    /// Returns whether so many lookups have missed that the cache is worth writing again.
    pub fn is_outdated(&self) -> bool {
        self.misses.load(Ordering::Relaxed) >= WORTH_WRITING
    }

    /// Stores the files of a walk as the new cache. A failure only costs the next run time.
    pub fn write(store: &Path, top: &super::Folder) {
        let mut lines = Vec::new();
        top.each_file(b"", &mut |folder, name, stat, oid| lines.push((key(folder, name, stat), oid.0)));
        lines.sort_unstable();
        let bytes: Vec<_> = lines.iter().flat_map(|(key, oid)| [&key[..], oid]).collect();
        let _ = write_atomic(&store.join(CACHE_FILE), bytes.concat());
    }
}

fn key(folder: &[u8], name: &[u8], stat: FileStat) -> Key {
    let mut path = DefaultHasher::new();
    (folder, name).hash(&mut path);
    let numbers = [path.finish(), stat.inode, stat.size, stat.modified as u64, stat.changed as u64];
    let mut key = [0; 44];
    key[..40].copy_from_slice(numbers.map(u64::to_be_bytes).as_flattened());
    key[40..].copy_from_slice(&stat.mode.to_be_bytes());
    key
}
