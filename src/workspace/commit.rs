//! Commits what the agent declared, from a snapshot.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::thread::JoinHandle;

use super::land::{self, Landing};
use super::mirror::Mirror;
use super::ownership::is_wgms;
use super::repo::{Repo, Tracked};
use super::restore::covered_by;
use super::stage::Stager;
use super::{ProjectPath, Refusal, Workspace};
use crate::error::{Error, Result};

const COMMIT_HOOKS: [&str; 4] = ["pre-commit", "prepare-commit-msg", "commit-msg", "post-commit"];
const MAX_HOOK_OUTPUT: usize = 4000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Commit {
    /// `left` are changes that stay uncommitted without being the agent's fault: what gates or the operator wrote, and
    /// what git cannot take, such as files in a submodule.
    Made { id: String, paths: Vec<ProjectPath>, left: Vec<ProjectPath> },
    /// HEAD already has everything that was declared.
    Nothing,
    /// The iteration fails. The changes stay, and so does what was declared.
    Refused(Refusal),
}

pub(super) struct Committer {
    pub stager: Stager,
    submodules: Vec<ProjectPath>,
    /// The tracked files under `.wgm/`, which are committed without being declared.
    notes: BTreeSet<ProjectPath>,
    runs_hooks: bool,
    /// The update of the user's index, which goes on during the next turn.
    finishing: Option<JoinHandle<Result<()>>>,
}

impl Committer {
    pub fn new(repo: &Repo, stager: Stager, tracked: &Tracked, hooks: Option<&Path>) -> Result<Self> {
        if !repo.call().args(["var", "GIT_COMMITTER_IDENT"]).output()?.status.success() {
            return Err(Error::config("committing needs a git identity")
                .hint("Set user.name and user.email with `git config`, or run without --commit."));
        }
        let is_program = |path: &Path| path.metadata().is_ok_and(|found| found.permissions().mode() & 0o111 != 0);
        Ok(Self {
            stager,
            submodules: tracked.submodules.clone(),
            notes: tracked.files.iter().filter(|path| is_wgms(path)).cloned().collect(),
            runs_hooks: hooks.is_some_and(|hooks| COMMIT_HOOKS.iter().any(|hook| is_program(&hooks.join(hook)))),
            finishing: None,
        })
    }

    pub fn in_submodule(&self, path: &ProjectPath) -> bool {
        self.submodules.iter().any(|submodule| path.starts_with(submodule))
    }

    pub fn finish(&mut self) -> Result<()> {
        let join = |thread: JoinHandle<_>| {
            thread.join().unwrap_or_else(|_| Err(Error::failed("updating git's index broke off")))
        };
        self.finishing.take().map_or(Ok(()), join)
    }
}

impl Drop for Committer {
    /// The next run reports and repeats an update that fails here.
    fn drop(&mut self) {
        drop(self.finish());
    }
}

impl Workspace {
    /// The changes of a committing run that `git status` shows, outside `.wgm/`.
    pub fn uncommitted(&self) -> Vec<ProjectPath> {
        let is_ignored = covered_by(&self.camera.record.ignored);
        self.state.ownership.waiting().filter(|path| !is_wgms(path) && !is_ignored(path)).cloned().collect()
    }

    /// Commits the declared changes, as the latest snapshot has them. After a crash, call it again: if the commit of
    /// this iteration was made, that one is returned.
    pub fn commit(&mut self, iteration: u64) -> Result<Commit> {
        // Whatever has changed since, by the operator's hand for one, is not this iteration's.
        if let Some((_, id, paths)) = self.state.last_commit.as_ref().filter(|(made_in, ..)| *made_in == iteration) {
            return Ok(Commit::Made { id: id.clone(), paths: paths.clone(), left: self.uncommitted() });
        }
        let (Some(committer), Some(mirror)) = (&mut self.committer, self.mirrors.first_mut()) else {
            return Err(Error::config("this run was not opened for committing"));
        };
        let record = &self.camera.record;
        let (is_ignored, is_skipped) = (covered_by(&record.ignored), covered_by(&record.skipped));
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
        committer.stager.stage(mirror, &self.snapshots, &items)?;
        let tree = mirror.write_tree()?;
        committer.finish()?;
        let store = self.snapshots.dir.clone();
        let landing =
            Landing { run: self.state.run.clone(), iteration, branch: head.branch, parent: head.commit, items };
        if tree == head_tree {
            mirror.at = Some((landing.parent, tree));
            self.state.ownership.committed(&landing.items);
            return self.save().map(|()| Commit::Nothing);
        }
        landing.begin(&store)?;
        let made = if committer.runs_hooks {
            with_hooks(mirror, &landing)?
        } else {
            Ok(without_hooks(mirror, &landing, tree)?)
        };
        let id = match made {
            Ok(id) => id,
            Err(refusal) => return Landing::end(&store).map(|()| Commit::Refused(refusal)),
        };

        let (repo, empty, commit) = (mirror.repo.clone(), mirror.dir.join("empty"), id.clone());
        let paths: Vec<_> = landing.items.iter().map(|(path, _)| path.clone()).collect();
        committer.notes.extend(paths.iter().filter(|path| is_wgms(path)).cloned());
        self.camera.track(paths.iter().cloned());
        self.state.landed(&landing, id.clone());
        self.save()?;
        let finish = move || Landing::update_index(&repo, &empty, &commit).and_then(|()| Landing::end(&store));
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

fn without_hooks(mirror: &mut Mirror, landing: &Landing, tree: String) -> Result<String> {
    let message = land::message(landing.iteration);
    let is_off = |value: &str| ["false", "no", "off", "0", ""].contains(&&*value.to_lowercase());
    let sign = mirror.repo.setting("commit.gpgsign").filter(|value| !is_off(value)).map(|_| "-S");
    let parent = landing.parent.iter().flat_map(|parent| ["-p", parent]);
    let id = mirror.call().args(["commit-tree", "-m", &message]).args(sign).args(parent).args([&tree]).line()?;
    let expected = landing.parent.as_deref().unwrap_or_default();
    mirror.call().args(["update-ref", "-m", &format!("commit: {message}"), "HEAD", &id, expected]).detached().run()?;
    mirror.at = Some((Some(id.clone()), tree));
    Ok(id)
}

/// Hooks expect the real work tree and may change the index, so this takes `git commit` itself.
fn with_hooks(mirror: &Mirror, landing: &Landing) -> Result<Result<String, Refusal>> {
    let repo = &mirror.repo;
    let call = repo.git.with_hooks_at(&repo.top).env("GIT_INDEX_FILE", mirror.index());
    let output = call.args(["commit", "-q", "-m", &land::message(landing.iteration)]).output()?;
    if let Some(id) = repo.head()?.commit.filter(|_| output.status.success()) {
        return Ok(Ok(id));
    }
    let said = [output.stdout, output.stderr].concat();
    let tail = &said[said.len().saturating_sub(MAX_HOOK_OUTPUT)..];
    Ok(Err(Refusal::Hook { output: String::from_utf8_lossy(tail).trim().into() }))
}
