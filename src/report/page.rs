//! What the templates are told: the summary, and as much of the iterations as a reader can use.

use minijinja::{Value, context};
use serde::Serialize;

use super::changes::{DIFFED_ITERATIONS, LISTED_ITERATIONS};
use super::model::Iteration;
use super::{RunReport, State, chart};
use crate::error::{Context, Result};
use crate::journal::{Mark, Outcome};
use crate::prompt::from_json;

/// How many of the last rows have their details.
const MAX_DETAILED: usize = 100;
/// Rows before the last few are folded away in groups of this size.
const GROUP: usize = 100;

/// Returns the variables of the Markdown template: the summary, the counts and the last iterations.
pub(super) fn markdown_variables(report: &RunReport) -> Result<Value> {
    let RunReport { summary, iterations, .. } = report;
    let tone = match (summary.state, summary.outcome) {
        (_, Some(Outcome::Success)) => "good",
        (State::Running, _) => "agent",
        (_, Some(outcome)) if !outcome.is_orderly() => "bad",
        _ => "warn",
    };
    let count = |mark| iterations.iter().filter(|iteration| iteration.result == Some(mark)).count();
    let recent = last(iterations, DIFFED_ITERATIONS).iter().map(detailed);
    Ok(context! {
        tone,
        version => env!("CARGO_PKG_VERSION"),
        count => iterations.len(),
        count_ok => count(Mark::Ok),
        count_failed => count(Mark::Fail) + count(Mark::Stall),
        recent => recent.collect::<Result<Vec<_>>>()?,
        patch => value(&report.patch)?,
        ..value(summary)?
    })
}

/// Returns the variables of the HTML template: those of Markdown, with the earlier iterations and the charts.
pub(super) fn html_variables(report: &RunReport) -> Result<Value> {
    let RunReport { summary, iterations, .. } = report;
    let rows = last(iterations, LISTED_ITERATIONS);
    let folded = &rows[..rows.len().saturating_sub(DIFFED_ITERATIONS)];
    let first_detailed = last(iterations, MAX_DETAILED).first().map_or(0, |first| first.number);
    let group = |group: &[Iteration]| {
        let rows = group.iter().map(|it| if it.number >= first_detailed { detailed(it) } else { row(it) });
        let failed = group.iter().filter(|iteration| iteration.result != Some(Mark::Ok)).count();
        Ok(context! { failed, rows => rows.collect::<Result<Vec<_>>>()? })
    };
    let histories: Vec<_> = summary.checks.iter().map(|check| chart::history(check, iterations)).collect();
    let charts: Vec<_> = chart::spending(iterations).into_iter().chain(chart::scores(report)).collect();
    Ok(context! {
        groups => folded.chunks(GROUP).map(group).collect::<Result<Vec<_>>>()?,
        unlisted => iterations.len() - rows.len(),
        lanes => value(&chart::timeline(report))?,
        histories => value(&histories)?,
        charts => value(&charts)?,
        ..markdown_variables(report)?
    })
}

fn last(iterations: &[Iteration], count: usize) -> &[Iteration] {
    &iterations[iterations.len().saturating_sub(count)..]
}

fn row(iteration: &Iteration) -> Result<Value> {
    let Iteration { number, result, task, reason, agent, duration_ms, reverted, usage, changes, .. } = iteration;
    let lines =
        [reason, &agent.summary].into_iter().filter_map(|text| text.lines().find(|line| !line.trim().is_empty()));
    Ok(context! {
        number => *number,
        result => result.map_or("unfinished".to_owned(), |mark| mark.to_string()),
        task => task.as_deref(),
        line => lines.take(1).collect::<String>(),
        durationMs => *duration_ms,
        reverted => *reverted,
        files => changes.changed_files.as_ref().map(Vec::len),
        usage => value(usage)?,
    })
}

fn detailed(iteration: &Iteration) -> Result<Value> {
    Ok(context! { details => value(iteration)?, patch => value(&iteration.patch)?, ..row(iteration)? })
}

fn value(model: &impl Serialize) -> Result<Value> {
    serde_json::to_value(model).map(from_json).context(|| "cannot encode the report")
}
