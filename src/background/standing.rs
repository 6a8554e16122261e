//! Where one project stands.

use std::fmt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;

use super::shift::{Phase, Role, Shift};
use super::{Entry, Launch, Name, Whereabouts};
use crate::config::graph::GraphSettings;
use crate::error::Result;
use crate::host::Host;
use crate::journal::{Cost, Features, Glance, Holder, Nameplate, Outcome, PlanKind, Store, Subject, Transcript};
use crate::plan::graph::{Graph, Tally};
use crate::plan::{Plan, Status};
use crate::workspace::{Project, ProjectPath};

/// A larger plan goes uncounted, so that it cannot hold up the rest.
const MAX_PLAN_BYTES: u64 = 256 << 10;

#[derive(Clone, Debug, Serialize)]
pub struct Standing {
    /// Unless it is registered, what the lane, the spec or the goal is called, or else the folder.
    pub name: String,
    pub registered: bool,
    pub path: PathBuf,
    pub folder: Whereabouts,
    pub state: State,
    /// Why it was refused, is being restarted, or cannot be read.
    pub problem: Option<String>,
    /// Of the process that does the run.
    pub pid: Option<i32>,
    pub supervisor_pid: Option<i32>,
    pub restarts: u32,
    pub command: Option<Launch>,
    pub run: Option<Glance>,
    pub tasks: Option<Tasks>,
    pub features: Option<Features>,
    /// Of a swarm or a batch.
    pub lanes: Vec<Standing>,
    #[serde(skip)]
    pub store: Store,
    /// That of the folder in which its run works. A goal or a spec may have one of its own.
    #[serde(skip)]
    pub(super) workspace: Store,
    #[serde(skip)]
    pub(super) shift: Option<Shift>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    NeverRun,
    Starting,
    Running,
    Stopping,
    Restarting,
    /// It has no outcome, and the next start resumes it.
    CutOff,
    NotStarted,
    GaveUp,
    Unreadable,
    /// With no journal of its own, as for a swarm.
    Ended,
    #[serde(untagged)]
    Outcome(Outcome),
}

/// Of a Markdown plan's must-haves.
#[derive(Clone, Debug, Serialize)]
pub struct Tasks {
    pub done: usize,
    pub total: usize,
    /// The agent picks its task, and this is the likeliest.
    pub first_open: Option<String>,
}

impl Standing {
    /// Looks back over this many iterations of the last run in `workspace`.
    pub(super) fn of_project(
        path: &Path,
        entry: Option<(&Name, &Entry)>,
        workspace: Option<&Path>,
        lanes: Vec<Self>,
        iterations: usize,
        host: &Host,
    ) -> Self {
        let mut it = Self { lanes, ..Self::blank(path, workspace.unwrap_or(path), host) };
        // Who is alive comes first: a run that ends in between then has its outcome, and does not look cut off.
        let supervisor = Role::Supervisor.holder(&it.store);
        let worker = Role::Worker.holder(&it.store).or(it.workspace.attendant());
        (it.pid, it.supervisor_pid) = (pid(worker).or(it.lanes.iter().find_map(|lane| lane.pid)), pid(supervisor));
        it.shift = Shift::read(&it.store);
        let glance = workspace.and_then(|_| Glance::each(&it.workspace, iterations).next());
        it.take_in(glance, workspace.unwrap_or(path));
        if let Some((name, entry)) = entry {
            (it.name, it.registered) = (name.to_string(), true);
            (it.folder, it.command) = (entry.folder.whereabouts(), entry.launch.clone());
        }
        it.settle(supervisor.is_some(), worker.is_some());
        it
    }

    /// One for each run that the command has had there, in order. A batch may have several in one workspace.
    pub(super) fn of_lanes(plate: &Nameplate, iterations: usize, host: &Host) -> Vec<Self> {
        let blank = Self::blank(&plate.project, &plate.project, host);
        let attendant = blank.store.attendant();
        let is_recent = |glance: &Result<Glance>| !glance.as_ref().is_ok_and(|it| it.updated < plate.invocation.time);
        let mut glances = Glance::each(&blank.store, iterations).take_while(is_recent);
        let lane = |glance, attendant: Option<Holder>| {
            let mut lane = Self { pid: pid(attendant), ..blank.clone() };
            lane.take_in(glance, &plate.project);
            lane.settle(false, attendant.is_some());
            lane
        };
        let mut last = lane(glances.next(), attendant);
        last.name = plate.lane.clone().unwrap_or(last.name);
        let mut lanes: Vec<_> = std::iter::once(last).chain(glances.map(|glance| lane(Some(glance), None))).collect();
        lanes.reverse();
        lanes
    }

    fn blank(path: &Path, workspace: &Path, host: &Host) -> Self {
        Self {
            name: path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned(),
            registered: false,
            path: path.to_owned(),
            folder: if path.is_dir() { Whereabouts::Present } else { Whereabouts::Missing },
            state: State::NeverRun,
            problem: None,
            pid: None,
            supervisor_pid: None,
            restarts: 0,
            command: None,
            run: None,
            tasks: None,
            features: None,
            lanes: Vec::new(),
            store: Store::for_project(path, host),
            workspace: Store::for_project(workspace, host),
            shift: None,
        }
    }

    fn take_in(&mut self, glance: Option<Result<Glance>>, workspace: &Path) {
        match glance.transpose() {
            Ok(run) => self.run = run,
            Err(error) => self.problem = Some(error.to_string()),
        }
        self.features = self.run.as_ref().and_then(|run| run.features);
        let Some(subject) = self.run.as_ref().and_then(|run| run.subject.as_ref()) else { return };
        self.tasks = Tasks::read(subject, workspace);
        subject.name.iter().for_each(|name| self.name.clone_from(name));
    }

    /// From the graph itself, which may have been edited since the last run, or have had none. An overview goes by the
    /// journals, since a graph can be large.
    pub fn count_features(&mut self) -> Result<()> {
        let subject = self.run.as_ref().and_then(|run| run.subject.as_ref()).filter(|it| it.kind == PlanKind::Graph);
        let named = subject.and_then(|subject| subject.plan.as_ref()).map(ProjectPath::as_path);
        let Ok(project) = Project::open(&self.path) else { return Ok(()) };
        let file = GraphSettings::file(&project, named)?;
        if project.exists(&file) {
            let Tally { verified, passed, blocked, total } = Graph::read(&project, &file)?.tally();
            self.features = Some(Features { verified, passed, blocked, total });
        }
        Ok(())
    }

    fn settle(&mut self, has_supervisor: bool, has_worker: bool) {
        let is_working = has_worker || self.lanes.iter().any(|lane| lane.state.is_alive());
        let updated = self.runs().map(|run| run.updated).max();
        // A foreground run may have come since.
        let shift = self.shift.as_ref().filter(|shift| has_supervisor || shift.noted >= updated.unwrap_or(shift.noted));
        self.restarts = shift.map_or(0, |shift| shift.restarts);
        let is_open = self.runs().any(|run| run.ending.is_none());
        let (state, problem) = match shift.map(|shift| &shift.phase) {
            _ if self.pid.is_some_and(|pid| self.workspace.is_stopping(pid)) => (State::Stopping, None),
            Some(Phase::Waiting { reason, .. }) if has_supervisor => (State::Restarting, Some(reason)),
            _ if is_working && (is_open || self.problem.is_some()) => (State::Running, None),
            _ if has_supervisor && updated >= shift.map(|shift| shift.began) => (State::Running, None),
            _ if is_working || has_supervisor => (State::Starting, None),
            _ if self.problem.is_some() => (State::Unreadable, None),
            Some(Phase::Refused { reason, .. }) => (State::NotStarted, Some(reason)),
            Some(Phase::GaveUp { reason }) => (State::GaveUp, Some(reason)),
            _ if is_open => (State::CutOff, None),
            _ => (
                self.outcome().map_or(if updated.is_some() { State::Ended } else { State::NeverRun }, State::Outcome),
                None,
            ),
        };
        (self.state, self.problem) = (state, problem.cloned().or(self.problem.take()));
    }

    /// Its own, or the one that all its lanes share.
    fn outcome(&self) -> Option<Outcome> {
        let mut outcomes = self.runs().filter_map(|run| Some(run.ending.as_ref()?.outcome));
        outcomes.next().filter(|first| self.run.is_some() || outcomes.all(|other| other == *first))
    }

    /// A worker prints to its project's, and so does a swarm. Any other run has only that of its workspace.
    pub fn transcript(&self) -> Transcript {
        let is_shifts = |shift: &Shift| self.workspace.nameplate().is_none_or(|it| it.invocation.time <= shift.began);
        Transcript::of(if self.shift.as_ref().is_some_and(is_shifts) { &self.store } else { &self.workspace })
    }

    pub fn with_lanes(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.lanes)
    }

    pub fn runs(&self) -> impl Iterator<Item = &Glance> {
        self.with_lanes().filter_map(|standing| standing.run.as_ref())
    }

    pub fn updated(&self) -> Option<Timestamp> {
        self.runs().map(|run| run.updated).chain(self.shift.as_ref().map(|shift| shift.noted)).max()
    }

    /// With no run of its own, that of all its lanes.
    pub fn cost(&self) -> Option<Cost> {
        self.run
            .as_ref()
            .map_or_else(|| self.runs().filter_map(|run| run.cost).reduce(std::ops::Add::add), |run| run.cost)
    }

    /// Whether an agent has been set to work since then, so that nothing in the set-up stands in the way.
    pub fn has_worked_since(&self, time: Timestamp) -> bool {
        self.runs().any(|run| run.worked >= Some(time))
    }

    pub(super) fn exit_code_since(&self, time: Timestamp) -> Option<u8> {
        Some(self.run.as_ref().filter(|run| run.updated >= time)?.ending.as_ref()?.exit_code)
    }
}

fn pid(holder: Option<Holder>) -> Option<i32> {
    Some(holder?.pid?.as_raw_pid())
}

impl Tasks {
    fn read(subject: &Subject, workspace: &Path) -> Option<Self> {
        let path = subject.plan.as_ref().filter(|_| subject.kind == PlanKind::Markdown)?;
        let plan = Plan::parse(&Project::open(workspace).ok()?.read_text(path, MAX_PLAN_BYTES).ok()??);
        let open = plan.must_haves().filter(|task| !matches!(task.status, Status::Done | Status::Blocked));
        let tasks = Self {
            done: plan.must_haves().filter(|task| task.status == Status::Done).count(),
            total: plan.must_haves().count(),
            first_open: open.min_by_key(|task| task.status != Status::InProgress).map(|task| task.title.clone()),
        };
        (tasks.total > 0).then_some(tasks)
    }
}

impl State {
    pub fn is_alive(self) -> bool {
        matches!(self, Self::Starting | Self::Running | Self::Stopping | Self::Restarting)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
