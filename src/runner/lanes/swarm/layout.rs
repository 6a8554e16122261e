//! Where a swarm's lanes go, and what they are called.

use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::tasks;
use crate::error::{Context, Error, Result};
use crate::workspace::worktree::Trunk;
use crate::workspace::{Project, ProjectPath};

/// Holds what the operator has asked of a swarm, beyond the settings of a build.
pub struct SwarmRequest {
    pub work: Work,
    /// At most this many lanes run at once.
    pub jobs: NonZeroUsize,
    /// Each lane's branch is named `PREFIX/NUMBER`.
    pub prefix: String,
    /// The lanes' worktrees go in this folder. A relative path starts at the project's root.
    pub worktree_dir: PathBuf,
    /// Finished lanes are merged into the project at the end.
    pub merge: bool,
    /// The lanes' worktrees are removed at the end.
    pub cleanup: bool,
}

/// Says how many lanes a swarm has, and what each is asked to do.
pub enum Work {
    /// There is one lane for each task in this file.
    Tasks(PathBuf),
    /// There are this many lanes, with no task of their own.
    Count(usize),
}

/// Describes one lane of a swarm: its name, branch, worktree and task.
#[derive(Clone, Serialize)]
pub struct Stream {
    /// Streams are numbered from 1.
    #[serde(rename = "stream")]
    pub number: usize,
    pub name: String,
    pub branch: String,
    #[serde(serialize_with = "lossy")]
    pub worktree: PathBuf,
    pub task: Option<String>,
}

impl SwarmRequest {
    /// Lists the streams that the request calls for. It creates no branch and no worktree.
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

    /// Returns the name and the worktree of the lane whose name ends in `last`.
    pub fn place(&self, parent: &Project, last: impl std::fmt::Display) -> (String, PathBuf) {
        let name = format!("{}-{last}", self.prefix.replace('/', "-"));
        let folder = self.folder(parent).join(&name);
        (name, folder)
    }

    /// Returns the folder that holds the worktrees, which may not exist yet.
    pub fn folder(&self, parent: &Project) -> PathBuf {
        let named = parent.root().join(&self.worktree_dir);
        named.canonicalize().unwrap_or(named)
    }

    /// Creates the folder that holds the worktrees. Inside the project, it follows no symlink.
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
    /// Returns why the stream cannot start, if its branch or its folder already exists.
    pub fn obstacle(&self, branches: &[String]) -> Option<String> {
        if branches.contains(&self.branch) {
            return Some(format!("the branch {} already exists", self.branch));
        }
        if self.worktree.symlink_metadata().is_ok() {
            return Some(format!("the directory {} already exists", self.worktree.display()));
        }
        None
    }
}

/// Creates a folder and those above it. It fails if one is not a plain folder, since an earlier agent may have left a
/// symlink on the way.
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
