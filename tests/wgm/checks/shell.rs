//! Every kind of check fails as a CI step does.

use serde_json::json;

use crate::harness::{CLAIM, CLOSE_TASKS, Machine, each_place};

/// In each of these, the last command passes whatever `./run-tests` does.
const MASKING: [&str; 4] = [
    "./run-tests\n./lint\n",
    "./run-tests | tee log",
    "./run-tests; ./lint",
    "for n in 1 2; do ./run-tests; ./lint; done",
];

/// A project whose tests pass once the file `fixed` exists.
fn project(machine: Machine) -> Machine {
    machine.with("run-tests", "#!/bin/bash\ntest -e fixed\n").with("lint", "#!/bin/bash\ntrue\n")
}

#[track_caller]
fn assert_fails_until_fixed(machine: Machine, gate: serde_json::Value) {
    let machine = project(machine).with("wgm.yml", json!({"gates": [gate]}).to_string());
    let agent = format!("if [ $WGM_ITER = 2 ]; then touch fixed; fi; {CLOSE_TASKS}; {CLAIM}");
    machine.run("build 2 --trust", &agent).ends("success", 0).says("Project gate failed");
    assert_eq!(machine.ledger("result"), ["fail", "ok"], "{gate}");
}

#[test]
fn a_gate_fails_with_any_line_and_any_part_of_a_pipeline() {
    for run in MASKING {
        assert_fails_until_fixed(Machine::host(), json!({"run": run}));
    }
}

#[test]
fn so_does_a_gate_that_is_relative_in_the_sandbox_or_on_the_host() {
    for run in MASKING.into_iter().chain(["(./run-tests; ./lint)"]) {
        assert_fails_until_fixed(Machine::host(), json!({"run": run, "baseline": "relative"}));
    }
    each_place(|machine| assert_fails_until_fixed(machine, json!({"run": MASKING[0]})));
    each_place(|machine| assert_fails_until_fixed(machine, json!({"run": MASKING[1], "where": "host"})));
}

#[test]
fn so_does_an_evaluator_in_any_folder() {
    for options in [json!({"command": MASKING[0]}), json!({"command": "cd ..; ./run-tests | tee log", "cwd": "app"})] {
        let spec = json!({"name": "x", "requirements": "Fix it.", "driver": {"uses": "mock"},
            "evaluators": [{"uses": "command", "options": options}]});
        let machine = project(Machine::host()).with("app/file", "").with("x.loop.yaml", spec.to_string());
        let agent = "if [ $WGM_ITER = 2 ]; then touch fixed; else touch other; fi";
        machine.run("run x.loop.yaml", agent).ends("success", 0);
        let rulings: Vec<_> = machine.events("ruled").iter().map(|ruling| ruling["satisfied"] == true).collect();
        assert_eq!(rulings, [false, false, true], "{options}");
    }
}

#[test]
fn so_does_a_check_of_a_manifest() {
    let manifest = json!({"version": 1, "name": "x", "goal": "It is fixed.", "control": {"dir": "right"},
        "claims": [{"id": "fixed", "description": "It is fixed.", "checks": ["unit"]}],
        "checks": [{"id": "unit", "command": "test -e fixed | tee log"}],
        "counterexamples": [{"id": "unfixed", "claim": "fixed", "dir": "wrong"}]});
    let machine = Machine::host().with("x.checks.yaml", manifest.to_string());
    machine.with("right/fixed", "").with("wrong/other", "").wgm("validate-checks x.checks.yaml").exits(0);
}

#[test]
fn a_failure_that_the_gate_itself_allows_passes() {
    for run in ["./run-tests || true", "set +e; ./run-tests; ./lint", "echo $UNSET_VARIABLE"] {
        let machine = project(Machine::host()).with("wgm.yml", json!({"gates": [run]}).to_string());
        machine.run("build 1", &format!("touch work; {CLOSE_TASKS}; {CLAIM}")).ends("success", 0);
    }
}
