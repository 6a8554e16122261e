//! What a crashed run leaves for the next command to mend, before any run begins.

use crate::error::Result;
use crate::host::Host;
use crate::journal::{History, Ledger, Lock, Mode, PlanKind, Store, Subject};
use crate::runner::markdown::plan_file::read_plan;
use crate::workspace::{Project, ProjectPath, Snapshots};

/// Brings back a plan that the agent of a crashed run deleted or emptied, and returns its path. This comes before the
/// settings are read, since they depend on which plan exists.
pub fn recover_plan(mode: Mode, host: &Host) -> Result<Option<ProjectPath>> {
    let store = Store::of(host);
    if store.runs().is_empty() {
        return Ok(None);
    }
    let lock = store.lock()?;
    let Some(History { subject: Some(subject), iterations, .. }) = crashed(&store, &lock) else {
        return Ok(None);
    };
    let Subject { mode: its_mode, kind: PlanKind::Markdown, plan: Some(plan), .. } = subject else { return Ok(None) };
    let Some(cut_off) = iterations.values().next_back().filter(|span| span.after.is_none() && its_mode == mode) else {
        return Ok(None);
    };
    if read_plan(&Project::open(&host.cwd)?, &plan).is_ok_and(|plan| plan.is_some_and(|plan| !plan.is_blank())) {
        return Ok(None);
    }
    let restored = Snapshots::open(host, store.folder())?.restore_plan(cut_off.before, &plan)?;
    Ok((!restored.changes.is_empty()).then_some(plan))
}

/// Writes the row that a crash kept out. A run that resumes writes that of an unfinished commit by itself.
pub fn complete_ledger(store: &Store, lock: &Lock, ledger: &Ledger, resumes: bool) -> Result<()> {
    let Some(history) = crashed(store, lock) else { return Ok(()) };
    let abandoned = history.committing.filter(|_| !resumes);
    let unlisted = history.last.filter(|_| history.row_in_doubt);
    unlisted.or(abandoned).map_or(Ok(()), |finished| ledger.complete(&finished.row))
}

/// A journal that cannot be read has nothing to mend, and must not stand in the way of `--fresh`.
fn crashed(store: &Store, _: &Lock) -> Option<History> {
    let (history, _) = History::read(store, store.runs().pop()?).ok()?;
    history.ending.is_none().then_some(history)
}
