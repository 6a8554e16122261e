//! The bound on how much one iteration may change.

use std::time::Instant;

use crate::checks::size::Bound;
use crate::config::Limits;
use crate::error::Result;
use crate::journal::{Check, CheckKind, Event, Feedback, Mode};
use crate::runner::context::RunContext;
use crate::runner::iteration::Iteration;
use crate::runner::policy::Fault;
use crate::workspace::Workspace;

/// The name of this check in the journal and the report.
const NAME: &str = "diff size";

/// Fails the iteration if it has changed more files or lines than the settings allow.
pub fn check(context: &RunContext, workspace: &Workspace, it: &mut Iteration) -> Result<()> {
    let Limits { max_changed_files: files, max_changed_lines: lines, .. } = context.settings.limits;
    if files.or(lines).is_none() || context.settings.mode != Mode::Build {
        return Ok(());
    }
    let began = Instant::now();
    let snapshots = workspace.snapshots();
    let now = workspace.latest();
    let reverts_failures = context.settings.plan_config.rules().reverts_failures;
    // Where a failed iteration is kept, the next one answers for it, or doing nothing would get any change through.
    let oversized_since =
        if reverts_failures { None } else { context.recorder.history(|history| history.checks.oversized_since) };
    let since = oversized_since.unwrap_or(it.before);
    let bound = Bound { files, lines };
    let failure = if oversized_since.is_some() || it.is_resumed {
        bound.excess(snapshots, [since, now], &snapshots.changes(since, now)?)?
    } else {
        bound.excess(snapshots, [since, now], &it.changes)?
    };
    if let Some(failure) = &failure {
        let advice = if reverts_failures { "Do less at once" } else { "It counts until it is made smaller" };
        it.fail(Fault::Other, Feedback::new(format!("The change is too large: it {failure}. {advice}.")));
    }
    let duration_ms = began.elapsed().as_millis() as u64;
    let check = Check { name: NAME.to_owned(), kind: CheckKind::Size, failure, duration_ms, ..Check::default() };
    context.recorder.record(Event::GateFinished(check))
}
