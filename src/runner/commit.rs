//! The commits of `--commit` and `--checkpoint-interval`.

use super::Run;
use crate::error::Result;
use crate::journal::{Event, Feedback, Finished};
use crate::workspace::{Commit, Workspace};

impl Run<'_> {
    /// The last iteration of a run is a checkpoint too.
    pub(super) fn commit_is_due(&self, finished: &Finished) -> bool {
        let checkpoint =
            self.settings.checkpoint_interval.is_some_and(|interval| finished.row.iteration % interval == 0);
        let next_is_forbidden =
            self.policy.forbids_turn(&finished.counters, Default::default(), self.recorder.runtime());
        let last = finished.ending.is_some() || next_is_forbidden.is_some() || self.halt.cause().is_some();
        self.settings.commits() && (self.settings.commit || checkpoint || last)
    }

    /// Returns why nothing could be committed.
    pub(super) fn commit(&mut self, iteration: u64) -> Result<Option<Feedback>> {
        self.commit_with(iteration, |workspace| workspace.commit(iteration))
    }

    pub(super) fn commit_with(
        &mut self,
        iteration: u64,
        commit: impl FnOnce(&mut Workspace) -> Result<Commit>,
    ) -> Result<Option<Feedback>> {
        if !self.settings.commits() {
            return Ok(None);
        }
        match commit(&mut self.workspace)? {
            Commit::Made { id, .. } => self.recorder.record(Event::Committed { iteration, commit: id }).map(|()| None),
            Commit::Nothing => Ok(None),
            Commit::Refused(refusal) => Ok(Some(Feedback::new(format!("Nothing was committed: {refusal}")))),
        }
    }
}
