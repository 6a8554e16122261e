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

pub struct ProjectIndex<'a> {
    host: &'a Host,
    pub registry: Registry,
    plates: Vec<ProjectInfo>,
}

impl<'a> ProjectIndex<'a> {
    /// Reads no journal yet.
    pub fn take(host: &'a Host) -> Result<Self> {
        let mut plates: Vec<_> = Store::all(host).filter_map(|store| store.project_info()).collect();
        // So that lane 10 comes after lane 9.
        plates.sort_by_cached_key(|plate| (plate.project.as_os_str().len(), plate.project.clone()));
        Ok(Self { host, registry: Registry::read(host)?, plates })
    }

    /// Of the last command that was given in this folder or that worked in it, and of any other that is still going.
    /// It looks back over this many iterations.
    pub fn project_status(&self, path: &Path, iterations: usize) -> ProjectStatus {
        let plates = self.plates.iter().filter(|plate| plate.project == path || plate.invocation.folder == path);
        let latest = plates.clone().map(|plate| plate.invocation.time).max();
        let is_going = |plate: &ProjectInfo| Store::for_project(&plate.project, self.host).attendant().is_some();
        let mut current: Vec<_> = plates.filter(|it| Some(it.invocation.time) == latest || is_going(it)).collect();
        let is_lane = |plate: &ProjectInfo| plate.lane.is_some() && plate.invocation.folder == path;
        let own = current.iter().position(|plate| !is_lane(plate)).map(|at| current.remove(at).project.as_path());
        let lanes = current.iter().flat_map(|plate| ProjectStatus::of_lanes(plate, iterations, self.host)).collect();
        let workspace = own.or(current.is_empty().then_some(path));
        ProjectStatus::of_project(path, self.registry.at(path), workspace, lanes, iterations, self.host)
    }

    /// The folder in which the last single run that was started in this one works, as a spec or a goal has its own.
    pub fn workspace_of(&self, path: &Path) -> PathBuf {
        let is_own =
            |plate: &&ProjectInfo| plate.project == path || plate.invocation.folder == path && plate.lane.is_none();
        let latest = self.plates.iter().filter(is_own).max_by_key(|plate| plate.invocation.time);
        latest.map_or(path, |plate| &plate.project).to_owned()
    }

    /// The other folders whose last run was started in this one, whenever that was.
    pub fn started_in(&self, path: &Path) -> impl Iterator<Item = &Path> {
        let here = self.plates.iter().filter(move |plate| plate.invocation.folder == path && plate.project != path);
        here.map(|plate| plate.project.as_path())
    }

    /// The registered folders, and those in which a run was started.
    pub fn projects(&self) -> BTreeSet<&PathBuf> {
        let registered = self.registry.projects.values().map(|entry| &entry.folder.path);
        registered.chain(self.plates.iter().map(|plate| &plate.invocation.folder)).collect()
    }

    /// The registered projects and the recent ones, by name.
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

    /// The folder that `NAME|PATH` means, which may no longer exist. With none it is the current one.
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

    /// Changes whenever `shown` may have, and costs only a few system calls for each project.
    pub fn pulse(host: &Host, shown: &[ProjectStatus]) -> u64 {
        let mut hasher = DefaultHasher::new();
        let stamp = |path: &Path| path.metadata().ok().map(|file| (file.modified().ok(), file.len()));
        stamp(&Registry::path(host)).hash(&mut hasher);
        Store::all(host).for_each(|store| stamp(store.folder()).hash(&mut hasher));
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
