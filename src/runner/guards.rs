//! The project during a run: the snapshot after each step, and the guards on what that shows.

use std::collections::BTreeSet;

use super::context::RunContext;
use super::iteration::Iteration;
use super::markdown::plan_file::{current_plan, has_words, read_plan};
use super::policy::Fault;
use super::workspace::report_set_aside;
use crate::error::Result;
use crate::journal::{Event, Feedback, Ledger, Row};
use crate::plan::Plan;
use crate::sandbox::View;
use crate::text::named;
use crate::ui::spent;
use crate::workspace::{Author, Change, ChangeKind, ProjectPath, SnapshotId, Workspace};

/// The project's files, with the plan and the ledger among them that no step may destroy.
pub struct GuardedProject<'a> {
    context: &'a RunContext<'a>,
    pub workspace: Workspace,
    ledger: Option<Ledger>,
    plan: Option<Plan>,
    /// Changed files that tools run by themselves, to call out at the end.
    run_by_tools: BTreeSet<ProjectPath>,
}

/// The ledger's content before a step that no mount keeps from it. It holds nothing where the ledger is safe.
pub struct LedgerCopy(Option<Vec<u8>>);

impl<'a> GuardedProject<'a> {
    pub fn new(context: &'a RunContext<'a>, workspace: Workspace, ledger: Option<Ledger>) -> Result<Self> {
        let plan = current_plan(context.settings, workspace.project())?;
        Ok(Self { context, workspace, ledger, plan, run_by_tools: BTreeSet::new() })
    }

    /// Returns the Markdown plan as it was last seen, or `None` where the run has none.
    pub fn plan(&self) -> Option<&Plan> {
        self.plan.as_ref()
    }

    /// Takes a snapshot after a step, and puts back whatever its author was not allowed to change.
    /// `view` is what the author saw the project through. `None` means that nothing fenced it in.
    pub fn snapshot_and_guard(&mut self, it: &mut Iteration, author: Author, view: Option<&View>) -> Result<()> {
        let settings = self.context.settings;
        let fences = if settings.sandbox.enabled { view.map(|view| &view.fences) } else { None };
        let turn = self.workspace.observe(author, fences)?;
        report_set_aside(self.context.recorder, &turn.set_aside)?;
        self.run_by_tools.extend(turn.run_by_tools);
        if let Some(discarded) = turn.discarded {
            self.fail_for_restored(it, &turn.tampered, discarded, &turn.broken_rule)?;
        }
        if turn.changes.is_empty() {
            return Ok(());
        }
        // In the sandbox a mount has kept the project as it was, so any change is the operator's.
        let is_read_only = view.is_some_and(|view| !view.writable);
        if is_read_only && fences.is_none() {
            let paths: Vec<_> = turn.changes.iter().map(|change| change.path.clone()).collect();
            let restored = self.workspace.restore(turn.before, Some(&paths))?;
            let who = if settings.mode.is_read_only() { "mode" } else { "step" };
            let rule = format!("This {who} may not change the project");
            return self.fail_for_restored(it, &turn.changes, restored.discarded, &rule);
        }
        if author == Author::Agent && !is_read_only {
            let is_first = it.changes.is_empty() && !it.is_resumed;
            it.changes =
                if is_first { turn.changes } else { self.workspace.snapshots().changes(it.before, turn.after)? };
        }
        self.reread_plan(it, turn.before)
    }

    /// Updates the view after the host has replaced a guarded path, which may now be missing or be a symlink.
    pub fn renew_fences(&mut self, it: &mut Iteration, author: Author, view: &mut View) -> Result<()> {
        self.snapshot_and_guard(it, author, Some(view))?;
        view.fences = self.workspace.fences();
        Ok(())
    }

    /// Copies the ledger before a step, since snapshots leave it out. One that a mount guards needs no copy, and one
    /// outside the project gets none, because other runs may be adding their rows to it.
    pub fn copy_ledger(&self, is_fenced: bool) -> LedgerCopy {
        let is_in_project = self.context.settings.metrics.as_ref().is_some_and(|path| path.in_project().is_some());
        match &self.ledger {
            Some(ledger) if is_in_project && !is_fenced => LedgerCopy(ledger.content()),
            _ => LedgerCopy(None),
        }
    }

    /// Puts the ledger back and fails the iteration, if it has changed since the copy was made.
    pub fn guard_ledger(&self, it: &mut Iteration, LedgerCopy(copy): LedgerCopy) -> Result<()> {
        if let Some(ledger) = &self.ledger
            && let Some(copy) = copy
            && ledger.content().as_ref() != Some(&copy)
        {
            ledger.put_back(&copy)?;
            it.fail(Fault::Other, Feedback::new("The ledger is protected. The change to it has been undone."));
        }
        Ok(())
    }

    pub fn append_to_ledger(&self, row: &Row) -> Result<()> {
        match &self.ledger {
            Some(ledger) => ledger.append(row),
            None => Ok(()),
        }
    }

    /// Takes the project back to a snapshot, and records what that has discarded.
    pub fn revert(&mut self, iteration: u64, before: SnapshotId) -> Result<()> {
        let restored = self.workspace.revert(before)?;
        report_set_aside(self.context.recorder, &restored.set_aside)?;
        self.run_by_tools.retain(|path| self.workspace.project().exists(path));
        if restored.changes.is_empty() {
            return Ok(());
        }
        self.context.recorder.record(Event::Reverted { iteration, discarded: restored.discarded })
    }

    /// Takes the last look at the project, and tells the user what the run leaves behind and what it has spent.
    pub fn close(self) -> Result<()> {
        let recorder = self.context.recorder;
        let uncommitted = self.workspace.uncommitted();
        let snapshot = self.workspace.latest();
        report_set_aside(recorder, &self.workspace.close()?)?;
        recorder.record(Event::Left { snapshot })?;
        if !uncommitted.is_empty() {
            let next = if self.context.settings.plan_config.rules().commits_whole {
                "The next run commits them before it begins."
            } else {
                "The next run that commits needs a clean worktree, so commit, discard or ignore them first."
            };
            recorder.caveat(format!("Left uncommitted: {}\n{next}", named(&uncommitted, ", ")))?;
        }
        if !self.run_by_tools.is_empty() {
            let files = named(&Vec::from_iter(self.run_by_tools), ", ");
            recorder.caveat(format!(
                "Review these before you use the project, since tools run them by themselves: {files}"
            ))?;
        }
        for (role, usage) in recorder.history(|history| history.usage.clone()) {
            if !usage.is_nothing() {
                recorder.narrator.console.line(&format!("Spent by the {role} agent: {}", spent(usage)));
            }
        }
        Ok(())
    }

    /// Reads the plan after a step that changed the project from `before`, and restores it if it is gone or empty.
    fn reread_plan(&mut self, it: &mut Iteration, before: SnapshotId) -> Result<()> {
        let Some(path) = self.context.settings.markdown_plan() else { return Ok(()) };
        let plan = read_plan(self.workspace.project(), path).unwrap_or_default();
        let was_emptied = has_words(self.plan()) && !has_words(plan.as_ref());
        let was_deleted = self.plan.is_some() && plan.is_none();
        if !was_emptied && !was_deleted {
            self.plan = plan;
            return Ok(());
        }
        // Its text is elsewhere when its path is a symlink.
        let paths: Vec<_> = [path].into_iter().chain(self.workspace.plan_file()).cloned().collect();
        let restored = self.workspace.restore(before, Some(&paths))?;
        report_set_aside(self.context.recorder, &restored.set_aside)?;
        let change = Change { path: path.clone(), kind: ChangeKind::Deleted };
        self.fail_for_restored(it, &[change], restored.discarded, "The plan may not be deleted or emptied")
    }

    /// Fails the iteration for changes that broke `rule`, and that have been put back.
    fn fail_for_restored(
        &self,
        it: &mut Iteration,
        changes: &[Change],
        discarded: SnapshotId,
        rule: &str,
    ) -> Result<()> {
        let paths: Vec<_> = changes.iter().map(|change| change.path.clone()).collect();
        it.fail(Fault::Other, Feedback::new(format!("{rule}, so wgm has restored: {}", named(&paths, ", "))));
        it.restored.push((paths.clone(), discarded));
        self.context.recorder.record(Event::PathsRestored { paths, discarded })
    }
}
