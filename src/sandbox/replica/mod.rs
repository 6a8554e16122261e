//! Throwaway copies of the project. Making one again only replaces what has changed on either side, so each use after
//! the first costs one `stat` for each of the copy's files.

mod original;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, FileType, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, OpenOptions};
use rustix::fs::AtFlags;

pub use self::original::{Bulk, Original};
use self::original::{Entry, Folder, Kind, Listing, at_source, if_readable, open};
use super::Mount;
use crate::error::{Context, Result};
use crate::workspace::{FileStat, remove_folder};

/// A throwaway copy of the project in a folder of its own. Clones of this value share the one copy.
#[derive(Clone)]
pub struct Replica {
    folder: Arc<Path>,
    /// How the last copying left the project, and then the cache.
    made: Arc<Mutex<[CopiedFolder; 2]>>,
}

/// How the files of one folder were left.
#[derive(Default)]
struct CopiedFolder {
    /// The stat of each file's source, and of the copy itself.
    files: HashMap<OsString, (FileStat, FileStat)>,
    folders: HashMap<OsString, CopiedFolder>,
}

impl Replica {
    /// Uses `folder`, which must exist, for the copy. [`Self::renew`] fills it.
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder: folder.into(), made: Arc::default() }
    }

    /// Returns where the copy is on the host.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Makes it a copy of `original`. Nothing may be running in it.
    pub async fn renew(&self, original: &Arc<Original>) -> Result<()> {
        let replica = self.clone();
        let listing = original.listing().await?;
        let original = original.clone();
        let copied = tokio::task::spawn_blocking(move || replica.copy_all(&original, &listing));
        let failed = || format!("cannot copy the project to {}", self.folder.display());
        copied.await.context(failed)?.context(failed)
    }

    /// Returns the mounts for a session in the copy. It can write to nothing else, so it leaves nothing for the agent.
    pub fn mounts(&self, original: &Original) -> Vec<Mount> {
        let uncopied = original.mounts.iter().filter(|mount| !original.is_copied(mount));
        let others = uncopied.map(|mount| Mount::read_only(&mount.source, &mount.target));
        let cache = original.cache.iter().map(|cache| Mount::writable(self.cache(), &cache.target));
        others.chain(cache).chain([Mount::writable(self.folder(), &original.root)]).collect()
    }

    fn cache(&self) -> PathBuf {
        self.folder.with_extension("cache")
    }

    fn copy_all(&self, original: &Original, listing: &Listing) -> io::Result<()> {
        let [project, cache] = &mut *self.made.lock().unwrap_or_else(PoisonError::into_inner);
        let root = open(&original.root)?;
        copy_folder(&listing.project, &root, &self.folder, project)?;
        if original.cache.is_some() {
            fs::create_dir_all(self.cache())?;
        }
        let Some(Entry { name, mounted, kind: Kind::Folder(folder) }) = &listing.cache else { return Ok(()) };
        let source = at_source(&root, name, mounted.as_deref(), |parent, name| parent.open_dir_nofollow(name))?;
        copy_folder(folder, &source, &self.cache(), cache)
    }
}

/// Makes `target` a copy of `folder`. Times are kept, so that build tools find their outputs current.
fn copy_folder(folder: &Folder, source: &Dir, target: &Path, made: &mut CopiedFolder) -> io::Result<()> {
    fs::set_permissions(target, Permissions::from_mode(0o755))?;
    let copy = File::open(target)?;
    let mut stale: HashMap<OsString, FileType> = fs::read_dir(target)?
        .map(|entry| entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?))))
        .collect::<io::Result<_>>()?;
    for entry in &folder.entries {
        let name = &entry.name;
        let present = stale.remove(&entry.name);
        if let (Kind::File(Some(stat)), Some(was)) = (&entry.kind, made.files.get(name))
            && rustix::fs::statat(&copy, name, AtFlags::SYMLINK_NOFOLLOW)
                .is_ok_and(|now| *was == (*stat, FileStat::of(&now)))
        {
            continue;
        }
        let target = target.join(name);
        let copy_it = |source: &Dir, from: &OsStr| copy_entry(entry, (source, from), &target, present, made);
        if if_readable(at_source(source, name, entry.mounted.as_deref(), copy_it))?.is_none() {
            remove(&target, target.symlink_metadata().ok().map(|found| found.file_type()))?;
        }
    }
    for (name, present) in stale {
        made.files.remove(&name);
        made.folders.remove(&name);
        remove(&target.join(name), Some(present))?;
    }
    copy.set_modified(folder.modified)
}

fn copy_entry(
    Entry { name, kind, .. }: &Entry,
    (source, from): (&Dir, &OsStr),
    target: &Path,
    present: Option<FileType>,
    made: &mut CopiedFolder,
) -> io::Result<()> {
    match kind {
        Kind::MountPoint => make_folder(target, present),
        Kind::Folder(folder) => {
            make_folder(target, present)?;
            copy_folder(folder, &source.open_dir_nofollow(from)?, target, made.folders.entry(name.clone()).or_default())
        }
        Kind::Link(link) if fs::read_link(target).is_ok_and(|now| now == *link) => Ok(()),
        Kind::Link(link) => {
            remove(target, present)?;
            symlink(link, target)
        }
        Kind::File(stat) => {
            made.files.remove(name);
            remove(target, present)?;
            let from =
                source.open_with(from, OpenOptions::new().read(true).follow(FollowSymlinks::No).nonblock(true))?;
            let mut from = from.into_std();
            let mut to = File::create_new(target)?;
            let found = from.metadata()?;
            io::copy(&mut from, &mut to)?;
            to.set_permissions(Permissions::from_mode(found.permissions().mode() & 0o777))?;
            to.set_modified(found.modified()?)?;
            let own = FileStat::of(&rustix::fs::fstat(&to)?);
            if let Some(stat) = stat {
                made.files.insert(name.clone(), (*stat, own));
            }
            Ok(())
        }
    }
}

fn make_folder(target: &Path, present: Option<FileType>) -> io::Result<()> {
    match present {
        Some(present) if present.is_dir() => Ok(()),
        present => {
            remove(target, present)?;
            fs::create_dir(target)
        }
    }
}

fn remove(target: &Path, present: Option<FileType>) -> io::Result<()> {
    match present {
        None => Ok(()),
        Some(present) if present.is_dir() => remove_folder(target),
        Some(_) => fs::remove_file(target),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::Host;
    use crate::sandbox::{Scratch, Withheld};
    use crate::workspace::{Project, ProjectPath, write_atomic};

    #[tokio::test]
    async fn a_used_copy_is_made_as_new_and_its_links_are_not_followed() {
        let root = tempfile::tempdir().unwrap();
        let host = Host::scratch(root.path(), &[]);
        let project = Project::open(&host.cwd).unwrap();
        for path in ["a", "src/b", "exam/1", ".git/HEAD", "deps/of-host", "../deps/of-sandbox", "../home/canary"] {
            write_atomic(&host.cwd.join(path), "one").unwrap();
        }
        let withheld = Withheld::new(&project, ProjectPath::new("exam").as_ref(), None);
        let mounts = vec![Mount::writable(root.path().join("deps"), project.root().join("deps"))];
        let original = Original::new(project.root().into(), withheld, mounts, None);
        assert_eq!(original.bulk().await.unwrap().bytes, 9);
        let scratch = Scratch::new(&host).unwrap();
        let replica = scratch.replica("1").unwrap();
        let copy = replica.folder().to_owned();
        for _ in 0..2 {
            replica.renew(&original).await.unwrap();
            let files = ignore::WalkBuilder::new(&copy).standard_filters(false).sort_by_file_name(Ord::cmp).build();
            let files: Vec<_> =
                files.map(|entry| entry.unwrap().path().strip_prefix(&copy).unwrap().display().to_string()).collect();
            assert_eq!(files, ["", "a", "deps", "deps/of-sandbox", "src", "src/b"]);
            assert_eq!(fs::read_to_string(copy.join("a")).unwrap(), "one");

            fs::write(copy.join("a"), "two").unwrap();
            write_atomic(&copy.join("deps/locked/log"), "").unwrap();
            fs::set_permissions(copy.join("deps/locked"), Permissions::from_mode(0o0)).unwrap();
            fs::remove_dir_all(copy.join("src")).and_then(|()| symlink(&host.home, copy.join("src"))).unwrap();
        }
        drop(scratch);
        assert!(!copy.exists() && host.home.join("canary").exists() && !host.home.join("b").exists());
    }

    #[tokio::test]
    async fn an_edit_that_keeps_the_size_and_the_time_is_seen_on_either_side() {
        let root = tempfile::tempdir().unwrap();
        let host = Host::scratch(root.path(), &[]);
        let (project, scratch) = (Project::open(&host.cwd).unwrap(), Scratch::new(&host).unwrap());
        let replica = scratch.replica("1").unwrap();
        let (source, copy) = (host.cwd.join("a"), replica.folder().join("a"));
        for (edited, text, expected) in [(&source, "one", "one"), (&copy, "two", "one"), (&source, "six", "six")] {
            let mut file = File::create(edited).unwrap();
            io::Write::write_all(&mut file, text.as_bytes()).unwrap();
            file.set_modified(std::time::UNIX_EPOCH).unwrap();
            // A stat that is any newer is not relied on.
            std::thread::sleep(std::time::Duration::from_millis(40));
            let original = Original::new(host.cwd.clone(), Withheld::new(&project, None, None), Vec::new(), None);
            replica.renew(&original).await.unwrap();
            assert_eq!(fs::read_to_string(&copy).unwrap(), expected);
            std::thread::sleep(std::time::Duration::from_millis(40));
        }
    }
}
