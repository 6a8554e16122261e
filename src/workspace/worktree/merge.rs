//! Merges are made among git's objects, so no work tree is ever half merged. The project then fast-forwards to one.

use std::path::Path;

use super::Trunk;
use crate::error::{Context, Error, Result};
use crate::workspace::autorun::is_run_by_tools;
use crate::workspace::git::settings::{is_exposed, refuse_exposed_signer};
use crate::workspace::git::{self, Call, as_path};
use crate::workspace::{ProjectPath, repo::Repo};

/// The result of merging a lane's branch, before anything is committed.
pub enum Merge {
    /// The branch holds nothing new.
    Contained,
    /// The merge has no conflict, and gives this tree.
    Clean { tree: String },
    /// These paths conflict. They are given from the repository's top.
    Conflicts(Vec<ProjectPath>),
}

impl Trunk {
    /// Fails if git is too old to merge without a work tree, or would sign with a program in the project.
    pub fn check_merging(&self) -> Result<()> {
        refuse_exposed_signer(&self.repo, &self.project)?;
        let (_, head) = self.head()?;
        self.merge_trees(&head, &head).map_err(|cause| {
            Error::config("--merge needs git 2.38 or later")
                .caused_by(cause.to_string())
                .with_disk_fault(cause.disk_fault())
                .hint("Upgrade git, or leave --merge out and merge the branches yourself.")
        })?;
        Ok(())
    }

    /// Merges `branch` with the commit `head`. No ref and no file changes.
    pub fn merge(&self, head: &str, branch: &str) -> Result<Merge> {
        match self.commits(head, branch)? {
            0 => Ok(Merge::Contained),
            _ => self.merge_trees(head, &format!("refs/heads/{branch}")),
        }
    }

    fn merge_trees(&self, ours: &str, theirs: &str) -> Result<Merge> {
        let scratch = scratch()?;
        let merge = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs];
        let mut call = apart(&self.repo, scratch.path());
        // The user's own attributes can still choose a driver. One that a lane may have changed reports a conflict.
        for setting in &self.repo.settings {
            if setting.key.ends_with(".driver") && is_exposed(&setting.value, &self.repo, &self.project) {
                call = call.config(format!("{}=false", setting.key));
            }
        }
        let output = call.args(merge).output()?;
        if output.status.code() == Some(1) && !output.stdout.is_empty() {
            let paths = git::fields(&output.stdout).skip(1).filter_map(|path| ProjectPath::new(as_path(path)));
            return Ok(Merge::Conflicts(paths.collect()));
        }
        let answer = git::succeeded("merge-tree", output)?;
        Ok(Merge::Clean { tree: String::from_utf8_lossy(git::fields(&answer).next().unwrap_or_default()).into() })
    }

    /// Returns whether git tracks the file, and the project has it as it was committed.
    pub fn is_committed(&self, path: &ProjectPath) -> Result<bool> {
        Ok(self.tracks(path)? && self.status(&self.repo, Some(&self.repo.to_top(path)))?.is_empty())
    }

    /// Returns the id of a tree that is `tree` with this content in one of its files.
    pub fn with_file(&self, tree: &str, path: &ProjectPath, content: &str) -> Result<String> {
        let scratch = scratch()?;
        let path = self.repo.to_top(path);
        let hash = self.call(&self.repo).args(["hash-object", "-w", "--stdin", "--path"]).args([path.as_path()]);
        let blob = hash.input(content.into()).line()?;
        let call = || apart(&self.repo, scratch.path());
        call().args(["read-tree", tree]).run()?;
        call().args(["update-index", "--add", "--cacheinfo", "100644", &blob]).args([path.as_path()]).run()?;
        call().args(["write-tree"]).line()
    }

    /// Makes a merge commit that no branch is at yet.
    pub fn commit_merge(&self, tree: &str, head: &str, branch: &str, message: &str) -> Result<String> {
        let parents = ["-p", head, "-p", &format!("refs/heads/{branch}")];
        // The program that signs must not start among the files of the lanes that have been merged.
        let scratch = scratch()?;
        let commit = apart(&self.repo, scratch.path()).args(["commit-tree", "-F", "-"]);
        let commit = commit.args(self.repo.signing()).args(parents);
        commit.args([tree]).input(message.into()).line()
    }

    /// Moves the project's branch, index and files on to a commit that descends from HEAD. Git changes nothing if
    /// that would overwrite a file that is modified, untracked or ignored.
    pub fn advance(&self, commit: &str) -> Result<()> {
        let own_options = self.repo.settings.iter().filter(|setting| setting.key.ends_with(".mergeoptions"));
        let settings = ["gc.auto=0", "maintenance.auto=false", "submodule.recurse=false"].map(String::from);
        let settings = settings.into_iter().chain(own_options.map(|setting| format!("{}=", setting.key)));
        let merge = ["merge", "-q", "--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures"];
        let repo = self.repo.clone().with_current_settings()?;
        settings.fold(self.call(&repo), Call::config).args(merge).args([commit]).detached().run()?;
        Ok(())
    }

    /// Lists the files that have changed between two commits, and that tools run by themselves.
    pub fn run_by_tools(&self, from: &str, to: &str) -> Result<Vec<ProjectPath>> {
        let changed = ["diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=d", from, to];
        let changed = self.repo.call().args(changed).run()?;
        let changed = git::fields(&changed).filter_map(|path| self.repo.to_project(path));
        Ok(changed.filter(|path| is_run_by_tools(&self.project, path)).collect())
    }
}

/// With no files and an index of its own, git reads no attributes that an agent wrote, and so starts no merge driver
/// for them.
fn apart(repo: &Repo, scratch: &Path) -> Call {
    let call = repo.call_in(scratch).env("GIT_INDEX_FILE", scratch.join("index"));
    ["core.splitIndex=false", "core.sparseCheckout=false", "merge.renormalize=false"]
        .into_iter()
        .fold(call, Call::config)
}

fn scratch() -> Result<tempfile::TempDir> {
    tempfile::tempdir().context(|| "cannot make a temporary folder")
}
