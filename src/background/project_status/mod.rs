//! Where one project stands.

mod progress;
mod state;

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;

use self::progress::Tasks;
pub use self::state::State;
use super::supervisor_state::{ProcessRole, SupervisorState};
use super::{Entry, Launch, Name, Whereabouts};
use crate::error::Result;
use crate::host::Host;
use crate::journal::{Cost, Features, Holder, ProjectInfo, StatusSummary, Store, Transcript};

/// Where a project or a lane stands, from its processes, its journals and the registry. `wgm status --json` prints it.
#[derive(Clone, Debug, Serialize)]
pub struct ProjectStatus {
    /// The registered name. Without one, it is what the lane, the spec or the goal is called, or else the folder.
    pub name: String,
    /// Whether the project has an entry in the registry.
    pub registered: bool,
    pub path: PathBuf,
    /// Whether the project's folder is still at `path`.
    pub folder: Whereabouts,
    pub state: State,
    /// Why it was refused, is being restarted, or cannot be read.
    pub problem: Option<String>,
    /// The id of the process that does the run.
    pub pid: Option<i32>,
    pub supervisor_pid: Option<i32>,
    /// How many times the supervisor has started another worker.
    pub restarts: u32,
    /// The command with which it was last started in the background.
    pub command: Option<Launch>,
    /// The last run. A swarm or a batch has none of its own.
    pub run: Option<StatusSummary>,
    pub tasks: Option<Tasks>,
    pub features: Option<Features>,
    /// The lanes, if the last command was a swarm or a batch.
    pub lanes: Vec<ProjectStatus>,
    /// How many lanes the command that started it has, whether or not they began.
    #[serde(skip)]
    planned_lanes: usize,
    /// The store of the folder at `path`.
    #[serde(skip)]
    pub store: Store,
    /// The store of the folder in which its run works. A goal or a spec may have a folder of its own.
    #[serde(skip)]
    pub(super) workspace: Store,
    #[serde(skip)]
    pub(super) supervisor_state: Option<SupervisorState>,
}

impl ProjectStatus {
    /// Reads the status of a project, looking back over this many iterations of the last run in `workspace`.
    pub(super) fn of_project(
        path: &Path,
        entry: Option<(&Name, &Entry)>,
        workspace: Option<&Path>,
        lanes: Vec<Self>,
        iterations: usize,
        host: &Host,
    ) -> Self {
        let planned_lanes = lanes.iter().map(|lane| lane.planned_lanes).max().unwrap_or(0);
        let mut status = Self { lanes, planned_lanes, ..Self::blank(path, workspace.unwrap_or(path), host) };
        // Who is alive comes first: a run that ends in between then has its outcome, and does not look cut off.
        let supervisor = ProcessRole::Supervisor.holder(&status.store);
        let worker = ProcessRole::Worker.holder(&status.store).or(status.workspace.attendant());
        status.pid = pid(worker).or(status.lanes.iter().find_map(|lane| lane.pid));
        status.supervisor_pid = pid(supervisor);
        status.supervisor_state = SupervisorState::read(&status.store);
        let summary =
            if workspace.is_some() { StatusSummary::each(&status.workspace, iterations).next() } else { None };
        status.set_run(summary, workspace.unwrap_or(path));
        if let Some((name, entry)) = entry {
            status.name = name.to_string();
            status.registered = true;
            status.folder = entry.folder.whereabouts();
            status.command = entry.launch.clone();
        }
        status.derive_state(supervisor.is_some(), worker.is_some());
        status
    }

    /// Reads one status for each run that the command has had in a lane's folder, in order. A batch may have several in
    /// one workspace.
    pub(super) fn of_lanes(info: &ProjectInfo, iterations: usize, host: &Host) -> Vec<Self> {
        let blank = Self { planned_lanes: info.lanes, ..Self::blank(&info.project, &info.project, host) };
        let attendant = blank.store.attendant();
        let is_recent = |status_summary: &Result<StatusSummary>| {
            !status_summary.as_ref().is_ok_and(|it| it.updated < info.invocation.time)
        };
        let mut status_summaries = StatusSummary::each(&blank.store, iterations).take_while(is_recent);
        let lane = |status_summary, attendant: Option<Holder>| {
            let mut lane = Self { pid: pid(attendant), ..blank.clone() };
            lane.set_run(status_summary, &info.project);
            lane.derive_state(false, attendant.is_some());
            lane
        };
        let mut last = lane(status_summaries.next(), attendant);
        last.name = info.lane.clone().unwrap_or(last.name);
        let mut lanes: Vec<_> = std::iter::once(last)
            .chain(status_summaries.map(|status_summary| lane(Some(status_summary), None)))
            .collect();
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
            planned_lanes: 0,
            store: Store::for_project(path, host),
            workspace: Store::for_project(workspace, host),
            supervisor_state: None,
        }
    }

    /// Takes the run, its progress and its name from a journal's summary, or notes why that could not be read.
    fn set_run(&mut self, status_summary: Option<Result<StatusSummary>>, workspace: &Path) {
        match status_summary.transpose() {
            Ok(run) => self.run = run,
            Err(error) => self.problem = Some(error.to_string()),
        }
        self.features = self.run.as_ref().and_then(|run| run.features);
        let Some(subject) = self.run.as_ref().and_then(|run| run.subject.as_ref()) else { return };
        self.tasks = Tasks::read(subject, workspace);
        if let Some(name) = &subject.name {
            self.name.clone_from(name);
        }
    }

    /// Returns the transcript that holds the run's output. A worker prints to its project's, and so does a swarm. Any
    /// other run has only that of its workspace.
    pub fn transcript(&self) -> Transcript {
        let is_supervised = |supervisor_state: &SupervisorState| {
            self.workspace.project_info().is_none_or(|it| it.invocation.time <= supervisor_state.began)
        };
        Transcript::of(if self.supervisor_state.as_ref().is_some_and(is_supervised) {
            &self.store
        } else {
            &self.workspace
        })
    }

    /// Returns this status, and then that of each lane.
    pub fn with_lanes(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.lanes)
    }

    /// Returns the project's own last run, and those of its lanes.
    pub fn runs(&self) -> impl Iterator<Item = &StatusSummary> {
        self.with_lanes().filter_map(|project_status| project_status.run.as_ref())
    }

    /// Returns when a run or the supervisor last recorded anything.
    pub fn updated(&self) -> Option<Timestamp> {
        self.runs()
            .map(|run| run.updated)
            .chain(self.supervisor_state.as_ref().map(|supervisor_state| supervisor_state.noted))
            .max()
    }

    /// Returns the cost of its run, or with no run of its own, that of all its lanes.
    pub fn cost(&self) -> Option<Cost> {
        self.run
            .as_ref()
            .map_or_else(|| self.runs().filter_map(|run| run.cost).reduce(std::ops::Add::add), |run| run.cost)
    }

    /// Returns whether an agent has been set to work since then, so that nothing in the set-up stands in the way.
    pub fn has_worked_since(&self, time: Timestamp) -> bool {
        self.runs().any(|run| run.worked >= Some(time))
    }

    /// Returns whether a run that was cut off since then waits behind a run of another plan or mode.
    pub(super) fn has_waiting_run(&self, since: Timestamp) -> bool {
        let run_order = self.workspace.run_order();
        StatusSummary::each(&self.workspace, 1)
            .flatten()
            .any(|run| run.updated >= since && run_order.is_waiting(run.id))
    }

    /// Returns whether it has an unfinished run with no limit on cost, tokens, time or iterations.
    pub fn lacks_a_ceiling(&self) -> bool {
        self.runs().any(|StatusSummary { terms, ending, .. }| {
            let limits_spend = terms.max_cost.is_some() || terms.max_tokens.is_some();
            let limits_length = terms.max_iterations.is_some() || terms.max_runtime_ms.is_some();
            ending.is_none() && !limits_spend && !limits_length
        })
    }

    /// Returns the exit code of its own run, if that has ended and has recorded anything since then.
    pub(super) fn exit_code_since(&self, time: Timestamp) -> Option<u8> {
        Some(self.run.as_ref().filter(|run| run.updated >= time)?.ending.as_ref()?.exit_code)
    }
}

fn pid(holder: Option<Holder>) -> Option<i32> {
    Some(holder?.pid?.as_raw_pid())
}
