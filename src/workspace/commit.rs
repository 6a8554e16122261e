//! Commits from a snapshot.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::thread::JoinHandle;

use super::fences::is_secret;
use super::land::PendingCommit;
use super::mirror::Mirror;
use super::ownership::is_wgms;
use super::repo::{Head, Tracked};
use super::restore::covered_by;
use super::stage::Stager;
use super::{Options, ProjectPath, Refusal, Workspace};
use crate::error::{Error, Result};

const COMMIT_HOOKS: [&str; 4] = ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];
const MAX_HOOK_OUTPUT: usize = 4000;

/// How a run chooses what goes into its commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitStyle {
    /// Commits what the agent lists in its manifest, through the user's hooks where those are safe to run. A new run
    /// needs a repository and a clean work tree.
    Declared,
    /// Commits every change of the run, with no manifest and no hook. The work tree need not be clean, and outside a
    /// repository every commit is [`Commit::Nothing`].
    Whole,
}

/// The result of trying to commit an iteration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Commit {
    /// A commit was made. `left` are changes that stay uncommitted without being the agent's fault: what gates or the
    /// operator wrote, and what git cannot take, such as files in a submodule.
    Made { id: String, paths: Vec<ProjectPath>, left: Vec<ProjectPath> },
    /// HEAD already has everything that was declared.
    Nothing,
    /// The iteration fails. The changes stay, and so does what was declared.
    Refused(Refusal),
}

/// What a committing run keeps from one commit to the next.
pub(super) struct Committer {
    pub stager: Stager,
    submodules: Vec<ProjectPath>,
    style: CommitStyle,
    /// The private files that git tracks, which are committed without being declared.
    notes: BTreeSet<ProjectPath>,
    /// See [`Options::carried`].
    pub carried: Vec<ProjectPath>,
    /// HEAD as this process found it, or last left it.
    pub head: Head,
    runs_hooks: bool,
    /// The update of the user's index, which goes on during the next turn.
    finishing: Option<JoinHandle<Result<()>>>,
}

impl Committer {
    /// Prepares to commit, and fails if git has no identity. `hooks` is the hooks folder, where hooks may run.
    pub fn new(
        mirror: &mut Mirror,
        stager: Stager,
        tracked: &Tracked,
        hooks: Option<&Path>,
        options: &Options,
    ) -> Result<Self> {
        let style = options.commit_style;
        if !mirror.repo.call().args(["var", "GIT_COMMITTER_IDENT"]).output()?.status.success() {
            let or = if style == CommitStyle::Declared { ", or run without --commit" } else { "" };
            return Err(Error::config("committing needs a git identity")
                .hint(format!("Set user.name and user.email with `git config`{or}.")));
        }
        let is_program = |path: &Path| path.metadata().is_ok_and(|found| found.permissions().mode() & 0o111 != 0);
        Ok(Self {
            stager,
            submodules: tracked.submodules.clone(),
            style,
            notes: tracked.files.iter().filter(|path| is_private(path)).cloned().collect(),
            carried: options.carried.clone(),
            head: mirror.sync()?.0,
            runs_hooks: hooks.is_some_and(|hooks| COMMIT_HOOKS.iter().any(|hook| is_program(&hooks.join(hook)))),
            finishing: None,
        })
    }

    /// Returns whether the path is a submodule or lies in one.
    pub fn in_submodule(&self, path: &ProjectPath) -> bool {
        self.submodules.iter().any(|submodule| path.starts_with(submodule))
    }

    /// Waits for the update of the user's index that the last commit began.
    pub fn finish(&mut self) -> Result<()> {
        let Some(thread) = self.finishing.take() else { return Ok(()) };
        thread.join().unwrap_or_else(|_| Err(Error::failed("updating git's index broke off")))
    }
}

/// Returns whether the path is never added to a repository unless someone names it: wgm's notes, and `.env` files other
/// than samples.
fn is_private(path: &ProjectPath) -> bool {
    let is_sample = ["example", "sample", "template"].iter().any(|end| path.as_bytes().ends_with(end.as_bytes()));
    is_wgms(path) || (is_secret(path) && !is_sample)
}

impl Drop for Committer {
    /// The next run reports and repeats an update that fails here.
    fn drop(&mut self) {
        let _ = self.finish();
    }
}

impl Workspace {
    /// Lists the changes of a committing run that `git status` shows, outside `.wgm/`.
    pub fn uncommitted(&self) -> Vec<ProjectPath> {
        let is_ignored = covered_by(&self.snapshotter.record.ignored);
        self.state.ownership.waiting().filter(|path| !is_wgms(path) && !is_ignored(path)).cloned().collect()
    }

    /// Calls [`Self::commit_as`], with wgm's usual message.
    pub fn commit(&mut self, iteration: u64) -> Result<Commit> {
        self.commit_as(iteration, &format!("chore: wgm build iteration {iteration}"))
    }

    /// Commits the changes as the latest snapshot has them. After a crash, call it again: if the last commit was of
    /// this iteration and had this message, that one is returned.
    pub fn commit_as(&mut self, iteration: u64, message: &str) -> Result<Commit> {
        // Whatever has changed since, by the operator's hand for one, is not this iteration's.
        if let Some((_, id, paths)) = self.state.last_commit.as_ref().filter(|(made_in, ..)| *made_in == iteration)
            && self.state.ownership.message == message
        {
            return Ok(Commit::Made { id: id.clone(), paths: paths.clone(), left: self.uncommitted() });
        }
        let (Some(committer), Some(mirror)) = (&mut self.committer, self.mirrors.first_mut()) else {
            return Ok(Commit::Nothing);
        };
        if committer.style == CommitStyle::Whole {
            self.state.ownership.declare_all(|path| !is_private(path) || committer.notes.contains(path));
        }
        let record = &self.snapshotter.record;
        let is_ignored = covered_by(&record.ignored);
        let is_skipped = covered_by(&record.skipped);
        let selected = self.state.ownership.select(
            |path, now| !(committer.in_submodule(path) || is_ignored(path) || (now.is_none() && is_skipped(path))),
            |path| committer.notes.contains(path),
        );
        drop((is_ignored, is_skipped));
        let (items, left) = match selected {
            Ok(selected) => selected,
            Err(refusal) => return Ok(Commit::Refused(refusal)),
        };
        if items.is_empty() {
            return Ok(Commit::Nothing);
        }

        let (head, head_tree) = mirror.sync()?;
        // An iteration that has changed only a lane's own plan still has its commit, which is empty.
        let is_carried = covered_by(&committer.carried);
        let staged: Vec<_> = items.iter().filter(|(path, _)| !is_carried(path)).cloned().collect();
        let is_whole = staged.len() == items.len();
        drop(is_carried);
        committer.stager.stage(mirror, &self.snapshots, &staged)?;
        let tree = mirror.write_tree()?;
        committer.finish()?;
        let store = self.snapshots.dir.clone();
        committer.head = head.clone();
        let run = self.state.run.clone();
        let message = message.to_owned();
        let pending = PendingCommit { run, iteration, message, branch: head.branch, parent: head.commit, items };
        if tree == head_tree && is_whole {
            self.state.ownership.committed(&pending, None);
            mirror.at = Some((pending.parent, tree));
            self.save()?;
            return Ok(Commit::Nothing);
        }
        pending.begin(&store)?;
        let made = if committer.runs_hooks {
            with_hooks(mirror, &pending)?
        } else {
            Ok(without_hooks(mirror, pending.parent.as_deref(), &pending.message, tree)?)
        };
        let id = match made {
            Ok(id) => id,
            Err(refusal) => {
                PendingCommit::end(&store)?;
                return Ok(Commit::Refused(refusal));
            }
        };

        let repo = mirror.repo.clone();
        let empty = mirror.dir.join("empty");
        let commit = id.clone();
        let paths: Vec<_> = pending.items.iter().map(|(path, _)| path.clone()).collect();
        committer.notes.extend(paths.iter().filter(|path| is_private(path)).cloned());
        committer.head.commit = Some(id.clone());
        self.snapshotter.track(paths.iter().cloned());
        self.state.record_commit(&pending, id.clone());
        self.save()?;
        let finish = move || {
            PendingCommit::update_index(&repo, &empty, &commit)?;
            PendingCommit::end(&store)
        };
        // An agent on the host uses the real index, and one in a sandbox could plant a file that this git would read.
        match (&mut self.committer, &self.state.quarantine) {
            (Some(committer), Some(quarantine)) if quarantine.absent.is_empty() => {
                committer.finishing = Some(std::thread::spawn(finish))
            }
            _ => finish()?,
        }
        Ok(Commit::Made { id, paths, left })
    }
}

/// Commits `tree` and moves HEAD to it, provided that HEAD is still at `parent`. Returns the commit's id.
pub(super) fn without_hooks(mirror: &mut Mirror, parent: Option<&str>, message: &str, tree: String) -> Result<String> {
    let sign = mirror.repo.signing();
    let after = parent.iter().flat_map(|parent| ["-p", parent]);
    let id = mirror.call().args(["commit-tree", "-m", message]).args(sign).args(after).args([&tree]).line()?;
    let reason = format!("commit: {}", message.lines().next().unwrap_or_default());
    mirror.call().args(["update-ref", "-m", &reason, "HEAD", &id, parent.unwrap_or_default()]).detached().run()?;
    mirror.at = Some((Some(id.clone()), tree));
    Ok(id)
}

/// Hooks expect the real work tree and may change the index, so this takes `git commit` itself.
fn with_hooks(mirror: &Mirror, pending: &PendingCommit) -> Result<Result<String, Refusal>> {
    let repo = &mirror.repo;
    let call = repo.git.with_hooks_folder_at(&repo.top).env("GIT_INDEX_FILE", mirror.index());
    let output = call.args(["commit", "-q", "--allow-empty", "-m", &pending.message]).output()?;
    if let Some(id) = repo.head()?.commit
        && output.status.success()
    {
        return Ok(Ok(id));
    }
    let said = [output.stdout, output.stderr].concat();
    let tail = &said[said.len().saturating_sub(MAX_HOOK_OUTPUT)..];
    Ok(Err(Refusal::Hook { output: String::from_utf8_lossy(tail).trim().into() }))
}
