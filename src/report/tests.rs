//! Journals that no short run could write, through the fold and the templates.

use base64::Engine;
use serde_json::{Value, json};
use sha2::Digest;

use super::fold::ReportBuilder;
use super::{Format, RunReport, State};
use crate::journal::{Counters, RunId};

const SNAPSHOT: &str = "0000000000000000000000000000000000000001";
const TIME: &str = "2026-01-02T03:04:05Z";

/// Each event takes a second.
fn fold(events: impl IntoIterator<Item = Value>) -> RunReport {
    let mut fold = ReportBuilder::new(RunId::NONE);
    for (second, mut event) in events.into_iter().enumerate() {
        (event["at"], event["runtime_ms"]) = (json!(TIME), json!(second * 1000));
        fold.apply(serde_json::from_value(event).unwrap());
    }
    fold.finish(State::Interrupted)
}

fn started(text: &str) -> [Value; 2] {
    [
        json!({"type": "run_started", "format": 1, "mode": "build", "kind": "spec", "name": text}),
        json!({"type": "armed", "project": text, "sandboxed": true, "guards": [text]}),
    ]
}

fn call(role: &str, cost: Option<&str>, text: &str) -> [Value; 2] {
    let usage = json!({"cost": cost, "tokens": {"input": 100, "output": 10, "cache_read": 5, "cache_write": 0}});
    [
        json!({"type": "attempt_started", "iteration": 0, "seat": role}),
        json!({"type": "attempt_finished", "iteration": 0, "seat": role, "usage": usage, "summary": text}),
    ]
}

fn check(name: &str, score: f64, failure: Option<&str>, baseline: bool) -> Value {
    json!({
        "type": "gate_finished", "name": name, "kind": "experiment", "score": score, "failure": failure,
        "baseline": baseline, "output": failure.unwrap_or_default(), "duration_ms": 500,
    })
}

fn iteration(number: u64, within: impl IntoIterator<Item = Value>, failure: Option<&str>) -> Vec<Value> {
    let row = json!({
        "started": TIME, "ended": TIME, "iteration": number, "mode": "build", "seat": "main", "duration_ms": 1,
        "plan_changed": true, "result": if failure.is_some() { "fail" } else { "ok" },
    });
    let feedback = failure.map(|headline| json!({"headline": headline, "output": "", "changes": ""}));
    let first =
        json!({"type": "iteration_started", "iteration": number, "seat": "main", "before": SNAPSHOT, "task": failure});
    let last = json!({
        "type": "iteration_finished", "row": row, "after": SNAPSHOT, "feedback": feedback, "counters": Counters::default(),
    });
    [first].into_iter().chain(within).chain([last]).collect()
}

/// With `text` wherever an agent or a project has a say.
fn everything(text: &str) -> RunReport {
    let before = [
        json!({"type": "spec", "event": "preflight", "errors": [text], "warnings": [text], "notes": []}),
        check(text, 3.0, Some(text), true),
        json!({"type": "spec", "event": "ruled", "iteration": 0, "satisfied": false, "reason": text}),
        json!({"type": "graph", "event": "tally", "verified": 0, "passed": 0, "blocked": 1, "total": 2}),
    ];
    let scenario = json!({"name": text, "tier": 1, "score": 0.0, "misses": [text], "regressed": true});
    let within = [
        check(text, 7.0, None, false),
        json!({"type": "verified", "verdict": "fail", "concerns": [text]}),
        json!({
            "type": "scored", "iteration": 1, "threshold": 95.0, "score": 0.0, "tiers": [], "holds": false,
            "not_played": 0, "rose": false, "scenarios": [scenario],
        }),
        json!({"type": "paths_restored", "paths": ["tests/a"], "discarded": SNAPSHOT}),
        json!({"type": "host_refused", "host": text, "explanation": text}),
        json!({"type": "notice", "text": text}),
        json!({"type": "answered", "iteration": 1, "text": text}),
        json!({"type": "reverted", "iteration": 1, "discarded": SNAPSHOT}),
        json!({"type": "graph", "event": "transition", "feature": text, "from": "pending", "to": "blocked", "reason": text}),
    ];
    let calls = [call("main", Some("0.1"), text), call("main", Some("0.2"), text), call("verifier", None, "")].concat();
    let after = [
        check(text, 9.0, None, true),
        json!({"type": "run_ended", "outcome": "blocked", "reason": text, "hints": [text], "exit_code": 1}),
    ];
    let iteration = iteration(1, calls.into_iter().chain(within), Some(text));
    fold(started(text).into_iter().chain(before).chain(iteration).chain(after))
}

#[test]
fn checks_costs_and_caveats_are_told_as_they_stand() {
    let report: Value = serde_json::from_str(&everything("x").render(Format::Json).unwrap()).unwrap();
    for (path, expected) in [
        ("/checks/0/before/score", json!(3.0)),
        ("/checks/0/after/score", json!(7.0)),
        ("/checks/0/after/reverted", json!(true)),
        ("/checks/1/after/failure", json!("rejected the work")),
        ("/baseline/evaluations/0/type", json!("experiment")),
        ("/preflight/ok", json!(false)),
        ("/usageByRole/main/costUsd", json!(0.3)),
        ("/usageByRole/verifier/costUsd", json!(null)),
        ("/totalUsage/inputTokens", json!(300)),
        ("/iterations/0/agent/usage/turns", json!(2)),
        ("/iterations/0/usage/turns", json!(3)),
        ("/features/moved/0/status", json!("blocked")),
        ("/warnings/1", json!("Protected paths were changed, and wgm put them back: tests/a")),
        ("/warnings/2", json!("Some calls reported no cost, so the true cost is higher.")),
    ] {
        assert_eq!(report.pointer(path), Some(&expected), "{path}");
    }
}

#[test]
fn no_text_adds_a_tag_a_block_or_a_control() {
    let (tame, wild) = (everything("x"), everything("\"'><script>&</pre>\x1b[2J\u{202e}\n\n# a|b\n```\n![c](d)"));
    let page = |report: &RunReport| report.render(Format::Html).unwrap();
    let marks = |text: String| text.chars().filter(|c| "<>\"'\x1b\u{202e}".contains(*c)).collect::<String>();
    assert_eq!(marks(page(&wild)), marks(page(&tame)));

    let all_but_markup = regex::Regex::new(r"\\.|[^<>|#`\[\]]").unwrap();
    let outside_fences = |report: &RunReport| {
        let (text, mut fence) = (report.render(Format::Markdown).unwrap(), None);
        let mut lines = Vec::new();
        for line in text.lines() {
            match fence {
                Some(opened) => fence = (line != opened).then_some(opened),
                None if line.starts_with("```") => fence = Some(line),
                None => lines.push(all_but_markup.replace_all(line, "").into_owned()),
            }
        }
        lines
    };
    assert_eq!(outside_fences(&wild), outside_fences(&tame));
}

#[test]
fn a_key_that_an_agent_or_a_check_prints_is_in_no_format() {
    let text = "it says\nghp_0123456789abcdefghijklmnopqrstuvwxyz";
    let within = call("main", None, text).into_iter().chain([check("unit", 1.0, Some(text), false)]);
    let report = fold(started("x").into_iter().chain(iteration(1, within, Some(text))));
    for format in [Format::Json, Format::Markdown, Format::Html] {
        let report = report.render(format).unwrap();
        assert!(report.contains("redacted") && !report.contains("0123456789abcdef"), "{report}");
    }
}

#[test]
fn the_page_allows_its_own_style_and_nothing_else() {
    let page = everything("x").render(Format::Html).unwrap();
    let style = page.split_once("<style>").unwrap().1.split_once("</style>").unwrap().0;
    let hash = base64::engine::general_purpose::STANDARD.encode(sha2::Sha256::digest(style));
    assert!(page.contains(&format!("content=\"default-src 'none'; style-src 'sha256-{hash}';")));
    assert!(["<script", " style=", " src=", "url(", "http:", "https:"].iter().all(|outside| !page.contains(outside)));
}

#[test]
fn a_page_stops_growing_with_the_run() {
    let size = |count: u64| {
        let step = |number: u64| {
            let failure = number.is_multiple_of(3).then_some("too slow");
            let within = call("main", Some("0.1"), "done").into_iter().chain([check("speed", 1.0, failure, false)]);
            iteration(number, within, failure)
        };
        let page = fold(started("x").into_iter().chain((1..=count).flat_map(step))).render(Format::Html).unwrap();
        assert!(!page.contains("NaN") && !page.contains("inf%"), "{count}");
        page.len()
    };
    assert!(size(0) < size(1));
    let (long, longer) = (size(2000), size(4000));
    assert!(long < 1 << 20 && longer < long + long / 20, "{long} {longer}");
}

#[test]
fn a_check_stands_as_it_was_for_the_work_that_was_kept() {
    let reverted = |number: u64| json!({"type": "reverted", "iteration": number, "discarded": SNAPSHOT});
    let between = vec![check("speed", 3.0, Some("is slow"), false), reverted(2)];
    let kept = iteration(1, [check("speed", 1.0, None, false)], None);
    let discarded = iteration(2, [check("speed", 2.0, Some("is slow"), false), reverted(2)], Some("too slow"));
    let RunReport { summary, iterations, .. } = fold([kept, discarded, between].concat());
    let after = summary.checks[0].after.as_ref().unwrap();
    assert_eq!((after.number, after.score, after.reverted, summary.checks[0].failures), (1, Some(1.0), false, 2));
    assert_eq!(iterations[1].evaluations.len(), 1);
    assert_eq!(iterations[1].events, ["After this iteration, `speed` is slow"]);
}

/// A scoring of these scenarios, with so many others left out.
fn scored(number: u64, scores: &[(&str, f64)], not_played: usize) -> Vec<Value> {
    let mean = scores.iter().map(|(_, score)| score).sum::<f64>() / scores.len() as f64;
    let scenario = |(name, score): &(&str, f64)| json!({"name": name, "tier": 1, "score": score, "misses": [], "regressed": false});
    let event = json!({
        "type": "scored", "iteration": number, "threshold": 95.0, "score": mean, "tiers": [], "holds": mean >= 95.0,
        "not_played": not_played, "rose": false, "scenarios": Vec::from_iter(scores.iter().map(scenario)),
    });
    iteration(number, [event], None)
}

fn holdouts_row(scorings: impl IntoIterator<Item = Vec<Value>>) -> (String, String) {
    let report = fold(started("x").into_iter().chain(scorings.into_iter().flatten()));
    let text = report.render(Format::Markdown).unwrap();
    (text.lines().find(|line| line.starts_with("| holdouts |")).unwrap().to_owned(), text)
}

#[test]
fn holdouts_have_not_passed_while_a_scenario_is_left_out() {
    let exact_only = |number| scored(number, &[("exact", 100.0)], 1);
    let with_judged = |number, score| scored(number, &[("exact", 100.0), ("judged", score)], 0);
    for (scorings, judged_row) in [
        (vec![with_judged(1, 67.0), exact_only(2)], Some("| judged | 1 | 67 | 1 |")),
        (vec![with_judged(1, 100.0), exact_only(2)], Some("| judged | 1 | 100 | 1 |")),
        (vec![exact_only(1), exact_only(2)], None),
    ] {
        let (row, text) = holdouts_row(scorings);
        assert!(
            row.contains("incomplete: 1 of 2 scenarios") && !row.contains("passed") && !row.contains("100"),
            "{row}"
        );
        assert!(text.contains("| exact | 1 | 100 | 2 |"), "{text}");
        assert!(judged_row.map_or(!text.contains("| judged"), |row| text.contains(row)), "{text}");
    }
    let (row, text) = holdouts_row([with_judged(1, 67.0), exact_only(2), with_judged(3, 100.0)]);
    assert!(row.contains("passed, score 100 | 1 of 3 |"), "{row}");
    assert!(text.contains("| judged | 1 | 100 | 3 |"), "{text}");
}
