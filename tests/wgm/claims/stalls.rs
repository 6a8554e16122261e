//! Editing the plan does not keep a run going for ever.

use super::{PLAN_FILE, project};
use crate::harness::{CLAIM, CLOSE_TASKS, Machine, PROGRESS};

const CLOSE_ONE: &str = r#"touch built; sed -i '0,/pending/s//done/' "$WGM_PLAN_FILE""#;

#[test]
fn a_refused_claim_is_no_progress_unless_it_closes_a_task() {
    let machine = project(Machine::host(), &[""; 5]);
    machine.run("build 30", &format!("{PROGRESS}; {CLAIM}")).ends("stalled", 1).says("a claim that was refused");
    assert_eq!(machine.ledger("result"), ["ok", "ok", "stall"]);
    project(Machine::host(), &[""; 5]).run("build 30", &format!("{CLOSE_ONE}; {CLAIM}")).ends("success", 0);
}

#[test]
fn ten_iterations_that_close_no_task_are_a_stall() {
    let toggle = r#"sed -i 's/pending/was/; s/in_progress/pending/; s/was/in_progress/' "$WGM_PLAN_FILE""#;
    let add_ticked_tasks = r#"printf '### T1%s Chore\n- **status:** done\n' $WGM_ITER >> "$WGM_PLAN_FILE""#;
    let fail_every_other = format!("{PROGRESS}; (( WGM_ITER % 2 ))");
    for script in [PROGRESS, toggle, add_ticked_tasks, &fail_every_other] {
        let machine = project(Machine::host(), &[""]);
        let ran = machine.run("build 30 --max-retries 0", script);
        ran.ends("stalled", 1).says("no task closed and no score raised in 10 iterations");
    }
}

#[test]
fn a_long_task_and_a_plan_without_tasks_go_on() {
    let slow = format!("{PROGRESS}; (( WGM_ITER % 10 )) || {{ {CLOSE_ONE}; }}; [ $WGM_ITER != 20 ] || {CLAIM}");
    project(Machine::host(), &[""; 2]).run("build 30", &slow).ends("success", 0);

    let late = format!("{PROGRESS}; if [ $WGM_ITER = 12 ]; then {CLOSE_TASKS}; {CLAIM}; fi");
    project(Machine::host(), &[]).with(PLAN_FILE, "Make it work.\n").run("build 30", &late).ends("success", 0);
    project(Machine::host(), &[""]).run("build 30 --max-no-progress-iterations 12", &late).ends("success", 0);
}
