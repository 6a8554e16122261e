//! Signals and `kill -9`.

use rustix::process::{Pid, Signal, test_kill_process};

use crate::harness::{Machine, PROGRESS, STUBBORN, each_engine, first_engine, wait_until};

/// On the host, the processes that [`STUBBORN`] started.
fn agent_is_gone(machine: &Machine) -> bool {
    let pids = machine.read("working");
    let mut pids = pids.split_whitespace().map(|pid| Pid::from_raw(pid.parse().unwrap()).unwrap());
    pids.all(|pid| test_kill_process(pid).is_err())
}

#[test]
fn a_signal_ends_the_run_and_is_recorded() {
    let check = |machine: Machine| {
        for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
            machine.sh("rm -f working .wgm/metrics.tsv");
            let running = machine.start("build", STUBBORN);
            machine.wait_for_file("working");
            running.signal(signal);
            running.wait().ends("aborted", code);
            assert_eq!(machine.ledger("result"), ["fail"]);
            assert_eq!(machine.journal().last().unwrap()["outcome"], "aborted");
            wait_until("the agent to end", || {
                if machine.engine.is_some() { machine.runs_nothing() } else { agent_is_gone(&machine) }
            });
        }
        // On a busy machine the two seconds may end before the removal does.
        machine.run("build 1", "true").ends("max-iterations", 0);
        assert!(machine.engine.is_none() || machine.containers().is_empty());
    };
    check(Machine::host());
    each_engine(check);
}

#[test]
fn a_signal_ends_a_gate_too() {
    let machine = Machine::new(first_engine()).with("wgm.yml", "gates: ['touch working; sleep 600']");
    let running = machine.start("build", PROGRESS);
    machine.wait_for_file("working");
    running.signal(Signal::INT);
    running.wait().ends("aborted", 130);
    assert_eq!(machine.ledger("plan_changed"), ["1"]);
    wait_until("the gate to end", || machine.runs_nothing());
}

#[test]
fn after_kill_9_nothing_runs_and_the_next_run_sweeps() {
    each_engine(|machine| {
        let running = machine.start("build", STUBBORN);
        machine.wait_for_file("working");
        wait_until("a parked container", || {
            machine.containers().iter().filter(|container| container["State"] == "running").count() == 2
        });
        running.signal(Signal::KILL);
        running.wait();
        // The guest would also end after a minute of silence, which is not what is tested here.
        let killed = std::time::Instant::now();
        wait_until("the containers to stop", || machine.runs_nothing());
        assert!(killed.elapsed() < wgm::guest::protocol::MAX_SILENCE / 2);

        machine.run("build 1", PROGRESS).ends("max-iterations", 0).says("Resuming");
        assert_eq!(machine.containers().len(), 0);
        assert_eq!(std::fs::read_dir(machine.state().join("sandboxes")).unwrap().count(), 0);
    });
}

#[test]
fn after_kill_9_nothing_runs_on_the_host_either() {
    let machine = Machine::host();
    let running = machine.start("build", STUBBORN);
    machine.wait_for_file("working");
    assert!(!agent_is_gone(&machine));
    running.signal(Signal::KILL);
    wait_until("the agent and its daemon to end", || agent_is_gone(&machine));
}

#[test]
fn a_live_run_is_not_swept_and_holds_the_lock() {
    let machine = Machine::new(first_engine());
    let running = machine.start("build 1", "touch working; until [ -e go ]; do sleep 0.05; done");
    machine.wait_for_file("working");
    machine.run("build 1", "true").exits(2).says("another run holds this project's lock");
    machine.wgm("devcontainer run -- touch go").exits(0);
    running.wait().ends("max-iterations", 0);
}
