//! Every project that wgm knows of: the registered ones, and those that have only ever run in the foreground.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};

use super::{ProjectStatus, Registry};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::{ProjectInfo, Store};
use crate::text::first_of;

/// For how long a project with no name stays in the overview after its last event.
const RECENT: SignedDuration = SignedDuration::from_hours(7 * 24);

/// The projects that wgm knew of at one moment, in which they are looked up by name or by path.
pub struct ProjectIndex<'a> {
    host: &'a Host,
    pub registry: Registry,
    /// What each store says about its project and about the command of its last run.
    infos: Vec<ProjectInfo>,
}

impl<'a> ProjectIndex<'a> {
    /// Reads the registry and each store's [`ProjectInfo`]. It reads no journal yet.
    pub fn take(host: &'a Host) -> Result<Self> {
        let mut infos: Vec<_> = Store::all(host).filter_map(|store| store.project_info()).collect();
        // So that lane 10 comes after lane 9.
        infos.sort_by_cached_key(|info| (info.project.as_os_str().len(), info.project.clone()));
        Ok(Self { host, registry: Registry::read(host)?, infos })
    }

    /// Reads the status of the last command that was given in this folder or that worked in it, and of any other that
    /// is still going. It looks back over this many iterations.
    pub fn project_status(&self, path: &Path, iterations: usize) -> ProjectStatus {
        let infos = self.infos.iter().filter(|info| info.project == path || info.invocation.folder == path);
        let latest = infos.clone().map(|info| info.invocation.time).max();
        let is_going = |info: &ProjectInfo| Store::for_project(&info.project, self.host).attendant().is_some();
        let mut current: Vec<_> = infos.filter(|it| Some(it.invocation.time) == latest || is_going(it)).collect();
        let is_lane = |info: &ProjectInfo| info.lane.is_some() && info.invocation.folder == path;
        let own = current.iter().position(|info| !is_lane(info)).map(|at| current.remove(at).project.as_path());
        let lanes = current.iter().flat_map(|info| ProjectStatus::of_lanes(info, iterations, self.host)).collect();
        let workspace = if own.is_none() && current.is_empty() { Some(path) } else { own };
        ProjectStatus::of_project(path, self.registry.at(path), workspace, lanes, iterations, self.host)
    }

    /// Returns the folder in which the last single run that was started in this one works, as a spec or a goal has its
    /// own.
    pub fn workspace_of(&self, path: &Path) -> PathBuf {
        let is_own =
            |info: &&ProjectInfo| info.project == path || info.invocation.folder == path && info.lane.is_none();
        let latest = self.infos.iter().filter(is_own).max_by_key(|info| info.invocation.time);
        latest.map_or(path, |info| &info.project).to_owned()
    }

    /// Returns the other folders whose last run was started in this one, whenever that was.
    pub fn started_in(&self, path: &Path) -> impl Iterator<Item = &Path> {
        let here = self.infos.iter().filter(move |info| info.invocation.folder == path && info.project != path);
        here.map(|info| info.project.as_path())
    }

    /// Returns the registered folders, and those in which a run was started.
    pub fn projects(&self) -> BTreeSet<&PathBuf> {
        let registered = self.registry.projects.values().map(|entry| &entry.folder.path);
        registered.chain(self.infos.iter().map(|info| &info.invocation.folder)).collect()
    }

    /// Reads the status of each project that is registered, running, in trouble or recent, sorted by name.
    pub fn overview(&self) -> Vec<ProjectStatus> {
        let recently = Timestamp::now().checked_sub(RECENT).ok();
        let is_shown = |it: &ProjectStatus| {
            it.registered || it.state.is_alive() || it.problem.is_some() || it.updated() > recently
        };
        let mut all: Vec<_> =
            self.projects().into_iter().map(|path| self.project_status(path, 1)).filter(is_shown).collect();
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all
    }

    /// Returns the folder that `NAME|PATH` means, which may no longer exist. With no target it is the current one.
    pub fn locate(&self, target: Option<&str>) -> Result<PathBuf> {
        let Some(target) = target else { return Ok(self.host.cwd.clone()) };
        let as_path = self.host.cwd.join(target);
        let as_path = as_path.canonicalize().unwrap_or_else(|_| as_path.components().collect());
        if target.contains('/') || target.starts_with('.') {
            return Ok(as_path);
        }
        if let Some((_, entry)) = self.registry.projects.iter().find(|(name, _)| name.as_str() == target) {
            return Ok(entry.folder.path.clone());
        }
        if !target.is_empty() && as_path.is_dir() {
            return Ok(as_path);
        }
        let overview = self.overview();
        let all = overview.iter().flat_map(ProjectStatus::with_lanes);
        let paths = Vec::from_iter(BTreeSet::from_iter(all.filter(|it| it.name == target).map(|it| it.path.as_path())));
        match paths[..] {
            [path] => Ok(path.to_owned()),
            [] => {
                let names: Vec<_> = overview.iter().map(|project| &project.name).collect();
                let known = if names.is_empty() { "none".to_owned() } else { first_of(&names, 12, ", ") };
                Err(Error::config(format!("no project is called `{target}`"))
                    .hint(format!("Give a path, or one of the names that `wgm status` shows: {known}.")))
            }
            _ => {
                let paths: Vec<_> = paths.iter().map(|path| path.display()).collect();
                Err(Error::config(format!("several projects are called `{target}`: {}", first_of(&paths, 12, ", ")))
                    .hint("Give the path of one."))
            }
        }
    }

    /// Returns a hash that changes whenever `shown` may have. It costs only a few system calls for each project.
    pub fn fingerprint(host: &Host, shown: &[ProjectStatus]) -> u64 {
        let mut hasher = DefaultHasher::new();
        let stamp = |path: &Path| path.metadata().ok().map(|file| (file.modified().ok(), file.len()));
        stamp(&Registry::path(host)).hash(&mut hasher);
        for store in Store::all(host) {
            stamp(store.folder()).hash(&mut hasher);
        }
        for project_status in shown.iter().flat_map(ProjectStatus::with_lanes) {
            project_status.path.is_dir().hash(&mut hasher);
            if project_status.state.is_alive() {
                let store = &project_status.workspace;
                store.current_run().map(|run| stamp(&store.path(run))).hash(&mut hasher);
                project_status.processes().count().hash(&mut hasher);
            }
        }
        hasher.finish()
    }
}
