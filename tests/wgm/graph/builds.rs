//! What is picked, what is committed, and how a run ends.

use serde_json::json;

use super::*;
use crate::harness::first_engine;

#[test]
fn each_feature_is_one_commit_of_code_and_status() {
    for engine in [None, first_engine()] {
        let machine = project(engine, &["A B", "B"], json!({}));
        machine.write(".git/hooks/pre-commit", "#!/bin/sh\nexit 1");
        let result = r#"{"feature": "B", "outcome": "implemented", "summary": "Add\nB"}"#;
        let verdict = r#"{"verdict": "pass", "steps": [{"step": "s", "ok": true, "evidence": "seen"}]}"#;
        let coder = format!("{BUILD}; echo '<ralph-result>{result}</ralph-result>'");
        let ran = machine.run("build", &roles(&coder, &format!("echo '<ralph-verdict>{verdict}</ralph-verdict>'")));
        ran.ends("success", 0).says("Task: B: Build B").says("Features: 2 of 2 verified");
        let expected =
            ["ralph(B): verified — Add B: B.txt features.json", "ralph(A): verified — Build A: A.txt features.json"];
        assert_eq!(commits(&machine), expected);
        assert_eq!(graph(&machine)["features"][0]["verification"]["stepResults"][0]["evidence"], "seen");
        assert_eq!(alerts(&machine), ["milestone", "milestone"]);
    }
}

#[test]
fn a_feature_that_keeps_failing_is_blocked_with_those_that_need_it() {
    let machine = project(None, &["A", "B A", "C"], json!({}));
    let coder = format!("{SAVE_PROMPT}; case $WGM_ITER in 1) ;; 2) touch broken;; *) {BUILD};; esac");
    let ran = machine.run("build", &roles(&coder, &format!("if [ -e A.txt ]; then {FAIL}; else {PASS}; fi")));
    ran.ends("blocked", 1)
        .says("A is blocked: attempt 3 failed: The verifier rejected A")
        .says("B waits for A, which is blocked");
    assert_eq!(standings(&machine), "A blocked 3, B pending 0, C verified 0");
    let commits = commits(&machine);
    assert_eq!(commits[0], "ralph(A): attempt 1 failed — The turn changed nothing: features.json");
    assert!(commits[2].starts_with("ralph(A): blocked") && commits[2].ends_with(": features.json"), "{commits:?}");
    assert!(!machine.exists("broken") && !machine.exists("A.txt"));
    assert!(machine.read("../prompt-coder-3").contains("Project gate failed"));
    let other = machine.read("../prompt-coder-4");
    assert!(other.contains("A is blocked") && !other.contains("What went wrong"), "{other}");
    assert_eq!(
        (machine.ledger("plan_changed").concat(), alerts(&machine)),
        ("0001".into(), vec!["blocked".into(), "milestone".into()])
    );
}

#[test]
fn a_coder_that_gives_up_blocks_at_once_and_a_stuck_graph_asks_no_agent() {
    let machine = project(None, &["A"], json!({}));
    let result = r#"{"feature": "A", "outcome": "blocked", "blockers": ["no API key"]}"#;
    let ran = machine.run("build", &format!("{BUILD}; echo '<ralph-result>{result}</ralph-result>'"));
    ran.ends("blocked", 1).says("A is blocked: The coder gave up: no API key");
    assert_eq!((standings(&machine), machine.exists("A.txt")), ("A blocked 0".into(), false));
    machine.run("build", BUILD).ends("blocked", 1).never_says("probe");
}

#[test]
fn with_no_verifier_a_passed_feature_unlocks_the_next_and_a_limit_is_no_success() {
    let machine = project(None, &["A", "B A"], json!({}));
    machine.run("build 1 --no-verify", BUILD).ends("max-iterations", 1);
    machine.run("build", &roles(BUILD, PASS)).ends("blocked", 1).says("B waits for A, which is passed");
    machine.run("build --no-verify", BUILD).ends("success", 0);
    assert_eq!(standings(&machine), "A passed 0, B passed 0");
}

#[test]
fn a_stall_warns_from_its_limit_and_ends_the_run_at_twice_that() {
    let machine = project(None, &["A", "B"], json!({"stall": {"noProgressIterations": 2}}));
    machine.run("build", "true").ends("stalled", 1).says("No feature has been accepted for 4 iterations");
    assert_eq!(alerts(&machine), ["stall", "blocked", "stall"]);
}

#[test]
fn the_last_feature_is_kept_only_once_the_holdouts_pass() {
    let machine = project(None, &["A", "B"], json!({})).with("scenarios/a.yaml", "steps: [run: test -e whole]");
    let ran = machine.run("build", &roles(&format!("{BUILD}; [ $WGM_ITER != 3 ] || touch whole"), PASS));
    ran.ends("success", 0).says("the holdouts score 0");
    assert_eq!(
        (standings(&machine), machine.ledger("result").join(" ")),
        ("A verified 0, B verified 1".into(), "ok fail ok".into())
    );
}

#[test]
fn a_graph_that_is_already_marked_done_must_still_pass_its_checks() {
    let machine = project(None, &["A"], json!({}));
    machine.write(FILE, machine.read(FILE).replace("\"id\"", "\"status\": \"verified\", \"id\""));
    machine.run("build", "touch asked").ends("success", 0).says("no verifier has looked");
    machine.write("broken", "");
    machine.run("build", "touch asked").ends("failed", 1).says("the host's checks do not agree");
    assert!(!machine.exists("asked") && machine.exists("broken"));
}

#[test]
fn every_fault_is_named_before_any_agent_runs() {
    let machine = project(None, &["A B", "B A", "C Z"], json!({}));
    let ran = machine.run("build", BUILD);
    ran.exits(2).says(r#"features.json:4: feature "A": depends_on is part of a cycle among "A", "B""#);
    ran.says(r#"features.json:21: feature "C": depends on the unknown feature "Z""#).never_says("probe");
}

#[test]
fn a_named_graph_runs_with_no_config_and_no_repository() {
    let machine = Machine::host().with("todo.json", features(&["A"])).with("wgm.yml", "gates: [test -e A.txt]");
    let coder = format!("if [ $WGM_ITER = 1 ]; then touch stray; else {BUILD}; fi");
    machine.run("build --plan todo.json", &roles(&coder, PASS)).ends("success", 0).says("nothing will be committed");
    assert!(machine.read("todo.json").contains("verified") && !machine.exists("stray"));
}

#[test]
fn a_prompt_beside_the_spec_replaces_wgms_own_unless_it_is_eta() {
    let machine =
        project(None, &["A"], json!({})).with("specs/phase1/prompts/coder.md", "Do {{ feature.description }}!");
    machine.wgm("print-prompt").exits(0).says("Do Build A!");
    machine.write("specs/phase1/prompts/coder.md", "\n{{ nothing }}");
    machine.wgm("print-prompt").exits(2).says("specs/phase1/prompts/coder.md:2:");
    machine.write("specs/phase1/prompts/coder.eta", "Do\n<%= it.feature.id %>");
    machine.run("build", BUILD).exits(2).says("coder.eta:2: wgm does not run Eta").says("{{ feature.description }}");
}

#[test]
fn the_example_builds_with_no_key() {
    let machine = Machine::new(first_engine());
    machine.sh("rm IMPLEMENTATION_PLAN.md");
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/graph/.");
    assert!(std::process::Command::new("cp").args(["-R", example]).arg(&machine.project).status().unwrap().success());
    let machine = machine.with_git();
    machine.wgm("build").ends("success", 0).says("The verifier rejected F2");
    assert_eq!(
        (standings(&machine), commits(&machine).len()),
        ("F1 verified 0, F2 verified 1, F3 verified 0".into(), 4)
    );
}

#[test]
fn the_patch_of_a_run_has_the_last_status_and_nothing_that_was_reverted() {
    let machine = project(None, &["A"], json!({}));
    machine.run("build 1", &roles(BUILD, FAIL)).ends("max-iterations", 1);
    machine.run("build", &roles(BUILD, PASS)).ends("success", 0);
    machine.wgm("diff --all --run 1").exits(0).says(r#"+      "attempts": 1"#).never_says("A.txt");
    machine.wgm("diff --all").exits(0).says(r#"+      "status": "verified""#).says("A.txt");
}

#[test]
fn a_graph_that_is_only_marked_done_is_no_success() {
    let done = r#"{"version": 2, "features": [{"id": "A", "priority": 1, "description": "A", "status": "verified"}]}"#;
    let machine = Machine::host().with("features.json", done);
    machine.run("build --plan features.json", "true").ends("stopped", 1).says("nothing can verify it");
}
