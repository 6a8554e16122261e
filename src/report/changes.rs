//! What the run and each iteration changed, from the snapshots.

use rayon::prelude::*;

use super::RunReport;
use super::model::{Changes, Iteration};
use super::patch::{Bounds, Patch};
use crate::error::Result;
use crate::host::Host;
use crate::journal::Store;
use crate::sandbox::Redactor;
use crate::workspace::{DiffFormat, ProjectPath, SnapshotId, Snapshots};

/// How many of the last iterations have a diff of their own. Each diff costs a process.
pub(super) const DIFFED_ITERATIONS: usize = 20;
/// How many of the last iterations have their changed files looked up, and a row on the page.
pub(super) const LISTED_ITERATIONS: usize = 2000;
const RUN_BOUNDS: Bounds = Bounds { bytes: 32 << 20, files: 300, lines: 8000, lines_in_a_file: 500 };
const ITERATION_BOUNDS: Bounds = Bounds { bytes: 4 << 20, files: 40, lines: 400, lines_in_a_file: 150 };

struct Comparer<'a> {
    snapshots: Snapshots,
    holdouts: Vec<ProjectPath>,
    redactor: &'a Redactor,
}

/// Adds the changed files and the diffs to the report. Iterations whose snapshots cannot be compared get a caveat, and
/// are no error.
pub(super) fn add(report: &mut RunReport, host: &Host, store: &Store, redactor: &Redactor) -> Result<()> {
    let first = report.iterations.first().and_then(|first| first.before);
    // An iteration's last snapshot is taken before its revert.
    let kept = |last: &Iteration| if last.reverted { last.before } else { last.after };
    let Some(whole) = first.zip(report.left.or_else(|| report.iterations.iter().rev().find_map(kept))) else {
        report.summary.changes.changed_files = if report.iterations.is_empty() { Some(Vec::new()) } else { None };
        return Ok(());
    };
    let holdouts = report.holdouts.clone();
    let snapshots = Snapshots::open(host, store.folder())?.hiding(holdouts.clone());
    let comparer = Comparer { snapshots, holdouts, redactor };

    let unlisted = report.iterations.len().saturating_sub(LISTED_ITERATIONS);
    let undiffed = report.iterations.len().saturating_sub(DIFFED_ITERATIONS);
    let each = report.iterations.par_iter_mut().enumerate().skip(unlisted).map(|(at, iteration)| -> Result<()> {
        let Some(span) = iteration.before.zip(iteration.discarded.or(iteration.after)) else { return Ok(()) };
        let bounds = if at >= undiffed { Some(ITERATION_BOUNDS) } else { None };
        (iteration.changes, iteration.patch) = comparer.compare(span, bounds)?;
        iteration.changed = iteration.changes.changed_files.as_ref().map(|files| !files.is_empty());
        iteration.agent.changed_files.clone_from(&iteration.changes.changed_files);
        Ok(())
    });
    let (lost, whole) =
        rayon::join(|| each.filter(Result::is_err).count(), || comparer.compare(whole, Some(RUN_BOUNDS)));
    (report.summary.changes, report.patch) = whole?;
    if lost > 0 {
        let caveat =
            format!("The snapshots of {lost} iterations are no longer kept, so their own changes are not shown.");
        report.summary.warnings.push(caveat);
    }
    Ok(())
}

impl Comparer<'_> {
    /// Lists the files that differ between two snapshots, without the holdouts. With `diff`, it also reads their patch
    /// within those bounds.
    fn compare(&self, (from, to): (SnapshotId, SnapshotId), diff: Option<Bounds>) -> Result<(Changes, Option<Patch>)> {
        let is_shown = |path: &ProjectPath| !self.holdouts.iter().any(|holdouts| path.starts_with(holdouts));
        let changes = if from == to { Vec::new() } else { self.snapshots.changes(from, to)? };
        let paths = changes.into_iter().map(|change| change.path).filter(is_shown);
        let changed_files: Vec<_> = paths.map(|path| self.redactor.redact(&path.to_string())).collect();
        let mut patch = None;
        if let Some(bounds) = diff
            && !changed_files.is_empty()
        {
            let mut text = Vec::new();
            let is_whole = self.snapshots.diff(from, to, DiffFormat::Patch, bounds.bytes, &mut text)?;
            patch = Some(Patch::parse(&self.redactor.redact(&String::from_utf8_lossy(&text)), is_whole, bounds));
        }
        let diff_stat = patch.as_ref().map(|patch| patch.stat(changed_files.len()));
        Ok((Changes { changed_files: Some(changed_files), diff_stat }, patch))
    }
}
