//! What the host writes: the checkpoint, reverts, statuses and commits. A resumed run can repeat each step.

use super::build::Features;
use super::decision::commit_message;
use crate::error::Result;
use crate::journal::graph::{self, Status};
use crate::journal::{Alert, Event, Role};
use crate::plan::graph::{Feature, Graph, MAX_BYTES, Tally};
use crate::runner::Run;
use crate::runner::iteration::Iteration;
use crate::runner::turn::request::AgentRequest;
use crate::workspace::SnapshotId;

impl Features {
    /// Commits what the user has left uncommitted, before the first iteration.
    pub(super) fn set_out(&self, run: &mut Run) -> Result<()> {
        if run.context.settings.gates.is_empty() && !run.context.settings.verify && !run.context.has_holdouts {
            run.context
                .recorder
                .caveat("With no gate, no verifier and no holdout, any change at all passes a feature")?;
        }
        if !run.project.workspace.has_repository() {
            return run.context.recorder.notice("This folder is not in a git repository, so nothing will be committed");
        }
        if self.tally.left() == 0 {
            return Ok(());
        }
        for commit in run.project.workspace.checkpoint()? {
            run.context.recorder.notice(format!("What you had left uncommitted is now in commit {commit:.12}"))?;
        }
        Ok(())
    }

    /// Takes back what a crash left unjudged, besides the work of an iteration, which goes on.
    pub(super) fn recover(&mut self, run: &mut Run) -> Result<()> {
        let untended = run.context.recorder.history(|history| history.graph.untended);
        let cut_off = run.context.recorder.history(|history| {
            let span = history.iterations.values().next_back()?;
            (span.after.is_none() && history.committing.is_none()).then_some(span.before)
        });
        if let Some(before) = cut_off.or(untended)
            && !run.context.settings.sandbox.enabled
        {
            self.undo_shortcuts(run, before)?;
        }
        let Some(before) = untended else { return Ok(()) };
        let was_gardener =
            run.context.recorder.history(|history| matches!(history.graph.tending, Some((_, Role::Gardener))));
        // A mount kept the replanner from writing, so any change would be the operator's.
        if was_gardener || !run.context.settings.sandbox.enabled {
            let iteration = run.context.counters().iterations;
            run.committer().revert(iteration, before)?;
        }
        run.context.recorder.record(Event::Graph(graph::Event::Tended))
    }

    /// With no mount in its way, the agent that was cut off may have closed, reworded or removed a feature.
    fn undo_shortcuts(&mut self, run: &mut Run, before: SnapshotId) -> Result<()> {
        let path = run.project.workspace.plan_file().unwrap_or(&self.file.path).clone();
        let Some(bytes) = run.project.workspace.snapshots().read(before, &path, MAX_BYTES)? else { return Ok(()) };
        let then = Graph::parse(&path.to_string(), &String::from_utf8_lossy(&bytes))?;
        let is_kept = |was: &Feature| {
            let now = self.file.graph.get(&was.id).filter(|now| !now.is_done());
            was.is_done() || now.is_some_and(|now| (&now.description, &now.steps) == (&was.description, &was.steps))
        };
        if then.features().all(is_kept) {
            return Ok(());
        }
        run.context
            .recorder
            .caveat(format!("An open feature changed in the turn that was cut off, so wgm has restored {path}"))?;
        let paths = vec![path];
        let discarded = run.project.workspace.restore(before, Some(&paths))?.discarded;
        run.context.recorder.record(Event::PathsRestored { paths, discarded })?;
        self.file.refresh(run.project.workspace.project())
    }

    /// Keeps or reverts the work, and writes the feature's status. The decision comes from the journal, which has taken
    /// any secret out of it.
    pub(super) fn carry_out(&mut self, run: &mut Run) -> Result<()> {
        let found = run.context.recorder.history(|history| {
            let decision = history.graph.decision.clone()?;
            Some((history.iterations.get(&decision.iteration)?.before, decision))
        });
        let Some((before, decision)) = found else { return Ok(()) };
        if decision.accepted {
            run.committer().drop_agents_commits()?;
        } else {
            run.committer().revert(decision.iteration, before)?;
        }
        let Some(to) = &decision.to else { return Ok(()) };
        self.file.refresh(run.project.workspace.project())?;
        self.file.graph.stand(&decision.feature, to.clone())?;
        self.file.write(&mut run.project.workspace)?;
        run.committer().commit(decision.iteration, Some(&commit_message(&decision, to)))?;

        let graph::Decision { feature, from, reason, .. } = decision.clone();
        let title = format!("{feature} is {}", to.status);
        let from = from.to_string();
        let status = to.status.to_string();
        run.context.recorder.record(Event::Graph(graph::Event::Transition { feature, from, to: status, reason }))?;
        self.count(run)?;
        let Tally { verified, passed, total, .. } = self.tally;
        let message = format!("{} ({} of {total} done)", decision.reason, verified + passed);
        match to.status {
            Status::Blocked => run.context.recorder.alert(Alert::Blocked, title, message),
            status if status.is_done() => run.context.recorder.alert(Alert::Milestone, title, message),
            _ => Ok(()),
        }
    }

    /// Records how many features are in each state, if that has changed.
    pub(super) fn count(&mut self, run: &Run) -> Result<()> {
        let tally = self.file.graph.tally();
        if self.tally == tally {
            return Ok(());
        }
        self.tally = tally;
        let Tally { verified, passed, blocked, total } = tally;
        run.context.recorder.record(Event::Graph(graph::Event::Tally { verified, passed, blocked, total }))
    }
}

/// Runs a turn that is to change the project. Notes, and what the operator has edited, are not counted as its work.
pub(super) async fn changing_turn(
    run: &mut Run<'_>,
    it: &mut Iteration,
    request: AgentRequest,
) -> Result<Option<String>> {
    let answer = run.turns().take(it, request).await?;
    run.committer().drop_agents_commits()?;
    let workspace = &run.project.workspace;
    if it.is_resumed {
        it.changes = workspace.snapshots().changes(it.before, workspace.latest())?;
    }
    it.changes.retain(|change| !workspace.is_protected(&change.path));
    if it.changes.iter().all(|change| change.path.as_path().starts_with(".wgm")) {
        it.changes.clear();
    }
    Ok(answer)
}
