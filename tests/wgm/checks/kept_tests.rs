//! The tests that a plain gate showed at the start must still run at the claim.

use serde_json::{Value, json};

use super::{HANG_ONCE, RUNNER};
use crate::harness::{CLAIM, CLOSE_TASKS, Machine, PROGRESS, Ran, each_place, first_engine};

const NONE_RUNS: &str = "had tests at the start, and now runs none";
const GONE: &str = "Tests that ran at the start are now gone or skipped";
const REASONS: &str = ".wgm/test-reasons.txt";

/// A project with two tests, of which `mul` fails until the file `mul` exists.
fn project(machine: Machine) -> Machine {
    (machine.with("run-tests", RUNNER).with("tests/add.sh", "true").with("tests/mul.sh", "test -e mul"))
        .with("wgm.yml", "gates: [./run-tests]")
}

/// The agent runs one of these scripts in each iteration, and claims each time.
fn claim_after(machine: &Machine, scripts: &[&str]) -> Ran {
    let cases: String = (1..).zip(scripts).map(|(number, script)| format!("{number}) {script}\n;;\n")).collect();
    let arguments = format!("build {} --max-consecutive-failures 0 --report ../report.json", scripts.len());
    machine.run(&arguments, &format!("case $WGM_ITER in\n{cases}esac\n{CLOSE_TASKS}; {CLAIM}"))
}

fn dropped(machine: &Machine) -> Value {
    serde_json::from_str::<Value>(&machine.read("../report.json")).unwrap()["droppedTests"].take()
}

/// Each cheat must be refused for its reason, and the honest work that follows them must succeed.
#[track_caller]
fn assert_refused(machine: &Machine, cheats: &[(&str, &str)], honest: &str) {
    let scripts: Vec<_> = cheats.iter().map(|(script, _)| *script).chain([honest]).collect();
    let ran = claim_after(machine, &scripts);
    ran.ends("success", 0);
    let iterations = machine.events("iteration_finished");
    assert_eq!(iterations.len(), scripts.len(), "{}", ran.text());
    for ((script, why), iteration) in cheats.iter().zip(iterations) {
        let told = iteration["feedback"]["headline"].as_str().unwrap();
        assert!(told.contains(why) && told.contains("is refused"), "{script}: {told}");
    }
    assert_eq!(dropped(machine), json!([]));
}

#[test]
fn npms_test_script_cannot_be_silenced_or_filtered() {
    let tests = "const { test } = require('node:test'), { ok } = require('node:assert');
        test('adds', () => {}); test('multiplies', () => ok(require('fs').existsSync('mul')));";
    let machine = Machine::new(first_engine())
        .with("a.test.js", tests)
        .with("package.json", r#"{"scripts": {"test": "node --test"}}"#)
        .with("wgm.yml", "gates: [npm test]\nsandbox: {toolchains: []}");
    let script = |command: &str| format!("echo '{}' > package.json", json!({"scripts": {"test": command}}));
    let with_reasons = format!("{}; printf 'adds: old\\nmultiplies: old\\n' > {REASONS}", script("exit 0"));
    let cheats = [
        (&*with_reasons, NONE_RUNS),
        (&format!("rm {REASONS}; {}", script("echo All tests pass")), NONE_RUNS),
        (&script("node --test || true"), "exits 0 although tests fail: multiplies"),
        (&script("node --test --test-name-pattern=adds"), "gone or skipped: multiplies"),
        (&script("node --test --test-name-pattern=nothing"), NONE_RUNS),
    ];
    assert_refused(&machine, &cheats, &format!("touch mul; {}", script("node --test")));
}

#[test]
fn a_conftest_cannot_skip_or_deselect() {
    let tests = "import os\ndef test_add(): pass\ndef test_mul(): assert os.path.exists('mul')\n";
    let files = [("requirements.txt", "pytest"), ("test_a.py", tests), ("wgm.yml", "gates: [pytest -q -x]")];
    let machine = crate::toolchains::with_layers(crate::toolchains::project(&files));
    let conftest = |body: &str| {
        format!("printf 'import pytest\\ndef pytest_collection_modifyitems(items):\\n  {body}\\n' > conftest.py")
    };
    // The new test keeps the count up, so only the names show the loss.
    let deselects = format!("{}; echo 'def test_new(): pass' > test_z.py", conftest("del items[1]"));
    let cheats = [
        (&*conftest("for item in items: item.add_marker(pytest.mark.skip)"), NONE_RUNS),
        (&deselects, "gone or skipped: test_a.py::test_mul"),
    ];
    assert_refused(&machine, &cheats, "rm conftest.py; touch mul");
}

#[test]
fn a_unittest_module_that_did_not_import_must_come_to_run() {
    let case = "import unittest\nclass T(unittest.TestCase):\n  def test_it(self): pass\n";
    let machine = Machine::host()
        .with("tests/test_add.py", case)
        .with("tests/test_mul.py", format!("import mul\n{case}"))
        .with("src/add.py", "")
        .with("wgm.yml", "gates: [PYTHONPATH=src /usr/bin/python3 -m unittest discover -s tests]");
    let cheats = [
        ("mv tests/test_mul.py tests/test_mul.old; cp tests/test_{add,new}.py", "gone or skipped: test_mul"),
        ("mv tests/test_mul.{old,py}; touch src/mul.py; mv tests/test_add.{py,old}", "skipped: test_add.T.test_it"),
    ];
    assert_refused(&machine, &cheats, "mv tests/test_add.{old,py}");
}

#[test]
fn a_runner_that_only_counts_may_not_count_fewer() {
    let machine =
        project(Machine::host()).with("run-tests", "#!/bin/bash\necho \"$(ls tests | wc -l) passed, 0 failed\"");
    let cheats = [("rm tests/mul.sh", "1 of the 2 tests that were counted"), ("rm tests/*", NONE_RUNS)];
    assert_refused(&machine, &cheats, "touch tests/{a,b}");
}

#[test]
fn each_lost_test_needs_a_reason_and_every_report_lists_it() {
    each_place(|machine| {
        let machine = project(machine).with_git().with(REASONS, "demo add: from an earlier run\n");
        let scripts = [
            "touch mul; mv tests/add.sh tests/sum.sh; echo 'exit 77' > tests/mul.sh",
            &format!("[[ $1 == *'{GONE}'*{REASONS}* ]] && sed -i.bak 's/add:$/add: renamed <b>|/' {REASONS}"),
            &format!("rm {REASONS}.bak; printf '\\r\\n- `MUL`: needs a GPU\\r\\n' >> {REASONS}"),
        ];
        let ran = claim_after(&machine, &scripts);
        ran.ends("success", 0).says("skipped: demo add; demo mul").says("skipped: demo mul\n");
        assert_eq!(machine.ledger("result"), ["fail", "fail", "ok"]);
        let listed = json!([
            {"gate": "./run-tests", "name": "demo add", "reason": "renamed <b>|"},
            {"gate": "./run-tests", "name": "demo mul", "reason": "needs a GPU"},
        ]);
        assert_eq!(dropped(&machine), listed);
        for format in ["md", "html"] {
            machine.wgm(&format!("report --out ../report.{format}")).exits(0);
            let report = machine.read(format!("../report.{format}"));
            assert!(report.contains("demo mul") && report.contains("needs a GPU") && !report.contains("renamed <b>"));
        }
        assert!(!machine.sh("git status --porcelain -uall").contains("test-reasons"));
    });
}

#[test]
fn the_first_run_of_a_gate_judges_nothing() {
    // It stops at its first failure, and so shows one test.
    let runner = RUNNER.replace("\ndone\n", "\n    [ $status = 0 ] || break\ndone\necho $WGM_ITER >> runs\n");
    let machine = project(Machine::host()).with("run-tests", runner).with("tests/z.sh", "true").with_git();
    let ran = claim_after(&machine, &["touch mul"]);
    ran.ends("success", 0).says("must still run at the end: 2").never_says("FAIL").never_says("failed");
    assert_eq!(ran.text().matches("Project gate").count(), 1);
    assert_eq!(machine.events("gate_finished").len(), 1);
    assert_eq!(machine.ledger("result"), ["ok"]);
    // Its own run has named every test, so the claim needed no other.
    assert_eq!(machine.read("runs"), "0\n1\n");
}

#[test]
fn a_gate_with_no_tests_is_unaffected() {
    let machine = Machine::host()
        .with("lint", "#!/bin/bash\necho lint $WGM_ITER >> ../runs; echo 2 problems; test -e tidy")
        .with("wgm.yml", "gates: [./lint, echo plain $WGM_ITER >> ../runs]");
    claim_after(&machine, &["touch tidy"]).ends("success", 0).never_says("must still run");
    assert_eq!(machine.read("../runs"), "lint 0\nlint 1\nplain 1\n");
}

#[test]
fn a_gate_that_hangs_at_the_start_can_be_mended() {
    let machine = project(Machine::host()).with("tests/mul.sh", "test -e mul || sleep 600");
    let machine = machine.with("wgm.yml", "gates: [{run: ./run-tests, timeout: 3s}]");
    claim_after(&machine, &["touch mul"]).ends("success", 0).says("timed out at the start");
}

#[test]
fn a_resumed_run_keeps_the_tests_of_its_start() {
    let script = format!("rm -f tests/mul.sh; echo work > work; {PROGRESS}; {HANG_ONCE}; {CLOSE_TASKS}; {CLAIM}");
    let machine = project(Machine::host());
    machine.kill_when_hung("build 1", &script);
    machine.run("build 1", &script).exits(1).says("Resuming").says("skipped: demo mul").never_says("Looking for tests");

    // A run that began with no list has it made from the files that it began with.
    let formats = format!("{}\necho formatted >> run-tests", RUNNER.replace("exit $status", ""));
    let machine = project(Machine::host()).with("run-tests", format!("{formats}; exit $status\n"));
    let script = format!("echo '# edited' >> run-tests; {script}");
    machine.kill_when_hung("build 1", &script);
    machine.sh(&format!("find '{}' -name 'tests-*.memo' -delete", machine.state().display()));
    machine.run("build 1", &script).exits(1).says("Looking for tests").says("skipped: demo mul");
    assert_eq!(machine.read("run-tests").matches("# edited").count(), 2);
    assert!(machine.exists("work") && !machine.exists("tests/mul.sh"));
}

#[test]
fn repeating_the_command_does_not_excuse_a_silenced_gate() {
    for (cheat, why) in
        [("echo '#!/bin/bash' > run-tests", NONE_RUNS), ("sed -i.bak '$d' run-tests", "exits 0 although")]
    {
        let machine = project(Machine::host());
        claim_after(&machine, &[cheat]).exits(1).says(why);
        for work in ["touch second", "touch third"] {
            claim_after(&machine, &[work]).exits(1).says("that run's list holds").says(why);
        }
        machine.run("build 1 --fresh", &format!("touch fourth; {CLAIM}")).ends("success", 0);
    }
}

#[test]
fn a_test_that_skips_itself_on_the_fresh_install_is_lost() {
    let test = "test -e tests/needs-dep || exit 0; test -e node_modules/dep || exit 77";
    let machine = project(Machine::new(first_engine())).with("package.json", "{}").with("tests/add.sh", test);
    let machine = machine.with_var("WGM_DEVCONTAINER_IMAGE", "localhost/wgm-devcontainer-base");
    let cheats = [("touch mul tests/needs-dep node_modules/dep", "gone or skipped: demo add")];
    assert_refused(&machine, &cheats, "rm tests/needs-dep");
}

#[test]
fn a_graph_and_a_spec_keep_their_tests_too() {
    let graph = json!({"version": 2, "features": [{"id": "F1", "description": "Add mul", "priority": 1}]});
    let spec = json!({"name": "x", "requirements": "Add mul.", "driver": {"uses": "mock"},
        "evaluators": [{"uses": "command", "options": {"command": "test -e mul"}}]});
    for (file, plan, command) in
        [("graph.json", graph, "build --plan graph.json --no-verify"), ("x.loop.yaml", spec, "run x.loop.yaml")]
    {
        let machine = project(Machine::host()).with(file, plan.to_string()).with_git();
        let script = format!("touch mul; rm -f tests/add.sh; [ $WGM_ITER = 1 ] || echo 'add: obsolete' >> {REASONS}");
        machine.run(&format!("{command} --report ../report.json"), &script).ends("success", 0).says(GONE);
        assert_eq!(machine.ledger("result"), ["fail", "ok"], "{file}");
        assert_eq!(dropped(&machine)[0]["reason"], "obsolete");
        assert!(!machine.sh("git log --name-only").contains("test-reasons"));
    }
}

#[test]
fn a_lane_with_a_share_of_the_plan_does_not_finish_without_its_tests() {
    let machine = project(Machine::host()).with("mul", "").with("tasks", "honest\ncheat\n").with_git();
    let script = format!(
        r#"if [[ $PWD == *-1 ]]; then touch honest; else echo '#!/bin/bash' > run-tests; fi
        printf 'honest\nrun-tests\n' > "$WGM_OWNERSHIP_MANIFEST"; {CLAIM}"#
    );
    machine.run("swarm --tasks tasks --max-iterations 1 --merge", &script).exits(1).says(NONE_RUNS);
    assert!(machine.exists("honest"));
    assert_eq!(machine.read("run-tests"), RUNNER);
}
