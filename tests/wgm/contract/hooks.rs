//! `--notify` and `--cost-cmd`, which run on the host.

use crate::harness::{Machine, PROGRESS, each_place};

const TELL: &str = "'echo $WGM_EVENT $WGM_ITER >> ../told'";

#[test]
fn notify_hears_of_each_event() {
    each_place(|machine| {
        let script = format!("if [ -e tried ]; then {PROGRESS}; else touch tried; false; fi");
        machine.run(&format!("2 --retry-base-delay 0 --notify {TELL}"), &script).exits(0);
        // A hook that is slow to start is overtaken by the next.
        assert_eq!(machine.sh("sort -r ../told"), "start 0\nretry 1\ncomplete 2\n");
    });
    let machine = Machine::host();
    machine.run(&format!("--max-retries 0 --notify {TELL}"), "false").exits(1);
    assert_eq!(machine.sh("sort -r ../told"), "start 0\nerror 3\n");
}

#[test]
fn start_is_sent_before_the_baseline_is_checked() {
    let machine = Machine::host().with_git().with("dirty", "");
    machine.run(&format!("--commit --notify {TELL}"), "").exits(1);
    assert_eq!(machine.sh("sort -r ../told"), "start 0\nerror 0\n");
}

#[test]
fn a_notify_that_fails_or_hangs_does_not_hurt_the_run() {
    let machine = Machine::host();
    machine.run("1 --notify 'exit 3'", PROGRESS).ends("max-iterations", 0).says("warning: --notify");
    machine.run("2 --notify 'sleep 600'", PROGRESS).ends("max-iterations", 0);
}

#[test]
fn the_cost_command_runs_after_each_iteration_and_not_for_the_probe() {
    each_place(|machine| {
        machine.run("2 --cost-cmd 'echo $WGM_EVENT $WGM_ITER >> ../told; echo 9 >&2; echo 1'", PROGRESS).exits(0);
        assert_eq!(machine.read("../told"), "iteration 1\niteration 2\n");
        assert_eq!(machine.ledger("cost"), ["1", "1"]);
    });
}
