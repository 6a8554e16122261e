//! Which lanes `--merge` takes: those that have finished, and that lower no score.

use serde_json::json;

use super::{column, finishing, lane};
use crate::harness::{CLAIM, CLOSE_TASKS, Machine};

fn with_tasks(count: usize) -> Machine {
    Machine::host().with("../tasks", "task\n".repeat(count))
}

/// A holdout that passes while the file of its name is there.
fn needing(machine: Machine, file: &str) -> Machine {
    machine.with(&format!("scenarios/{file}.yaml"), format!("steps: [run: test -e {file}]"))
}

#[test]
fn only_a_lane_that_has_finished_is_merged() {
    let machine = with_tasks(6).with("wgm.yml", "gates: ['true']").with_git();
    let work = format!(
        "case $lane in
            1) touch out-of-iterations ;;
            2) touch stopped; touch .wgm/STOP ;;
            3) touch blocked; echo blocked > .wgm/STOP ;;
            4) {CLAIM} ;;
            5) touch share; {CLAIM} ;;
            6) {CLOSE_TASKS}; {CLAIM} ;;
        esac"
    );
    let ran = machine.run("swarm 1 --tasks ../tasks --merge --json", &lane(&work));
    ran.exits(1).says("it has not finished: Reached max iterations").says("has changed nothing besides the plan");
    let merged = "IMPLEMENTATION_PLAN.md\nbuilt\nshare\nwgm.yml\n";
    assert_eq!(machine.sh("git ls-files"), merged, "{}", ran.text());
}

#[test]
fn a_lane_whose_claim_was_refused_or_that_met_a_ceiling_is_not_merged() {
    for (flags, script) in [("1", finishing("touch new")), ("--cost-cmd 'echo 1' --max-cost 1", lane("touch new"))] {
        let machine = Machine::host().with("wgm.yml", "gates: ['true']").with_git();
        machine.run(&format!("swarm {flags} -n 1 --merge"), &script).exits(1).says("it has not finished");
        assert!(!machine.exists("new"));
    }
}

#[test]
fn a_lane_that_lowers_any_scenario_is_not_merged_even_with_no_gate() {
    let machine = ["a", "b", "c", "d"].into_iter().fold(with_tasks(5), needing).with("a", "").with_git();
    let work = "case $lane in 1) rm a ;; 2) rm a; touch b c ;; 3) touch b ;; 4) touch other ;; 5) touch c ;; esac";
    let ran = machine.run("swarm 1 --tasks ../tasks --merge --json", &finishing(work));
    ran.exits(1).says("it lowers a holdout score: a from 100 to 0").never_says("nothing has checked");
    assert_eq!(column(&ran, "merged"), json!([false, false, true, true, true]));
}

#[test]
fn a_lane_is_held_to_the_scores_that_earlier_merges_have_reached() {
    let machine = with_tasks(2).with("scenarios/one.yaml", "steps: [run: test -e left -a ! -e right]").with_git();
    let ran = machine
        .run("swarm 1 --tasks ../tasks --merge --json", &finishing("[ $lane = 1 ] && touch left || touch right"));
    assert_eq!(column(ran.exits(1).says("one from 100 to 0"), "merged"), json!([true, false]));
}

#[test]
fn a_project_whose_gate_fails_still_has_scores_to_keep() {
    let machine =
        needing(needing(with_tasks(2), "a"), "b").with("a", "").with("wgm.yml", "gates: [test -e fix]").with_git();
    let ran = machine.run("swarm 1 --tasks ../tasks --merge --json", &finishing("touch fix; [ $lane = 2 ] || rm a"));
    assert_eq!(column(ran.exits(1).says("a from 100 to 0"), "merged"), json!([false, true]));
}

#[test]
fn judged_scores_count_too_and_the_judge_keeps_to_the_swarms_ceiling() {
    let judge = r#"if [ "${WGM_ROLE-}" = judge ]; then
        [ -e worse ] && score=40 || score=80; echo "{\"steps\": [{\"score\": $score, \"why\": \"so\"}]}"; exit; fi"#;
    let script = format!("{judge}\n{}", finishing("[ $lane = 1 ] && touch worse || touch other"));
    let swarm = |ceiling: u32| {
        let machine = with_tasks(2).with("scenarios/one.yaml", "steps: [Try it]").with_git();
        machine
            .run(&format!("swarm 1 --tasks ../tasks --merge --json --cost-cmd 'echo 1' --max-cost {ceiling}"), &script)
    };
    assert_eq!(column(swarm(9).exits(1).says("one from 80 to 40"), "merged"), json!([false, true]));
    assert_eq!(column(swarm(3).exits(1).says("Reached max cost (3 >= 3)"), "merged"), json!([false, false]));
}
