//! A project's package caches and dependency folders, in wgm's state directory.
//!
//! The agent writes inside them, so the host only ever lists, measures and removes what they hold.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::Serialize;

use super::{Part, Stack};
use crate::config::Toolchain;
use crate::digest::{self, Encode};
use crate::error::{Context, Result};
use crate::host::Host;
use crate::journal::Store;
use crate::sandbox::{Env, Mount};
use crate::workspace::{Project, ProjectPath, remove_folder, write_atomic};

/// Where the package caches are mounted in the sandbox.
pub(super) const CACHE: &str = "/var/cache/wgm";
/// Where the wrappers for `rm`, `python` and `pip` are mounted in the sandbox.
pub(super) const SHIMS: &str = "/opt/wgm/shims";

const MAX_LOCK_FILE_BYTES: u64 = 256 << 20;
const PYTHON_SHIM: &str = include_str!("shims/python");
const SHIM_FILES: [(&str, &str); 5] = [
    ("rm", include_str!("shims/rm")),
    ("python", PYTHON_SHIM),
    ("python3", PYTHON_SHIM),
    ("pip", PYTHON_SHIM),
    ("pip3", PYTHON_SHIM),
];

/// A project's package caches and dependency folders on the host, which are mounted into its sandboxes. Dropping it
/// removes the empty mount points from the project, unless another wgm is using them.
pub struct Caches {
    folder: PathBuf,
    project: Project,
    /// The image, where it is not wgm's own: what was built in one may not run in another.
    image: Option<String>,
    lock: File,
    mount_points: Mutex<BTreeSet<ProjectPath>>,
}

/// One of a project's two sets of caches and dependency folders.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheSet {
    /// It lasts from run to run.
    Kept,
    /// It starts empty, and no agent ever sees it.
    Fresh,
}

impl Caches {
    /// Opens the project's caches under a shared lock, and brings the shims up to date. `image` names the sandbox's
    /// image, where that is not wgm's own.
    pub fn open(host: &Host, project: &Project, image: Option<String>) -> Result<Self> {
        let folder = root(host).join(Store::of(host).folder().file_name().unwrap_or_default());
        let open = || {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(root(host))?;
            let lock = lock_file(&folder)?;
            lock.lock_shared()?;
            io::Result::Ok(lock)
        };
        let lock = open().context(|| format!("cannot open {}", folder.display()))?;
        let files = SHIM_FILES.map(|(name, text)| (format!("shims/{name}"), text.as_bytes(), 0o755));
        for (name, content, mode) in
            files.into_iter().chain([("project".into(), host.cwd.as_os_str().as_encoded_bytes(), 0o644)])
        {
            let path = folder.join(name);
            if fs::read(&path).ok().as_deref() != Some(content) {
                write_atomic(&path, content)?;
            }
            fs::set_permissions(&path, PermissionsExt::from_mode(mode))
                .context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(Self { folder, project: project.clone(), image, lock, mount_points: Mutex::default() })
    }

    /// Returns the mounts of a sandbox, and the dependency folders that cannot be mounted over, such as a symlink. It
    /// creates the sources and the mount points, since an engine would create those as root.
    pub fn mounts(&self, stack: &Stack, cache_set: CacheSet) -> Result<(Vec<Mount>, Vec<ProjectPath>)> {
        let mut mounts = vec![
            Mount::writable(self.cache_set(cache_set).join("packages"), CACHE),
            Mount::read_only(self.folder.join("shims"), SHIMS),
        ];
        let mut unmounted = Vec::new();
        for part in &stack.parts {
            let aliases = part.aliases.iter().zip(part.kept.first().into_iter().cycle());
            for (path, kept) in part.kept.iter().zip(&part.kept).chain(aliases) {
                if self.project.make_folder(path) {
                    self.mount_points.lock().unwrap_or_else(PoisonError::into_inner).insert(path.clone());
                    mounts
                        .push(Mount::writable(self.source(stack, part, kept, cache_set), self.project.absolute(path)));
                } else {
                    unmounted.push(path.clone());
                }
            }
        }
        for Mount { source, .. } in &mounts {
            fs::create_dir_all(source).context(|| format!("cannot create {}", source.display()))?;
        }
        Ok((mounts, unmounted))
    }

    /// Adapts the caches for a scenario, which has them read-only and no network. Go cannot work without writing to its
    /// build cache, so that is returned to be copied. The variables send other tools' writes elsewhere.
    pub fn for_scenario(mounts: &[Mount]) -> (Option<Mount>, Env) {
        const GO_BUILD: &str = "/var/cache/go-build";
        let Some(caches) = mounts.iter().find(|mount| mount.target == Path::new(CACHE)) else {
            return (None, Env::new());
        };
        let copied = Mount::writable(caches.source.join("go-build"), GO_BUILD);
        let env = [
            ("GOCACHE", GO_BUILD),
            ("UV_CACHE_DIR", "/tmp/uv"),
            ("UV_NO_SYNC", "1"),
            ("POETRY_CACHE_DIR", "/tmp/poetry"),
            ("npm_config_cache", "/tmp/npm"),
            ("CARGO_NET_OFFLINE", "true"),
        ];
        (Some(copied), env.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }

    /// Returns a digest that changes with whatever calls for a new install: a manifest, the toolchain, or a folder that
    /// has been emptied.
    pub fn fingerprint(&self, stack: &Stack, part: &Part) -> String {
        let read = |path| self.project.read(path, MAX_LOCK_FILE_BYTES).ok().flatten().map(digest::short);
        let manifests: Vec<_> = part.manifests.iter().map(read).collect();
        let is_filled = |path| {
            let source = self.source(stack, part, path, CacheSet::Kept);
            // A build fills `target`, and an install does not.
            (part.toolchain == Toolchain::Rust || fs::read_dir(&source).is_ok_and(|mut it| it.next().is_some()), source)
        };
        let folders: Vec<_> = part.kept.iter().map(is_filled).collect();
        digest::short([manifests.encode(), folders.encode(), part.install.encode(), part.manager.encode()].join(" "))
    }

    /// Returns whether the last install of this part passed, and had this fingerprint.
    pub fn is_installed(&self, part: &Part, fingerprint: &str) -> bool {
        fs::read_to_string(self.stamp(part)).is_ok_and(|stamp| stamp == fingerprint)
    }

    /// Records the fingerprint of an install that passed. Pass `None` before an install, so that one that is cut off is
    /// not taken for the last that passed.
    pub fn set_installed(&self, part: &Part, fingerprint: Option<&str>) -> Result<()> {
        write_atomic(&self.stamp(part), fingerprint.unwrap_or_default())
    }

    /// Deletes all of [`CacheSet::Fresh`], so that the next install there starts from nothing.
    pub fn empty_fresh_caches(&self) -> Result<()> {
        let cache_set = self.cache_set(CacheSet::Fresh);
        remove_folder(&cache_set).context(|| format!("cannot remove {}", cache_set.display()))
    }

    fn cache_set(&self, cache_set: CacheSet) -> PathBuf {
        self.folder.join(if cache_set == CacheSet::Kept { "kept" } else { "fresh" })
    }

    /// Another runtime gets another folder, since compiled modules do not carry over.
    fn source(&self, stack: &Stack, part: &Part, path: &ProjectPath, cache_set: CacheSet) -> PathBuf {
        let runtime = stack.runtime(part.toolchain).map(ToString::to_string);
        let key = digest::short(format!("{path} {}", self.image.clone().or(runtime).unwrap_or_default()));
        self.cache_set(cache_set).join(format!("{}-{key}", path.file_name().display()))
    }

    fn stamp(&self, part: &Part) -> PathBuf {
        let key = digest::short(format!("{} {}", part.toolchain.encode(), part.folder.relative().display()));
        self.folder.join("installed").join(key)
    }
}

impl Drop for Caches {
    fn drop(&mut self) {
        if self.lock.unlock().is_ok() && self.lock.try_lock().is_ok() {
            let paths = self.mount_points.get_mut().unwrap_or_else(PoisonError::into_inner);
            // One that holds anything is the host's own, and is not removed.
            for path in paths.iter() {
                if self.project.is_dir(path) {
                    let _ = self.project.remove(path);
                }
            }
        }
    }
}

/// One project's caches, for `df` and `prune`.
#[derive(Serialize)]
pub struct Stored {
    pub project: String,
    pub bytes: u64,
    /// The project's folder no longer exists.
    pub gone: bool,
    pub in_use: bool,
    #[serde(skip)]
    folder: PathBuf,
}

impl Stored {
    /// Lists and measures the caches of every project, in order of the projects' paths.
    pub fn list(host: &Host) -> Vec<Self> {
        let entries = fs::read_dir(root(host)).into_iter().flatten().flatten();
        let describe = |folder: PathBuf| {
            let project = PathBuf::from(OsString::from_vec(fs::read(folder.join("project")).unwrap_or_default()));
            let in_use = lock_file(&folder).is_ok_and(|lock| lock.try_lock().is_err());
            let bytes = size(&folder);
            Self { project: project.display().to_string(), bytes, gone: !project.is_dir(), in_use, folder }
        };
        let mut stored: Vec<_> = entries.map(|entry| entry.path()).filter(|path| path.is_dir()).map(describe).collect();
        stored.sort_by(|a, b| a.project.cmp(&b.project));
        stored
    }

    /// Deletes these caches. It returns false, and deletes nothing, when a run is using them.
    pub fn remove(&self) -> Result<bool> {
        let remove = || {
            let lock = lock_file(&self.folder)?;
            if lock.try_lock().is_err() {
                return Ok(false);
            }
            // The stamps go first, so that a removal that is cut off leaves nothing that passes for installed.
            remove_folder(&self.folder.join("installed"))?;
            remove_folder(&self.folder)?;
            io::Result::Ok(true)
        };
        remove().context(|| format!("cannot remove {}", self.folder.display()))
    }
}

fn root(host: &Host) -> PathBuf {
    host.state_dir.join("caches")
}

/// Beside the folder, so that it outlasts a prune that another wgm is waiting for.
fn lock_file(folder: &Path) -> io::Result<File> {
    File::options().append(true).create(true).open(folder.with_extension("lock"))
}

/// Counts a file with several links once, and follows no symlink.
fn size(folder: &Path) -> u64 {
    let mut total = 0;
    let mut linked = BTreeSet::new();
    let mut folders = vec![folder.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let Ok(file) = entry.metadata() else { continue };
            if file.is_dir() {
                folders.push(entry.path());
            }
            if file.nlink() == 1 || linked.insert(file.ino()) {
                total += file.blocks() * 512;
            }
        }
    }
    total
}
