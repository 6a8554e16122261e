//! The geometry of the page's pictures, in percent of their boxes, so that they fit any width with no script.
//!
//! However long a run is, each picture has a bounded number of marks.

use std::ops::Range;

use serde::Serialize;

use super::RunReport;
use super::checks::{CheckSummary, Evaluation};
use super::model::{Activity, Amount, Iteration};
use super::render::{dollars, duration, figure};
use crate::journal::Mark;

const MAX_BARS: usize = 100;
const MAX_CELLS: usize = 40;
const MAX_DOTS: usize = 40;
const MAX_SCORE_CHARTS: usize = 7;
/// Stretches of the timeline that are closer than this are drawn as one.
const GRAIN: f64 = 0.1;

/// A rectangle or a dot in a picture, with its CSS class and its tooltip.
#[derive(Default, Serialize)]
pub(super) struct Shape {
    class: &'static str,
    x: f64,
    y: f64,
    width: f64,
    height: f64,
    title: String,
    /// The iteration that it links to.
    number: u64,
}

/// One row of the timeline: the iterations, or the time spent on one kind of activity.
#[derive(Serialize)]
pub(super) struct TimelineRow {
    name: &'static str,
    total: String,
    shapes: Vec<Shape>,
}

/// A bar chart or a line chart over the run's iterations.
#[derive(Default, Serialize)]
pub(super) struct Chart {
    title: String,
    note: String,
    /// The labels of the vertical axis, from the top.
    y_labels: [String; 3],
    x_labels: [String; 2],
    bars: Vec<Shape>,
    line: String,
    dots: Vec<Shape>,
    threshold: Option<f64>,
}

fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (part / whole * 10_000.0).round() / 100.0 } else { 0.0 }
}

/// Splits the items into at most `limit` groups of neighbours.
fn groups<T>(items: &[T], limit: usize) -> std::slice::Chunks<'_, T> {
    items.chunks(items.len().div_ceil(limit).max(1))
}

fn label(group: &[Iteration]) -> String {
    match group {
        [first, .., last] => format!("Iterations {} to {}", first.number, last.number),
        _ => format!("Iteration {}", group[0].number),
    }
}

/// Returns a green shape, whose lower part is red in the measure of the failures.
fn split(x: f64, width: f64, failed: usize, of: usize, title: String, number: u64) -> impl Iterator<Item = Shape> {
    let red = percent(failed as f64, of as f64);
    let part = move |class, y, height| Shape { class, x, y, width, height, title: title.clone(), number };
    [part("good", 0.0, percent(100.0 - red, 100.0)), part("bad", percent(100.0 - red, 100.0), red)]
        .into_iter()
        .filter(|shape| shape.height > 0.0)
}

/// Returns the rows of the timeline: the iterations, and then each kind of activity that the run had.
pub(super) fn timeline(report: &RunReport) -> Vec<TimelineRow> {
    let whole = report.summary.duration_ms as f64;
    let place = |during: &Range<u64>| {
        let length = during.end.saturating_sub(during.start);
        (percent(during.start as f64, whole), percent(length as f64, whole).max(GRAIN))
    };
    let mut shapes = Vec::new();
    for group in groups(&report.iterations, MAX_BARS) {
        let first = &group[0];
        let last = &group[group.len() - 1];
        let (x, width) = place(&(first.during.start..last.during.end));
        let failed = group.iter().filter(|iteration| iteration.result.is_some_and(|mark| mark != Mark::Ok)).count();
        let result = match group {
            [only] => only.result.map_or("unfinished".to_owned(), |mark| mark.to_string()),
            _ => format!("{failed} failed"),
        };
        let time = duration(group.iter().map(|iteration| iteration.duration_ms).sum());
        let parts = split(x, width, failed, group.len(), format!("{}: {result}, {time}", label(group)), first.number);
        shapes.extend(parts.map(|shape| if first.result.is_none() { Shape { class: "idle", ..shape } } else { shape }));
    }
    let mut rows = vec![TimelineRow { name: "Iterations", total: figure(report.iterations.len() as f64), shapes }];

    let kinds = [
        (Activity::Agent, "Agents", "agent"),
        (Activity::Check, "Checks", "check"),
        (Activity::Wait, "Waiting", "warn"),
    ];
    for (kind, name, class) in kinds {
        let mut stretches: Vec<_> =
            report.activity.iter().filter(|(it, _)| *it == kind).map(|(_, when)| when).collect();
        stretches.sort_by_key(|during| during.start);
        // Where stretches are drawn as one, the height shows how much of that time they took.
        let mut joined: Vec<(Range<u64>, u64)> = Vec::new();
        for during in stretches {
            let length = during.end.saturating_sub(during.start);
            match joined.last_mut() {
                Some((last, busy)) if percent(during.start.saturating_sub(last.start) as f64, whole) < 5.0 * GRAIN => {
                    last.end = last.end.max(during.end);
                    *busy += length;
                }
                _ => joined.push((during.clone(), length)),
            }
        }
        let shapes = joined.iter().map(|(during, busy)| {
            let height =
                percent(*busy as f64, during.end.saturating_sub(during.start) as f64).clamp(10.0, 100.0).round();
            let (x, width) = place(during);
            Shape { class, x, y: 100.0 - height, width, height, title: duration(*busy), number: 0 }
        });
        let row =
            TimelineRow { name, total: duration(joined.iter().map(|(_, busy)| busy).sum()), shapes: shapes.collect() };
        if !joined.is_empty() {
            rows.push(row);
        }
    }
    rows
}

fn results<'a>(check: &'a CheckSummary, iteration: &'a Iteration) -> impl DoubleEndedIterator<Item = &'a Evaluation> {
    iteration.evaluations.iter().filter(|it| it.name == check.name && it.r#type == check.r#type)
}

/// Returns a strip of cells that shows how one check fared over the run.
pub(super) fn history(check: &CheckSummary, iterations: &[Iteration]) -> Vec<Shape> {
    let slots = groups(iterations, MAX_CELLS).len().max(MAX_CELLS / 3) as f64;
    let mut shapes = Vec::new();
    for (at, group) in groups(iterations, MAX_CELLS).enumerate() {
        let whole = group.iter().flat_map(|iteration| results(check, iteration)).filter(|result| !result.incomplete);
        let passes: Vec<_> = whole.map(|result| result.passed).collect();
        let failed = passes.iter().filter(|passed| !**passed).count();
        let x = percent(at as f64, slots);
        let width = percent(0.8, slots);
        let title = format!("{}: {} passed, {failed} failed", label(group), passes.len() - failed);
        let parts = split(x, width, failed, passes.len(), title, group[0].number);
        shapes.extend(parts.map(|shape| if passes.is_empty() { Shape { class: "idle", ..shape } } else { shape }));
    }
    shapes
}

/// Charts what each iteration cost, or where nothing has a price, its tokens. Returns `None` if neither is known.
pub(super) fn spending(iterations: &[Iteration]) -> Option<Chart> {
    type Measure = (&'static str, fn(&Iteration) -> Option<f64>, fn(f64) -> String);
    let measures: [Measure; 3] = [
        ("Cost", |it| it.usage.usage.cost.map(|cost| Amount::from(cost).0), dollars),
        ("Cost, by --cost-cmd", |it| it.cost.map(|cost| cost.0), figure),
        ("Tokens", |it| it.usage.usage.tokens.map(|tokens| tokens.total() as f64), figure),
    ];
    let is_known = |(_, measure, _): &Measure| iterations.iter().filter_map(measure).any(|amount| amount > 0.0);
    let (title, measure, show) = measures.into_iter().find(is_known)?;
    let mean = |group: &[Iteration]| group.iter().filter_map(measure).sum::<f64>() / group.len() as f64;
    let top = round_up(groups(iterations, MAX_BARS).map(mean).fold(0.0, f64::max));
    let count = groups(iterations, MAX_BARS).len() as f64;
    let size = iterations.len().div_ceil(MAX_BARS);
    let bar = |(at, group): (usize, &[Iteration])| {
        let height = percent(mean(group), top);
        let width = (0.8 / count).min(0.06);
        Shape {
            class: "agent",
            x: percent((at as f64 + 0.5) / count - width / 2.0, 1.0),
            y: percent(100.0 - height, 100.0),
            width: percent(width, 1.0),
            height,
            title: format!("{}: {}", label(group), show(mean(group))),
            number: group[0].number,
        }
    };
    Some(Chart {
        title: title.to_owned(),
        note: if size == 1 { "in each iteration".to_owned() } else { format!("in each iteration, as means of {size}") },
        y_labels: [top, top / 2.0, 0.0].map(show),
        x_labels: [iterations.first()?, iterations.last()?].map(|iteration| iteration.number.to_string()),
        bars: groups(iterations, MAX_BARS).enumerate().map(bar).collect(),
        ..Chart::default()
    })
}

/// Returns a line chart for each check that has a score, up to [`MAX_SCORE_CHARTS`].
pub(super) fn scores(report: &RunReport) -> impl Iterator<Item = Chart> {
    report.summary.checks.iter().filter_map(|check| score(check, &report.iterations)).take(MAX_SCORE_CHARTS)
}

fn score(check: &CheckSummary, iterations: &[Iteration]) -> Option<Chart> {
    let mut points = Vec::new();
    let mut threshold = None;
    if let Some(before) = &check.before
        && let Some(score) = before.score
    {
        points.push((0, score, before.passed));
    }
    for iteration in iterations {
        let Some(result) = results(check, iteration).rfind(|result| !result.incomplete) else { continue };
        if let Some(score) = result.score {
            points.push((iteration.number, score, result.passed));
        }
        threshold = result.details.as_ref().and_then(|details| details["threshold"].as_f64());
    }
    let first = *points.first()?;
    let last = *points.last()?;
    let values = || points.iter().map(|(_, score, _)| *score);
    let low = values().fold(f64::MAX, f64::min);
    let high = values().fold(f64::MIN, f64::max);
    let step = round_up(if high > low { high - low } else { high.abs() }) / 5.0;
    let (bottom, top) = match threshold {
        Some(_) => (0.0, 100.0),
        None if high > low => ((low / step).floor() * step, (high / step).ceil() * step),
        None => (low - step, high + step),
    };
    let place = |(number, score, _): (u64, f64, bool)| {
        let x = if last.0 > first.0 { percent((number - first.0) as f64, (last.0 - first.0) as f64) } else { 50.0 };
        (x, percent(top - score, top - bottom))
    };
    let drawn = [first].into_iter().chain(groups(&points, 3 * MAX_BARS).map(|group| group[group.len() - 1]));
    let name = |number| if number == 0 { "Baseline".to_owned() } else { format!("Iteration {number}") };
    let dot = |point: &(u64, f64, bool)| {
        let (x, y) = place(*point);
        let (number, score, passed) = *point;
        let class = if passed { "good" } else { "bad" };
        let title = format!("{}: {}", name(number), figure(score));
        Shape { class, x, y, title, number, ..Shape::default() }
    };
    Some(Chart {
        title: format!("Score of {}", check.name),
        note: format!("from {} to {}", figure(first.1), figure(last.1)),
        y_labels: [top, (top + bottom) / 2.0, bottom].map(figure),
        x_labels: [first.0, last.0].map(|number| if number == 0 { "baseline".to_owned() } else { number.to_string() }),
        line: drawn.map(place).map(|(x, y)| format!("{x},{y} ")).collect(),
        dots: if points.len() > MAX_DOTS { vec![dot(&last)] } else { points.iter().map(dot).collect() },
        threshold: threshold.map(|threshold| percent(top - threshold, top - bottom)),
        ..Chart::default()
    })
}

/// Rounds up to the next of 1, 2, 3, 4, 6, 8, 10, 20 and so on, each of which has a short half.
fn round_up(value: f64) -> f64 {
    let unit = if value > 0.0 { 10f64.powf(value.log10().floor()) } else { 1.0 };
    [1.0, 2.0, 3.0, 4.0, 6.0, 8.0].into_iter().map(|step| step * unit).find(|top| *top >= value).unwrap_or(10.0 * unit)
}
