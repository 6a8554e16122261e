//! What a sandbox may not read or write in the project.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::restore::covered_by;
use super::{GitLayout, Project, ProjectPath};

/// Plain data, the same from turn to turn unless a listed path comes or goes. A parked container is good for as long
/// as the value that it was made from equals [`super::Workspace::fences`].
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
    pub(super) fn new(
        project: &Project,
        hidden: Vec<ProjectPath>,
        read_only: Vec<ProjectPath>,
        git: Vec<GitLayout>,
    ) -> Self {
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
        let hidden = hidden.into_iter().map(|path| (project.is_dir(&path), path)).map(|(is_dir, path)| (path, is_dir));
        Self { root: project.root().into(), hidden: hidden.collect(), read_only, git }
    }

    pub fn hidden(&self) -> impl Iterator<Item = &ProjectPath> {
        self.hidden.iter().map(|(path, _)| path)
    }

    /// Each with whether it is a folder.
    pub fn hidden_kinds(&self) -> &[(ProjectPath, bool)] {
        &self.hidden
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn git(&self) -> &[GitLayout] {
        &self.git
    }

    pub fn read_only(&self) -> &[ProjectPath] {
        &self.read_only
    }

    /// Whether a sandbox with these mounts is unable to change the path.
    pub fn covers(&self, path: &ProjectPath) -> bool {
        self.hidden().chain(&self.read_only).any(|fenced| path.starts_with(fenced))
    }
}
