//! What a session sees of the host.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::{Env, Mount, fencing};
use crate::engine::Image;
use crate::error::Result;
use crate::workspace::Fences;

/// What a session in the project may see and change. With no sandbox, none of this can be enforced.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct View {
    pub fences: Fences,
    /// Whether the project's files can be changed.
    pub writable: bool,
    /// The mounts that it gets besides the project.
    pub mounts: Vec<Mount>,
}

/// What a session has in place of the project.
pub enum Apart {
    /// These mounts, one of them at the project's path, with the sandbox's image unless another is given.
    /// The variables go with the sandbox's image.
    Copy { image: Option<Image>, mounts: Vec<Mount>, env: Env },
    /// An image, run as its author meant it to be, with nothing of the host.
    Image(Image),
}

/// Records which files stood at some of the host's paths. When the host renames another file over a path that is
/// mounted, a running container loses the mount, or goes on showing the old file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileIdentities(Vec<(PathBuf, Identity)>);

/// An inode's number is reused at once, so its birth time goes with it.
type Identity = Option<(u64, u64, Option<SystemTime>)>;

fn identity(path: &Path) -> Identity {
    path.symlink_metadata().ok().map(|file| (file.dev(), file.ino(), file.created().ok()))
}

impl FileIdentities {
    fn of(paths: impl Iterator<Item = PathBuf>) -> Self {
        Self(
            paths
                .map(|path| {
                    let identity = identity(&path);
                    (path, identity)
                })
                .collect(),
        )
    }

    /// Returns the first path at which a file has been replaced, created or removed since.
    pub fn moved(&self) -> Option<&Path> {
        self.0.iter().find(|(path, was)| identity(path) != *was).map(|(path, _)| path.as_path())
    }
}

/// A view as the host's files are now. Two containers with equal layouts can stand in for each other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    view: View,
    /// The hidden and protected paths.
    pub guards: FileIdentities,
    sources: FileIdentities,
}

impl Layout {
    /// Records which files stand at the view's guarded paths and mount sources now.
    pub fn new(view: &View, project: &Path) -> Self {
        let guarded = view.fences.hidden().chain(view.fences.read_only()).map(|path| project.join(path));
        // A mount over a folder of the project keeps the host's own from the session, and is lost in the same way.
        let covered = view.mounts.iter().map(|mount| mount.target.clone());
        let guarded = guarded.chain(covered.filter(|path| path.starts_with(project) && path.exists()));
        let sources = FileIdentities::of(view.mounts.iter().map(|mount| mount.source.clone()));
        Self { view: view.clone(), guards: FileIdentities::of(guarded), sources }
    }

    /// Returns whether at most the project's being writable differs. Such containers guard the same paths, so either
    /// may be made while the other works.
    pub fn is_twin_of(&self, other: &Self) -> bool {
        let ours = &self.view;
        let theirs = &other.view;
        (&ours.fences, &ours.mounts, &self.guards, &self.sources)
            == (&theirs.fences, &theirs.mounts, &other.guards, &other.sources)
    }

    /// Returns all of a container's mounts for this view, weakest first: a later mount takes the place of an earlier
    /// one with the same target.
    pub fn mounts(&self, project: &Path, scratch: &Path) -> Result<Vec<Mount>> {
        let View { fences, writable, mounts } = &self.view;
        // A mount point cannot be renamed. Otherwise a symlink could be put in place of a source that
        // lies in the project, and show the next container any path of the host.
        let on_the_way = mounts.iter().flat_map(|mount| mount.source.ancestors());
        // A folder above a mount point could be renamed too, which would show the next container what lay under it.
        let above = mounts.iter().filter(|mount| mount.target.starts_with(project));
        let above = above.flat_map(|mount| mount.target.ancestors().skip(1));
        let is_real = |path: &&Path| path.starts_with(project) && path.canonicalize().is_ok_and(|real| real == *path);
        let pinned = on_the_way.chain(above.filter(is_real)).filter(|path| {
            let inside = path.strip_prefix(project).ok().and_then(crate::workspace::ProjectPath::new);
            *writable && inside.is_some_and(|path| !fences.covers(&path))
        });
        let (fenced, open): (Vec<_>, Vec<_>) = fencing::mounts(fences, scratch, *writable)?
            .into_iter()
            .partition(|mount| mount.read_only || mount.source != mount.target);
        let pins = pinned.map(|path| Mount::writable(path, path));
        Ok(pins.chain(open).chain(mounts.iter().cloned()).chain(fenced).collect())
    }
}
