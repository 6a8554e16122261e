//! The bound on an iteration's changes.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroU64;

use crate::error::Result;
use crate::workspace::{Change, DiffFormat, ProjectPath, SnapshotId, Snapshots};

/// Git takes a file with more bytes than this for binary.
const MAX_TEXT: u64 = 8 << 20;
/// Git also takes a file for binary if it has a NUL within this many bytes.
const SNIFFED: usize = 8000;

/// The most that one iteration may change. Both limits are inclusive, and `None` is no limit.
#[derive(Clone, Copy)]
pub struct Bound {
    pub files: Option<NonZeroU64>,
    /// The limit on lines added plus lines removed.
    pub lines: Option<NonZeroU64>,
}

#[derive(Default)]
struct Size {
    files: u64,
    lines: u64,
}

impl Bound {
    /// Says how `changes`, which lie between the two snapshots, exceed the bound, if they do. The text completes a
    /// sentence such as "The change …".
    pub fn excess(self, snapshots: &Snapshots, span: [SnapshotId; 2], changes: &[Change]) -> Result<Option<String>> {
        let paths: HashSet<_> = changes.iter().map(|change| &change.path).collect();
        // Most changes are well inside the bound, and an estimate that is never too low shows that without git.
        let mut most = Size { files: paths.len() as u64, lines: 0 };
        if self.lines.is_some() && self.describe(&most).is_none() {
            snapshots.read_changes(span, MAX_TEXT, &|path| paths.contains(path), &mut |before, after| {
                let is_cut = before.len().max(after.len()) as u64 == MAX_TEXT;
                most.lines = most.lines.saturating_add(if is_cut { u64::MAX } else { lines_at_most(before, after) });
            })?;
        }
        if self.describe(&most).is_none() {
            return Ok(None);
        }
        let size = measure(snapshots, span, &paths)?;
        Ok(self.describe(&size))
    }

    fn describe(self, size: &Size) -> Option<String> {
        let mut excesses = Vec::new();
        for (count, limit, unit) in [(size.files, self.files, "files"), (size.lines, self.lines, "lines")] {
            if let Some(limit) = limit
                && count > limit.get()
            {
                excesses.push(format!("touches {count} {unit}, and the limit is {limit}"));
            }
        }
        if excesses.is_empty() { None } else { Some(excesses.join("; it ")) }
    }
}

fn lines(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n')
}

/// Returns an upper bound on the changed lines: all but those that both texts begin and end with.
fn lines_at_most(before: &[u8], after: &[u8]) -> u64 {
    let old = lines(before).count();
    let new = lines(after).count();
    let head = lines(before).zip(lines(after)).take_while(|(a, b)| a == b).count();
    let tail = lines(before).rev().zip(lines(after).rev()).take_while(|(a, b)| a == b).count();
    (old + new - 2 * (head + tail).min(old).min(new)) as u64
}

/// Measures the change as git counts it: a renamed file is one, and a binary file has no lines.
fn measure(snapshots: &Snapshots, [from, to]: [SnapshotId; 2], paths: &HashSet<&ProjectPath>) -> Result<Size> {
    let mut table = Vec::new();
    snapshots.diff(from, to, DiffFormat::Numbers, u64::MAX, &mut table)?;
    let mut size = Size::default();
    let mut fields = table.split(|byte| *byte == 0);
    let by_name: HashMap<_, _> = paths.iter().map(|path| (path.as_bytes(), *path)).collect();
    while let Some(row) = fields.next() {
        let [added, removed, name] = row.splitn(3, |byte| *byte == b'\t').collect::<Vec<_>>()[..] else { break };
        // The old and the new name of a renamed file follow as fields of their own.
        let name = if name.is_empty() { fields.nth(1).unwrap_or_default() } else { name };
        let Some(path) = by_name.get(name) else { continue };
        size.files += 1;
        for (count, snapshot) in [(added, to), (removed, from)] {
            size.lines += match String::from_utf8_lossy(count).parse::<u64>() {
                Ok(count) => count,
                Err(_) => lines_if_only_large(&snapshots.read(snapshot, path, MAX_TEXT)?.unwrap_or_default()),
            };
        }
    }
    Ok(size)
}

fn lines_if_only_large(start: &[u8]) -> u64 {
    if start.iter().take(SNIFFED).any(|byte| *byte == 0) { 0 } else { lines(start).count() as u64 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_is_exact_for_one_edit_and_never_too_low() {
        for (before, after, most) in [
            ("", "a\nb", 2),
            ("a\nb\n", "a\nb\n", 0),
            ("a\na\n", "a\na\na\n", 1),
            ("a\nb", "a\nb\n", 2),
            ("a\nb\nc\n", "a\nx\nc\n", 2),
            ("a\nb\nc\n", "x\nb\ny\n", 6),
        ] {
            assert_eq!(lines_at_most(before.as_bytes(), after.as_bytes()), most, "{before:?} {after:?}");
        }
    }
}
