//! One conversation over many turns, and what resets it.

use rustix::process::Signal;

use super::resuming::{assert_resumes, model, turns};
use super::*;
use crate::harness::{Model, Reply, wait_until};

/// For each execute phase, how many turns its conversation has had.
const COUNT: &str = "wc -l < $WGM_CONVERSATION_DIR/turns | tr -d ' \n' >> counts";
const NOTE: &str = "echo $WGM_CONVERSATION >> $WGM_CONVERSATION_DIR/turns";

fn counting(execute: &str) -> String {
    format!("{NOTE}\n{}", agent("", &format!("{COUNT}\n{execute}")))
}

#[test]
fn it_lasts_through_both_phases_and_across_runs_until_the_count_resets_it() {
    each_place(|machine| {
        machine.run(&format!("{RUN} 1 --reset-every 2"), &counting("")).ends("max-iterations", 0);
        machine.run(&format!("{RUN} 2 --reset-every 2"), &counting("")).says("reached --reset-every (2)");
        assert_eq!(machine.read("g/workspace/counts"), "242");
    });
}

#[test]
fn a_signal_or_a_file_resets_it_once() {
    let machine = goal(None);
    let waits = format!("case $WGM_ITER in 1) {} ;; 3) {} ;; esac", wait_at("a"), wait_at("b"));
    let running = machine.start(&format!("{RUN} 5 --no-plan --reset-every 0"), &counting(&waits));
    at(&machine, "a", || {
        running.signal(Signal::USR1);
        wait_until("the signal to arrive", || machine.exists("g/.ralph/reset.signal"));
    });
    at(&machine, "b", || machine.write("g/.ralph/reset.signal", ""));
    running.wait().ends("max-iterations", 0).says("a reset was asked for");
    assert_eq!(
        (machine.read("g/workspace/counts").as_str(), machine.exists("g/.ralph/reset.signal")),
        ("11212", false)
    );
}

#[test]
fn the_last_retry_has_a_new_one() {
    let machine = goal(None);
    let script = format!("echo $WGM_CONVERSATION >> seen; test $WGM_CONVERSATION = new || exit 1; {WRITE_STATE}");
    machine.run(&format!("{RUN} 2 --no-plan --retry-base-delay 0"), &script).ends("max-iterations", 0);
    assert_eq!(machine.read("g/workspace/seen"), "new\nresumed\nresumed\nnew\n");
}

#[test]
fn real_clis_resume_in_another_container_and_are_billed_once() {
    for (name, cache_write) in [("claude", 200), ("codex", 0)] {
        let model = model();
        assert_resumes(&goal(first_engine()).with_agent(name, &model), &model, "", cache_write);
    }
}

#[test]
fn a_plan_phase_that_reaches_the_ceiling_is_not_executed() {
    let model = model();
    let machine = goal(first_engine()).with_agent("claude", &model);
    machine.wgm(&format!("{RUN} --max-tokens 5400")).ends("budget-exceeded", 1).never_says("Phase: execute");
}

#[test]
fn claude_gets_all_of_the_budget_that_is_left_in_a_resumed_turn() {
    let model = model();
    let machine = goal(first_engine()).with_agent("claude", &model);
    // Each turn costs 0.01108, and there are five with the probe.
    machine
        .wgm(&format!("{RUN} 4 --no-plan --max-cost 0.06 --model opus,effort=low,maxTurns=9"))
        .ends("max-iterations", 0);
    assert_eq!(subjects(&machine)[4], "Iteration 4: Turn 4");
}

#[test]
fn a_resumed_turn_that_is_turned_away_is_not_billed_for_the_earlier_ones() {
    let model = Model::new(|request| match turns(request) {
        0 => request.work(""),
        1 => Reply::Say("Looked.".to_owned()),
        _ => Reply::Unauthorized,
    });
    let machine = goal(first_engine()).with_agent("claude", &model);
    machine.wgm(&format!("{RUN} --no-plan")).ends("auth-failed", 1).says("$0.01662; tokens: 3000 in, 150 out");
}

#[test]
fn a_spec_with_resume_keeps_one_across_fresh_containers_for_its_own_run() {
    let model = Model::new(|request| match request.probe() {
        Some(_) => request.work(""),
        None => Reply::Say("An answer to count.".to_owned()),
    });
    let spec = "{name: x, requirements: Dig., driver: {uses: claude-agent-sdk, options: {resume: true}},
        evaluators: [{uses: command, options: {command: 'false'}}], limits: {maxIterations: 2}}";
    let machine = Machine::new(first_engine()).with_agent("claude", &model).with("x.loop.yaml", spec);
    for _ in 0..2 {
        machine.wgm("run x.loop.yaml").ends("max-iterations", 1);
    }
    let turns = model.requests().into_iter().filter(|request| request.probe().is_none());
    assert_eq!(Vec::from_iter(turns.map(|it| it.text.matches("An answer to count.").count())), [0, 1, 0, 1]);
}
