//! The snapshot after a turn, and the guards on what it shows.

use std::fmt::Display;

use super::Run;
use super::driver::Iteration;
use super::policy::Fault;
use crate::error::{Error, Result};
use crate::journal::{Event, Feedback};
use crate::plan::Plan;
use crate::sandbox::View;
use crate::workspace::{Author, Change, ChangeKind, Project, ProjectPath, SetAside, SnapshotId};

const MAX_PLAN_BYTES: u64 = 16 << 20;
const MAX_NAMED: usize = 40;

pub fn read_plan(project: &Project, path: &ProjectPath) -> Result<Option<Plan>> {
    match project.read_text(path, MAX_PLAN_BYTES)? {
        // No task would be found in it, so any claim of done would stand.
        Some(text) if text.contains('\0') => {
            Err(Error::config(format!("{path} is not UTF-8 text")).hint("Save it as UTF-8."))
        }
        text => Ok(text.as_deref().map(Plan::parse)),
    }
}

impl Run<'_> {
    /// `view` is what the author saw the project through. `None` means that nothing fenced it in.
    pub(super) fn survey(&mut self, it: &mut Iteration, author: Author, view: Option<&View>) -> Result<()> {
        let fences = view.filter(|_| self.settings.sandbox.enabled).map(|view| &view.fences);
        let turn = self.workspace.observe(author, fences)?;
        self.report_set_aside(&turn.set_aside)?;
        self.run_by_tools.extend(turn.run_by_tools);
        if let Some(discarded) = turn.discarded {
            self.put_back(it, &turn.tampered, discarded, "These paths are protected")?;
        }
        // In the sandbox a mount has kept the project as it was, so any change is the operator's.
        if self.settings.mode.is_read_only() && fences.is_none() && !turn.changes.is_empty() {
            let paths: Vec<_> = turn.changes.iter().map(|change| change.path.clone()).collect();
            let restored = self.workspace.restore(turn.before, Some(&paths))?;
            return self.put_back(it, &turn.changes, restored.discarded, "This mode may not change the project");
        }
        if turn.changes.is_empty() {
            return Ok(());
        }
        if author == Author::Agent {
            it.changes = turn.changes;
        }

        let path = &self.settings.plan;
        let has_words = |plan: &Option<Plan>| plan.as_ref().is_some_and(|plan| !plan.is_blank());
        let plan = read_plan(self.workspace.project(), path).unwrap_or_default();
        if has_words(&self.plan) && !has_words(&plan) || self.plan.is_some() && plan.is_none() {
            let restored = self.workspace.restore(turn.before, Some(&[path.clone(), self.plan_file()]))?;
            self.report_set_aside(&restored.set_aside)?;
            let change = Change { path: path.clone(), kind: ChangeKind::Deleted };
            return self.put_back(it, &[change], restored.discarded, "The plan may not be deleted or emptied");
        }
        self.plan = plan;
        Ok(())
    }

    /// For after the host has replaced a guarded path, which may now be missing, or a symlink that a mount would follow.
    pub(super) fn renew_fences(&mut self, it: &mut Iteration, author: Author, view: &mut View) -> Result<()> {
        self.survey(it, author, Some(view))?;
        view.fences = self.workspace.fences();
        Ok(())
    }

    fn put_back(&self, it: &mut Iteration, changes: &[Change], discarded: SnapshotId, rule: &str) -> Result<()> {
        let paths: Vec<_> = changes.iter().map(|change| change.path.clone()).collect();
        it.fail(Fault::Other, Feedback::new(format!("{rule}, so wgm has restored: {}", named(&paths, ", "))));
        self.recorder.record(Event::PathsRestored { paths, discarded })
    }

    /// Snapshots leave the ledger out, so where no mount guards it, it is compared across each step. One outside the
    /// project is not: other runs may be adding their rows to it.
    pub(super) fn exposed_ledger(&self, fenced: bool) -> Option<Vec<u8>> {
        self.settings.metrics.as_ref()?.in_project()?;
        self.ledger.as_ref().filter(|_| !fenced)?.content()
    }

    pub(super) fn guard_ledger(&self, it: &mut Iteration, exposed: Option<Vec<u8>>) -> Result<()> {
        let Some((ledger, was)) = self.ledger.as_ref().zip(exposed) else { return Ok(()) };
        if ledger.content().as_ref() != Some(&was) {
            ledger.put_back(&was)?;
            it.fail(Fault::Other, Feedback::new("The ledger is protected. The change to it has been undone."));
        }
        Ok(())
    }

    pub(super) fn report_set_aside(&self, set_aside: &[SetAside]) -> Result<()> {
        super::lifecycle::report_set_aside(self.recorder, set_aside)
    }

    /// Where the plan's text is, which differs from its path when that is a symlink.
    fn plan_file(&self) -> ProjectPath {
        self.workspace.plan_file().unwrap_or(&self.settings.plan).clone()
    }

    pub(super) fn plan_in(&self, snapshot: SnapshotId) -> Option<Plan> {
        let bytes = self.workspace.snapshots().read(snapshot, &self.plan_file(), MAX_PLAN_BYTES).ok()??;
        Some(Plan::parse(&String::from_utf8_lossy(&bytes)))
    }
}

/// The first few, and how many more there are.
pub fn named(items: &[impl Display], separator: &str) -> String {
    let more = (items.len() > MAX_NAMED).then(|| format!("and {} more", items.len() - MAX_NAMED));
    items.iter().take(MAX_NAMED).map(ToString::to_string).chain(more).collect::<Vec<_>>().join(separator)
}
