//! What follows the lanes: their notes, the merges, and clearing away.

use std::sync::Arc;

use super::layout::{Stream, SwarmRequest};
use super::merge::Merger;
use super::summary::{Row, Status, Summary};
use super::template::{MEMORIES, WorktreeTemplate, final_plan};
use super::{MAX_NOTE_BYTES, Terms, fold, leftovers};
use crate::error::{Error, Result};
use crate::journal::{Outcome, Store};
use crate::runner::Agents;
use crate::runner::lanes::batch_state::BatchState;
use crate::runner::lanes::lane::BatchContext;
use crate::runner::lanes::pool::Drained;
use crate::runner::sentinel::Message;
use crate::text::named;
use crate::ui::Tone;
use crate::workspace::{Project, ProjectPath};

/// Finishes a swarm once its lanes have ended: keeps their notes, merges their branches and removes worktrees, as the
/// request asks.
pub struct Harvest<'a> {
    pub request: &'a SwarmRequest,
    pub template: &'a WorktreeTemplate<'a>,
    pub batch_context: &'a Arc<BatchContext>,
    pub agents: &'a Agents,
    pub terms: &'a Terms,
}

impl Harvest<'_> {
    /// Finishes the swarm, unless it is still to be resumed, and returns its summary. Each stream comes with the reason
    /// why it was left out, if it was. A fault with one lane costs the others nothing.
    pub async fn gather(
        &self,
        streams: impl Iterator<Item = (Stream, Option<String>)>,
        Drained { results, wall, peak, is_unfinished }: Drained,
        batch_state: &BatchState<Terms>,
    ) -> Summary {
        let trunk = self.template.trunk;
        let mut results = results.into_iter();
        let mut rows = Vec::new();
        for (stream, obstacle) in streams {
            // A stream that was left out has no result.
            let result = match obstacle {
                Some(why) => Err(why),
                None => results.next().unwrap_or(Err(String::new())),
            };
            let row = match result {
                Ok((end, account)) => {
                    let commits = self.or_warn(trunk.commits(&self.terms.base, &stream.branch));
                    Row::ran(stream, end, &account, commits)
                }
                Err(why) => Row::skipped(stream, why),
            };
            rows.push(row);
        }
        if is_unfinished {
            self.batch_context.console.warn("the swarm is unfinished: repeat the command to resume it");
        } else {
            self.finish(&mut rows, batch_state).await;
        }
        for row in rows.iter_mut().filter(|row| self.terms.lanes.contains(&row.stream.number)) {
            row.worktree_kept = row.stream.worktree.exists();
        }
        let signal = self.batch_context.halt.cause().map(|cause| cause.exit_code());
        Summary::new(rows, wall, peak, self.batch_context.shared_budget.cost(), signal)
    }

    async fn finish(&self, rows: &mut [Row], batch_state: &BatchState<Terms>) {
        for Row { stream, .. } in rows.iter().filter(|row| row.has_worked) {
            self.or_warn(self.keep_plan(stream));
            self.or_warn(self.keep_memories(stream));
        }
        if self.request.merge {
            self.merge(rows).await;
        }
        if self.batch_context.halt.is_suspended() {
            return;
        }
        self.or_warn(self.close_state(batch_state));
        for row in rows.iter().filter(|row| self.terms.lanes.contains(&row.stream.number)) {
            self.or_warn(self.clear_away(row));
        }
    }

    /// Marks the swarm as over: removes its saved state, and then any request to stop it.
    fn close_state(&self, batch_state: &BatchState<Terms>) -> Result<()> {
        batch_state.close()?;
        self.batch_context.sentinel.clear(Message::Stop)
    }

    /// Returns the value, or warns of the error and returns the default.
    fn or_warn<T: Default>(&self, result: Result<T>) -> T {
        match result {
            Ok(value) => value,
            Err(error) => {
                self.batch_context.console.warn(&error.to_string());
                T::default()
            }
        }
    }

    fn read(&self, stream: &Stream, path: &ProjectPath) -> Result<Option<String>> {
        let lane = Project::open(&self.template.trunk.project_in(&stream.worktree))?;
        lane.with_holdouts(self.template.holdouts()).read_text(path, MAX_NOTE_BYTES)
    }

    /// Copies the lane's plan to the parent project, since it is in no commit and must outlast the worktree.
    fn keep_plan(&self, stream: &Stream) -> Result<()> {
        let Some(plan) = self.read(stream, &self.template.plan)? else { return Ok(()) };
        self.template.trunk.project().write(&final_plan(stream)?, plan)
    }

    /// Appends the lane's new memories to the parent's, unless that has been done already.
    fn keep_memories(&self, stream: &Stream) -> Result<()> {
        let parent = self.template.trunk.project();
        let path = ProjectPath::fixed(MEMORIES);
        let lessons = fold::added(&self.terms.memories, &self.read(stream, &path)?.unwrap_or_default());
        let block = format!("\n<!-- from {} -->\n{lessons}\n", stream.branch);
        let is_kept =
            lessons.is_empty() || parent.read_text(&path, MAX_NOTE_BYTES)?.is_some_and(|kept| kept.contains(&block));
        if is_kept { Ok(()) } else { parent.append(&self.template.trunk.real(&path), block) }
    }

    async fn merge(&self, rows: &mut [Row]) {
        let Self { template, batch_context, agents, terms, .. } = *self;
        let (name, worktree) = self.request.place(template.trunk.project(), "merge");
        let merger = Merger { template, batch_context, agents, terms, name, worktree, scores: Default::default() };
        for row in rows.iter_mut().filter(|row| row.status == Status::Ok) {
            let branch = &row.stream.branch;
            row.not_merged_because = if batch_context.halt.cause().is_some() || batch_context.is_stopped() {
                Some("the swarm was stopped".to_owned())
            } else if let Err(unfinished) = self.require_finished(row) {
                Some(unfinished.to_string())
            } else {
                batch_context.console.say(Tone::Quiet, &format!("Merging {branch}"));
                let plan = self.or_warn(self.read(&row.stream, &template.plan));
                merger.merge(&row.stream, plan.as_deref()).await.err().map(|error| error.to_string())
            };
            row.merged = Some(row.not_merged_because.is_none());
        }
        if !rows.iter().any(|row| row.merged == Some(true)) {
            return;
        }
        if !template.has_checks() {
            batch_context.console.warn("there is no gate, so nothing has checked the merges");
        }
        let files =
            self.or_warn(template.trunk.head().and_then(|(_, head)| template.trunk.run_by_tools(&terms.base, &head)));
        if !files.is_empty() {
            batch_context
                .console
                .warn(&format!("review these, since tools run them by themselves: {}", named(&files, ", ")));
        }
    }

    /// A lane has finished when its run succeeded, or when it has changed some file and ended on its claim of done.
    fn require_finished(&self, row: &Row) -> Result<()> {
        if row.outcome == Some(Outcome::Success) {
            return Ok(());
        }
        if !row.has_claimed {
            return Err(Error::failed(format!("it has not finished: {}", row.reason)));
        }
        if !self.template.trunk.changes_files(&self.terms.base, &row.stream.branch)? {
            return Err(Error::failed("it claims to be done, but has changed nothing besides the plan and its notes"));
        }
        Ok(())
    }

    /// Removes a lane's worktree, if it is unused or `--cleanup` asks for that, and if it has no uncommitted work. A
    /// lane that never got to work also loses its branch, which would make the next swarm skip it.
    fn clear_away(&self, Row { stream, status, commits, has_worked, .. }: &Row) -> Result<()> {
        let trunk = self.template.trunk;
        let is_unused = !has_worked && *commits == 0;
        let cleans_up = self.request.cleanup && self.batch_context.halt.cause().is_none();
        if !is_unused && !cleans_up {
            return Ok(());
        }
        let has_files = *status != Status::Skipped;
        let work = if has_files { self.template.not_carried(trunk.uncommitted(&stream.worktree)?) } else { Vec::new() };
        if !work.is_empty() {
            let folder = stream.worktree.display();
            let work = named(&work, ", ");
            self.batch_context.console.warn(&format!("keeping {folder}, which has uncommitted work: {work}"));
            return Ok(());
        }
        if is_unused {
            Store::of(&self.template.host_in(&stream.worktree)).remove_project_info();
            trunk.discard(&stream.worktree, &stream.branch, &self.terms.base)
        } else {
            if let Some(folder) = leftovers::save(self.template, stream)? {
                let text = format!("The notes and ignored files of {} are in {}", stream.branch, folder.display());
                self.batch_context.console.line(&text);
            }
            trunk.remove(&stream.worktree)
        }
    }
}
