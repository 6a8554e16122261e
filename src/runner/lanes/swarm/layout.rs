//! Where a swarm's lanes go, and what they are called.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::tasks;
use crate::error::{Context, Error, Result};
use crate::workspace::worktree::Trunk;
use crate::workspace::{Project, ProjectPath};

/// What the operator has asked for, beyond the settings of a build.
pub struct SwarmRequest {
    pub work: Work,
    pub jobs: NonZeroUsize,
    pub prefix: String,
    pub worktree_dir: PathBuf,
    pub merge: bool,
    pub cleanup: bool,
}

pub enum Work {
    Tasks(PathBuf),
    Count(usize),
}

#[derive(Clone, Serialize)]
pub struct Stream {
    /// From 1.
    #[serde(rename = "stream")]
    pub number: usize,
    pub name: String,
    pub branch: String,
    #[serde(serialize_with = "lossy")]
    pub worktree: PathBuf,
    pub task: Option<String>,
}

impl SwarmRequest {
    /// Makes nothing.
    pub fn streams(&self, trunk: &Trunk) -> Result<Vec<Stream>> {
        let tasks = match &self.work {
            Work::Tasks(file) => tasks::read(file)?.into_iter().map(Some).collect(),
            Work::Count(count) => vec![None; *count],
        };
        if !trunk.is_branch_name(&format!("{}/1", self.prefix))? {
            return Err(Error::config(format!("git takes no branch that starts with {:?}", self.prefix))
                .hint("Give --prefix a name such as wgm/swarm."));
        }
        let stream = |(number, task)| {
            let (name, worktree) = self.place(trunk.project(), number);
            Stream { number, name, branch: format!("{}/{number}", self.prefix), worktree, task }
        };
        Ok((1..).zip(tasks).map(stream).collect())
    }

    /// The name and the worktree of the lane with this last part.
    pub fn place(&self, parent: &Project, last: impl std::fmt::Display) -> (String, PathBuf) {
        let name = format!("{}-{last}", self.prefix.replace('/', "-"));
        let folder = self.folder(parent).join(&name);
        (name, folder)
    }

    /// It may not exist yet.
    pub fn folder(&self, parent: &Project) -> PathBuf {
        let named = parent.root().join(&self.worktree_dir);
        named.canonicalize().unwrap_or(named)
    }

    pub fn make_folder(&self, parent: &Project) -> Result<()> {
        match ProjectPath::from_user(parent.root(), &self.worktree_dir) {
            Some(inside) => make_real_folder(parent, &inside),
            None => {
                let folder = self.folder(parent);
                fs::create_dir_all(&folder).context(|| format!("cannot create {}", folder.display()))
            }
        }
    }
}

impl Stream {
    /// Why it cannot start.
    pub fn obstacle(&self, branches: &[String]) -> Option<String> {
        let folder = || format!("the directory {} already exists", self.worktree.display());
        let branch = branches.contains(&self.branch).then(|| format!("the branch {} already exists", self.branch));
        branch.or_else(|| self.worktree.symlink_metadata().is_ok().then(folder))
    }
}

/// An earlier agent may have left a symlink on the way.
pub fn make_real_folder(project: &Project, path: &ProjectPath) -> Result<()> {
    let on_the_way: Vec<_> = path.ancestors().collect();
    match on_the_way.iter().rev().find(|folder| !project.make_folder(folder)) {
        Some(other) => Err(Error::config(format!("cannot make the folder {path}: {other} is not a plain folder"))
            .hint("Remove what is in the way. A folder elsewhere must be named by its own path.")),
        None => Ok(()),
    }
}

fn lossy<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
