//! What a sandbox may not read or write in the project.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::quarantine::{Quarantine, remotes_in};
use super::restore::covered_by;
use super::{GitLayout, Project, ProjectPath, Workspace};

/// The most matches of `protect:` globs that get a read-only mount. Each mount slows a container's start. Snapshots
/// guard the matches beyond these.
pub(super) const MAX_GLOB_MOUNTS: usize = 100;

/// The paths that a container hides or mounts read-only, and its private git directories. They are the same from turn
/// to turn unless a listed path comes or goes. A parked container is good for as long as the value that it was made
/// from equals [`Workspace::fences`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fences {
    root: PathBuf,
    /// Each with whether it is a folder.
    hidden: Vec<(ProjectPath, bool)>,
    read_only: Vec<ProjectPath>,
    git: Vec<GitLayout>,
}

impl Fences {
    /// Keeps the files and folders that exist. A mount would follow a symlink, perhaps to anywhere on the host.
    fn new(project: &Project, hidden: Vec<ProjectPath>, read_only: Vec<ProjectPath>, git: Vec<GitLayout>) -> Self {
        let outermost = |mut paths: Vec<ProjectPath>| {
            paths.retain(|path| project.inspect(path).is_some_and(|found| found.is_file() || found.is_dir()));
            let is_covered = covered_by(&paths);
            let kept = paths.iter().filter(|path| !path.parent().is_some_and(|parent| is_covered(&parent)));
            Vec::from_iter(kept.cloned().collect::<BTreeSet<_>>())
        };
        let hidden = outermost(hidden);
        let mut read_only = outermost(read_only);
        let is_private =
            |path: &ProjectPath| git.iter().any(|layout| project.absolute(path).starts_with(&layout.git_dir));
        read_only.retain(|path| !hidden.iter().any(|hidden| path.starts_with(hidden)) && !is_private(path));
        let hidden = hidden.into_iter().map(|path| {
            let is_dir = project.is_dir(&path);
            (path, is_dir)
        });
        Self { root: project.root().into(), hidden: hidden.collect(), read_only, git }
    }

    /// Lists the paths that the sandbox sees as empty.
    pub fn hidden(&self) -> impl Iterator<Item = &ProjectPath> {
        self.hidden.iter().map(|(path, _)| path)
    }

    /// Lists the hidden paths, each with whether it is a folder.
    pub fn hidden_kinds(&self) -> &[(ProjectPath, bool)] {
        &self.hidden
    }

    /// Returns the project's absolute path.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Returns where the private git directories are mounted.
    pub fn git(&self) -> &[GitLayout] {
        &self.git
    }

    /// Lists the paths that the sandbox can read and not change.
    pub fn read_only(&self) -> &[ProjectPath] {
        &self.read_only
    }

    /// Returns whether a sandbox with these mounts is unable to change the path.
    pub fn covers(&self, path: &ProjectPath) -> bool {
        self.hidden().chain(&self.read_only).any(|fenced| path.starts_with(fenced))
    }
}

impl Workspace {
    /// Lists the ignored `.env*` files that are to be hidden.
    pub(super) fn secrets(&self) -> BTreeSet<ProjectPath> {
        let project = self.project();
        let seen = &self.snapshotter.seen;
        let secrets = seen.skipped.iter().chain(&seen.ignored).chain(&self.state.secrets);
        let secrets = secrets.filter(|path| is_secret(path) && !self.reveal.covers(path)).filter_map(|path| {
            // A folder called `.env` is a Python environment, and a link to a tracked file hides nothing.
            let is_tracked =
                |real: &ProjectPath| real != path && self.snapshotter.rules.tracked.contains(real.as_bytes());
            project.real(path).filter(|real| !project.is_dir(real) && !is_tracked(real))
        });
        secrets.collect()
    }

    /// Returns what a container must hide and protect, going by the last snapshot.
    pub fn fences(&self) -> Fences {
        let project = self.project();
        let seen = &self.snapshotter.seen;
        let read_only = (self.snapshotter.rules.protected.literals.iter().cloned())
            .chain(seen.protected_by_glob.iter().take(MAX_GLOB_MOUNTS).cloned())
            .chain(self.state.quarantine.iter().flat_map(Quarantine::fenced));
        let layouts = self.private.iter().map(|private| private.layout.clone()).collect();
        // A nested repository around the holdouts may have them among its objects.
        let holdouts = self.snapshots.holdouts.iter();
        let around =
            holdouts.clone().flat_map(|holdouts| holdouts.ancestors().skip(1)).filter_map(|above| above.join(".git"));
        let is_real = |path: &ProjectPath| {
            self.private.iter().all(|private| project.absolute(path) != private.layout.git_dir) && project.is_dir(path)
        };
        let nested = self.state.quarantine.iter().flat_map(Quarantine::fenced).filter(is_real);
        let remotes = nested.flat_map(|git_dir| Vec::from_iter(remotes_in(&git_dir)));
        let hidden = (self.secrets().into_iter().chain(holdouts.cloned()))
            .chain(self.lanes.iter().cloned())
            .chain(around.filter(|path| project.is_dir(path)))
            .chain(remotes.filter(|path| !self.snapshotter.rules.tracked.contains(path.as_bytes())));
        Fences::new(project, hidden.collect(), read_only.collect(), layouts)
    }
}

/// Returns whether the path's name starts with `.env`.
pub(super) fn is_secret(path: &ProjectPath) -> bool {
    path.file_name().as_encoded_bytes().starts_with(b".env")
}
