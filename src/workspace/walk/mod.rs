//! The walk that makes a snapshot. It remembers the tree, so that an unchanged file costs one `stat`.
//!
//! Every call is relative to an open folder and follows no symlink, so nothing that an agent does, even during the
//! walk, leads it out of the project.

mod folder;
mod scan_result;
mod stat;

use std::ffi::{CStr, CString};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rayon::prelude::*;
use rustix::fs::{AtFlags, FileType, OFlags};
use rustix::io::Errno;

pub(super) use self::folder::Folder;
use self::folder::Node;
pub(super) use self::scan_result::ScanResult;
pub use self::stat::FileStat;
pub(super) use self::stat::StatCache;
use super::ProjectPath;
use super::ignore_file::IgnoreFile;
use super::objects::Objects;
use super::oid::Oid;
use super::rules::{Ignored, Rules, Scope, Verdict};
use super::tree::{self, Entry, Mode};

/// A larger file, or a deeper folder, is left out: either would let an agent stall the loop.
const MAX_FILE: u64 = 1 << 30;
const MAX_DEPTH: usize = 100;
/// Git opens these wherever it finds them, and would wait for ever on a FIFO.
const READ_BY_GIT: [&CStr; 4] = [c".gitignore", c".gitattributes", c".gitmodules", c".mailmap"];

/// The folder whose nodes are being visited.
struct OpenFolder<'a> {
    fd: BorrowedFd<'a>,
    path: &'a [u8],
    scope: Scope,
    depth: usize,
    rules_changed: bool,
}

/// One pass over the project, which stores the files that have changed.
pub(super) struct Walk<'a> {
    objects: &'a Objects,
    rules: &'a Rules,
    cache: &'a StatCache,
    now: i64,
}

impl<'a> Walk<'a> {
    /// Prepares a walk that starts now.
    pub fn new(objects: &'a Objects, rules: &'a Rules, cache: &'a StatCache) -> Self {
        Self { objects, rules, cache, now: FileStat::now() }
    }

    /// Walks the project and returns its tree. `top` holds what the last walk saw, and is brought up to date.
    pub fn run(&self, root: impl AsFd, top: &mut Folder) -> io::Result<(Oid, ScanResult)> {
        let fd = open(root.as_fd(), c".", OFlags::DIRECTORY)?;
        let place =
            OpenFolder { fd: fd.as_fd(), path: b"", scope: self.rules.top_scope(), depth: 0, rules_changed: false };
        let walked = self.folder(place, top);
        if walked.is_err() {
            // What a failed walk remembers may be half updated.
            *top = Folder::default();
        }
        walked
    }

    fn folder(&self, mut place: OpenFolder<'_>, folder: &mut Folder) -> io::Result<(Oid, ScanResult)> {
        let stat = FileStat::of(&rustix::fs::fstat(place.fd)?);
        let relisted = folder.stat != Some(stat);
        if relisted {
            folder.list(place.fd)?;
            folder.stat = stat.if_settled(self.now);
        }
        let mut seen = ScanResult::default();
        self.read_ignore_file(&mut place, folder, &mut seen)?;
        if relisted || place.rules_changed {
            folder.tree = None;
            let in_crate = folder.has(c"Cargo.toml");
            for node in &mut folder.nodes {
                let path = ProjectPath::child(place.path, node.name.to_bytes());
                node.verdict = self.rules.judge(&place.scope, &path, node.kind.is_dir(), in_crate);
                node.protected_by_glob = self.rules.protected.glob_matches(&path);
            }
        }
        if folder.has(c"HEAD") && (folder.has(c"commondir") || (folder.has(c"objects") && folder.has(c"refs"))) {
            seen.repositories.push(ProjectPath::child(place.path, b"HEAD"));
        }

        folder.owner_only = stat.is_owner_only();
        let is_shared = !folder.owner_only;
        // Handing work to another thread costs more than a few dozen calls of `stat`.
        let batch = if folder.nodes.iter().any(|node| node.kind.is_dir()) { 1 } else { 256 };
        let visit = |nodes: &mut [Node]| {
            let mut changed = false;
            let mut seen = ScanResult::default();
            for node in nodes {
                let before = node.entry;
                seen = self.node(&place, node, is_shared, seen)?;
                changed |= node.entry != before;
            }
            io::Result::Ok((changed, seen))
        };
        let batch = batch.max(folder.nodes.len() / 64);
        let visits = folder.nodes.par_chunks_mut(batch).map(visit);
        let (changed, below) = visits.try_reduce(Default::default, |a, b| Ok((a.0 | b.0, a.1.merge(b.1))))?;

        let tree = match folder.tree {
            Some(tree) if !changed => tree,
            _ => {
                let entries = folder.nodes.iter().filter_map(|node| Some((node.name.to_bytes(), node.entry?)));
                tree::write(self.objects, entries.collect())?
            }
        };
        folder.tree = Some(tree);
        Ok((tree, seen.merge(below)))
    }

    fn read_ignore_file(
        &self,
        place: &mut OpenFolder<'_>,
        folder: &mut Folder,
        seen: &mut ScanResult,
    ) -> io::Result<()> {
        let path = || ProjectPath::child(place.path, b".gitignore");
        let compile = |text| IgnoreFile::new(text, self.rules.start.folds_case);
        let read = || IgnoreFile::read(open_file(place.fd, c".gitignore", u64::MAX)?.0);
        let text = if folder.has(c".gitignore") { read().map(Some) } else { Ok(None) };
        let text = match text {
            Ok(text) => text,
            // Git too goes without a file that it cannot open, and follows no symlink to one.
            Err(error) if is_unreadable(&error) || error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => return Err(io::Error::new(error.kind(), format!("{}: {error}", path()))),
        };
        if text.as_ref() != folder.ignore_file.as_ref().map(|file| &file.text) {
            folder.ignore_file = text.map(compile);
            place.rules_changed = true;
        }
        let now = folder.ignore_file.as_ref();
        if let Some(file) = now {
            seen.ignore_files.push((path(), file.text.clone()));
            if let Some(fault) = &file.fault {
                seen.unusable.push((path(), format!("{} {fault}", path())));
            }
        }
        if !self.rules.settled {
            folder.ignore_file_at_start = Some(now.cloned());
        }
        let at_start = || self.rules.start.inner.get(&path()).cloned().map(compile);
        let at_start = folder.ignore_file_at_start.get_or_insert_with(at_start);
        place.scope.start = place.scope.start.with_inner(place.path, at_start.as_ref());
        place.scope.now = place.scope.now.with_inner(place.path, now);
        Ok(())
    }

    fn node(
        &self,
        place: &OpenFolder<'_>,
        node: &mut Node,
        is_shared: bool,
        mut seen: ScanResult,
    ) -> io::Result<ScanResult> {
        let path = |node: &Node| ProjectPath::child(place.path, node.name.to_bytes());
        let is_special = !(node.kind.is_file() || node.kind.is_dir() || node.kind.is_symlink());
        if is_special
            && (READ_BY_GIT.contains(&node.name.as_c_str()) || self.rules.protected.literals.contains(&path(node)))
        {
            seen.traps.push(path(node));
        }
        if node.name.to_bytes().eq_ignore_ascii_case(b".git") {
            seen.repositories.push(path(node));
            return Ok(seen);
        }
        let mut entry = None;
        match node.verdict {
            Verdict::Omit => {}
            Verdict::Take(ignored) if !is_special => {
                let read = if node.kind.is_dir() {
                    match self.subfolder(place, node, ignored) {
                        Ok((entry, below)) => {
                            seen = seen.merge(below);
                            Ok(entry)
                        }
                        Err(error) => Err(error),
                    }
                } else {
                    self.file(place, node)
                };
                match read {
                    Ok(found) => entry = Some(found),
                    Err(error)
                        if Errno::from_io_error(&error) == Some(Errno::NOENT) && !exists(place.fd, &node.name) => {}
                    Err(error) if is_unreadable(&error) => seen.skipped.push(path(node)),
                    Err(error) => return Err(io::Error::new(error.kind(), format!("{}: {error}", path(node)))),
                }
                if let Some(entry) = entry {
                    if ignored != Ignored::No && !entry.is_folder() {
                        seen.ignored.push(path(node));
                    }
                    if is_shared && node.owner_only {
                        seen.owner_only.push(path(node));
                    }
                }
            }
            _ => seen.skipped.push(path(node)),
        }
        if entry.is_none() {
            node.stat = None;
            node.folder = None;
            let inner = CString::new([node.name.to_bytes(), b"/.git"].concat())?;
            if node.kind.is_dir() && node.verdict != Verdict::Omit && exists(place.fd, &inner) {
                seen.repositories.push(ProjectPath::child(path(node).as_bytes(), b".git"));
            }
        } else if node.protected_by_glob {
            seen.protected_by_glob.push(path(node));
        }
        node.entry = entry;
        Ok(seen)
    }

    fn subfolder(&self, above: &OpenFolder<'_>, node: &mut Node, ignored: Ignored) -> io::Result<(Entry, ScanResult)> {
        if above.depth >= MAX_DEPTH {
            return Err(Errno::LOOP.into());
        }
        let fd = open(above.fd, &node.name, OFlags::DIRECTORY)?;
        let path = ProjectPath::child(above.path, node.name.to_bytes());
        let scope = Scope { ignored, ..above.scope.clone() };
        let place = OpenFolder { fd: fd.as_fd(), path: path.as_bytes(), scope, depth: above.depth + 1, ..*above };
        let folder = node.folder.get_or_insert_default();
        let (oid, seen) = self.folder(place, folder)?;
        node.owner_only = folder.owner_only;
        Ok((Entry { mode: Mode::Folder, oid }, seen))
    }

    fn file(&self, place: &OpenFolder<'_>, node: &mut Node) -> io::Result<Entry> {
        let folder = place.fd;
        let look = || rustix::fs::statat(folder, &node.name, AtFlags::SYMLINK_NOFOLLOW).map(|stat| FileStat::of(&stat));
        if let (Some(stat), Some(entry)) = (node.stat, node.entry)
            && stat == look()?
        {
            return Ok(entry);
        }
        let (stat, entry) = if node.kind.is_symlink() {
            let stat = look()?;
            let target = rustix::fs::readlinkat(folder, &node.name, Vec::new())?;
            (stat, Entry { mode: Mode::Symlink, oid: self.objects.put("blob", target.as_bytes())? })
        } else if let Some((stat, oid)) = self.cache.find(place.path, node.name.to_bytes(), || Ok(look()?))
            && self.objects.obtain(oid)
        {
            (stat, Entry { mode: Mode::of_file(stat.mode), oid })
        } else {
            let read = || {
                let (file, stat) = open_file(folder, &node.name, MAX_FILE)?;
                let oid = self.objects.put_file(&file, stat.size)?;
                io::Result::Ok((stat, Entry { mode: Mode::of_file(stat.mode), oid }))
            };
            // A file that is being rewritten just now gets a second chance.
            read().or_else(|_| read())?
        };
        node.stat = stat.if_settled(self.now);
        node.owner_only = stat.is_owner_only();
        Ok(entry)
    }
}

fn open(folder: BorrowedFd<'_>, name: &CStr, flags: OFlags) -> io::Result<OwnedFd> {
    let flags = flags | OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(folder, name, flags, rustix::fs::Mode::empty())?)
}

fn open_file(folder: BorrowedFd<'_>, name: &CStr, limit: u64) -> io::Result<(File, FileStat)> {
    let fd = open(folder, name, OFlags::empty())?;
    let stat = rustix::fs::fstat(&fd)?;
    match FileStat::of(&stat) {
        _ if !FileType::from_raw_mode(stat.st_mode).is_file() => Err(Errno::ISDIR.into()),
        stat if stat.size > limit => Err(Errno::FBIG.into()),
        stat => Ok((fd.into(), stat)),
    }
}

fn exists(folder: BorrowedFd<'_>, name: &CStr) -> bool {
    rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).is_ok()
}

/// Whether the fault lies with this one path, which is then left out. Any other, such as a full disk, ends the walk.
fn is_unreadable(error: &io::Error) -> bool {
    use Errno as E;
    error.kind() == io::ErrorKind::UnexpectedEof
        || matches!(
            Errno::from_io_error(error),
            Some(E::ACCESS | E::PERM | E::LOOP | E::NOTDIR | E::ISDIR | E::NXIO | E::INVAL | E::FBIG)
        )
}
