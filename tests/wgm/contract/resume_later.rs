//! A run that was killed still resumes after runs of other plans and modes.

use super::{DECLARE_ALL, HANG_ONCE, PLAN_FILE};
use crate::harness::{CLAIM, CLOSE_TASKS, Machine, PLAN, PROGRESS, each_place};

const CEILING: &str = "--cost-cmd 'echo 4' --max-cost 10";
const REVIEW: &str = "echo Fine.";

fn hanging_in(iteration: u64) -> String {
    format!("{PROGRESS}; if [ $WGM_ITER = {iteration} ]; then {HANG_ONCE}; fi")
}

#[track_caller]
fn keeps_its_spend_after(machine: Machine, others: &[(&str, &str)]) {
    let machine = machine.with("other.md", PLAN);
    machine.crash(CEILING, &hanging_in(3));
    for (arguments, script) in others {
        machine.run(arguments, script).exits(0).never_says("Resuming");
    }
    machine.run(CEILING, &hanging_in(3)).ends("budget-exceeded", 0).says("Resuming").says("(12 >= 10)");
    assert_eq!(machine.ledger("iter").len(), 3 + others.len());
    machine.wgm("report --json").says(r#""run": 1,"#);
    machine.wgm("status").says("budget-exceeded");
    machine.wgm("diff --json").says(r#""run": 1"#);
    machine.run("1", PROGRESS).exits(0).never_says("Resuming");
    machine.wgm("status").says("max-iterations");
}

#[test]
fn it_keeps_its_spend_and_becomes_the_current_run_again() {
    each_place(|machine| keeps_its_spend_after(machine, &[("review", REVIEW)]));
    keeps_its_spend_after(Machine::host(), &[("1 --plan other.md", PROGRESS)]);
    keeps_its_spend_after(Machine::host(), &[("grill", REVIEW), ("review --fresh", REVIEW)]);
}

#[test]
fn two_runs_can_wait_and_fresh_abandons_only_its_own() {
    let machine = Machine::host().with("other.md", PLAN);
    for plan in [PLAN_FILE, "other.md"] {
        machine.crash(&format!("--plan {plan}"), &hanging_in(2));
        machine.sh("rm .wgm/hung");
    }
    machine.run("review", REVIEW).exits(0);
    machine.run("1 --fresh", PROGRESS).exits(0).never_says("Resuming");
    machine.run("1", PROGRESS).exits(0).never_says("Resuming");
    machine.run("2 --plan other.md", PROGRESS).exits(0).says("Resuming");
    assert_eq!(machine.runs_folder().with_file_name("waiting").read_dir().unwrap().count(), 0);
}

#[test]
fn it_answers_for_its_own_agents_changes_and_not_for_those_of_the_run_between() {
    let machine = Machine::host().with("other.md", PLAN);
    let machine = machine.with("wgm.yml", "gates: ['true']\nprotect: ['*.lock']");
    machine.crash("1 --trust", &format!("echo > agent.lock; mkdir both; echo > both/own; {HANG_ONCE}"));
    machine.run("1 --trust --plan other.md", &format!("{PROGRESS}; echo > both/theirs; echo > theirs")).exits(0);
    machine.write("user.lock", "");

    machine.run("1 --trust", PROGRESS).says("Resuming");
    assert_eq!(["agent.lock", "user.lock"].map(|path| machine.exists(path)), [false, true]);
    machine.wgm("diff --stat").says("both/own").never_says("theirs").never_says("other.md");
    machine.wgm("undo").exits(0);
    assert_eq!(["both/own", "both/theirs", "theirs"].map(|path| machine.exists(path)), [false, true, true]);
}

#[test]
fn it_remembers_its_tasks_unless_the_plan_has_been_written_anew() {
    let finish = format!("{CLOSE_TASKS}; {CLAIM}; touch work");
    let crashed = || {
        let machine = Machine::host().with_gate("true");
        machine.crash("1", &format!("echo '### T2 Second\n- **status:** pending' > {PLAN_FILE}; {HANG_ONCE}"));
        machine
    };
    let reviewed = crashed();
    reviewed.run("review", REVIEW).exits(0);
    reviewed.run("1", &finish).ends("max-iterations", 0).says("Resuming").says("left the plan unfinished");

    let replanned = crashed();
    replanned.run("plan --request more", &format!("echo '### T3 Third\n- **status:** pending' > {PLAN_FILE}")).exits(0);
    replanned.run("1", &finish).ends("success", 0).says("Resuming");
}

#[test]
fn it_commits_its_own_work_after_the_user_and_another_run_have_committed() {
    let machine = Machine::host().with("other.md", PLAN).with_git();
    let work = format!("{PROGRESS}; touch work-$WGM_ITER; {DECLARE_ALL}");
    machine.crash("2 --commit", &format!("touch early; {work}; {HANG_ONCE}"));
    machine.sh("git add early work-1 IMPLEMENTATION_PLAN.md && git commit -qm 'by hand'");
    machine.run("1 --commit --plan other.md", &format!("{PROGRESS}; touch theirs; {DECLARE_ALL}")).exits(0);
    let ran = machine.run("2 --commit", &work);
    ran.ends("max-iterations", 0).says("Resuming").never_says("uncommitted");
    assert_eq!(machine.commits(), [1, 1, 2]);
    assert_eq!(machine.sh("git status --porcelain -- . ':!.wgm'"), "");
}

#[test]
fn a_review_gets_back_the_plan_that_the_crashed_agent_deleted() {
    let machine = Machine::host();
    machine.crash("1", &format!("rm {PLAN_FILE}; {HANG_ONCE}"));
    machine.run("review", REVIEW).exits(0).says("wgm has restored it");
    machine.run("1", PROGRESS).exits(0).says("Resuming");
}
