//! What the host writes: the checkpoint, reverts, statuses and commits. A resumed run can repeat each step.

use super::build::Features;
use super::decision::commit_message;
use crate::error::Result;
use crate::journal::graph::{self, Status};
use crate::journal::{Alert, Event, Role};
use crate::plan::graph::{Feature, Graph, MAX_BYTES, Tally};
use crate::runner::Run;
use crate::runner::driver::Iteration;
use crate::runner::turn::request::AgentRequest;
use crate::workspace::SnapshotId;

impl Features {
    /// Before the first iteration.
    pub(super) fn set_out(&self, run: &mut Run) -> Result<()> {
        if run.settings.gates.is_empty() && !run.settings.verify && run.scenario_runner.is_none() {
            run.recorder.caveat("With no gate, no verifier and no holdout, any change at all passes a feature")?;
        }
        if !run.workspace.has_repository() {
            return run.recorder.notice("This folder is not in a git repository, so nothing will be committed");
        }
        if self.tally.left() == 0 {
            return Ok(());
        }
        for commit in run.workspace.checkpoint()? {
            run.recorder.notice(format!("What you had left uncommitted is now in commit {commit:.12}"))?;
        }
        Ok(())
    }

    /// Takes back what a crash left unjudged, besides the work of an iteration, which goes on.
    pub(super) fn recover(&mut self, run: &mut Run) -> Result<()> {
        let (untended, cut_off) = run.recorder.history(|history| {
            let span = history.iterations.values().next_back().filter(|span| span.after.is_none());
            (history.graph.untended, span.filter(|_| history.committing.is_none()).map(|span| span.before))
        });
        if let Some(before) = cut_off.or(untended).filter(|_| !run.settings.sandbox.enabled) {
            self.undo_shortcuts(run, before)?;
        }
        let Some(before) = untended else { return Ok(()) };
        let was_gardener = run.recorder.history(|history| matches!(history.graph.tending, Some((_, Role::Gardener))));
        // A mount kept the replanner from writing, so any change would be the operator's.
        if was_gardener || !run.settings.sandbox.enabled {
            run.revert(run.counters.iterations, before)?;
        }
        run.recorder.record(Event::Graph(graph::Event::Tended))
    }

    /// With no mount in its way, the agent that was cut off may have closed, reworded or removed a feature.
    fn undo_shortcuts(&mut self, run: &mut Run, before: SnapshotId) -> Result<()> {
        let path = run.workspace.plan_file().unwrap_or(&self.file.path).clone();
        let Some(bytes) = run.workspace.snapshots().read(before, &path, MAX_BYTES)? else { return Ok(()) };
        let then = Graph::parse(&path.to_string(), &String::from_utf8_lossy(&bytes))?;
        let is_kept = |was: &Feature| {
            let now = self.file.graph.get(&was.id).filter(|now| !now.is_done());
            was.is_done() || now.is_some_and(|now| (&now.description, &now.steps) == (&was.description, &was.steps))
        };
        if then.features().all(is_kept) {
            return Ok(());
        }
        run.recorder
            .caveat(format!("An open feature changed in the turn that was cut off, so wgm has restored {path}"))?;
        let paths = vec![path];
        let discarded = run.workspace.restore(before, Some(&paths))?.discarded;
        run.recorder.record(Event::PathsRestored { paths, discarded })?;
        self.file.refresh(run.workspace.project())
    }

    /// The decision comes from the journal, which has taken any secret out of it.
    pub(super) fn carry_out(&mut self, run: &mut Run) -> Result<()> {
        let found = run.recorder.history(|history| {
            let decision = history.graph.decision.clone()?;
            Some((history.iterations.get(&decision.iteration)?.before, decision))
        });
        let Some((before, decision)) = found else { return Ok(()) };
        match decision.accepted {
            true => run.drop_agents_commits()?,
            false => run.revert(decision.iteration, before)?,
        }
        let Some(to) = &decision.to else { return Ok(()) };
        self.file.refresh(run.workspace.project())?;
        self.file.graph.stand(&decision.feature, to.clone())?;
        self.file.write(&mut run.workspace)?;
        run.commit_all(decision.iteration, &commit_message(&decision, to))?;

        let graph::Decision { feature, from, reason, .. } = decision.clone();
        let title = format!("{feature} is {}", to.status);
        let (from, status) = (from.to_string(), to.status.to_string());
        run.recorder.record(Event::Graph(graph::Event::Transition { feature, from, to: status, reason }))?;
        self.count(run)?;
        let Tally { verified, passed, total, .. } = self.tally;
        let message = format!("{} ({} of {total} done)", decision.reason, verified + passed);
        match to.status {
            Status::Blocked => run.alert(Alert::Blocked, title, message),
            status if status.is_done() => run.alert(Alert::Milestone, title, message),
            _ => Ok(()),
        }
    }

    pub(super) fn count(&mut self, run: &Run) -> Result<()> {
        let tally = self.file.graph.tally();
        if std::mem::replace(&mut self.tally, tally) == tally {
            return Ok(());
        }
        let Tally { verified, passed, blocked, total } = tally;
        run.recorder.record(Event::Graph(graph::Event::Tally { verified, passed, blocked, total }))
    }
}

impl Run<'_> {
    /// A turn that is to change the project. Notes, and what the operator has edited, are not counted as its work.
    pub(super) async fn change(&mut self, it: &mut Iteration, request: AgentRequest) -> Result<Option<String>> {
        let answer = self.turn(it, request).await?;
        self.drop_agents_commits()?;
        if it.is_resumed {
            it.changes = self.workspace.snapshots().changes(it.before, self.workspace.latest())?;
        }
        it.changes.retain(|change| !self.workspace.is_protected(&change.path));
        if it.changes.iter().all(|change| change.path.as_path().starts_with(".wgm")) {
            it.changes.clear();
        }
        Ok(answer)
    }

    pub(super) fn revert(&mut self, iteration: u64, before: SnapshotId) -> Result<()> {
        self.drop_agents_commits()?;
        let restored = self.workspace.revert(before)?;
        self.report_set_aside(&restored.set_aside)?;
        self.run_by_tools.retain(|path| self.workspace.project().exists(path));
        match restored.changes.is_empty() {
            true => Ok(()),
            false => self.recorder.record(Event::Reverted { iteration, discarded: restored.discarded }),
        }
    }

    pub(super) fn commit_all(&mut self, iteration: u64, message: &str) -> Result<()> {
        self.commit_with(iteration, |workspace| workspace.commit_as(iteration, message)).map(drop)
    }

    pub(super) fn drop_agents_commits(&mut self) -> Result<()> {
        let Some(commit) = self.workspace.drop_agents_commits()? else { return Ok(()) };
        self.recorder.caveat(format!(
            "HEAD moved to {commit:.12} during a turn. Only the host commits, so wgm has moved it back, and judges the files as they are"
        ))
    }

    pub(super) fn alert(&self, alert: Alert, title: String, message: String) -> Result<()> {
        self.recorder.record(Event::Alerted { alert, title, message })
    }
}
