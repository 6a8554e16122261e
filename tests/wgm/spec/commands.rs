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
