//! The rules for a batch, and those for each of its specs.

use std::path::Path;

use super::{Finding, loaded};
use crate::config::batch::{Batch, Item};
use crate::config::spec::Overrides;
use crate::host::Host;

/// Lints the batch at `path`, and the spec of each of its items. A file that cannot be loaded is a finding too.
pub fn batch_file(path: &Path, overrides: &Overrides, host: &Host) -> Vec<Finding> {
    let batch = match Batch::open(path, host) {
        Ok(batch) => batch,
        Err(error) => return vec![Finding::of("BATCH-INVALID", &error)],
    };
    let ignored = |warning| Finding::warning("BATCH-IGNORED", warning, "Correct or remove it.");
    let mut findings = Vec::from_iter(batch.warnings.iter().map(ignored));
    if !batch.continue_on_error && batch.items.iter().any(|item| !item.needs.is_empty()) {
        findings.push(Finding::warning(
            "BATCH-FAILFAST-CHAIN",
            "with `continueOnError: false`, one failure also stops the items that do not need it",
            "Remove it: `needs` already skips what depends on a failed item.",
        ));
    }
    for item in &batch.items {
        let placed =
            |it: Finding| Finding { message: format!("in `{}`, {}", item.name, it.message), ..it.at(item.line) };
        findings.extend(of_item(item, &batch, overrides, host).into_iter().map(placed));
    }
    findings
}

fn of_item(item: &Item, batch: &Batch, stronger: &Overrides, host: &Host) -> Vec<Finding> {
    let spec = match &item.spec {
        Ok(spec) => spec,
        Err(error) => return vec![Finding::of("BATCH-SPEC-LOAD", error)],
    };
    let overrides = |item: &Item| stronger.clone().or(&item.overrides);
    let workspace = |item: &Item| item.spec.as_ref().ok().map(|spec| spec.workspace(&overrides(item), host));
    let needed = || item.needs.iter().map(|at| &batch.items[*at]);
    let mut findings = loaded(spec, &overrides(item), host);
    // An item that this one needs may yet write the files that its checks run.
    if needed().any(|other| workspace(other) == workspace(item)) {
        findings.retain(|finding| finding.rule != "SPEC-EVAL-FILE-MISSING");
    }
    for other in needed() {
        if workspace(other).is_some_and(|it| Some(it) != workspace(item)) {
            findings.push(Finding::warning(
                "BATCH-NEEDS-AS-ORDERING",
                format!("`needs` names `{}`, whose work is in another workspace", other.name),
                "Items start in the file's order anyway. Keep `needs` only if a failure there must skip this item.",
            ));
        }
    }
    if let Some(limit) = item.overrides.max_iterations
        && limit.get() < spec.max_iterations()
    {
        findings.push(Finding::warning(
            "BATCH-MAXITER-OVERRIDE",
            format!("the batch cuts the spec's {} iterations to {limit}", spec.max_iterations()),
            "Lower `limits.maxIterations` in the spec, or remove the batch's `maxIterations`.",
        ));
    }
    findings
}
