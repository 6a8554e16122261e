//! What all lanes share: the ceilings, the deadline and a stop. And what is left after a crash.

use rustix::process::Signal;
use serde_json::json;

use super::{branches, column, json, lane, own_file, wait_for};
use crate::harness::{ANSWER_PROBE, CLAIM, KEY, Machine};

#[test]
fn one_ceiling_counts_what_every_lane_has_in_flight() {
    let part = json!({"reason": "tool-calls", "cost": 0.4, "tokens": {"input": 100, "output": 10}});
    let step = json!({"type": "step_finish", "part": part});
    let agent = format!("#!/bin/bash\n{ANSWER_PROBE}\necho '{step}'; sleep 600");
    for (flag, reason) in [("--max-cost 1", "Reached max cost (1.2 >= 1)"), ("--max-tokens 300", "(330 >= 300)")] {
        let machine = Machine::host().with_var("ANTHROPIC_API_KEY", KEY).with("opencode", &agent).with_git();
        let ran = machine.wgm(&format!("swarm -n 4 -j 3 --json {flag} -- ./opencode run --format json"));
        ran.exits(1).says(reason).says("the ceiling was reached before it started");
        assert_eq!(column(&ran, "outcome"), json!(["budget-exceeded", "budget-exceeded", "budget-exceeded", null]));
        assert_eq!(json(&ran)["cost"], "1.2");
    }
}

#[test]
fn a_killed_swarm_takes_up_its_lanes_with_their_spend() {
    let machine = Machine::host().with_git();
    let hang = "if [ $lane$WGM_ITER = 22 ] && ! [ -e ~/cut ]; then touch ~/cut; sleep 600; fi";
    let script = lane(&format!("{hang}; echo $WGM_ITER >> file-$lane; [ $WGM_ITER = 1 ] || {CLAIM}"));
    let arguments = "swarm 2 -n 4 -j 1 --cost-cmd 'echo 1' --max-cost 5 --merge --json";
    let running = machine.start(arguments, &script);
    machine.wait_for_file("../home/cut");
    machine.run("build 1", "true").exits(2).says("another run holds");
    running.signal(Signal::KILL);
    running.wait();

    let ran = machine.run(arguments, &script);
    ran.exits(1).says("Resuming the swarm").says("[wgm-swarm-2] resumes").says("Reached max cost (5 >= 5)");
    assert_eq!((column(&ran, "commits"), &json(&ran)["cost"]), (json!([2, 2, 1, 0]), &json!("5")));
    assert_eq!(column(&ran, "merged"), json!([true, true, false, null]));
    assert_eq!(machine.sh("cat file-*; git show wgm/swarm/3:file-3"), "1\n2\n1\n2\n1\n");
    assert_eq!(branches(&machine), "main wgm/swarm/1 wgm/swarm/2 wgm/swarm/3 ");
    machine.run(arguments, &script).never_says("Resuming").says("the branch wgm/swarm/2 already exists");
}

#[test]
fn a_sentinel_in_the_parent_stops_every_lane_after_its_iteration() {
    let machine = Machine::host().with_git();
    let script = format!("touch ~/${{PWD##*-}}; {}; {}", wait_for("../../../STOP"), own_file());
    let running = machine.start("swarm -n 3 -j 2 --json", &script);
    ["../home/1", "../home/2"].iter().for_each(|file| machine.wait_for_file(file));
    machine.write("STOP", "");
    let ran = running.wait();
    assert_eq!(column(ran.exits(0), "outcome"), json!(["stopped", "stopped", null]));
    assert_eq!((column(&ran, "commits"), machine.exists("STOP")), (json!([1, 1, 0]), false));
}

#[test]
fn the_deadline_is_the_whole_swarms() {
    let ran = Machine::host().with_git().run("swarm -n 2 -j 1 --max-runtime-seconds 1 --json", "sleep 600");
    ran.exits(1).says("the time was up before it started");
    assert_eq!(column(&ran, "status"), json!(["FAIL", "skipped"]));
}

#[test]
fn an_interrupted_swarm_prints_its_summary() {
    let machine = Machine::host().with_git();
    let running = machine.start("swarm -n 1 --json", "touch ~/begun; sleep 600");
    machine.wait_for_file("../home/begun");
    running.signal(Signal::INT);
    assert_eq!(column(running.wait().exits(130), "outcome"), json!(["aborted"]));
}
