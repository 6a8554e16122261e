//! The commits and reverts that the host makes for a run.

use super::context::RunContext;
use super::guards::GuardedProject;
use crate::error::Result;
use crate::journal::{Event, Feedback, Finished};
use crate::workspace::{Commit, SnapshotId};

/// Commits an iteration's work, or takes it back.
pub struct Committer<'r, 'a> {
    pub context: &'a RunContext<'a>,
    pub project: &'r mut GuardedProject<'a>,
}

impl Committer<'_, '_> {
    /// Whether `--commit` or `--checkpoint-interval` calls for a commit. The last iteration is a checkpoint too.
    pub fn is_due(&self, finished: &Finished) -> bool {
        let RunContext { settings, policy, recorder, halt, .. } = self.context;
        let is_checkpoint = settings.checkpoint_interval.is_some_and(|interval| finished.row.iteration % interval == 0);
        let next_is_forbidden = policy.forbids_turn(&finished.counters, Default::default(), recorder.runtime());
        let is_last = finished.ending.is_some() || next_is_forbidden.is_some() || halt.cause().is_some();
        settings.commits() && (settings.commit || is_checkpoint || is_last)
    }

    /// Commits, with wgm's own message unless one is given. Returns why nothing could be committed, if so.
    pub fn commit(&mut self, iteration: u64, message: Option<&str>) -> Result<Option<Feedback>> {
        if !self.context.settings.commits() {
            return Ok(None);
        }
        let commit = match message {
            Some(message) => self.project.workspace.commit_as(iteration, message)?,
            None => self.project.workspace.commit(iteration)?,
        };
        match commit {
            Commit::Made { id, .. } => self.context.recorder.record(Event::Committed { iteration, commit: id })?,
            Commit::Nothing => {}
            Commit::Refused(refusal) => return Ok(Some(Feedback::new(format!("Nothing was committed: {refusal}")))),
        }
        Ok(None)
    }

    /// Takes back all that has been done since a snapshot, an agent's commits included.
    pub fn revert(&mut self, iteration: u64, before: SnapshotId) -> Result<()> {
        self.drop_agents_commits()?;
        self.project.revert(iteration, before)
    }

    /// Moves HEAD back if an agent has committed, and leaves the files as they are.
    pub fn drop_agents_commits(&mut self) -> Result<()> {
        let Some(commit) = self.project.workspace.drop_agents_commits()? else { return Ok(()) };
        self.context.recorder.caveat(format!(
            "HEAD moved to {commit:.12} during a turn. Only the host commits, so wgm has moved it back, and judges the files as they are"
        ))
    }
}
