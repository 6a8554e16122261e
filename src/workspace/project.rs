//! File access that cannot leave the project, whatever an agent has put there.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, File, FileType, Metadata, OpenOptions};

use super::{ProjectPath, atomic};
use crate::error::{Context, Error, Result};

/// The mark in the name of whatever wgm has moved out of the way.
pub(super) const SET_ASIDE: &str = ".wgm-aside-";

/// A handle on the project's folder, which is cheap to clone. Writes follow no symlink. Reads follow one only to an
/// ordinary file of the project: never out of it, nor to git's files, a `.env*` file or a holdout, which would carry
/// them into a prompt.
#[derive(Clone, Debug)]
pub struct Project {
    root: Arc<Path>,
    dir: Arc<Dir>,
    holdouts: Option<Arc<ProjectPath>>,
}

impl Project {
    /// Opens the folder `root`, which must exist.
    pub fn open(root: &Path) -> Result<Self> {
        let open = || -> io::Result<_> {
            let root = root.canonicalize()?;
            let dir = Dir::open_ambient_dir(&root, cap_std::ambient_authority())?;
            Ok(Self { root: root.into(), dir: dir.into(), holdouts: None })
        };
        open().context(|| format!("cannot open the project {}", root.display()))
    }

    /// Names the holdout folder, for when it is not called `scenarios`.
    pub fn with_holdouts(self, holdouts: Option<ProjectPath>) -> Self {
        Self { holdouts: holdouts.map(Arc::new), ..self }
    }

    /// Returns the project's absolute path, with symlinks resolved.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Returns the absolute form of a path, for messages, variables and mounts. Opening it directly would follow
    /// symlinks.
    pub fn absolute(&self, path: &ProjectPath) -> PathBuf {
        self.root.join(path)
    }

    /// Returns whether anything is there, even a broken symlink.
    pub fn exists(&self, path: &ProjectPath) -> bool {
        self.dir.symlink_metadata(path).is_ok()
    }

    /// Returns whether the path leads to a folder inside the project.
    pub fn is_dir(&self, path: &ProjectPath) -> bool {
        self.dir.is_dir(path)
    }

    /// Lists what a folder holds, sorted. A missing folder holds nothing.
    pub fn list(&self, folder: &ProjectPath) -> Result<Vec<ProjectPath>> {
        let names = || self.dir.read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>();
        let mut names = if_present(names()).context(|| format!("cannot list {folder}"))?.unwrap_or_default();
        names.sort();
        Ok(names.iter().filter_map(|name| folder.join(name)).collect())
    }

    /// Lists the names in a folder, or in the root, sorted and each with its own type. The holdouts are left out.
    pub fn entries(&self, folder: Option<&ProjectPath>) -> Vec<(OsString, FileType)> {
        let entries = self.dir.read_dir(folder.map_or(Path::new("."), ProjectPath::as_path)).into_iter().flatten();
        let mut entries: Vec<_> =
            entries.flatten().filter_map(|entry| Some((entry.file_name(), entry.file_type().ok()?))).collect();
        let holdouts = self.holdouts.as_deref().filter(|holdouts| holdouts.parent().as_ref() == folder);
        entries.retain(|(name, _)| holdouts.is_none_or(|holdouts| holdouts.file_name() != name));
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries
    }

    /// Creates the folder if it is missing, and says whether one is there now, through no symlink at all.
    pub fn make_folder(&self, path: &ProjectPath) -> bool {
        match self.inspect(path) {
            Some(found) => found.is_dir(),
            None => self.folder_of(path, false).and_then(|folder| folder.create_dir(path.file_name())).is_ok(),
        }
    }

    /// Reads a whole file, or returns `None` when it is missing. Anything but a regular file of at most `limit` bytes
    /// is an error.
    pub fn read(&self, path: &ProjectPath, limit: u64) -> Result<Option<Vec<u8>>> {
        let failed = || format!("cannot read {path}");
        let Some(file) = if_present(self.resolve(path).and_then(|real| self.open_file(&real))).context(failed)? else {
            return Ok(None);
        };
        let mut content = Vec::new();
        file.take(limit.saturating_add(1)).read_to_end(&mut content).context(failed)?;
        if content.len() as u64 > limit {
            return Err(Error::config(format!("{path} is larger than {limit} bytes")).hint("Shorten it."));
        }
        Ok(Some(content))
    }

    /// Reads the last `count` bytes of a file. A missing file has none.
    pub fn read_tail(&self, path: &ProjectPath, count: u64) -> Result<Vec<u8>> {
        let read = || {
            let mut file = self.open_file(path)?;
            let mut tail = Vec::new();
            let start = file.metadata()?.len().saturating_sub(count);
            io::Seek::seek(&mut file, io::SeekFrom::Start(start))?;
            file.take(count).read_to_end(&mut tail)?;
            Ok(tail)
        };
        Ok(if_present(read()).context(|| format!("cannot read {path}"))?.unwrap_or_default())
    }

    /// Reads like [`Self::read`], without a byte order mark and with bytes that are not UTF-8 replaced.
    pub fn read_text(&self, path: &ProjectPath, limit: u64) -> Result<Option<String>> {
        Ok(self.read(path, limit)?.map(|bytes| String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').into()))
    }

    /// Replaces the file atomically, and creates missing folders.
    pub fn write(&self, path: &ProjectPath, content: impl AsRef<[u8]>) -> Result<()> {
        self.folder_of(path, true)
            .and_then(|dir| atomic::replace(&dir, path.file_name(), 0o666, |file| file.write_all(content.as_ref())))
            .context(|| format!("cannot write {path}"))
    }

    /// Writes like [`Self::write`], for a file that an agent must not be able to block: whatever is in the way is set
    /// aside.
    pub fn overwrite(&self, path: &ProjectPath, content: &[u8]) -> Result<()> {
        let is_in_the_way = |at: &ProjectPath| self.inspect(at).is_some_and(|found| found.is_dir() == (at == path));
        let failed = || format!("cannot write {path}");
        if let Some(at) = path.ancestors().find(is_in_the_way) {
            self.set_aside(&at).context(failed)?;
        }
        let write = |folder: &Dir| atomic::replace(folder, path.file_name(), 0o666, |file| file.write_all(content));
        self.force(path, write).context(failed)
    }

    /// Appends in one write, and creates the file and missing folders. The file keeps its inode, so a mount of it holds.
    pub fn append(&self, path: &ProjectPath, content: impl AsRef<[u8]>) -> Result<()> {
        self.folder_of(path, true)
            .and_then(|folder| open_regular(&folder, path.file_name(), OpenOptions::new().append(true).create(true)))
            .and_then(|mut file| file.write_all(content.as_ref()))
            .context(|| format!("cannot append to {path}"))
    }

    /// Removes a file, a symlink or an empty folder, and says whether there was one.
    pub fn remove(&self, path: &ProjectPath) -> Result<bool> {
        let name = path.file_name();
        let removed = self.folder_of(path, false).and_then(|folder| {
            if folder.symlink_metadata(name)?.is_dir() { folder.remove_dir(name) } else { folder.remove_file(name) }
        });
        Ok(if_present(removed).context(|| format!("cannot remove {path}"))?.is_some())
    }

    /// Moves a file or a folder. It creates missing folders, and replaces what is there.
    pub fn rename(&self, from: &ProjectPath, to: &ProjectPath) -> Result<()> {
        let rename =
            || self.folder_of(from, false)?.rename(from.file_name(), &self.folder_of(to, true)?, to.file_name());
        rename().context(|| format!("cannot move {from} to {to}"))
    }

    /// Opens a regular file through no symlink at all.
    pub(super) fn open_file(&self, path: &ProjectPath) -> io::Result<File> {
        open_regular(&self.folder_of(path, false)?, path.file_name(), OpenOptions::new().read(true))
    }

    /// Opens the folder that holds `path`, through no symlink at all.
    pub(super) fn folder_of(&self, path: &ProjectPath, create: bool) -> io::Result<Dir> {
        let mut folder = self.dir.try_clone()?;
        for name in path.as_path().parent().into_iter().flatten() {
            folder = match folder.open_dir_nofollow(name) {
                Err(error) if create && error.kind() == ErrorKind::NotFound => {
                    folder.create_dir_all(name)?;
                    folder.open_dir_nofollow(name)?
                }
                Err(_) if folder.symlink_metadata(name).is_ok_and(|found| found.is_symlink()) => {
                    return Err(io::Error::other("one of its folders is a symlink"));
                }
                opened => opened?,
            };
        }
        Ok(folder)
    }

    /// Returns the metadata of what is there, through no symlink at all.
    pub(super) fn inspect(&self, path: &ProjectPath) -> Option<Metadata> {
        self.folder_of(path, false).ok()?.symlink_metadata(path.file_name()).ok()
    }

    /// Returns where the path leads, when that exists inside the project. Nothing is opened.
    pub(super) fn real(&self, path: &ProjectPath) -> Option<ProjectPath> {
        ProjectPath::new(self.absolute(path).canonicalize().ok()?.strip_prefix(&self.root).ok()?)
    }

    /// Runs `change` in the folder that holds `path`. If an agent took away the owner's access, it is given back.
    pub(super) fn force<T>(&self, path: &ProjectPath, mut change: impl FnMut(&Dir) -> io::Result<T>) -> io::Result<T> {
        let mut attempt = || change(&self.folder_of(path, true)?);
        match attempt() {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                let folders: Vec<_> = path.as_path().ancestors().skip(1).collect();
                for folder in folders.into_iter().rev().map(|folder| self.root.join(folder)) {
                    let Some(found) = folder.symlink_metadata().ok().filter(|found| found.is_dir()) else { break };
                    std::fs::set_permissions(folder, PermissionsExt::from_mode(found.permissions().mode() | 0o700))?;
                }
                attempt()
            }
            result => result,
        }
    }

    /// Renames whatever is there to a free name beside it, which snapshots and git leave out.
    pub(super) fn set_aside(&self, path: &ProjectPath) -> io::Result<ProjectPath> {
        let stem = &path.file_name().as_encoded_bytes()[..path.file_name().len().min(200)];
        let name = &[stem, format!("{SET_ASIDE}{:08x}", fastrand::u32(..)).as_bytes()].concat();
        self.force(path, |folder| folder.rename(path.file_name(), folder, super::git::as_path(name)))?;
        Ok(ProjectPath::child(path.parent().as_ref().map_or(b"", ProjectPath::as_bytes), name))
    }

    /// Returns the open handle on the project's root.
    pub(super) fn dir(&self) -> &Dir {
        &self.dir
    }

    fn resolve(&self, path: &ProjectPath) -> io::Result<ProjectPath> {
        let real = ProjectPath::new(self.dir.canonicalize(path)?).ok_or(ErrorKind::IsADirectory)?;
        // A file system that ignores letter case may spell the same path differently.
        let linked = !real.as_bytes().eq_ignore_ascii_case(path.as_bytes());
        let is_private = |name: &OsStr| {
            let name = name.as_encoded_bytes().to_ascii_lowercase();
            name == b".git" || name == b"scenarios" || name.starts_with(b".env")
        };
        let is_holdout = self.holdouts.as_ref().is_some_and(|holdouts| real.starts_with(holdouts));
        let is_lanes = real.starts_with(&ProjectPath::fixed(super::worktree::WORKTREES));
        if linked && (is_holdout || is_lanes || real.as_path().iter().any(is_private)) {
            return Err(io::Error::other(format!("it is a symlink to {real}, which is hidden from the agent")));
        }
        Ok(real)
    }
}

/// Returns whether [`Project::set_aside`] made this name.
pub(super) fn is_set_aside(name: &str) -> bool {
    name.rsplit_once(SET_ASIDE)
        .is_some_and(|(_, tag)| tag.len() == 8 && tag.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// Opens a regular file, and refuses anything else. It follows no symlink, and never blocks on a FIFO.
pub(super) fn open_regular(folder: &Dir, name: &OsStr, options: &mut OpenOptions) -> io::Result<File> {
    let file = folder.open_with(name, options.follow(FollowSymlinks::No).nonblock(true))?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a regular file")) }
}

/// Turns the error for a path that does not exist into `None`.
pub(super) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        result => result.map(Some),
    }
}
