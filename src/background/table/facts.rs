//! One project in detail, a fact on each line.

use super::{ago, folder, iteration, money, one_line, tone};
use crate::background::{ProjectStatus, State};
use crate::journal::{Mark, PlanKind, StatusSummary};
use crate::text::clip;
use crate::ui::Tone;

const GAUGE_WIDTH: usize = 20;

/// How many blocked tasks get a line.
const MAX_BLOCKED: usize = 40;

/// One line of a project's details: its label, its text and its tone.
pub type Fact = (&'static str, String, Tone);

/// Returns the facts that say what the project is, and how it was started.
pub fn about(project: &ProjectStatus) -> Vec<Fact> {
    let place = match (project.pid, project.supervisor_pid) {
        (Some(pid), Some(supervisor)) => format!(", in the background (process {pid}, supervised by {supervisor})"),
        (Some(pid), None) => format!(" (process {pid})"),
        (None, _) => String::new(),
    };
    let facts = [
        ("Project", Some(project.name.clone()), Tone::Heading),
        ("Folder", Some(folder(&project.path, &project.folder)), Tone::Normal),
        ("State", Some(format!("{}{place}", project.state)), tone(project)),
        ("Command", project.command.as_ref().map(ToString::to_string), Tone::Normal),
    ];
    present(facts)
}

/// Returns the facts that say how the project's run is going.
pub fn facts(project: &ProjectStatus) -> Vec<Fact> {
    let run = project.run.as_ref();
    let is_alive = project.state.is_alive();
    let is_at_work = matches!(project.state, State::Running | State::Stopping);
    let ending = match run {
        Some(run) if !is_alive && project.problem.is_none() => run.ending.as_ref(),
        _ => None,
    };
    let first_open =
        project.tasks.as_ref().and_then(|tasks| Some(format!("{} (the first open one)", tasks.first_open.as_ref()?)));
    let step = match run {
        Some(run) if is_at_work => Some(format!("{}, for {}", run.step, ago(run.step_began))),
        _ => None,
    };
    let all_pass = run.is_some_and(|run| run.gates.iter().all(|gate| gate.failure.is_none()));
    let refused = run.map(|run| run.refused_hosts.iter().rev().cloned().collect::<Vec<_>>().join(", "));
    let mut facts = present([
        ("Problem", project.problem.clone(), Tone::Bad),
        ("Ended", ending.map(|ending| ending.reason.clone()), tone(project)),
        ("Run", run.map(|run| summary(run, project)), Tone::Normal),
        ("Task", run.and_then(|run| run.task.clone()).or(first_open), Tone::Normal),
        ("Step", step, Tone::Normal),
        ("Features", project.features.map(|features| features.to_string()), Tone::Normal),
        ("Spent", spend(project), Tone::Normal),
        ("Gates", run.map(gates), if all_pass { Tone::Good } else { Tone::Bad }),
        ("Score", run.and_then(|run| trend(&run.scores)), Tone::Normal),
        ("Refused", refused, Tone::Warning),
    ]);
    let blocked = project.tasks.iter().flat_map(|tasks| &tasks.blocked).take(MAX_BLOCKED);
    facts.extend(blocked.map(|task| ("Blocked", one_line(&format!("{}: {}", task.title, task.reason)), Tone::Warning)));
    facts
}

/// Keeps the facts that have a text, each as one line.
fn present<const N: usize>(facts: [(&'static str, Option<String>, Tone); N]) -> Vec<Fact> {
    let facts = facts.into_iter().filter_map(|(label, text, tone)| Some((label, one_line(&text?), tone)));
    facts.filter(|(_, text, _)| !text.is_empty()).collect()
}

fn summary(run: &StatusSummary, project: &ProjectStatus) -> String {
    let what = run.subject.as_ref().map(|subject| match subject.kind {
        PlanKind::Markdown => format!(" ({})", subject.mode),
        kind => format!(" ({kind})"),
    });
    let sign = |mark: &Mark| if *mark == Mark::Ok { '✓' } else { '✗' };
    let results: String = run.results.iter().rev().take(10).rev().map(sign).collect();
    let mut parts = vec![
        format!("{}{}", run.id, what.unwrap_or_default()),
        format!("iteration {} {results}", iteration(run)).trim_end().to_owned(),
    ];
    if let Some(tasks) = &project.tasks {
        parts.push(format!("{} of {} tasks done", tasks.done, tasks.total));
    }
    if project.restarts > 0 {
        parts.push(format!("restarts: {}", project.restarts));
    }
    parts.join(", ")
}

fn spend(project: &ProjectStatus) -> Option<String> {
    // Lanes share one ceiling.
    let terms = &project.runs().next()?.terms;
    let tokens = project.run.as_ref().map_or_else(|| project.runs().map(|run| run.tokens).sum(), |run| run.tokens);
    let cost = match (project.cost(), terms.max_cost) {
        (cost, Some(most)) => {
            let cost = cost.unwrap_or_default();
            let gauge = gauge(cost.to_f64() / most.to_f64());
            Some(format!("{gauge} {} of {}", money(cost, project), money(most, project)))
        }
        (cost, None) => cost.map(|cost| money(cost, project)),
    };
    let tokens = match terms.max_tokens {
        Some(most) => Some(format!("{tokens} of {most} tokens")),
        None if tokens > 0 => Some(format!("{tokens} tokens")),
        None => None,
    };
    Some(cost.into_iter().chain(tokens).collect::<Vec<_>>().join(", "))
}

fn gauge(ratio: f64) -> String {
    let full = (ratio.clamp(0.0, 1.0) * GAUGE_WIDTH as f64).round() as usize;
    format!("{}{}", "█".repeat(full), "░".repeat(GAUGE_WIDTH - full))
}

/// Lists the gates with their results. Failures come first, since the line may be cut.
fn gates(run: &StatusSummary) -> String {
    let mut gates: Vec<_> = run.gates.iter().collect();
    gates.sort_by_key(|gate| gate.failure.is_none());
    let words = gates.iter().map(|gate| match &gate.failure {
        Some(failure) => format!("✗ {} {failure}", clip(&gate.name, 30)),
        None => format!("✓ {}", clip(&gate.name, 30)),
    });
    words.collect::<Vec<_>>().join("  ")
}

/// Shows the last score, and all the scores as bars, scaled from the lowest to the highest, which it names.
fn trend(scores: &[f64]) -> Option<String> {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let last = scores.last()?;
    let low = scores.iter().copied().fold(*last, f64::min);
    let high = scores.iter().copied().fold(*last, f64::max);
    if low == high {
        return Some(last.to_string());
    }
    let bars: String = scores.iter().map(|score| BARS[((score - low) / (high - low) * 7.0).round() as usize]).collect();
    Some(format!("{last}  {bars}  from {low} to {high}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_numbers_draw_without_a_panic() {
        assert_eq!(trend(&[40.0, 70.0, 100.0]).unwrap(), "100  ▁▅█  from 40 to 100");
        assert_eq!(trend(&[5.0, 5.0]).unwrap(), "5");
        assert!(trend(&[f64::MIN, f64::MAX]).is_some() && trend(&[]).is_none());
        let full = [f64::NAN, 0.5, 3.0, f64::INFINITY].map(|ratio| gauge(ratio).matches('█').count());
        assert_eq!(full, [0, 10, 20, 20]);
    }
}
