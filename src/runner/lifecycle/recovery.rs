//! What a crashed run leaves for the next command to mend.

use crate::error::Result;
use crate::host::Host;
use crate::journal::{Event, History, Ledger, Lock, Mode, PlanKind, RunId, Store, Subject, WaitingRun};
use crate::runner::markdown::plan_file::read_plan;
use crate::runner::recorder::Recorder;
use crate::workspace::{OthersChanges, Project, ProjectPath, Snapshots, Workspace};

/// Brings back a plan that the agent of a crashed run deleted or emptied, and returns its path. This comes before the
/// settings are read, since they depend on which plan exists.
pub fn recover_plan(mode: Mode, host: &Host) -> Result<Option<ProjectPath>> {
    let store = Store::of(host);
    if store.runs().is_empty() {
        return Ok(None);
    }
    let lock = store.lock()?;
    let current = store.current_run().and_then(|run| crashed(&store, &lock, run));
    let Some(History { subject: Some(subject), iterations, .. }) = current else {
        return Ok(None);
    };
    let Subject { mode: its_mode, kind: PlanKind::Markdown, plan: Some(plan), .. } = subject else { return Ok(None) };
    // A user who asks for a new plan may have deleted the old one on purpose.
    if mode == Mode::Plan && its_mode != Mode::Plan {
        return Ok(None);
    }
    let Some(cut_off) = iterations.values().next_back().filter(|span| span.after.is_none()) else {
        return Ok(None);
    };
    if read_plan(&Project::open(&host.cwd)?, &plan).is_ok_and(|plan| plan.is_some_and(|plan| !plan.is_blank())) {
        return Ok(None);
    }
    let restored = Snapshots::open(host, store.folder())?.restore_plan(cut_off.before, &plan)?;
    Ok((!restored.changes.is_empty()).then_some(plan))
}

/// Makes way for a run of `subject`, which is the run `resumed` or else a new one. A crashed run of another subject is
/// left waiting to be resumed. One of the same subject is abandoned, unless it is `resumed`.
pub fn take_over(
    store: &Store,
    lock: &Lock,
    subject: &Subject,
    resumed: Option<RunId>,
    ledger: Option<&Ledger>,
) -> Result<()> {
    let mut order = store.run_order();
    for run in store.current_run().into_iter().chain(order.waiting_for(subject)) {
        let Some(history) = crashed(store, lock, run) else { continue };
        let other_subject = history.subject.clone().filter(|its_subject| its_subject != subject);
        if let Some(ledger) = ledger {
            complete_ledger(ledger, &history, other_subject.is_none() && resumed != Some(run))?;
        }
        if let Some(subject) = other_subject {
            order.waiting.retain(|waiting| waiting.subject != subject);
            order.waiting.push(WaitingRun { run, subject, snapshots: history.unfinished_from() });
        }
    }
    order.waiting.retain(|waiting| waiting.subject != *subject);
    order.resumed = resumed.filter(|run| store.runs().last() != Some(run));
    store.set_run_order(lock, &order)
}

/// Writes the row that a crash kept out. A run that resumes writes that of an unfinished commit by itself.
fn complete_ledger(ledger: &Ledger, history: &History, is_abandoned: bool) -> Result<()> {
    match (&history.last, &history.committing) {
        (Some(last), _) if history.row_in_doubt => ledger.complete(&last.row),
        (_, Some(committing)) if is_abandoned => ledger.complete(&committing.row),
        _ => Ok(()),
    }
}

/// Moves the starting point of a resumed run's unfinished work past what others changed while the run waited. Those
/// changes are then not judged, reverted or undone as its agent's.
pub fn adopt_changes(changes: &OthersChanges, workspace: &mut Workspace, recorder: &Recorder) -> Result<()> {
    if recorder.history(|history| history.last.is_none()) {
        workspace.rebase_start(changes)?;
    }
    let mut rebased = Vec::new();
    for snapshot in recorder.history(History::unfinished_from) {
        rebased.extend(workspace.rebase(snapshot, changes)?.map(|moved| (snapshot, moved)));
    }
    let plan = workspace.plan_file().is_some_and(|plan| changes.includes(plan));
    recorder.record(Event::ChangedByOthers { rebased, plan })?;
    workspace.end_waiting()
}

/// A journal that cannot be read has nothing to mend, and must not stand in the way of `--fresh`.
fn crashed(store: &Store, _: &Lock, run: RunId) -> Option<History> {
    let (history, _) = History::read(store, run).ok()?;
    history.ending.is_none().then_some(history)
}
