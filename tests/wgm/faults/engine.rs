//! An engine that dies, restarts or hangs, and containers that are taken away.

use rustix::process::Signal;

use super::relay::{Condition, Relay};
use crate::harness::{Machine, PROGRESS, Running, each_engine, first_engine, wait_until};

const FLAGS: &str = "build 3 --cost-cmd 'echo 2'";

/// Its second iteration hangs, the first time.
fn at_work(machine: &Machine, flags: &str) -> Running {
    let hang = "[ $WGM_ITER != 2 ] || [ -e work ] || { echo half > work; touch working; sleep 600; }";
    let running = machine.start(flags, &format!("{PROGRESS}; {hang}"));
    machine.wait_for_file("working");
    running
}

fn wait_for_outage(machine: &Machine) {
    let is_notice =
        |event: &serde_json::Value| event["text"].as_str().is_some_and(|text| text.contains("goes on once"));
    wait_until("wgm to notice", || machine.journal().iter().any(is_notice));
}

#[track_caller]
fn lost_nothing(machine: &Machine) {
    assert_eq!(machine.ledger("iter"), ["1", "2", "3"]);
    assert_eq!(machine.ledger("result"), ["ok", "ok", "ok"]);
    assert_eq!(machine.read("work"), "half\n");
    let last = machine.journal().into_iter().rfind(|event| event["type"] == "iteration_finished").unwrap();
    assert_eq!(last["counters"]["cost"], "6");
    // One whose creation an engine finishes late is never started, and goes in a later sweep.
    assert!(machine.containers().iter().all(|container| container["State"] == "created"));
}

fn remove_containers(machine: &Machine) {
    for container in machine.containers() {
        machine.engine.unwrap().delete(&format!("containers/{}?force=1", container["Id"].as_str().unwrap()));
    }
}

#[test]
fn a_run_goes_on_when_its_engine_comes_back() {
    each_engine(|mut machine| {
        let relay = Relay::start(&mut machine);
        let running = at_work(&machine, &format!("{FLAGS} --fresh"));
        relay.set(Condition::Down);
        wait_for_outage(&machine);
        relay.set(Condition::Up);
        running.wait().ends("max-iterations", 0).says("stopped answering").says("Resuming");
        lost_nothing(&machine);
    });
}

#[test]
fn an_engine_that_stays_away_is_one_clear_error_and_the_run_can_be_resumed() {
    let mut machine = Machine::new(first_engine()).with("wgm.yml", "limits: {engine_wait: 1s}");
    let relay = Relay::start(&mut machine);
    let running = at_work(&machine, FLAGS);
    relay.set(Condition::Down);
    running.wait().ends("error", 2).says("stopped answering").says("hint: Start the engine again");
    machine.wgm("diff").exits(0).says("+half");

    relay.set(Condition::Up);
    machine.run(FLAGS, PROGRESS).ends("max-iterations", 0).says("Resuming");
    lost_nothing(&machine);
}

#[test]
fn a_signal_ends_the_wait_for_an_engine() {
    let mut machine = Machine::new(first_engine());
    let relay = Relay::start(&mut machine);
    let running = at_work(&machine, FLAGS);
    relay.set(Condition::Down);
    wait_for_outage(&machine);
    running.signal(Signal::INT);
    running.wait().ends("aborted", 130);
    remove_containers(&machine);
}

#[test]
fn an_engine_that_hangs_is_given_up_and_waited_for() {
    let mut machine = Machine::new(first_engine());
    let relay = Relay::start(&mut machine);
    let running = at_work(&machine, FLAGS);
    relay.set(Condition::Hung);
    wait_for_outage(&machine);
    relay.set(Condition::Up);
    running.wait().ends("max-iterations", 0).says("stopped answering");
    lost_nothing(&machine);
}

#[test]
fn a_container_that_is_removed_is_replaced() {
    let machine = Machine::new(first_engine());
    let running = at_work(&machine, FLAGS);
    remove_containers(&machine);
    running.wait().ends("max-iterations", 0).says("ended unexpectedly");
    lost_nothing(&machine);
}

#[test]
fn an_iteration_that_keeps_losing_its_container_ends_the_run() {
    let machine = Machine::new(first_engine());
    let mut running = machine.start("build", "touch working; sleep 600");
    wait_until("the run to end", || {
        if std::fs::remove_file(machine.project.join("working")).is_ok() {
            remove_containers(&machine);
        }
        running.has_ended()
    });
    running.wait().ends("error", 1).says("ended unexpectedly");
    assert_eq!(machine.events("run_resumed").len(), 3);
}
