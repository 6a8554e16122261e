use serde_json::{Value, json};

use super::{FIX, RUN, project};
use crate::harness::{Engine, Machine, first_engine};

const CHECK: &str = "test ! -e used && touch used && grep -q 42 answer";

/// `wrong` is the answer of the second counterexample.
fn with_manifest(engine: Option<&'static Engine>, wrong: &str) -> Machine {
    let manifest = format!(
        "version: 1
name: answers
goal: The answer is 42.
control: {{dir: fixtures/right}}
claims: [{{id: exact, description: Only 42 will do., checks: [unit]}}]
checks: [{{id: unit, command: '{CHECK}', timeoutMs: 60000}}]
counterexamples: [{{id: low, claim: exact, dir: fixtures/low}}, {{id: other, claim: exact, dir: fixtures/other}}]"
    );
    let spec = format!(
        "checkValidation: {{manifest: x.checks.yaml}}
evaluators: [{{uses: command, as: unit, options: {{command: '{CHECK}', timeoutMs: 60000}}}}]"
    );
    project(engine, &spec)
        .with("x.checks.yaml", manifest)
        .with("fixtures/right/answer", "42")
        .with("fixtures/low/answer", "41")
        .with("fixtures/other/answer", wrong)
}

fn report(machine: &Machine, code: i32) -> Value {
    machine.wgm("validate-checks x.checks.yaml --report out/report.json").exits(code);
    serde_json::from_str(&machine.read("out/report.json")).unwrap()
}

#[test]
fn checks_that_catch_every_counterexample_are_validated_on_copies() {
    for engine in [None, first_engine()] {
        let machine = with_manifest(engine, "43");
        let report = report(&machine, 0);
        let claim = json!({"id": "exact", "description": "Only 42 will do.", "status": "validated", "caught": ["low", "other"]});
        assert_eq!((&report["outcome"], &report["claims"][0]), (&json!("validated"), &claim));
        assert_eq!(report["counterexamples"][0]["checks"][0]["exitCode"], 1);
        assert!(!machine.exists("used") && !machine.exists("fixtures/right/used"));
    }
}

#[test]
fn an_escape_is_a_gap_and_a_check_that_breaks_is_an_error() {
    let machine = with_manifest(None, "420");
    assert_eq!(report(&machine, 1)["counterexamples"][1]["status"], "escaped");
    machine.sh("rm fixtures/other/answer");
    assert_eq!(report(&machine, 2)["counterexamples"][1]["status"], "error");
    machine.write("fixtures/right/answer", "0");
    assert_eq!(report(&machine, 2)["counterexamples"], json!([]));
    machine.sh("ln -s ../../answer fixtures/other/answer");
    machine.wgm("validate-checks x.checks.yaml").exits(2).says("fixtures/other/answer is a symlink");
    machine.sh("sed -i.old 's/claim: exact/claim: exat/; s/60000/0/' x.checks.yaml");
    machine
        .wgm("validate-checks x.checks.yaml")
        .exits(2)
        .says("x.checks.yaml:6: `timeoutMs`")
        .says("x.checks.yaml:7: `claim`");
}

#[test]
fn a_fixture_outside_the_project_is_refused() {
    let machine = with_manifest(None, "43").with("../private/answer", "canary");
    machine.sh("sed -i.old 's|fixtures/right|../private|; s|grep -q 42|cat|' x.checks.yaml");
    machine.wgm("validate-checks x.checks.yaml").exits(2).says("a folder of the project").never_says("canary");
}

#[test]
fn a_loop_runs_only_on_validated_checks_whose_inputs_stay_as_they_are() {
    let fix = format!("{FIX}; rm used");
    let machine = with_manifest(None, "43");
    machine.run(RUN, &fix).ends("success", 0);
    assert_eq!(machine.events("checks_validated")[0]["inputs"]["hashes"].as_object().unwrap().len(), 4);

    with_manifest(None, "43").run(RUN, &format!("{fix}; touch fixtures/low/new")).ends("evaluator-tampered", 1);
    let skipping = format!("{RUN} --skip-preflight");
    with_manifest(None, "420").run(&skipping, &fix).ends("preflight-failed", 1).says("`other` escaped");
    machine.sh("sed -i.old 's/grep -q/grep/' x.loop.yaml");
    machine.run(RUN, &fix).ends("preflight-failed", 1).says("has another `command`");
}
