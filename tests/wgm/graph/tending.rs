//! The replanner and the gardener.

use serde_json::json;

use super::*;

fn with_role(role: &str, script: &str) -> String {
    roles(&format!("if [[ ${{WGM_ROLE:-}} = {role} ]]; then\n{script}\nelse {BUILD}; fi"), PASS)
}

fn update(operations: Value) -> String {
    format!("echo '<ralph-plan-update>{}</ralph-plan-update>'", json!({ "operations": operations }))
}

#[test]
fn a_replan_is_committed_and_cannot_verify_or_finish_the_graph() {
    let machine = project(None, &["A", "B", "C"], json!({"replan": {"everyIterations": 1}}));
    let new = json!({"id": "N", "description": "n", "priority": 0, "status": "verified"});
    let first =
        update(json!([{"op": "split", "featureId": "B", "newFeatures": [new]}, {"op": "prune", "featureId": "B"}]));
    let second = update(json!([{"op": "prune", "featureId": "C"}]));
    let replanner = format!("{SAVE_PROMPT}; if [ $WGM_ITER = 1 ]; then {first}; else {second}; fi");
    let ran = machine.run("build", &with_role("replanner", &replanner));
    ran.ends("success", 0)
        .says("removed features that were not built: B")
        .says("would drop every feature that is left");
    assert_eq!(standings(&machine), "A verified 0, C verified 0, N verified 0");
    assert_eq!(
        commits(&machine)[1..3],
        [
            "ralph(replan): added N; pruned B: the replanner gave no reason: features.json",
            "ralph(N): verified — n: N.txt features.json"
        ]
    );
    assert!(machine.read("../prompt-replanner-1").contains("ralph(A): verified"));
    assert_eq!(alerts(&machine)[1], "replan");
}

#[test]
fn a_replanner_that_writes_is_not_heard() {
    let machine = project(None, &["A", "B", "C"], json!({"replan": {"everyIterations": 2}}));
    let replanner = format!("touch extra; {}", update(json!([{"op": "block", "featureId": "C"}])));
    machine.run("build", &with_role("replanner", &replanner)).ends("success", 0).says("replanner's turn is discarded");
    assert_eq!(commits(&machine).len(), 3);
}

#[test]
fn gardening_is_kept_only_when_the_gates_pass() {
    let machine = project(None, &["A", "B", "C"], json!({"garden": {"everyIterations": 1}}));
    let gardener = "if [ $WGM_ITER = 1 ]; then rm A.txt; touch broken; else echo tidy > A.txt; fi";
    machine.run("build", &with_role("gardener", gardener)).ends("success", 0).says("gardener's turn is discarded");
    let commits = commits(&machine);
    assert_eq!((commits.len(), &*commits[2]), (4, "ralph(garden): tidy up after iteration 2: A.txt"));
}

#[test]
fn a_test_that_the_gardener_has_mended_may_not_break_again() {
    let gates = json!({"typecheck": false, "test": {"command": "cat report; ! grep -q FAILED report", "baselineRelative": true}});
    let keys = json!({"garden": {"everyIterations": 1}, "retries": {"maxAttempts": 0}, "gates": gates});
    let report = |word, passed: u8| {
        let (failed, named) = (1 - passed, if passed == 0 { "failures:\n    t\n\n" } else { "" });
        format!(
            "running 1 test\ntest t ... {word}\n\n{named}test result: {word}. {passed} passed; {failed} failed; 0 ignored; 0 measured; 0 filtered out\n"
        )
    };
    let machine = project(None, &["A", "B"], keys).with("report", report("FAILED", 0)).with("red", report("FAILED", 0));
    machine.write("green", report("ok", 1));
    let script = format!("if [[ -n ${{WGM_ROLE:-}} ]]; then cp green report; else cp red report; {BUILD}; fi");
    machine.run("build", &roles(&script, PASS)).ends("blocked", 1).says("worse than its baseline");
    assert_eq!(standings(&machine), "A verified 0, B blocked 1");
}
