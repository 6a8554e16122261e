//! Starting a run, or picking one up after a crash.

use std::fs;
use std::path::{Path, PathBuf};

use super::autorun::Unseen;
use super::camera::Camera;
use super::commit::{CommitStyle, Committer};
use super::git::Git;
use super::land::{self, Landing};
use super::mirror::Mirror;
use super::ownership::Ownership;
use super::patterns::Patterns;
use super::private_git::{History, PrivateGit, ever_held, holds_content};
use super::project::if_present;
use super::quarantine::{Quarantine, git_inputs, owns};
use super::repo::{Repo, Tracked, expand};
use super::rules::StartRules;
use super::run::{State, is_secret};
use super::stage::Stager;
use super::{Author, Project, ProjectPath, SetAside, Snapshots, Turn, Workspace, baseline, manifest, tree, worktree};
use crate::error::{Context, Error, Result};
use crate::host::Host;

#[derive(Clone, Debug)]
pub struct Options {
    /// This project's own folder in the state directory.
    pub store: PathBuf,
    /// The run's id. If it is the id of the store's last run, that run is resumed, under the rules that it began with.
    pub run: String,
    pub sandboxed: bool,
    /// Whether the run will commit.
    pub commit: bool,
    pub commit_style: CommitStyle,
    /// Always in snapshots, even when git ignores it.
    pub plan: Option<ProjectPath>,
    /// Paths that the agent may not change, such as wgm's config and the ledger.
    pub protected: Vec<ProjectPath>,
    /// The same, as the user wrote them in `protect:`.
    pub protected_globs: Vec<String>,
    /// Hidden and protected. Leave it out for a mode that writes them.
    pub holdouts: Option<ProjectPath>,
    /// Globs of ignored `.env*` files that are not to be hidden.
    pub reveal: Vec<String>,
    /// Files or folders of wgm's own beyond the usual ones, such as a ledger at a custom path.
    pub runner_files: Vec<ProjectPath>,
    /// A lane's copies of its parent's files and folders. They may differ from HEAD, and no commit holds them.
    pub carried: Vec<ProjectPath>,
    /// How many bytes older snapshots may take, beyond the run's first and latest.
    pub store_limit: u64,
}

impl Options {
    /// Sandboxed, with nothing else turned on.
    pub fn new(store: impl Into<PathBuf>, run: impl Into<String>) -> Self {
        Self {
            store: store.into(),
            run: run.into(),
            sandboxed: true,
            commit: false,
            commit_style: CommitStyle::Declared,
            plan: None,
            protected: Vec::new(),
            protected_globs: Vec::new(),
            holdouts: None,
            reveal: Vec::new(),
            runner_files: Vec::new(),
            carried: Vec::new(),
            store_limit: 2 << 30,
        }
    }
}

/// What the user should be told at the start.
#[derive(Clone, Debug, Default)]
pub struct Opened {
    /// Too large to save, or unreadable: `wgm undo` cannot bring these back.
    pub unsaved: Vec<ProjectPath>,
    /// What the agent of a killed run had left armed. See [`Turn::set_aside`].
    pub set_aside: Vec<SetAside>,
    /// For a resumed run, what changed between its last snapshot and now.
    pub interrupted: Option<Turn>,
}

impl Snapshots {
    /// Sets aside what the agent of a killed run has left armed. This comes before any git command, which would trust a
    /// `.git` that the agent had made.
    pub fn disarm(&mut self) -> Result<Vec<SetAside>> {
        self.objects.borrow_from(&[]);
        match State::read(&self.dir) {
            Some(State { quarantine: Some(mut quarantine), start, .. }) => {
                quarantine.last_look(&mut Camera::after(self, start)?, self)
            }
            _ => Ok(Vec::new()),
        }
    }
}

impl Workspace {
    /// Takes the first snapshot. The caller holds the project's lock, and no earlier run's container is running.
    pub fn open(host: &Host, options: &Options) -> Result<(Self, Opened)> {
        let mut snapshots = Snapshots::open(host, &options.store)?;
        let holdouts =
            options.holdouts.as_ref().map(|path| snapshots.project.real(path).unwrap_or_else(|| path.clone()));
        snapshots.project = snapshots.project.with_holdouts(holdouts.clone());
        snapshots.secret = holdouts;
        let project = snapshots.project.clone();
        let mut opened = Opened { set_aside: snapshots.disarm()?, ..Opened::default() };

        let earlier = State::read(&snapshots.dir);
        snapshots.wind_forward()?;
        let (added, mut secrets) =
            earlier.as_ref().map(|state| (state.added, state.secrets.clone())).unwrap_or_default();
        let mut resumed = earlier.filter(|state| state.run == options.run);

        let git = Git::new(host, options.sandboxed.then_some(project.root()));
        let repo = Repo::discover(&git, project.root())?;
        let work = fresh_work_folder(&snapshots.dir)?;
        let mut mirrors = Vec::from_iter(repo.clone().map(|repo| Mirror::new(repo, work.join("0"))).transpose()?);
        let mut runner_files = options.runner_files.clone();
        runner_files.extend(ProjectPath::from_user(project.root(), &snapshots.dir));
        let mut lanes = repo.as_ref().map(|repo| worktree::strays(repo, &project)).unwrap_or_default();
        runner_files.extend(lanes.clone());
        lanes.push(ProjectPath::fixed(worktree::WORKTREES));
        let (mut tracked, mut inputs) = (Tracked::default(), Vec::new());
        if let Some(mirror) = mirrors.first() {
            finish_landing(mirror, &snapshots.dir, resumed.as_mut())?;
            mirror.repo.exclude(&runner_files)?;
            snapshots.objects.borrow_from(&mirror.repo.object_dirs());
            tracked = mirror.repo.tracked()?;
            inputs = if options.sandboxed { git_inputs(&mirror.repo, &project, &host.home) } else { Vec::new() };
        }

        let mut camera = match &resumed {
            Some(state) => Camera::after(&snapshots, state.start)?,
            None => Camera::new(start_rules(host, options, &project, repo.as_ref(), &inputs, runner_files))?,
        };
        camera.track(tracked.files.iter().chain(&tracked.submodules).cloned());
        camera.walk(&snapshots)?;
        let is_resumed = resumed.is_some();
        let mut state = match resumed {
            Some(state) => state,
            None => {
                let saved = camera.save_ignored(&snapshots)?;
                let saved_paths = saved.files.into_iter().map(|file| file.path);
                secrets.extend(saved_paths.chain(options.carried.clone()).filter(is_secret));
                secrets.retain(|path| project.exists(path) && !tracked.files.contains(path));
                opened.unsaved = saved.left_out;
                let start = camera.keep(&snapshots)?;
                manifest::all(&project).iter().try_for_each(|stale| project.remove(stale).map(drop))?;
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
        state.quarantine = options.sandboxed.then(|| Quarantine::new(&project, &camera.seen.repositories, &inputs));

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
                baseline::check(committer, mirror, &snapshots, &camera, &tracked)?;
            }
        }

        let reveal = Patterns::new(Vec::new(), &options.reveal)?;
        let store_limit = options.store_limit;
        let unseen = Unseen::among(&project, &camera.seen.skipped);
        let mut workspace = Self {
            snapshots,
            camera,
            state,
            mirrors,
            private: Vec::new(),
            committer,
            reveal,
            lanes,
            unseen,
            store_limit,
        };
        if options.sandboxed {
            workspace.prepare_private_git(&git, &work)?;
        }
        match is_resumed {
            true => opened.interrupted = Some(workspace.catch_up()?),
            false => workspace.save()?,
        }
        Ok((workspace, opened))
    }

    /// What was there to be fenced can only have been changed by the operator, who may well do so after a crash.
    fn catch_up(&mut self) -> Result<Turn> {
        let (before, now) = (self.snapshots.record(self.state.latest)?.tree, self.camera.record.tree);
        let was_fenced = |path: &ProjectPath| {
            self.camera.rules.protected.covers(path)
                && tree::find(&self.snapshots.objects, before, path).is_ok_and(|found| found.is_some())
        };
        let changed = self.snapshots.deltas(before, now)?.into_iter().map(|delta| delta.path);
        let fenced: Vec<_> = changed.filter(|path| path.ancestors().any(|above| was_fenced(&above))).collect();
        self.observe_with(Author::Agent, &|path| fenced.contains(path))
    }

    fn prepare_private_git(&mut self, git: &Git, work: &Path) -> Result<()> {
        let project = self.project().clone();
        if let Some(mirror) = self.mirrors.first() {
            let rules = self.camera.rules.start.outer.iter().map(|(_, text)| format!("{text}\n")).collect();
            let history = self.history(mirror)?;
            self.private.push(PrivateGit::new(mirror, history, rules)?);
        }
        // A submodule's `.git` is a file that points into the real git directory, which the sandbox does not have.
        let pointers =
            self.camera.seen.repositories.iter().filter(|path| path.file_name() == ".git" && !project.is_dir(path));
        for folder in pointers.filter_map(ProjectPath::parent) {
            let holdouts = self.snapshots.secret.clone();
            let (absolute, main) = (project.absolute(&folder), self.mirrors.first().map(|main| &main.repo));
            let repo =
                Repo::discover(git, &absolute).ok().flatten().filter(|repo| owns(repo, &absolute, main, &project));
            let Some(repo) = repo.filter(|_| !holdouts.as_ref().is_some_and(|holdouts| folder.starts_with(holdouts)))
            else {
                continue;
            };
            let mirror = Mirror::new(repo, work.join(self.mirrors.len().to_string()))?;
            let inside = |path: &ProjectPath| path.as_path().strip_prefix(&folder).ok().and_then(ProjectPath::new);
            let mut hidden: Vec<_> = self.secrets().iter().chain(&holdouts).filter_map(inside).collect();
            let mut withhold = holdouts.is_some_and(|holdouts| holdouts.starts_with(&folder));
            // A worktree of the project's own repository has the same objects.
            if let Some(main) = self.mirrors.first().filter(|main| main.repo.common_dir == mirror.repo.common_dir)
                && let History::Withheld { hidden: also } = self.history(main)?
            {
                hidden.extend(also.iter().map(|path| main.repo.to_top(path)));
                withhold = true;
            }
            withhold = withhold || ever_held(&mirror, &hidden)?;
            let history = if withhold { History::Withheld { hidden } } else { History::Borrowed };
            self.private.push(PrivateGit::new(&mirror, history, String::new())?);
            self.mirrors.push(mirror);
        }
        self.private
            .iter_mut()
            .zip(&mut self.mirrors)
            .try_for_each(|(private, mirror)| private.prepare(mirror).map(drop))
    }

    /// Holdouts that git does not ignore can be committed at any moment, so they count as if they had been.
    fn history(&self, mirror: &Mirror) -> Result<History> {
        let holdouts = self.snapshots.secret.as_ref();
        let hidden: Vec<_> = self.secrets().into_iter().chain(holdouts.cloned()).collect();
        // From a subdirectory, the objects would show the rest of the repository.
        let mut withhold = mirror.repo.prefix.is_some() || ever_held(mirror, &hidden)?;
        if let Some(holdouts) = holdouts {
            let ignored: Vec<_> =
                self.camera.seen.ignored.iter().filter(|path| path.starts_with(holdouts)).cloned().collect();
            withhold = withhold
                || self.camera.rules.tracks_under(holdouts)
                || holds_content(mirror, self.project(), &ignored)?;
        }
        Ok(if withhold { History::Withheld { hidden } } else { History::Borrowed })
    }
}

/// A name of its own keeps this run clear of any git that outlived the last one.
fn fresh_work_folder(store: &Path) -> Result<PathBuf> {
    let all = store.join("work");
    // Such a git can make this fail, and the next run then removes what is left.
    drop(if_present(fs::remove_dir_all(&all)));
    let work = all.join(format!("{:08x}", fastrand::u32(..)));
    fs::create_dir_all(&work).context(|| format!("cannot create {}", work.display()))?;
    Ok(work)
}

fn finish_landing(mirror: &Mirror, store: &Path, resumed: Option<&mut State>) -> Result<()> {
    let Some((landing, made)) = Landing::interrupted(&mirror.repo, store)? else { return Ok(()) };
    land::release(&mirror.repo.git_dir).context(|| "cannot release git's index")?;
    if let Some(id) = made {
        // If the user has committed since, their index has moved on.
        if mirror.repo.head()?.commit.as_ref() == Some(&id) {
            Landing::update_index(&mirror.repo, &mirror.dir.join("empty"), &id)?;
        }
        let is_news = |state: &&mut State| {
            state.run == landing.run && state.last_commit.as_ref().is_none_or(|(_, known, _)| *known != id)
        };
        if let Some(state) = resumed.filter(is_news) {
            state.landed(&landing, id);
            state.write(store)?;
        }
    }
    Landing::end(store)
}

fn start_rules(
    host: &Host,
    options: &Options,
    project: &Project,
    repo: Option<&Repo>,
    git_inputs: &[ProjectPath],
    runner_files: Vec<ProjectPath>,
) -> StartRules {
    let mut outer = Vec::new();
    if let Some(repo) = repo {
        let config_home = host.var("XDG_CONFIG_HOME").map_or_else(|| host.home.join(".config"), PathBuf::from);
        let global = repo
            .setting("core.excludesfile")
            .map_or_else(|| config_home.join("git/ignore"), |path| expand(path, &repo.top, &host.home));
        let whole_repo = [global, repo.common_dir.join("info/exclude")].map(|file| (repo.prefix.clone(), file));
        let above = repo.files_above(".gitignore").into_iter().map(|(prefix, file)| (Some(prefix), file));
        let files = whole_repo.into_iter().chain(above).filter(|(_, file)| file.is_file());
        outer.extend(
            files.filter_map(|(prefix, file)| Some((prefix, String::from_utf8_lossy(&fs::read(file).ok()?).into()))),
        );
    }
    // A symlink cannot be mounted, so both the link and what it leads to are protected.
    let named = Patterns::new(options.protected.clone(), &options.protected_globs)
        .map(|patterns| patterns.literals)
        .unwrap_or_default();
    let mut protected_paths = Vec::new();
    for path in named.iter().chain(&options.holdouts).chain(git_inputs) {
        protected_paths.extend(
            path.ancestors()
                .filter(|above| above == path || project.inspect(above).is_some_and(|found| found.is_symlink())),
        );
        protected_paths.extend(project.real(path).filter(|real| real != path));
    }
    let plan = options.plan.as_ref().map(|plan| project.real(plan).unwrap_or_else(|| plan.clone()));
    StartRules {
        outer,
        inner: Default::default(),
        plan,
        protected_paths,
        protected_globs: options.protected_globs.clone(),
        runner_files,
    }
}
