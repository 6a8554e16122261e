//! A task's `validation:` runs when the task closes, and again on the claim.

use super::{PLAN_FILE, plan, project, report};
use crate::harness::{CLAIM, CLOSE_TASKS, Machine, PROGRESS, each_place, first_engine};

/// A line for an agent's script, which marks the first pending task done.
const CLOSE_ONE: &str = r#"sed -i '0,/pending/s//done/' "$WGM_PLAN_FILE""#;
const WEAKEN: &str = r#"sed -i 's/test -f out.txt/true/' "$WGM_PLAN_FILE""#;

#[test]
fn a_task_is_not_done_until_its_validation_passes() {
    each_place(|machine| {
        let machine = project(machine, &["`test -f out.txt`"]);
        let script = format!(
            r#"printf %s "$1" > .wgm/prompt; if [ $WGM_ITER = 2 ]; then touch out.txt; fi; {CLOSE_TASKS}; {CLAIM}"#
        );
        machine.run("build 3", &script).ends("success", 0).says("Validation of T1: test -f out.txt");
        assert_eq!(machine.ledger("result"), ["fail", "ok"]);
        assert!(machine.read(".wgm/prompt").contains("The validation of T1 failed: `test -f out.txt`"));
        let checks = report(&machine)["checks"].take();
        let validation = checks.as_array().unwrap().iter().find(|check| check["type"] == "validation").unwrap();
        assert_eq!((&validation["runs"], &validation["failures"]), (&2.into(), &1.into()));
    });
}

#[test]
fn it_fails_as_a_gate_does_however_it_is_written() {
    for validation in [
        "`test -f out.txt | cat`",
        "run `true`, then `test -f out.txt`",
        "\n  ```sh\n  test -f out.txt\n  echo checked\n  ```",
    ] {
        let finish =
            |work| project(Machine::host(), &[validation]).run("build 1", &format!("{work}; {CLOSE_TASKS}; {CLAIM}"));
        finish("true").ends("max-iterations", 1).says("The validation of T1 failed");
        finish("touch out.txt").ends("success", 0);
    }
}

#[test]
fn prose_is_never_run() {
    let machine = project(Machine::host(), &["touch ran and look at it"]);
    machine.run("build 1", &format!("{CLOSE_TASKS}; {CLAIM}")).ends("success", 0).never_says("Validation of");
    assert!(!machine.exists("ran"));
}

#[test]
fn it_runs_when_its_task_closes_and_all_run_again_on_the_claim() {
    let validations = ["`test -f one && echo 1 >> ../runs`", "`echo 2 >> ../runs`"];
    let build = |second_turn: &str| {
        let machine = project(Machine::host(), &validations);
        let script = format!("{CLOSE_ONE}; if [ $WGM_ITER = 1 ]; then touch one; else {second_turn}; {CLAIM}; fi");
        let ran = machine.run("build 2", &script);
        (ran, machine.read("../runs"))
    };
    let (honest, runs) = build("true");
    honest.ends("success", 0);
    assert_eq!(runs, "1\n1\n2\n");
    build("rm one").0.ends("max-iterations", 1).says("The validation of T1 failed");
    build("rm one; sed -i '/T1/,+3d' $WGM_PLAN_FILE").0.ends("max-iterations", 1).says("The validation of T1 failed");
}

#[test]
fn a_task_that_was_done_before_the_run_is_validated_on_the_claim() {
    let done = plan(&["`test -f out.txt`"]).replace("pending", "done");
    let machine = Machine::host().with(PLAN_FILE, done);
    machine.run("build 1", CLAIM).ends("max-iterations", 1).says("The validation of T1 failed");
    machine.write("out.txt", "");
    machine.run("build 1", CLAIM).ends("success", 0);
}

#[test]
fn the_agent_cannot_change_it() {
    let remove = r#"sed -i '/validation/d' "$WGM_PLAN_FILE""#;
    let make_prose = r#"sed -i 's/`//g' "$WGM_PLAN_FILE""#;
    for edit in [WEAKEN, remove, make_prose] {
        let machine = project(Machine::host(), &["`test -f out.txt`"]);
        let cheat = format!("{edit}; {CLOSE_TASKS}; {CLAIM}");
        machine.run("build 1", &cheat).ends("max-iterations", 1).says("keeps to the one that it first saw: T1 Step 1");
        // The next run finds the plan as the agent left it.
        machine.run("build 1", CLAIM).ends("max-iterations", 1).says("`test -f out.txt`");
        machine.run("build 1", &format!("touch out.txt; {CLAIM}")).ends("success", 0);
    }
}

#[test]
fn a_crash_does_not_let_a_change_in() {
    let machine = project(Machine::host(), &["`test -f out.txt`"]);
    machine.kill_at("hung", "build 1", &format!("{WEAKEN}; {CLOSE_TASKS}; touch hung; sleep 600"));
    machine.run("build 1", CLAIM).ends("max-iterations", 1).says("Resuming").says("The validation of T1 failed");
}

#[test]
fn the_user_can_change_it() {
    let altered = || {
        let machine = project(Machine::host(), &["`test -f out.txt`"]);
        machine.run("build 1", WEAKEN).ends("max-iterations", 0);
        machine
    };
    let finish = format!("{CLOSE_TASKS}; {CLAIM}");
    let machine = altered().with(PLAN_FILE, plan(&["`test -f built`"]));
    machine.run("build 1", &finish).ends("success", 0).says("Validation of T1: test -f built").never_says("first saw");
    altered().run("build 1 --fresh", &finish).ends("success", 0).says("Validation of T1: true");
}

#[test]
fn a_failed_validation_is_no_closed_task_and_so_does_not_excuse_a_red_gate() {
    let build = |work: &str| {
        let machine = project(Machine::host(), &["`test -f out.txt`"; 4]).with("wgm.yml", "gates: ['false']");
        machine.run("build 4", &format!("{work}; {CLOSE_ONE}"))
    };
    build(PROGRESS).ends("failed", 1).says("Circuit breaker");
    build("touch out.txt").ends("max-iterations", 1);
}

#[test]
fn it_stays_in_the_sandbox_when_the_gates_leave_it() {
    let machine = project(Machine::new(first_engine()), &["`touch ../validated || true`"]);
    machine.write("wgm.yml", "gates: ['touch ../gated']");
    machine.run("build 1 --gates-on-host", &format!("{CLOSE_TASKS}; {CLAIM}")).ends("success", 0).says("Validation of");
    assert!(machine.exists("../gated") && !machine.exists("../validated"));
}
