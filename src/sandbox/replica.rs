//! Throwaway copies of the project. Making one again only replaces what differs, so each use after the first costs a
//! walk of the tree and no more.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, MetadataExt as _, OpenOptions};

use super::{Mount, Withheld};
use crate::error::{Context, Result};
use crate::workspace::remove_folder;

const MAX_DEPTH: usize = 200;

/// The project as a session sees it.
pub struct Original {
    pub root: PathBuf,
    pub withheld: Withheld,
    /// What is mounted in the project, such as its dependencies, is copied in place of what lies beneath.
    pub mounts: Vec<Mount>,
    /// A folder elsewhere that is copied too. The agent may have removed it, or put a symlink there.
    pub cache: Option<Mount>,
}

impl Original {
    /// Makes `folder` a copy, and returns its size in bytes. Nothing may be running in the folder.
    pub async fn copy_to(self: &Arc<Self>, folder: &Path) -> Result<u64> {
        let (original, target) = (self.clone(), folder.to_owned());
        let copied = tokio::task::spawn_blocking(move || original.copy_all(&target));
        let failed = || format!("cannot copy the project to {}", folder.display());
        copied.await.context(failed)?.context(failed)
    }

    /// What a session in the copy at `folder` gets. It can write to nothing else, so it leaves nothing for the agent.
    pub fn mounts_for(&self, folder: &Path) -> Vec<Mount> {
        let uncopied = self.mounts.iter().filter(|mount| !self.is_copied(mount));
        let others = uncopied.map(|mount| Mount::read_only(&mount.source, &mount.target));
        let cache = self.cache.iter().map(|cache| Mount::writable(folder.with_extension("cache"), &cache.target));
        others.chain(cache).chain([Mount::writable(folder, &self.root)]).collect()
    }

    fn copy_all(&self, folder: &Path) -> io::Result<u64> {
        let mut bytes = self.copy_folder(&open(&self.root)?, Path::new(""), folder)?;
        if let Some(Mount { source, target, .. }) = &self.cache {
            let copy = folder.with_extension("cache");
            fs::create_dir_all(&copy)?;
            let found =
                source.parent().zip(source.file_name()).map(|(parent, name)| open(parent)?.open_dir_nofollow(name));
            if let Some(Ok(source)) = found {
                bytes += self.copy_folder(&source, target, &copy)?;
            }
        }
        Ok(bytes)
    }

    fn is_copied(&self, mount: &Mount) -> bool {
        mount.target.starts_with(&self.root) && !(mount.read_only && mount.source.is_dir())
    }

    fn copy_folder(&self, source: &Dir, path: &Path, target: &Path) -> io::Result<u64> {
        if path.iter().count() > MAX_DEPTH {
            return Err(io::Error::other(format!("it has folders more than {MAX_DEPTH} deep")));
        }
        fs::set_permissions(target, Permissions::from_mode(0o755))?;
        let mut stale: BTreeMap<OsString, fs::Metadata> = fs::read_dir(target)?
            .map(|entry| entry.and_then(|entry| Ok((entry.file_name(), entry.metadata()?))))
            .collect::<io::Result<_>>()?;
        let here = self.root.join(path);
        let mounted = self.mounts.iter().filter(|mount| mount.target.parent() == Some(&here));
        let mut names: BTreeMap<OsString, Option<&Mount>> =
            source.entries()?.map(|entry| Ok((entry?.file_name(), None))).collect::<io::Result<_>>()?;
        names.extend(mounted.filter_map(|mount| Some((mount.target.file_name()?.to_owned(), Some(mount)))));

        let mut bytes = 0;
        for (name, mount) in names {
            let (path, target) = (path.join(&name), target.join(&name));
            let present = stale.remove(&name);
            let copied = match mount.and_then(|mount| Some((mount, mount.source.parent()?, mount.source.file_name()?)))
            {
                // The engine would create the mount point itself, as root.
                Some((mount, ..)) if !self.is_copied(mount) => make_folder(&target, present).map(|()| 0),
                Some((_, parent, name)) => {
                    open(parent).and_then(|parent| self.copy(&parent, name.as_ref(), &path, &target, present))
                }
                None => self.copy(source, name.as_ref(), &path, &target, present),
            };
            bytes += match copied {
                // What the user cannot read, the software could not have read either.
                Err(error) if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::NotFound) => {
                    remove(&target, target.symlink_metadata().ok()).map(|()| 0)?
                }
                copied => copied?,
            };
        }
        stale.into_iter().try_for_each(|(name, present)| remove(&target.join(name), Some(present)))?;
        File::open(target)?.set_modified(source.dir_metadata()?.modified()?.into_std())?;
        Ok(bytes)
    }

    /// Times are kept, so that build tools find their outputs current.
    fn copy(
        &self,
        source: &Dir,
        name: &Path,
        path: &Path,
        target: &Path,
        present: Option<fs::Metadata>,
    ) -> io::Result<u64> {
        let found = source.symlink_metadata(name)?;
        if self.withheld.covers(path, found.is_dir()) || !(found.is_dir() || found.is_file() || found.is_symlink()) {
            remove(target, present).map(|()| 0)
        } else if found.is_dir() {
            make_folder(target, present)?;
            self.copy_folder(&source.open_dir_nofollow(name)?, path, target)
        } else if found.is_symlink() {
            let link = source.read_link_contents(name)?;
            if fs::read_link(target).ok().as_ref() != Some(&link) {
                remove(target, present).and_then(|()| symlink(link, target))?;
            }
            Ok(0)
        } else {
            let (mode, modified) = (found.mode() & 0o777, found.modified()?.into_std());
            let is_current = present.as_ref().is_some_and(|present| {
                present.is_file()
                    && (present.len(), present.mode() & 0o777, present.modified().ok())
                        == (found.len(), mode, Some(modified))
            });
            if !is_current {
                remove(target, present)?;
                let from =
                    source.open_with(name, OpenOptions::new().read(true).follow(FollowSymlinks::No).nonblock(true))?;
                let mut to = File::create_new(target)?;
                io::copy(&mut from.into_std(), &mut to)?;
                to.set_permissions(Permissions::from_mode(mode)).and_then(|()| to.set_modified(modified))?;
            }
            Ok(found.len())
        }
    }
}

fn open(folder: &Path) -> io::Result<Dir> {
    Dir::open_ambient_dir(folder, cap_std::ambient_authority())
}

fn make_folder(target: &Path, present: Option<fs::Metadata>) -> io::Result<()> {
    match present {
        Some(present) if present.is_dir() => Ok(()),
        present => remove(target, present).and_then(|()| fs::create_dir(target)),
    }
}

fn remove(target: &Path, present: Option<fs::Metadata>) -> io::Result<()> {
    present.map_or(Ok(()), |present| if present.is_dir() { remove_folder(target) } else { fs::remove_file(target) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::Host;
    use crate::sandbox::Scratch;
    use crate::workspace::{Project, ProjectPath, write_atomic};

    #[tokio::test]
    async fn a_used_copy_is_made_as_new_and_its_links_are_not_followed() {
        let root = tempfile::tempdir().unwrap();
        let host = Host::scratch(root.path(), &[]);
        let project = Project::open(&host.cwd).unwrap();
        for path in ["a", "src/b", "exam/1", ".git/HEAD", "deps/of-host", "../deps/of-sandbox", "../home/canary"] {
            write_atomic(&host.cwd.join(path), "one").unwrap();
        }
        let original = Arc::new(Original {
            root: project.root().into(),
            withheld: Withheld::new(&project, ProjectPath::new("exam").as_ref(), None),
            cache: None,
            mounts: vec![Mount::writable(root.path().join("deps"), project.root().join("deps"))],
        });
        let scratch = Scratch::new(&host).unwrap();
        let copy = scratch.folder("1").unwrap();
        for _ in 0..2 {
            assert_eq!(original.copy_to(&copy).await.unwrap(), 9);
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
}
