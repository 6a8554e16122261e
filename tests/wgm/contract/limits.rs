//! Retries, the breaker, the stall guard, escalation, and the limits on time and cost.

use super::PLAN_FILE;
use crate::harness::{Machine, PROGRESS, each_place, wait_until};

const NO_WAIT: &str = "--retry-base-delay 0";

#[test]
fn a_failed_agent_is_retried_within_its_iteration() {
    each_place(|machine| {
        let script = format!("echo >> calls; [ $(wc -l < calls) = 3 ] && {PROGRESS}");
        machine.run(&format!("1 {NO_WAIT}"), &script).ends("max-iterations", 0).says("retry 1/2").says("retry 2/2");
        assert_eq!(machine.ledger("result"), ["ok"]);
    });
}

#[test]
fn retry_waits_are_random_and_capped() {
    let machine = Machine::host();
    machine.run("1 --max-retries 3 --retry-base-delay 1000 --retry-max-delay 1", "false").ends("max-iterations", 1);
    let delays: Vec<_> = machine.journal().iter().filter_map(|event| event["delay_ms"].as_u64()).collect();
    assert!(delays.len() == 3 && delays.iter().all(|delay| *delay <= 1000), "{delays:?}");
    assert!(delays.iter().any(|delay| *delay != delays[0]), "{delays:?}");
}

#[test]
fn the_breaker_counts_failures_in_a_row() {
    let machine = Machine::host();
    let script = format!("[ $WGM_ITER = 2 ] && {PROGRESS}");
    let ran = machine.run("--max-retries 0 --max-consecutive-failures 2", &script);
    ran.ends("failed", 1).says("Circuit breaker: 2 consecutive").never_says("retry");
    assert_eq!(machine.ledger("result"), ["fail", "ok", "fail", "fail"]);
    machine.run("--max-retries 0", "false").says("Circuit breaker: 3 consecutive");
    machine.run("5 --max-retries 0 --max-consecutive-failures 0", "false").ends("max-iterations", 1);
}

#[test]
fn a_run_stalls_when_only_white_space_changes() {
    let machine = Machine::host();
    let script = format!("if [ $WGM_ITER = 2 ]; then {PROGRESS}; else printf ' \\r\\n\\t' >> {PLAN_FILE}; fi");
    machine.run("", &script).ends("stalled", 1).says("No progress: plan unchanged");
    assert_eq!(machine.ledger("result"), ["ok", "ok", "ok", "ok", "stall"]);
    assert_eq!(machine.ledger("plan_changed"), ["0", "1", "0", "0", "0"]);
    machine.run("5 --max-no-progress-iterations 0", "").ends("max-iterations", 0).says("Reached max iterations");
}

#[test]
fn require_done_makes_a_limit_exit_1() {
    Machine::host().run("1 --require-done", PROGRESS).ends("max-iterations", 1);
}

#[test]
fn a_frugal_agent_alone_runs_every_iteration() {
    let machine = Machine::host().with_script("cheap", "").with_var("WGM_FRUGAL_AGENT", "./cheap");
    machine.wgm("").ends("stalled", 1).never_says("escalating");
    assert_eq!(machine.ledger("agent"), ["frugal"; 3]);
}

#[test]
fn main_takes_over_and_hands_back_with_both_streaks_zeroed() {
    each_place(|machine| {
        let machine = machine.with_script("cheap", "");
        let flags = "5 --frugal-agent ./cheap --escalate-after 1 --downgrade-after 2";
        machine.run(flags, PROGRESS).exits(0).says("escalating to main agent");
        assert_eq!(machine.ledger("agent"), ["frugal", "main", "main", "frugal", "main"]);
    });
}

#[test]
fn by_default_two_failures_escalate_and_five_good_iterations_return() {
    let machine = Machine::host().with_script("cheap", "false");
    machine.run("8 --frugal-agent ./cheap --max-retries 0", PROGRESS).ends("max-iterations", 1);
    assert_eq!(machine.ledger("agent").join(" "), "frugal frugal main main main main main frugal");
}

#[test]
fn main_gets_a_turn_before_a_stall_or_the_breaker_ends_the_run() {
    for (script, outcome) in [("true", "stalled"), ("false", "failed")] {
        let machine = Machine::host().with_script("cheap", script);
        machine.run("--frugal-agent ./cheap --escalate-after 9 --max-retries 0", script).ends(outcome, 1);
        assert_eq!(machine.ledger("agent"), ["frugal", "frugal", "frugal", "main"]);
    }
}

#[test]
fn a_timeout_ends_the_agent_and_all_its_children() {
    each_place(|machine| {
        // Each child holds the pipe open, so its reader sees the end only when all of them are gone.
        machine.sh("mkfifo pipe");
        let pipe = machine.project.join("pipe");
        let reader = std::thread::spawn(move || std::fs::read(pipe).unwrap());
        let script = "exec 3> pipe; trap '' TERM; setsid sleep 600 & (sleep 600 &); sleep 600";
        let ran = machine.run("1 --agent-timeout-seconds 2 --max-retries 0", script);
        ran.ends("max-iterations", 1).says("Agent timed out");
        wait_until("the children to end", || reader.is_finished());
        assert_eq!(machine.ledger("result"), ["fail"]);
    });
}

#[test]
fn a_kill_is_named_and_is_no_timeout_and_no_success() {
    each_place(|machine| {
        let ran = machine.run("1 --agent-timeout-seconds 600 --max-retries 0", "kill -9 $$");
        ran.ends("max-iterations", 1).says("killed by signal 9").never_says("timed out");
        machine.with_gate("kill -SEGV $$").run("1", PROGRESS).exits(1).says("killed by signal 11");
    });
}

#[test]
fn the_runtime_limit_ends_a_running_agent() {
    each_place(|machine| {
        let ran = machine.run("--max-runtime-seconds 2", "sleep 600");
        ran.ends("max-runtime", 0).says("Reached max runtime").says("its work is unchecked").never_says("retry");
    });
}

#[test]
fn the_runtime_limit_ends_a_running_gate() {
    let ran = Machine::host().with_gate("sleep 600").run("--max-runtime-seconds 2", PROGRESS);
    ran.ends("max-runtime", 0).says("its work is unchecked").never_says("Project gate failed");
}

#[test]
fn work_that_the_runtime_limit_cuts_short_is_neither_committed_nor_a_failure() {
    let machine = Machine::host().with_git();
    let flags = "--max-runtime-seconds 2 --commit --notify 'echo $WGM_EVENT >> ../events'";
    let script = r#"touch half; echo half > "$WGM_OWNERSHIP_MANIFEST"; sleep 600"#;
    machine.run(flags, script).ends("max-runtime", 0).says("Left uncommitted: half");
    assert_eq!((machine.commits(), machine.read("../events")), (vec![], "start\ncomplete\n".to_owned()));
}

#[test]
fn the_runtime_limit_does_not_hide_a_failure() {
    let limit = "--max-runtime-seconds 2";
    Machine::host().run(&format!("{limit} --require-done"), "sleep 600").ends("max-runtime", 1);
    Machine::host().run(&format!("{limit} --max-retries 99 --retry-base-delay 60"), "false").ends("max-runtime", 1);
    let after_a_red_gate = "[ $WGM_ITER = 1 ] || sleep 600";
    Machine::host().with_gate("false").run("--max-runtime-seconds 5", after_a_red_gate).ends("max-runtime", 1);
}

#[test]
fn idle_time_counts_good_and_failed_iterations() {
    let flags = "--idle-timeout 1 --max-retries 0 --max-no-progress-iterations 0 --max-consecutive-failures 0";
    Machine::host().run(flags, "sleep 0.4").ends("idle", 0).says("Idle timeout");
    Machine::host().run(flags, "sleep 0.4; false").ends("idle", 1);
    Machine::host().run(&format!("1 {flags}"), &format!("sleep 1.1; {PROGRESS}")).ends("max-iterations", 0);
}

#[test]
fn the_cost_ceiling_counts_failed_iterations_too() {
    let machine = Machine::host();
    let script = format!("[ $WGM_ITER != 1 ] && {PROGRESS}");
    let ran = machine.run("--cost-cmd 'echo 5' --max-cost 12 --max-retries 0", &script);
    ran.ends("budget-exceeded", 0).says("Reached max cost (15 >= 12)").says(", cost 5 by --cost-cmd\n");
    assert_eq!(machine.ledger("cost"), ["5"; 3]);
}

#[test]
fn costs_are_read_as_people_print_them_and_summed_exactly() {
    let machine = Machine::host().with("costs", "$0.50\n 5\n5\r\n.5\n1e3\n0.1\n0.2\n");
    let ran = machine.run("--cost-cmd 'sed -n ${WGM_ITER}p costs' --max-cost 1011.3", PROGRESS);
    ran.ends("budget-exceeded", 0).says("(1011.3 >= 1011.3)");
    assert_eq!(machine.ledger("cost"), ["0.5", "5", "5", "0.5", "1000", "0.1", "0.2"]);
}

#[test]
fn three_unreadable_costs_in_a_row_stop_a_run_that_has_a_ceiling() {
    let machine = Machine::host().with("costs", "x\n\n1\n-1\nn/a\n");
    let cost = "--cost-cmd 'sed -n ${WGM_ITER}p costs'";
    machine.run(&format!("{cost} --max-cost 9"), PROGRESS).ends("failed", 1).says("could not be read");
    assert_eq!(machine.ledger("cost"), ["", "", "1", "", "", ""]);
    machine.run(&format!("7 {cost}"), PROGRESS).ends("max-iterations", 0);
}
