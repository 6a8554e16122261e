//! An index of wgm's own that equals a repository's HEAD. Commits are built in it and sandboxes get a copy of it, so
//! neither waits for the user's index or disturbs what is staged there.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::git::{self, Call, as_path};
use super::project::if_present;
use super::repo::{Head, Repo};
use crate::error::{Context, Result};

/// A repository, with an index of wgm's own that follows its HEAD.
pub(super) struct Mirror {
    pub repo: Repo,
    /// The folder that holds the index and an empty work tree, so that git never looks at a file that an agent wrote.
    pub dir: PathBuf,
    /// The commit that the index equals, and its tree. `None` when it is unknown or being changed.
    pub at: Option<(Option<String>, String)>,
}

impl Mirror {
    /// Creates the folder. The index comes with the first [`Self::sync`].
    pub fn new(repo: Repo, dir: PathBuf) -> Result<Self> {
        fs::create_dir_all(dir.join("empty")).context(|| format!("cannot create {}", dir.display()))?;
        Ok(Self { repo, dir, at: None })
    }

    /// Returns the path of the index file.
    pub fn index(&self) -> PathBuf {
        self.dir.join("index")
    }

    /// Begins a git command with this index and the empty work tree.
    pub fn call(&self) -> Call {
        self.call_in(&self.dir.join("empty"))
    }

    /// Begins a git command with this index and the given work tree.
    pub fn call_in(&self, work_tree: &Path) -> Call {
        let plain =
            ["core.splitIndex=false", "core.untrackedCache=false", "core.sparseCheckout=false", "index.sparse=false"];
        // The sandbox gets this index, and libgit2 before 1.8 refuses one with no checksum.
        let call = self.repo.call_in(work_tree).env("GIT_INDEX_FILE", self.index()).config("index.skipHash=false");
        plain.into_iter().fold(call, Call::config)
    }

    /// Follows the real HEAD, and returns it with its tree. No process runs unless someone else has moved it.
    pub fn sync(&mut self) -> Result<(Head, String)> {
        let head = self.repo.head()?;
        if let Some((_, tree)) = self.at.as_ref().filter(|(commit, _)| *commit == head.commit) {
            return Ok((head, tree.clone()));
        }
        self.at = None;
        // The user's index knows each file's size and time, which spares the agent's `git status` from reading them all.
        copy_index(&self.repo.git_dir.join("index"), &self.index()).context(|| "cannot copy git's index")?;
        let source = head.commit.as_deref().map_or(vec!["--empty"], |commit| vec!["--reset", commit]);
        self.call().args(["read-tree", "--no-recurse-submodules"]).args(source).run()?;
        if self.repo.prefix.is_some() {
            let outside = self.paths(|path| self.repo.to_project(path).is_none())?;
            self.call().args(["update-index", "--skip-worktree", "-z", "--stdin"]).input(outside).run()?;
        }
        let tree = self.write_tree()?;
        self.at = Some((head.commit.clone(), tree.clone()));
        Ok((head, tree))
    }

    /// Writes the index as a tree, and returns its id.
    pub fn write_tree(&self) -> Result<String> {
        self.call().args(["write-tree", "--missing-ok"]).line()
    }

    /// Returns the chosen paths of the index, as input for `-z --stdin`.
    pub fn paths(&self, choose: impl Fn(&[u8]) -> bool) -> Result<Vec<u8>> {
        let listed = self.call().args(["ls-files", "-z"]).run()?;
        Ok(git::join(git::fields(&listed).filter(|path| choose(path)).map(as_path)))
    }
}

/// Copies an index with its time, by which git knows which entries are too recent to trust. Copying no index leaves
/// none.
pub(super) fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    if_present(fs::remove_file(to))?;
    let Some(mut source) = if_present(File::open(from))? else { return Ok(()) };
    let mut copy = File::create_new(to)?;
    io::copy(&mut source, &mut copy)?;
    copy.set_modified(source.metadata()?.modified()?)
}
