//! One word for where a project stands, from its processes, its shift and its journals.

use std::fmt;

use serde::Serialize;

use super::ProjectStatus;
use crate::background::supervisor_state::Phase;
use crate::journal::Outcome;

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

impl ProjectStatus {
    pub(super) fn settle(&mut self, has_supervisor: bool, has_worker: bool) {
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
        (self.state, self.problem) = (state, problem.cloned().or(self.problem.take()));
    }

    /// Its own, or the one that all its lanes share. A lane that never began has no journal, and has not succeeded.
    fn outcome(&self) -> Option<Outcome> {
        let mut outcomes = self.runs().filter_map(|run| Some(run.ending.as_ref()?.outcome));
        let first = outcomes.next()?;
        let lacks_a_lane = first == Outcome::Success && self.runs().count() < self.planned_lanes;
        (self.run.is_some() || !lacks_a_lane && outcomes.all(|other| other == first)).then_some(first)
    }
}
