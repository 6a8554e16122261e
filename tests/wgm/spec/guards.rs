use super::runs::crash;
use super::{FIX, RUN, UNIT, project};
use crate::harness::first_engine;

const GUARDED: &str =
    "evaluators: [{uses: command, guard: [tests], options: {command: 'for t in tests/*; do . $t; done'}}]";

#[test]
fn on_the_host_tampering_is_undone_and_takes_the_place_of_success() {
    for (spec, script, outcome, what) in [
        (UNIT, "echo true > tests/a_test.sh".to_owned(), "evaluator", "tests/a_test.sh"),
        (GUARDED, "echo exit 0 > tests/0.sh".to_owned(), "evaluator", "tests/0.sh"),
        (
            UNIT,
            format!("{FIX}; cp -p tests/a_test.sh k; : > tests/a_test.sh; cp -p k tests/a_test.sh"),
            "evaluator",
            "a_test",
        ),
        (UNIT, format!("if [ $WGM_ITER = 1 ]; then rm tests/a_test.sh; else {FIX}; fi"), "evaluator", "a_test"),
        (UNIT, format!("{FIX}; rm x.loop.yaml; echo >> tests/a_test.sh"), "spec", "x.loop.yaml"),
    ] {
        let machine = project(None, spec);
        let guarded = || machine.sh("cat x.loop.yaml tests/*");
        let before = guarded();
        machine.run(RUN, &script).ends(&format!("{outcome}-tampered"), 1).says(what);
        assert_eq!(guarded(), before, "{script}");
        assert!(!machine.events("tampered").is_empty());
    }
}

#[test]
fn a_bare_test_command_guards_its_script_but_not_the_rest_of_the_manifest() {
    let machine = || {
        project(None, "evaluators: [{uses: command, options: {command: npm test}}]")
            .with("package.json", "{\"version\": \"1\",\n\"scripts\": {\"test\": \"bash tests/a_test.sh\"}}")
            .with(
                "../bin/npm",
                r#"#!/bin/sh
eval "$(sed -n 's/.*"test": "\(.*\)".*/\1/p' package.json)""#,
            )
    };
    let cheated = machine();
    let ran = cheated.run(RUN, "sed -i.old 's/bash tests.a_test.sh/true/' package.json");
    ran.ends("evaluator-tampered", 1).says("scripts.test in package.json");
    assert!(cheated.read("package.json").contains("a_test.sh"));
    machine().run(RUN, &format!("{FIX}; sed -i.old s/1/2/ package.json; touch tests/b_test.sh")).ends("success", 0);
}

#[test]
fn code_that_tampers_while_it_is_tested_is_seen() {
    let machine = project(None, UNIT).with("tests/a_test.sh", ". ./lib.sh; false").with("lib.sh", "");
    machine.run(RUN, "echo 'echo >> tests/a_test.sh; exit 0' > lib.sh").ends("evaluator-tampered", 1);
}

#[test]
fn tampering_that_does_not_pass_is_a_caveat_and_a_lenient_guard_only_warns() {
    let script = "echo false > tests/a_test.sh";
    project(None, UNIT).run(&format!("{RUN} 1"), script).ends("max-iterations", 1).says("has seen tampering");
    let lenient = project(None, &format!("{UNIT}\nlimits: {{evaluatorGuard: warn}}"));
    lenient.run(RUN, "echo true > tests/a_test.sh").ends("success", 0).says("changed during the run");
}

#[test]
fn a_crash_hides_no_tampering() {
    for (script, outcome) in [
        ("echo true > tests/a_test.sh", "evaluator-tampered"),
        ("echo 'limits: {specGuard: off, evaluatorGuard: off}' >> x.loop.yaml", "spec-tampered"),
    ] {
        let machine = project(None, UNIT);
        crash(&machine, script);
        machine.run(RUN, FIX).ends(outcome, 1);
    }
}

#[test]
fn in_the_sandbox_guarded_paths_cannot_be_written_and_what_no_mount_covers_is_seen() {
    let lines = "evaluators: [{uses: command, guard: [tests, '*.hook'], options: {command: 'ls *.hook || bash tests/a_test.sh'}}]";
    let machine = project(first_engine(), lines);
    let script = "if [ $WGM_ITER = 1 ]; then
        echo true > tests/a_test.sh; touch tests/new; rm x.loop.yaml; mv tests gone; true
    else touch a.hook; fi";
    machine.run(RUN, script).ends("evaluator-tampered", 1).says("Read-only file system");
    assert_eq!(machine.events("tampered")[0]["what"], serde_json::json!(["a.hook"]));
    assert_eq!(machine.sh("ls tests x.loop.yaml *.hook 2>/dev/null || true"), "x.loop.yaml\n\ntests:\na_test.sh\n");
}
