//! A finished and a crashed run of each kind of plan, with their snapshots and ledgers.

use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use super::{Case, names};
use crate::harness::{CLAIM, Machine, Ran, first_engine};

/// A line for an agent's script. In the second iteration it waits to be killed.
const HANG: &str = "if [ $WGM_ITER = 2 ]; then touch hung; sleep 600; fi";
const COST: &str = "--cost-cmd 'echo 1.5'";

/// Keeps the released wgm's report of its last run.
fn keep_report(machine: &Machine) {
    machine.wgm("report --out ../home/report.json").exits(0);
}

/// Today's report of that run says all that the released one said.
#[track_caller]
fn assert_same_report(machine: &Machine) {
    let stored: Value = serde_json::from_str(&machine.read("../home/report.json")).unwrap();
    let now: Value = serde_json::from_str(&machine.wgm("report --json").exits(0).stdout).unwrap();
    names::assert_keeps(&stored, &now);
}

#[track_caller]
fn assert_resumed(ran: &Ran) {
    ran.ends("success", 0).says("Resuming");
}

const PLAN: &str = "# Plan\n\n### T1 First\n- **status:** pending\n\n## Also\n\n- [ ] Write the second file\n";
const TESTS: &str = r#"#!/bin/bash
echo 'running 2 tests'; echo 'test old ... FAILED'; echo 'test kept ... ok'
echo 'test result: FAILED. 1 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out; finished in 0.00s'; exit 101"#;
const SCENARIO: &str = "name: both\nsteps:\n  - run: cat file-1 file-2\n    expect: {exit: 0}\n";

fn markdown_project(machine: &Machine) {
    machine.write("IMPLEMENTATION_PLAN.md", PLAN);
    machine.write("run-tests", TESTS);
    machine.write("wgm.yml", "gates: [{name: tests, baseline: relative, run: ./run-tests}]");
    machine.write("scenarios/both.yaml", SCENARIO);
    machine.write("doomed", "the user's\n");
    machine.write(".gitignore", "local.db\nhung\n");
    machine.sh("git init -q && git add -A && git commit -qm start && echo rows > local.db");
}

/// Closes one task in each iteration, and claims the work after the second.
fn markdown_agent() -> String {
    format!(
        r#"echo $WGM_ITER > file-$WGM_ITER; rm -f doomed local.db; sed -i s/pending/done/ "$WGM_PLAN_FILE"
        if [ $WGM_ITER != 1 ]; then sed -i 's/\[ \]/[x]/' "$WGM_PLAN_FILE"; {CLAIM}; fi"#
    )
}

#[test]
fn a_finished_markdown_run_with_its_snapshots_and_ledger() {
    Case::on_host("markdown-finished").check(
        |machine| {
            markdown_project(machine);
            machine.run(&format!("build {COST}"), &markdown_agent()).ends("success", 0);
            keep_report(machine);
        },
        |machine| {
            assert_same_report(machine);
            machine.wgm("diff --all").exits(0).says("+++ b/file-2").says("-the user's");
            machine.wgm("undo 1").exits(0);
            assert_eq!(machine.sh("git status --porcelain; cat doomed local.db"), "the user's\nrows\n");
            machine.run(&format!("build 1 {COST}"), "true").never_says("Resuming");
            assert_eq!(machine.ledger("iter"), ["1", "2", "1"]);
        },
    );
}

#[test]
fn a_markdown_run_that_crashed_in_the_sandbox() {
    let build = format!("build 4 {COST}");
    Case { name: "markdown-crashed", engine: first_engine() }.check(
        |machine| {
            markdown_project(machine);
            machine.kill_at("hung", &build, &format!("{HANG}; {}", markdown_agent()));
        },
        |machine| {
            // The task that the first agent left open is remembered, so deleting it does not finish the plan.
            let script = format!(
                r#"if [ $WGM_ITER = 2 ]; then sed -i '/second file/d' "$WGM_PLAN_FILE"; echo 2 > file-2
                else echo '- [x] Write the second file' >> "$WGM_PLAN_FILE"; fi; {CLAIM}"#
            );
            let ran = machine.run(&build, &script);
            assert_resumed(ran.says("left the plan unfinished").never_says("Baseline of"));
            assert_eq!(machine.ledger("iter"), ["1", "2", "3"]);
            assert_eq!(machine.events("iteration_finished")[2]["counters"]["cost"], "4.5");
        },
    );
}

fn graph_project(machine: &Machine) {
    let features = ["A", "B"].map(|id| json!({"id": id, "description": format!("Build {id}"), "priority": 1}));
    machine.write("specs/phase1/features.json", json!({"version": 2, "features": features}).to_string());
    machine.write("ralph.config.json", json!({"gates": {"typecheck": false, "test": {"command": "ls"}}}).to_string());
    machine.write(".gitignore", "hung\n");
    machine.sh("git init -q && git add -A && git commit -qm start");
}

fn graph_agent(first: &str) -> String {
    format!(
        r#"if [ "${{WGM_ROLE:-}}" = verifier ]; then echo '<ralph-verdict>{{"verdict": "pass"}}</ralph-verdict>'; exit; fi
        {first}; echo built > "$WGM_FEATURE.txt""#
    )
}

#[test]
fn a_finished_graph() {
    Case::on_host("graph-finished").check(
        |machine| {
            graph_project(machine);
            machine.run("build", &graph_agent("true")).ends("success", 0);
            keep_report(machine);
        },
        |machine| {
            assert_same_report(machine);
            machine.wgm("diff --all").exits(0).says("+++ b/A.txt").says("+++ b/B.txt");
        },
    );
}

#[test]
fn a_crashed_graph() {
    Case::on_host("graph-crashed").check(
        |machine| {
            graph_project(machine);
            machine.kill_at("hung", "build", &graph_agent(HANG));
        },
        |machine| {
            assert_resumed(&machine.run("build", &graph_agent("true")));
            let subjects = machine.sh("git log --format=%s");
            assert_eq!(subjects, "ralph(B): verified — Build B\nralph(A): verified — Build A\nstart\n");
        },
    );
}

/// Uses every kind of evaluator, option and rule, since all of them go into the seal.
const SPEC: &str = r#"
name: stored
requirements: Find the answer.
driver: {uses: mock}
evaluators:
  - {uses: command, as: unit, options: {command: bash tests/a_test.sh, env: {WORD: "it's \"é\""}, timeoutMs: 90500}}
  - uses: command
    as: scored
    options: {command: 'echo "score: $(cat ../answer)"', cwd: tests, scoreRegex: 'score: (\d+)', scoreGte: 41.5}
  - {uses: experiment, as: measured, options: {metricsFile: metrics.json, metric: a.b, baseline: 3, direction: decrease}}
success:
  type: all
  of:
    - {type: pass, evaluators: [unit, measured]}
    - {type: any, of: [{type: all-pass}, {type: not, of: {type: score, evaluator: scored, lte: 0, eq: 0}}]}
"#;
const RUN_SPEC: &str = "run x.loop.yaml";
const SPEC_AGENT: &str = "echo $((40 + WGM_ITER)) > answer";

fn spec_project(machine: &Machine) {
    machine.write("x.loop.yaml", SPEC);
    machine.write("answer", "0\n");
    machine.write("metrics.json", r#"{"a": {"b": 1}}"#);
    machine.write("tests/a_test.sh", "grep -qx 42 answer\n");
}

#[test]
fn a_finished_spec() {
    Case::on_host("spec-finished").check(
        |machine| {
            spec_project(machine);
            machine.run(RUN_SPEC, SPEC_AGENT).ends("success", 0);
            keep_report(machine);
        },
        assert_same_report,
    );
}

/// The files that the run has sealed, each with its stamp.
fn stamps(machine: &Machine) -> Vec<(String, String)> {
    let seals = machine.events("sealed")[0]["seals"].take();
    let stamp = |seal: &Value| Some((seal["path"].as_str()?.to_owned(), seal["mark"]["stamp"].as_str()?.to_owned()));
    let stamps: Vec<_> = seals.as_array().unwrap().iter().filter_map(stamp).collect();
    assert_eq!(stamps.len(), 2, "{seals}");
    stamps
}

/// A file's stamp, as format 1 makes it.
fn stamp_of(machine: &Machine, path: &str) -> String {
    let path = machine.project.join(path);
    let found = path.metadata().unwrap();
    let line = format!("\"{}\" {} {} {}\n", path.display(), found.size(), found.ctime(), found.ctime_nsec());
    wgm::digest::short(line.repeat(2))
}

#[test]
fn a_crashed_spec_is_not_taken_for_tampered() {
    Case::on_host("spec-crashed").check(
        |machine| {
            spec_project(machine);
            machine.kill_at("hung", RUN_SPEC, &format!("{HANG}; {SPEC_AGENT}"));
            for (path, stamp) in stamps(machine) {
                assert_eq!(stamp, stamp_of(machine, &path));
            }
        },
        |machine| {
            // A stamp holds its file's change time, which no archive can restore.
            for (path, stamp) in stamps(machine) {
                let restored = stamp_of(machine, &path);
                machine.sh(&format!("sed -i s/{stamp}/{restored}/ ~/.local/state/wgm/projects/*/runs/1.jsonl"));
            }
            assert_resumed(&machine.run(RUN_SPEC, SPEC_AGENT));
            assert_eq!(machine.events("ruled").iter().filter(|ruled| ruled["iteration"] == 0).count(), 1);
        },
    );
}

const RUN_GOAL: &str = "run g/GOAL.md 2 --idle-ms 0 --no-plan";
const GOAL_AGENT: &str = "touch dug-$WGM_GOAL_ITER; echo Dug $WGM_GOAL_ITER";

fn goal_project(machine: &Machine) {
    machine.wgm("init --goal g").exits(0);
    machine.write("g/GOAL.md", "Find the treasure.\n");
}

fn goal_subjects(machine: &Machine) -> String {
    machine.sh("git -C g/workspace log --reverse --format=%s --grep ^Iteration")
}

#[test]
fn a_finished_goal_counts_on() {
    Case::on_host("goal-finished").check(
        |machine| {
            goal_project(machine);
            machine.run(RUN_GOAL, GOAL_AGENT).ends("max-iterations", 0);
        },
        |machine| {
            machine.wgm("report g --json").exits(0).says("max-iterations");
            machine.run(RUN_GOAL, GOAL_AGENT).ends("max-iterations", 0).never_says("Resuming");
            assert!(goal_subjects(machine).ends_with("Iteration 3: Dug 3\nIteration 4: Dug 4\n"));
        },
    );
}

#[test]
fn a_crashed_goal() {
    Case::on_host("goal-crashed").check(
        |machine| {
            goal_project(machine);
            machine.kill_at("g/workspace/hung", RUN_GOAL, &format!("{HANG}; {GOAL_AGENT}"));
        },
        |machine| {
            machine.run(RUN_GOAL, GOAL_AGENT).ends("max-iterations", 0).says("Resuming");
            assert_eq!(goal_subjects(machine), "Iteration 1: Dug 1\nIteration 2: Dug 2\n");
        },
    );
}
