//! Where projects stand, in words. `wgm status` prints them, and `wgm watch` draws them.

mod facts;

use std::path::Path;

use jiff::Timestamp;

pub use self::facts::{Fact, about, facts};
use super::{ProjectStatus, State, Whereabouts};
use crate::journal::{Cost, Outcome, StatusSummary};
use crate::text::{self, clip};
use crate::ui::Tone;

/// The headings of the table of projects.
pub const COLUMNS: [&str; 7] = ["NAME", "STATE", "ITER", "PROGRESS", "SPENT", "AGO", "NOW"];

const MAX_LINE: usize = 200;
const MAX_CELL: usize = 60;

/// One project or lane in the table, with a cell for each of [`COLUMNS`].
pub struct Row {
    pub tone: Tone,
    pub cells: [String; COLUMNS.len()],
}

/// Returns a row for each project, followed by an indented row for each of its lanes.
pub fn rows(projects: &[ProjectStatus]) -> impl Iterator<Item = Row> {
    projects
        .iter()
        .flat_map(|project| std::iter::once(row(project, "")).chain(project.lanes.iter().map(|it| row(it, "  "))))
}

fn row(project: &ProjectStatus, indent: &str) -> Row {
    let run = project.run.as_ref();
    let ceiling = run.and_then(|run| run.terms.max_cost).map(|most| format!("/{}", rounded(most))).unwrap_or_default();
    let cells = [
        Some(format!("{indent}{}", one_line(&project.name))),
        Some(project.state.to_string()),
        run.map(iteration),
        progress(project),
        project.cost().map(|cost| format!("{}{ceiling}", money(cost, project))),
        project.updated().map(ago),
        folder_problem(project).or_else(|| current_activity(project)).map(|text| one_line(&text)),
    ];
    Row { tone: tone(project), cells: cells.map(|cell| clip(cell.as_deref().unwrap_or("-"), MAX_CELL)) }
}

/// Shows a folder's path, with a note if the folder is no longer there.
pub fn folder(path: &Path, whereabouts: &Whereabouts) -> String {
    let note = whereabouts_note(whereabouts).map(|note| format!(" ({note})")).unwrap_or_default();
    one_line(&format!("{}{note}", path.display()))
}

/// Makes a text one line of bounded length. Names, tasks and hosts are the agent's or the project's words, and must not
/// pass for lines of wgm's.
pub fn one_line(text: &str) -> String {
    text::one_line(text, MAX_LINE)
}

fn whereabouts_note(whereabouts: &Whereabouts) -> Option<String> {
    match whereabouts {
        Whereabouts::Present => None,
        Whereabouts::Moved { to } => Some(format!("moved to {}", to.display())),
        Whereabouts::Replaced => Some("replaced by another".to_owned()),
        Whereabouts::Missing => Some("moved or deleted".to_owned()),
    }
}

fn folder_problem(project: &ProjectStatus) -> Option<String> {
    whereabouts_note(&project.folder).map(|note| format!("folder {note}"))
}

/// Returns the text of the column NOW: the project's problem, the run's step, or why the run ended.
fn current_activity(project: &ProjectStatus) -> Option<String> {
    let run = project.run.as_ref();
    project.problem.clone().or_else(|| match project.state {
        State::Running | State::Stopping => run.map(|run| run.step.to_string()),
        State::Outcome(_) => Some(run?.ending.as_ref()?.reason.clone()),
        _ => None,
    })
}

fn tone(project: &ProjectStatus) -> Tone {
    match project.state {
        _ if project.folder != Whereabouts::Present && project.registered => Tone::Warning,
        State::Starting | State::Running => Tone::Normal,
        State::Stopping | State::Restarting | State::CutOff => Tone::Warning,
        State::Outcome(Outcome::Success) => Tone::Good,
        State::Outcome(outcome) if outcome.is_orderly() => Tone::Quiet,
        State::NeverRun | State::Ended => Tone::Quiet,
        State::Outcome(_) | State::NotStarted | State::GaveUp | State::Unreadable => Tone::Bad,
    }
}

fn iteration(run: &StatusSummary) -> String {
    format!("{}{}", run.iteration, run.terms.max_iterations.map(|limit| format!("/{limit}")).unwrap_or_default())
}

fn progress(project: &ProjectStatus) -> Option<String> {
    if let Some(features) = project.features {
        return Some(format!("{}/{} features", features.verified + features.passed, features.total));
    }
    let Some(run) = &project.run else {
        let ended = project.lanes.iter().filter(|lane| matches!(lane.state, State::Outcome(_))).count();
        if project.lanes.is_empty() {
            return None;
        }
        return Some(format!("{ended}/{} ended", project.lanes.len()));
    };
    if let Some(tasks) = &project.tasks {
        return Some(format!("{}/{} tasks", tasks.done, tasks.total));
    }
    run.scores.last().map(|score| format!("score {score}"))
}

fn money(cost: Cost, project: &ProjectStatus) -> String {
    let unit = if project.runs().any(|run| run.terms.own_cost_unit) { "" } else { "$" };
    format!("{unit}{}", rounded(cost))
}

fn rounded(cost: Cost) -> String {
    format!("{:.2}", cost.to_f64()).trim_end_matches(".00").to_owned()
}

fn ago(time: Timestamp) -> String {
    match Timestamp::now().duration_since(time).as_secs().max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
