//! The snapshot after a turn, and the guards on what it shows.

use crate::error::Result;
use crate::journal::{Event, Feedback};
use crate::runner::Run;
use crate::runner::driver::Iteration;
use crate::runner::policy::Fault;
use crate::sandbox::View;
use crate::text::named;
use crate::workspace::{Author, Change, SetAside, SnapshotId};

impl Run<'_> {
    /// `view` is what the author saw the project through. `None` means that nothing fenced it in.
    pub fn snapshot_and_guard(&mut self, it: &mut Iteration, author: Author, view: Option<&View>) -> Result<()> {
        let fences = view.filter(|_| self.settings.sandbox.enabled).map(|view| &view.fences);
        let turn = self.workspace.observe(author, fences)?;
        self.report_set_aside(&turn.set_aside)?;
        self.run_by_tools.extend(turn.run_by_tools);
        if let Some(discarded) = turn.discarded {
            self.put_back(it, &turn.tampered, discarded, &turn.broken_rule)?;
        }
        // In the sandbox a mount has kept the project as it was, so any change is the operator's.
        let is_read_only = view.is_some_and(|view| !view.writable);
        if is_read_only && fences.is_none() && !turn.changes.is_empty() {
            let paths: Vec<_> = turn.changes.iter().map(|change| change.path.clone()).collect();
            let restored = self.workspace.restore(turn.before, Some(&paths))?;
            let who = if self.settings.mode.is_read_only() { "mode" } else { "step" };
            return self.put_back(
                it,
                &turn.changes,
                restored.discarded,
                &format!("This {who} may not change the project"),
            );
        }
        if turn.changes.is_empty() {
            return Ok(());
        }
        if author == Author::Agent && !is_read_only {
            let is_first = it.changes.is_empty() && !it.is_resumed;
            it.changes =
                if is_first { turn.changes } else { self.workspace.snapshots().changes(it.before, turn.after)? };
        }
        self.reread_plan(it, turn.before)
    }

    /// For after the host has replaced a guarded path, which may now be missing, or a symlink that a mount would follow.
    pub fn renew_fences(&mut self, it: &mut Iteration, author: Author, view: &mut View) -> Result<()> {
        self.snapshot_and_guard(it, author, Some(view))?;
        view.fences = self.workspace.fences();
        Ok(())
    }

    pub fn put_back(&self, it: &mut Iteration, changes: &[Change], discarded: SnapshotId, rule: &str) -> Result<()> {
        let paths: Vec<_> = changes.iter().map(|change| change.path.clone()).collect();
        it.fail(Fault::Other, Feedback::new(format!("{rule}, so wgm has restored: {}", named(&paths, ", "))));
        it.restored.push((paths.clone(), discarded));
        self.recorder.record(Event::PathsRestored { paths, discarded })
    }

    /// Snapshots leave the ledger out, so where no mount guards it, it is compared across each step. One outside the
    /// project is not: other runs may be adding their rows to it.
    pub fn exposed_ledger(&self, fenced: bool) -> Option<Vec<u8>> {
        self.settings.metrics.as_ref()?.in_project()?;
        self.ledger.as_ref().filter(|_| !fenced)?.content()
    }

    pub fn guard_ledger(&self, it: &mut Iteration, exposed: Option<Vec<u8>>) -> Result<()> {
        let Some((ledger, was)) = self.ledger.as_ref().zip(exposed) else { return Ok(()) };
        if ledger.content().as_ref() != Some(&was) {
            ledger.put_back(&was)?;
            it.fail(Fault::Other, Feedback::new("The ledger is protected. The change to it has been undone."));
        }
        Ok(())
    }

    pub fn report_set_aside(&self, set_aside: &[SetAside]) -> Result<()> {
        crate::runner::workspace::report_set_aside(self.recorder, set_aside)
    }
}
