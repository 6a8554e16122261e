use serde_json::Value;

use super::{FIX, RUN, UNIT, project};

#[test]
fn lint_exits_by_the_worst_finding() {
    let machine = project(None, &format!("{UNIT}\nlimits: {{baseline: false}}"));
    machine.wgm("lint x.loop.yaml").exits(0).says("warning SPEC-BASELINE-RECOMMENDED");
    machine.wgm("lint --strict x.loop.yaml").exits(1);
    machine.wgm("lint x.loop.yaml --base gone").exits(2).says("SPEC-WORKDIR-MISSING");
    machine.sh("rm tests/a_test.sh");
    let json: Value = serde_json::from_str(&machine.wgm("lint --json x.loop.yaml").exits(2).stdout).unwrap();
    assert_eq!(
        (&json["findings"][0]["rule"], &json["findings"][0]["line"]),
        (&"SPEC-EVAL-FILE-MISSING".into(), &4.into())
    );
}

#[test]
fn a_faulty_spec_is_refused_before_anything_runs() {
    let machine = project(
        None,
        "workspace: {dir: made}\nsuccess: {type: not, of: {type: pass, evaluators: [unit]}}\nlimits: {maxCostUsd: 0}",
    );
    for command in [RUN, "lint x.loop.yaml"] {
        machine
            .wgm(command)
            .exits(2)
            .says("x.loop.yaml:5: no evaluator is called `unit`")
            .says("x.loop.yaml:6: `maxCostUsd`");
    }
    assert!(!machine.exists("made"));
}

#[test]
fn init_writes_a_spec_and_proves_that_it_starts_red() {
    let machine = project(None, "");
    let init = |name: &str| {
        machine.wgm(&format!(
            "init --spec --verify --name {name} --requirements 'Say: \"42\"' --check 'bash tests/a_test.sh'"
        ))
    };
    init("first").exits(0).says("It starts red");
    init("first").exits(1).says("already exists");
    machine.run("run first.loop.yaml", FIX).ends("success", 0);
    init("second").exits(1).says("starts green");
    machine.wgm("init --spec").exits(2).says("--requirements");
}

#[test]
fn a_batch_is_linted_with_its_specs() {
    let batch = "continueOnError: false
items:
  - {name: a, spec: x.loop.yaml, maxIterations: 2}
  - {name: b, spec: x.loop.yaml, base: tests, needs: [a]}
  - {name: c, spec: gone.loop.yaml}";
    let machine = project(None, UNIT).with("x.batch.yaml", batch);
    let ran = machine.wgm("lint x.batch.yaml");
    ran.exits(2).says("warning BATCH-FAILFAST-CHAIN").says(":3: warning BATCH-MAXITER-OVERRIDE");
    ran.says(":4: warning BATCH-NEEDS-AS-ORDERING")
        .says(":4: error SPEC-EVAL-FILE-MISSING")
        .says(":5: error BATCH-SPEC-LOAD");
    machine.write("x.batch.yaml", "items: []");
    machine.wgm("lint x.batch.yaml").exits(2).says("BATCH-INVALID");
}

#[test]
fn flags_for_another_kind_of_file_are_refused() {
    let machine = project(None, UNIT).with("GOAL.md", "Dig.");
    machine.wgm("run x.loop.yaml --json").exits(2).says("x.loop.yaml is no batch");
    machine.wgm("run GOAL.md --baseline=strict").exits(2).says("GOAL.md is no loop spec");
}
