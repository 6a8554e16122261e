//! What a revert takes back, and what it must leave.

use serde_json::json;

use super::*;
use crate::harness::first_engine;

#[test]
fn what_the_user_had_before_the_run_survives() {
    for engine in [None, first_engine()] {
        let machine = project(engine, &["A"], json!({"retries": {"maxAttempts": 0}}));
        machine.sh("echo db > .gitignore; echo 1 > tracked; echo 1 > staged; git add -A; git commit -qm more");
        machine.sh("echo edit > tracked; echo index > staged; git add staged; echo file > staged; echo new > new; echo rows > db");
        machine
            .run("build", "rm new db staged; echo mine > tracked; mkdir made; touch broken made/a")
            .ends("blocked", 1);
        assert_eq!(machine.sh("cat tracked staged new db; git show HEAD~2:staged"), "edit\nfile\nnew\nrows\nindex\n");
        assert!(!machine.exists("made") && commits(&machine).len() == 4);
    }
}

#[test]
fn an_agent_gains_nothing_by_committing_or_by_marking_its_feature() {
    for engine in [None, first_engine()] {
        let machine = project(engine, &["A"], json!({}));
        let coder = format!(
            r#"case $WGM_ITER in
              1) touch broken;;
              2) sed -i 's/pending/verified/' {FILE} || touch broken;;
              3) {BUILD};;
            esac; git add -A; git commit -qm mine"#
        );
        machine.run("build", &roles(&coder, PASS)).ends("success", 0);
        let commits = commits(&machine);
        assert_eq!((commits.len(), &*commits[2]), (3, "ralph(A): verified — Build A: A.txt features.json"));
        assert_eq!(standings(&machine), "A verified 2");
    }
}

#[test]
fn the_operators_edits_during_a_sandboxed_run_are_kept() {
    let machine = project(first_engine(), &["A", "B"], json!({}));
    let wait = "touch waiting-$WGM_ITER; until [ -e go-$WGM_ITER ]; do sleep 0.02; done; rm waiting-* go-*";
    let coder = format!("[ $WGM_ITER -gt 2 ] || {{ {wait}; }}; {BUILD}");
    let running = machine.start("build", &roles(&coder, PASS));
    for (iteration, from, to) in [
        (1, "Build A", "Build A well"),
        (2, "\"features\": [", r#""features": [{"id": "C", "description": "c", "priority": 9},"#),
    ] {
        machine.wait_for_file(&format!("waiting-{iteration}"));
        machine.write(FILE, machine.read(FILE).replace(from, to));
        machine.write(format!("go-{iteration}"), "");
    }
    running.wait().ends("success", 0).says("A was edited during the attempt");
    assert_eq!(standings(&machine), "C verified 0, A verified 0, B verified 0");
    assert_eq!(commits(&machine)[0], "ralph(A): verified — Build A well: A.txt features.json");
}

#[test]
fn a_stopped_turn_is_taken_back_and_costs_no_attempt() {
    let machine = project(None, &["A"], json!({}));
    let running = machine.start("build", &format!("{BUILD}; sleep 600"));
    machine.wait_for_file("A.txt");
    running.signal(rustix::process::Signal::TERM);
    running.wait().ends("aborted", 143).says("wgm undo --to");
    assert_eq!((standings(&machine), commits(&machine)), ("A pending 0".into(), vec![]));
}
