//! Starting a run, or picking one up after a crash.

use std::fs;
use std::path::{Path, PathBuf};

use super::autorun::IgnoredAutorunFiles;
use super::commit::{CommitStyle, Committer};
use super::fences::is_secret;
use super::git::Git;
use super::land::{self, PendingCommit};
use super::mirror::Mirror;
use super::ownership::Ownership;
use super::patterns::Patterns;
use super::quarantine::{Quarantine, git_inputs};
use super::repo::{Repo, Tracked};
use super::snapshotter::Snapshotter;
use super::stage::Stager;
use super::start::start_rules;
use super::state::State;
use super::waiting::{OthersChanges, Waiting};
use super::{Author, Options, ProjectPath, SetAside, Snapshots, Turn, Workspace, baseline, manifest, tree, worktree};
use crate::error::{Context, Error, Result};
use crate::host::Host;

/// What the user should be told at the start.
#[derive(Clone, Debug, Default)]
pub struct Opened {
    /// Ignored files that are too large to save, or unreadable: `wgm undo` cannot bring these back.
    pub unsaved: Vec<ProjectPath>,
    /// What the agent of a killed run had left armed. See [`Turn::set_aside`].
    pub set_aside: Vec<SetAside>,
    /// For a resumed run, what changed between its last snapshot and now.
    pub interrupted: Option<Turn>,
    /// For a resumed run, the part of that which came after another run had begun.
    pub by_others: Option<OthersChanges>,
}

impl Snapshots {
    /// Sets aside what the agent of a killed run has left armed. This comes before any git command, which would trust a
    /// `.git` that the agent had made.
    pub fn disarm(&mut self) -> Result<Vec<SetAside>> {
        self.objects.borrow_from(&[]);
        match State::read(&self.dir)? {
            Some(State { quarantine: Some(mut quarantine), start, .. }) => {
                quarantine.final_scan(&mut Snapshotter::after(self, start)?, self)
            }
            _ => Ok(Vec::new()),
        }
    }
}

impl Workspace {
    /// Opens the project for a run, and takes the first snapshot. The caller holds the project's lock, and no earlier
    /// run's container is running.
    pub fn open(host: &Host, options: &Options) -> Result<(Self, Opened)> {
        let mut snapshots = Snapshots::open(host, &options.store)?;
        let holdouts =
            options.holdouts.as_ref().map(|path| snapshots.project.real(path).unwrap_or_else(|| path.clone()));
        snapshots.project = snapshots.project.with_holdouts(holdouts.clone());
        snapshots.holdouts = holdouts;
        let project = snapshots.project.clone();
        let mut opened = Opened { set_aside: snapshots.disarm()?, ..Opened::default() };

        let mut earlier = State::read(&snapshots.dir)?;
        snapshots.wind_forward()?;
        let (added, mut secrets) =
            earlier.as_ref().map(|state| (state.added, state.secrets.clone())).unwrap_or_default();

        let git = Git::new(host, options.sandboxed.then_some(project.root()));
        let repo = Repo::discover(&git, project.root())?;
        let work = fresh_work_folder(&snapshots.dir)?;
        let mut mirrors = Vec::new();
        if let Some(repo) = &repo {
            mirrors.push(Mirror::new(repo.clone(), work.join("0"))?);
        }
        let mut runner_files = options.runner_files.clone();
        if let Some(store) = ProjectPath::from_user(project.root(), &snapshots.dir) {
            runner_files.push(store);
        }
        let mut lanes =
            repo.as_ref().map(|repo| worktree::lanes_outside_usual_folder(repo, &project)).unwrap_or_default();
        runner_files.extend(lanes.clone());
        lanes.push(ProjectPath::fixed(worktree::WORKTREES));
        let mut tracked = Tracked::default();
        let mut inputs = Vec::new();
        if let Some(mirror) = mirrors.first() {
            finish_pending_commit(mirror, &snapshots.dir, earlier.as_mut())?;
            mirror.repo.exclude(&runner_files)?;
            snapshots.objects.borrow_from(&mirror.repo.object_dirs());
            tracked = mirror.repo.tracked()?;
            if options.sandboxed {
                inputs = git_inputs(&mirror.repo, &project, &host.home);
            }
        }

        let waited = Waiting::read(&snapshots.dir, &options.run)?;
        let resumed = switch_runs(&snapshots, earlier, waited.as_ref(), options, &tracked)?;
        let mut snapshotter = match &resumed {
            Some(state) => Snapshotter::after(&snapshots, state.start)?,
            None => Snapshotter::new(start_rules(host, options, &project, repo.as_ref(), &inputs, runner_files)?)?,
        };
        snapshotter.track(tracked.files.iter().chain(&tracked.submodules).cloned());
        snapshotter.walk(&snapshots)?;
        if let Some(waited) = waited {
            opened.by_others = Some(waited.changes_up_to(&snapshots, snapshotter.record.tree)?);
        }
        let is_resumed = resumed.is_some();
        let mut state = match resumed {
            Some(state) => state,
            None => {
                snapshotter.refuse_unusable()?;
                let saved = snapshotter.save_ignored(&snapshots)?;
                let saved_paths = saved.files.into_iter().map(|file| file.path);
                secrets.extend(saved_paths.chain(options.carried.clone()).filter(is_secret));
                secrets.retain(|path| project.exists(path) && !tracked.files.contains(path));
                opened.unsaved = saved.left_out;
                let start = snapshotter.keep(&snapshots)?;
                for stale in manifest::all(&project) {
                    project.remove(&stale)?;
                }
                let run = options.run.clone();
                State {
                    run,
                    start,
                    latest: start,
                    ownership: Ownership::default(),
                    last_commit: None,
                    quarantine: None,
                    secrets,
                    added,
                }
            }
        };
        state.quarantine =
            options.sandboxed.then(|| Quarantine::new(&project, &snapshotter.seen.repositories, &inputs));

        let mut committer = None;
        let declared = options.commit_style == CommitStyle::Declared;
        if options.commit && (declared || repo.is_some()) {
            let mirror = mirrors.first_mut().ok_or_else(|| {
                Error::failed("committing requires a clean worktree, and this folder is not in a git repository")
                    .hint("Run `git init` and commit your files, or run without --commit.")
            })?;
            let stager = Stager::new(&mirror.repo, &snapshots, snapshots.record(state.start)?.tree, options)?;
            let hooks = (declared && !options.sandboxed).then(|| mirror.repo.hooks_dir(&host.home));
            let committer = committer.insert(Committer::new(mirror, stager, &tracked, hooks.as_deref(), options)?);
            if !is_resumed {
                state.ownership.base.clone_from(&committer.head.commit);
            }
            if declared && !is_resumed {
                baseline::check(committer, mirror, &snapshots, &snapshotter, &tracked)?;
            }
        }

        let reveal = Patterns::new(Vec::new(), &options.reveal)?;
        let store_limit = options.store_limit;
        let ignored_autorun = IgnoredAutorunFiles::among(&project, &snapshotter.seen.skipped);
        let mut workspace = Self {
            snapshots,
            snapshotter,
            state,
            mirrors,
            private: Vec::new(),
            committer,
            reveal,
            lanes,
            ignored_autorun,
            store_limit,
        };
        if options.sandboxed {
            workspace.prepare_private_git(&git, &work)?;
        }
        if is_resumed {
            opened.interrupted = Some(workspace.catch_up(opened.by_others.as_ref())?);
        } else {
            workspace.save()?;
        }
        if opened.by_others.is_some() {
            workspace.forget_what_others_committed(&tracked)?;
        }
        Ok((workspace, opened))
    }

    /// Takes in what has changed since a resumed run's last snapshot. What was there to be fenced can only have been
    /// changed by the operator, who may well do so after a crash. Nor does the agent answer for what has changed since
    /// another run began.
    fn catch_up(&mut self, by_others: Option<&OthersChanges>) -> Result<Turn> {
        let before = self.snapshots.record(self.state.latest)?.tree;
        let now = self.snapshotter.record.tree;
        // Only so many of a glob's matches get a mount.
        let protected = &self.snapshotter.rules.protected;
        let fences = self.fences();
        let changed = Vec::from_iter(self.snapshots.deltas(before, now)?.into_iter().map(|delta| delta.path));
        let gone = changed.iter().filter(|path| protected.covers(path) && !self.project().exists(path)).count();
        let all_fitted = self.snapshotter.seen.protected_by_glob.len() + gone <= super::fences::MAX_GLOB_MOUNTS;
        let was_fenced = |path: &ProjectPath| {
            protected.covers(path)
                && (all_fitted
                    || fences.covers(path)
                    || protected.literals.iter().any(|literal| path.starts_with(literal)))
                && tree::find(&self.snapshots.objects, before, path).is_ok_and(|found| found.is_some())
        };
        let fenced: Vec<_> =
            changed.into_iter().filter(|path| path.ancestors().any(|above| was_fenced(&above))).collect();
        let is_by_others = |path: &ProjectPath| by_others.is_some_and(|changes| changes.includes(path));
        self.observe_with(Author::Agent, &|path| fenced.contains(path) || is_by_others(path))
    }

    fn forget_what_others_committed(&mut self, tracked: &Tracked) -> Result<()> {
        let (Some(committer), Some(mirror)) = (&self.committer, self.mirrors.first_mut()) else { return Ok(()) };
        let uncommitted = baseline::dirty(committer, mirror, &self.snapshots, &self.snapshotter, tracked)?;
        self.state.ownership.keep_only(&uncommitted);
        self.save()
    }
}

/// Puts the store's last run aside if it may still be resumed. Returns the state of the run that opens, if it has one.
fn switch_runs(
    snapshots: &Snapshots,
    last: Option<State>,
    waited: Option<&Waiting>,
    options: &Options,
    tracked: &Tracked,
) -> Result<Option<State>> {
    Waiting::remove_abandoned(&snapshots.dir, options)?;
    if let Some(last) = &last {
        if last.run == options.run {
            return Ok(Some(last.clone()));
        }
        if let Some(needed) = options.waiting.get(&last.run) {
            Waiting::begin(snapshots, last.clone(), needed, tracked)?;
        }
    }
    waited.map(|waited| waited.resume(&snapshots.dir, last.as_ref())).transpose()
}

/// Makes this run's working folder in the store. A name of its own keeps this run clear of any git that outlived the
/// last one.
fn fresh_work_folder(store: &Path) -> Result<PathBuf> {
    let all = store.join("work");
    // Such a git can make this fail, and the next run then removes what is left.
    let _ = fs::remove_dir_all(&all);
    let work = all.join(format!("{:08x}", fastrand::u32(..)));
    fs::create_dir_all(&work).context(|| format!("cannot create {}", work.display()))?;
    Ok(work)
}

fn finish_pending_commit(mirror: &Mirror, store: &Path, last: Option<&mut State>) -> Result<()> {
    let Some((pending, made)) = PendingCommit::interrupted(&mirror.repo, store)? else { return Ok(()) };
    land::release(&mirror.repo.git_dir).context(|| "cannot release git's index")?;
    if let Some(id) = made {
        // If the user has committed since, their index has moved on.
        if mirror.repo.head()?.commit.as_ref() == Some(&id) {
            PendingCommit::update_index(&mirror.repo, &mirror.dir.join("empty"), &id)?;
        }
        let is_news = |state: &&mut State| {
            state.run == pending.run && state.last_commit.as_ref().is_none_or(|(_, known, _)| *known != id)
        };
        if let Some(state) = last.filter(is_news) {
            state.record_commit(&pending, id);
            state.write(store)?;
        }
    }
    PendingCommit::end(store)
}
