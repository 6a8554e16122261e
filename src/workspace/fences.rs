//! What a sandbox may not read or write in the project, as mounts.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::private_git::Layout;
use super::restore::covered_by;
use super::{Project, ProjectPath};
use crate::error::{Context, Result};
use crate::sandbox::Mount;

/// The folders above a mount belong to root in a container, which git would take for someone else's repository.
const SYSTEM_GIT_CONFIG: &str = "[safe]\ndirectory = *\n";
/// Git looks here only when it was installed under `/usr`, so a variable names it too.
const SYSTEM_GIT_CONFIG_PATH: &str = "/etc/gitconfig";

/// Plain data, the same from turn to turn unless a listed path comes or goes. A parked container is good for as long
/// as the value that it was made from equals [`super::Workspace::fences`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fences {
    root: PathBuf,
    /// Each with whether it is a folder.
    hidden: Vec<(ProjectPath, bool)>,
    read_only: Vec<ProjectPath>,
    git: Vec<Layout>,
}

impl Fences {
    /// Variables for every command behind these mounts. From a subdirectory, git must look past the project's mount to
    /// find its directory. Husky would fail an `npm install` by writing to the read-only hooks folder.
    pub const VARS: [(&str, &str); 3] =
        [("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1"), ("GIT_CONFIG_SYSTEM", SYSTEM_GIT_CONFIG_PATH), ("HUSKY", "0")];

    /// Keeps the files and folders that exist. A mount would follow a symlink, perhaps to anywhere on the host.
    pub(super) fn new(
        project: &Project,
        hidden: Vec<ProjectPath>,
        read_only: Vec<ProjectPath>,
        git: Vec<Layout>,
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

    pub fn read_only(&self) -> &[ProjectPath] {
        &self.read_only
    }

    /// Whether a sandbox with these mounts is unable to change the path.
    pub fn covers(&self, path: &ProjectPath) -> bool {
        self.hidden().chain(&self.read_only).any(|fenced| path.starts_with(fenced))
    }

    /// The project itself and everything that goes over it, parents first. The sources that they need are created in
    /// `scratch`, a folder for this container alone. Call [`super::Workspace::fill`] on it just before use.
    pub fn mounts(&self, scratch: &Path, writable: bool) -> Result<Vec<Mount>> {
        self.create(scratch, writable).context(|| format!("cannot prepare the sandbox's folder {}", scratch.display()))
    }

    fn create(&self, scratch: &Path, writable: bool) -> std::io::Result<Vec<Mount>> {
        let in_place = |path: PathBuf, read_only| Mount { source: path.clone(), target: path, read_only };
        let mut mounts = vec![in_place(self.root.clone(), !writable)];
        let [empty_folder, empty_file, git_config] =
            ["empty", "empty-file", "gitconfig"].map(|name| scratch.join(name));
        fs::create_dir_all(&empty_folder)?;
        fs::write(&empty_file, "")?;
        for (path, is_folder) in &self.hidden {
            mounts.push(Mount::read_only(if *is_folder { &empty_folder } else { &empty_file }, self.root.join(path)));
        }
        mounts.extend(self.read_only.iter().map(|path| in_place(self.root.join(path), true)));
        for (at, layout) in self.git.iter().enumerate() {
            mounts.push(Mount::writable(git_folder(scratch, at), &layout.git_dir));
            mounts.extend(layout.borrowed.iter().map(|(source, target)| Mount::read_only(source, target)));
        }
        // An engine would create these mount points itself, as root.
        for (at, layout) in self.git.iter().enumerate() {
            let mut inside = mounts.iter().filter_map(|mount| mount.target.strip_prefix(&layout.git_dir).ok());
            inside.try_for_each(|point| fs::create_dir_all(git_folder(scratch, at).join(point)))?;
        }
        if writable {
            // A mount point cannot be renamed, so making one of each folder on the way keeps a fence in its place.
            let fenced =
                mounts.iter().filter_map(|mount| ProjectPath::new(mount.target.strip_prefix(&self.root).ok()?));
            let above: BTreeSet<_> =
                fenced.flat_map(|path| path.ancestors().skip(1)).filter(|path| !self.covers(path)).collect();
            let is_private = |path: &PathBuf| self.git.iter().any(|layout| path.starts_with(&layout.git_dir));
            let above = above.iter().map(|path| self.root.join(path)).filter(|path| !is_private(path));
            mounts.extend(above.map(|path| in_place(path, false)));
        }
        if !self.git.is_empty() {
            fs::write(&git_config, SYSTEM_GIT_CONFIG)?;
            mounts.push(Mount::read_only(git_config, SYSTEM_GIT_CONFIG_PATH));
        }
        mounts.sort_by(|a, b| a.target.cmp(&b.target));
        mounts.dedup_by(|a, b| a.target == b.target);
        Ok(mounts)
    }
}

pub(super) fn git_folder(scratch: &Path, at: usize) -> PathBuf {
    scratch.join(format!("git-{at}"))
}
