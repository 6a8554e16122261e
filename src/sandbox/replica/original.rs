//! The project as a session sees it, listed once for all the copies that are made of it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;
use rustix::fs::{AtFlags, FileType};
use tokio::sync::OnceCell;

use crate::error::{Context, Result};
use crate::sandbox::{Mount, Withheld};
use crate::workspace::FileStat;

const MAX_DEPTH: usize = 200;

/// The project as a session sees it, from which [`super::Replica`]s are copied.
pub struct Original {
    pub root: PathBuf,
    pub withheld: Withheld,
    /// What is mounted in the project, such as its dependencies, is copied in place of what lies beneath.
    pub mounts: Vec<Mount>,
    /// A folder elsewhere that is copied too. The agent may have removed it, or put a symlink there.
    pub(super) cache: Option<Mount>,
    listing: OnceCell<Arc<Listing>>,
}

/// The size of one copy: how many files and folders it has, and the bytes of its files.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bulk {
    pub entries: u32,
    pub bytes: u64,
}

/// Everything that is to be copied.
pub(super) struct Listing {
    pub project: Folder,
    pub cache: Option<Entry>,
    bulk: Bulk,
}

/// A listed folder, with what it holds.
pub(super) struct Folder {
    pub modified: SystemTime,
    pub entries: Vec<Entry>,
}

/// One name in a listed folder.
pub(super) struct Entry {
    pub name: OsString,
    /// The source of the mount that stands here.
    pub mounted: Option<PathBuf>,
    pub kind: Kind,
}

/// What an entry is, with what is needed to copy it.
pub(super) enum Kind {
    Folder(Folder),
    /// A regular file. It has no stat when it was written too recently for one to prove anything.
    File(Option<FileStat>),
    Link(PathBuf),
    /// An empty folder for a mount that is not copied. The engine would create it itself, as root.
    MountPoint,
}

impl Original {
    /// Describes what to copy. Nothing is read until the first use.
    pub fn new(root: PathBuf, withheld: Withheld, mounts: Vec<Mount>, cache: Option<Mount>) -> Arc<Self> {
        Arc::new(Self { root, withheld, mounts, cache, listing: OnceCell::new() })
    }

    /// Returns the size of one copy.
    pub async fn bulk(self: &Arc<Self>) -> Result<Bulk> {
        self.listing().await.map(|listing| listing.bulk)
    }

    /// Lists the files on the first call, and returns the same list from then on.
    pub(super) async fn listing(self: &Arc<Self>) -> Result<Arc<Listing>> {
        let original = self.clone();
        let failed = || format!("cannot copy {}", self.root.display());
        let list = async || tokio::task::spawn_blocking(move || original.list()).await.context(failed)?.context(failed);
        self.listing.get_or_try_init(list).await.cloned()
    }

    /// Returns whether a mount's content is copied. That of every mount in the project is, but for a read-only folder.
    pub(super) fn is_copied(&self, mount: &Mount) -> bool {
        mount.target.starts_with(&self.root) && !(mount.read_only && mount.source.is_dir())
    }

    fn list(&self) -> io::Result<Arc<Listing>> {
        let mut lister = Lister { original: self, now: FileStat::now(), bulk: Bulk::default() };
        let root = open(&self.root)?;
        let project = lister.folder(&root, Path::new(""))?;
        let cache = self.cache.as_ref().map(|cache| lister.entry(&root, &cache.target, Some(&cache.source)));
        let cache = cache.transpose()?.flatten().filter(|entry| matches!(entry.kind, Kind::Folder(_)));
        Ok(Arc::new(Listing { project, cache, bulk: lister.bulk }))
    }
}

struct Lister<'a> {
    original: &'a Original,
    now: i64,
    bulk: Bulk,
}

impl Lister<'_> {
    fn folder(&mut self, source: &Dir, path: &Path) -> io::Result<Folder> {
        if path.iter().count() > MAX_DEPTH {
            return Err(io::Error::other(format!("it has folders more than {MAX_DEPTH} deep")));
        }
        let original = self.original;
        let here = self.original.root.join(path);
        let mounted = original.mounts.iter().filter(|mount| mount.target.parent() == Some(&here));
        let mut names: BTreeMap<OsString, Option<&Mount>> =
            source.entries()?.map(|entry| Ok((entry?.file_name(), None))).collect::<io::Result<_>>()?;
        names.extend(mounted.filter_map(|mount| Some((mount.target.file_name()?.to_owned(), Some(mount)))));
        let mut entries = Vec::with_capacity(names.len());
        for (name, mount) in names {
            let entry = match mount {
                Some(mount) if !original.is_copied(mount) => {
                    Some(Entry { name, mounted: None, kind: Kind::MountPoint })
                }
                mount => self.entry(source, &path.join(name), mount.map(|mount| &*mount.source))?,
            };
            if let Some(entry) = entry {
                entries.push(entry);
            }
        }
        Ok(Folder { modified: source.dir_metadata()?.modified()?.into_std(), entries })
    }

    /// `None` for what is not copied.
    fn entry(&mut self, folder: &Dir, path: &Path, mounted: Option<&Path>) -> io::Result<Option<Entry>> {
        let name = path.file_name().unwrap_or_default();
        let kind = if_readable(at_source(folder, name, mounted, |folder, name| self.kind(folder, name, path)))?;
        self.bulk.entries = self.bulk.entries.saturating_add(1);
        Ok(kind.flatten().map(|kind| Entry { name: name.to_owned(), mounted: mounted.map(Path::to_owned), kind }))
    }

    fn kind(&mut self, folder: &Dir, name: &OsStr, path: &Path) -> io::Result<Option<Kind>> {
        let found = rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?;
        Ok(match FileType::from_raw_mode(found.st_mode) {
            kind if self.original.withheld.covers(path, kind.is_dir()) => None,
            FileType::Directory => Some(Kind::Folder(self.folder(&folder.open_dir_nofollow(name)?, path)?)),
            FileType::Symlink => Some(Kind::Link(folder.read_link_contents(name)?)),
            FileType::RegularFile => {
                let stat = FileStat::of(&found);
                self.bulk.bytes = self.bulk.bytes.saturating_add(stat.size);
                Some(Kind::File(stat.if_settled(self.now)))
            }
            _ => None,
        })
    }
}

/// Calls `read` with the folder and the name under which an entry's content is found.
pub(super) fn at_source<T>(
    folder: &Dir,
    name: &OsStr,
    mounted: Option<&Path>,
    read: impl FnOnce(&Dir, &OsStr) -> io::Result<T>,
) -> io::Result<T> {
    match mounted.and_then(|source| source.parent().zip(source.file_name())) {
        Some((parent, name)) => read(&open(parent)?, name),
        None => read(folder, name),
    }
}

/// Turns a missing or forbidden file into `None`. What the user cannot read, the software could not have read either.
pub(super) fn if_readable<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::NotFound) => Ok(None),
        result => result.map(Some),
    }
}

/// Opens a folder of the host, so that paths can be resolved inside it.
pub(super) fn open(folder: &Path) -> io::Result<Dir> {
    Dir::open_ambient_dir(folder, cap_std::ambient_authority())
}
