//! What a lane gets from the parent: its settings, and the files that HEAD may lack.

use std::path::Path;

use super::layout::{Stream, make_real_folder};
use crate::config::{Location, Settings};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::Store;
use crate::runner::lanes::outputs::{self, named_for};
use crate::runner::{Environment, checked_mounts};
use crate::sandbox::Mount;
use crate::ui::Console;
use crate::workspace::worktree::Trunk;
use crate::workspace::{Project, ProjectPath};

/// Agents keep their lessons in this file. Each lane gets a copy, and its additions go back to the parent.
pub const MEMORIES: &str = ".wgm/memories.md";
/// The parent keeps each lane's log, final plan and traces in this folder.
pub const LOGS: &str = ".wgm/swarm-logs";
const LEDGERS: &str = ".wgm/metrics";
const USUAL_LEDGER: &str = ".wgm/metrics.tsv";
/// A plan under `.wgm/` relies on these files, so lanes get copies of those that git does not track.
const NOTES: [&str; 3] = [".wgm/specs", ".wgm/AGENTS.md", ".wgm/genes.md"];
const SHARE: &str = include_str!("share.md");

/// Gives each lane's worktree its settings, and the parent's files that a checkout would lack.
pub struct WorktreeTemplate<'a> {
    /// This is the parent's repository.
    pub trunk: &'a Trunk,
    /// These are the parent's settings, with the changes that hold for every lane.
    pub settings: Settings,
    /// This is the plan's path, with symlinks resolved.
    pub plan: ProjectPath,
    host: &'a Host,
    copied: Vec<ProjectPath>,
    /// Each lane gets these empty, as a sandbox would see them. Its history is then withheld where it holds one.
    hidden: Vec<ProjectPath>,
}

impl<'a> WorktreeTemplate<'a> {
    /// Works out which of the parent's files each lane gets a copy of, and which it gets empty.
    pub fn new(trunk: &'a Trunk, settings: &Settings, plan: &ProjectPath, host: &'a Host) -> Result<Self> {
        let (hidden, mut copied) = trunk.secrets(Store::of(host).folder(), &settings.sandbox.reveal)?;
        copied.extend([plan.clone(), ProjectPath::fixed(MEMORIES)].into_iter().chain(settings.config_files.clone()));
        if let Some(holdouts) = settings.scenarios.as_ref().and_then(Location::in_project) {
            copied.push(holdouts.clone());
        }
        for note in NOTES.map(ProjectPath::fixed).into_iter().filter(|note| trunk.project().exists(note)) {
            if !trunk.tracks(&note)? {
                copied.push(note);
            }
        }
        copied.extend(copied.clone().iter().map(|path| trunk.real(path)));
        copied.sort();
        copied.dedup();
        let mut settings = settings.clone();
        settings.config_files.extend(trunk.git_inputs());
        Ok(Self { trunk, settings, plan: trunk.real(plan), host, copied, hidden })
    }

    /// Has the lanes use the image that was built from the project's own recipe. Its tag depends on the project's path,
    /// so they must take it by name.
    pub fn share_image(&mut self, environment: &Environment) {
        let sandbox = &mut self.settings.sandbox;
        if sandbox.image.is_none() && sandbox.build.is_some() {
            sandbox.image = environment
                .toolchains
                .as_ref()
                .map(|toolchains| toolchains.build_env().container_env.image.name.clone());
        }
    }

    /// Returns the paths that a lane gets from the parent and not from git, whether as copies or empty.
    pub fn carried(&self) -> Vec<ProjectPath> {
        [&self.copied[..], &self.hidden].concat()
    }

    /// Returns whether `path` is one of [`Self::carried`], or lies under one.
    pub fn is_carried(&self, path: &ProjectPath) -> bool {
        self.copied.iter().chain(&self.hidden).any(|carried| path.starts_with(carried))
    }

    /// Returns `paths` without those that are carried.
    pub fn not_carried(&self, mut paths: Vec<ProjectPath>) -> Vec<ProjectPath> {
        paths.retain(|path| !self.is_carried(path));
        paths
    }

    /// Returns whether there is a gate or a scored holdout to check a merge with.
    pub fn has_checks(&self) -> bool {
        !self.settings.gates.is_empty() || self.settings.scored_holdouts().is_some()
    }

    /// Returns the holdouts' folder with symlinks resolved, if it lies in the project.
    pub fn holdouts(&self) -> Option<ProjectPath> {
        self.settings.scenarios.as_ref().and_then(Location::in_project).map(|path| self.trunk.real(path))
    }

    /// Refuses a mount that would show a lane the other lanes or the parent's hidden files, or let it write to the
    /// parent. The parent's guards are mounts too, and no lane has those.
    pub fn check_mounts(&self, worktrees: &Path) -> Result<()> {
        let parent = self.trunk.project();
        let holdouts = self.holdouts();
        let private = self.hidden.iter().chain(&holdouts).map(|path| parent.absolute(path));
        let private: Vec<_> = private.chain([parent.root().join(".git"), worktrees.to_owned()]).collect();
        for Mount { source, read_only, .. } in checked_mounts(&self.settings, self.host)? {
            let (why, hint) = if private.iter().any(|path| path.starts_with(&source) || source.starts_with(path)) {
                ("it would show each lane the others, or what is hidden in the project", "Mount a narrower folder.")
            } else if source.starts_with(parent.root()) && !read_only {
                ("it would let each lane write to the project", "Add :ro to the mount.")
            } else {
                continue;
            };
            return Err(Error::config(format!("a swarm cannot mount {}: {why}", source.display())).hint(hint));
        }
        Ok(())
    }

    /// Returns the host as the lane in this worktree sees it.
    pub fn host_in(&self, worktree: &Path) -> Host {
        let mut host = Host { cwd: self.trunk.project_in(worktree), ..self.host.clone() };
        // A run takes no program from its own project, where an agent can write, but it knows nothing of the parent.
        if self.settings.sandbox.enabled {
            let folders = std::env::split_paths(self.host.var("PATH").unwrap_or_default());
            let moved = folders.map(|folder| self.moved(&folder, &host).unwrap_or(folder));
            let path = std::env::join_paths(moved).unwrap_or_default();
            host.vars.insert("PATH".into(), path);
        }
        host
    }

    /// Maps an absolute path in the parent to the same place in a lane.
    fn moved(&self, path: &Path, lane: &Host) -> Option<std::path::PathBuf> {
        let inside = ProjectPath::from_user(&self.host.cwd, path)?;
        if path.is_absolute() { Some(lane.cwd.join(inside)) } else { None }
    }

    /// Returns the settings with each folder that is mounted inside the parent mounted inside the lane instead.
    pub fn settings_in(&self, lane: &Host) -> Settings {
        let mut settings = self.settings.clone();
        for mount in settings.sandbox.mounts.iter_mut().filter(|mount| mount.source.is_dir()) {
            if let Some(moved) = self.moved(&mount.target, lane) {
                mount.target = moved;
            }
        }
        settings
    }

    /// Returns the settings for one stream: with its task in the request, and its ledger, report and traces outside its
    /// worktree.
    pub fn settings_for(&self, stream: &Stream, lane: &Host) -> Result<Settings> {
        let mut settings = self.settings_in(lane);
        let name = &stream.name;
        if let Some(task) = &stream.task {
            let parts = [settings.request.as_deref(), Some(task), Some(SHARE.trim_end())];
            settings.request = Some(parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n"));
        }
        settings.parent_task = Some(stream.task.clone().unwrap_or_else(|| format!("stream-{}", stream.number)));
        settings.metrics = match settings.metrics.take() {
            Some(Location::Project(path)) if path == ProjectPath::fixed(USUAL_LEDGER) => {
                Some(self.in_parent(&file(LEDGERS, &format!("{name}.tsv"))?)?)
            }
            Some(Location::Project(path)) => Some(self.in_parent(&path)?),
            other => other,
        };
        outputs::redirect(&mut settings.observers, |location| match location {
            Location::Project(path) => self.in_parent(&file(LOGS, &named_for(name, path.as_path()))?),
            Location::Outside(path) => Ok(Location::Outside(path.with_file_name(named_for(name, path)))),
        })?;
        Ok(settings)
    }

    /// Returns a file of the parent's as a lane must name it. Creating it here proves that no symlink leads elsewhere.
    fn in_parent(&self, path: &ProjectPath) -> Result<Location> {
        let parent = self.trunk.project();
        parent.append(path, "")?;
        Ok(Location::Outside(parent.absolute(path)))
    }

    /// Opens a console that appends to the named lane's log in the parent.
    pub fn log(&self, name: &str) -> Result<Console> {
        outputs::log(&self.in_parent(&file(LOGS, &format!("{name}.log"))?)?.absolute(&self.host.cwd))
    }

    /// Gives a worktree the files of `commit`, and then the parent's.
    pub fn furnish(&self, worktree: &Path, commit: &str) -> Result<()> {
        self.trunk.check_out(worktree, commit)?;
        let host = self.host_in(worktree);
        let lane = Project::open(&host.cwd)?;
        self.trunk.carry(&self.copied, &lane)?;
        for path in &self.hidden {
            lane.write(path, "")?;
        }
        // An engine would create these as root.
        let mounts = self.settings_in(&host).sandbox.mounts;
        for mount in &mounts {
            if let Ok(inside) = mount.target.strip_prefix(&host.cwd)
                && let Some(point) = ProjectPath::new(inside)
            {
                make_real_folder(&lane, &point)?;
            }
        }
        Ok(())
    }
}

/// Returns where the parent keeps a lane's plan as it ended.
pub fn final_plan(stream: &Stream) -> Result<ProjectPath> {
    file(LOGS, &format!("{}.plan.md", stream.name))
}

fn file(folder: &str, name: &str) -> Result<ProjectPath> {
    ProjectPath::new(Path::new(folder).join(name)).ok_or_else(|| Error::config(format!("{name:?} is no file name")))
}
