//! One word for where a project stands, from its processes, its supervisor's state and its journals.

use std::fmt;

use serde::Serialize;

use super::ProjectStatus;
use crate::background::supervisor_state::Phase;
use crate::journal::Outcome;

/// Where a project stands, in the one word that `wgm status` shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    NeverRun,
    /// A process is alive, and has not begun its run yet.
    Starting,
    Running,
    /// The run has been told to stop, and has not ended yet.
    Stopping,
    /// The supervisor waits before it starts another worker.
    Restarting,
    /// The run has no outcome and no process, and the next start resumes it.
    CutOff,
    /// The worker ended with an error before its run began.
    NotStarted,
    /// The supervisor has stopped starting workers.
    GaveUp,
    /// The last run's journal cannot be read.
    Unreadable,
    /// It has ended with no single outcome, as a swarm does whose lanes differ.
    Ended,
    /// The run has ended with this outcome, or all its lanes have.
    #[serde(untagged)]
    Outcome(Outcome),
}

impl State {
    /// Returns whether a process is at work on the project, or is waiting to start one.
    pub fn is_alive(self) -> bool {
        matches!(self, Self::Starting | Self::Running | Self::Stopping | Self::Restarting)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl ProjectStatus {
    /// Sets `state`, `problem` and `restarts` from the other fields, and from which processes are alive.
    pub(super) fn derive_state(&mut self, has_supervisor: bool, has_worker: bool) {
        let is_working = has_worker || self.lanes.iter().any(|lane| lane.state.is_alive());
        let updated = self.runs().map(|run| run.updated).max();
        // A foreground run may have come since.
        let supervisor_state = self.supervisor_state.as_ref().filter(|supervisor_state| {
            has_supervisor || supervisor_state.noted >= updated.unwrap_or(supervisor_state.noted)
        });
        self.restarts = supervisor_state.map_or(0, |supervisor_state| supervisor_state.restarts);
        let is_open = self.runs().any(|run| run.ending.is_none());
        let (state, problem) = match supervisor_state.map(|supervisor_state| &supervisor_state.phase) {
            _ if self.pid.is_some_and(|pid| self.workspace.is_stopping(pid)) => (State::Stopping, None),
            Some(Phase::Waiting { reason, .. }) if has_supervisor => (State::Restarting, Some(reason)),
            _ if is_working && (is_open || self.problem.is_some()) => (State::Running, None),
            _ if has_supervisor && updated >= supervisor_state.map(|supervisor_state| supervisor_state.began) => {
                (State::Running, None)
            }
            _ if is_working || has_supervisor => (State::Starting, None),
            _ if self.problem.is_some() => (State::Unreadable, None),
            Some(Phase::Refused { reason, .. }) => (State::NotStarted, Some(reason)),
            Some(Phase::GaveUp { reason }) => (State::GaveUp, Some(reason)),
            _ if is_open => (State::CutOff, None),
            _ if updated.is_none() => (State::NeverRun, None),
            _ => (self.outcome().map_or(State::Ended, State::Outcome), None),
        };
        self.state = state;
        if let Some(problem) = problem {
            self.problem = Some(problem.clone());
        }
    }

    /// Returns the outcome of its own run, or the one that all its lanes share. A lane that never began has no journal,
    /// and has not succeeded.
    fn outcome(&self) -> Option<Outcome> {
        let mut outcomes = self.runs().filter_map(|run| Some(run.ending.as_ref()?.outcome));
        let first = outcomes.next()?;
        let lacks_a_lane = first == Outcome::Success && self.runs().count() < self.planned_lanes;
        let lanes_agree = !lacks_a_lane && outcomes.all(|other| other == first);
        if self.run.is_some() || lanes_agree { Some(first) } else { None }
    }
}
