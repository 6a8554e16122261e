//! What one walk remembers of a folder for the next.

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use rustix::fs::{AtFlags, Dir, FileType};

use super::stat::FileStat;
use crate::workspace::ProjectPath;
use crate::workspace::ignore_file::IgnoreFile;
use crate::workspace::oid::Oid;
use crate::workspace::rules::Verdict;
use crate::workspace::tree::Entry;

/// One folder as the last walk saw it.
#[derive(Default)]
pub struct Folder {
    /// Its stat when it was listed. `None` makes the next walk list it again.
    pub(super) stat: Option<FileStat>,
    pub(super) owner_only: bool,
    pub(super) nodes: Vec<Node>,
    pub(super) tree: Option<Oid>,
    pub(super) ignore_file: Option<Arc<IgnoreFile>>,
    /// Its ignore file as the run began with it, which is compiled on the first visit.
    pub(super) ignore_file_at_start: Option<Option<Arc<IgnoreFile>>>,
}

/// One entry of a [`Folder`] as the last walk saw it.
pub(super) struct Node {
    pub name: CString,
    pub kind: FileType,
    pub verdict: Verdict,
    pub protected_by_glob: bool,
    pub stat: Option<FileStat>,
    pub owner_only: bool,
    pub entry: Option<Entry>,
    pub folder: Option<Box<Folder>>,
}

impl Folder {
    /// Visits the regular files whose stats can be relied on, each with its folder's path and its name.
    pub(super) fn each_file(&self, path: &[u8], visit: &mut impl FnMut(&[u8], &[u8], FileStat, Oid)) {
        for node in &self.nodes {
            let name = node.name.to_bytes();
            match (&node.folder, node.stat, node.entry) {
                (Some(folder), ..) => folder.each_file(ProjectPath::child(path, name).as_bytes(), visit),
                (_, Some(stat), Some(entry)) if node.kind.is_file() => visit(path, name, stat, entry.oid),
                _ => {}
            }
        }
    }

    /// Returns whether the folder had an entry of this name when it was last listed.
    pub(super) fn has(&self, name: &CStr) -> bool {
        self.nodes.binary_search_by(|node| node.name.as_c_str().cmp(name)).is_ok()
    }

    /// Lists the folder again, and keeps what is known of each entry whose name and type are unchanged.
    pub(super) fn list(&mut self, fd: BorrowedFd<'_>) -> io::Result<()> {
        let mut known: HashMap<_, _> = self.nodes.drain(..).map(|node| (node.name.clone(), node)).collect();
        for found in Dir::read_from(fd)? {
            let found = found?;
            let name = found.file_name();
            let kind = match found.file_type() {
                _ if name == c"." || name == c".." => continue,
                FileType::Unknown => rustix::fs::statat(fd, name, AtFlags::SYMLINK_NOFOLLOW)
                    .map_or(FileType::Unknown, |stat| FileType::from_raw_mode(stat.st_mode)),
                kind => kind,
            };
            self.nodes.push(known.remove(name).filter(|node| node.kind == kind).unwrap_or_else(|| Node {
                name: name.into(),
                kind,
                verdict: Verdict::Skip,
                protected_by_glob: false,
                stat: None,
                owner_only: false,
                entry: None,
                folder: None,
            }));
        }
        self.nodes.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(())
    }
}
