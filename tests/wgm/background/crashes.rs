//! A background run goes on, with its spend, whatever dies under it.

use rustix::process::Signal;

use super::{IN_STEP, Night};
use crate::harness::{Running, each_place, wait_until};

/// Three iterations reach the ceiling, and a run that forgot its spend would do more.
const FLAGS: &str = "build --fresh --cost-cmd 'echo 2' --max-cost 6";

#[track_caller]
fn lost_nothing(night: &Night) -> serde_json::Value {
    night.pass(9);
    let status = night.ends("budget-exceeded");
    assert_eq!((&status["run"]["id"], &status["run"]["cost"]), (&1.into(), &"6".into()));
    assert_eq!(night.ledger("iter"), ["1", "2", "3"]);
    assert_eq!(night.ledger("result"), ["ok", "ok", "ok"]);
    status
}

#[test]
fn a_killed_worker_is_replaced() {
    each_place(|machine| {
        let night = Night::on(machine, IN_STEP);
        night.launch(FLAGS);
        night.reach(2);
        night.forget(2);
        night.signal("pid", Signal::KILL);
        night.reach(2);
        assert!(night.status()["supervisor_pid"].is_number());
        assert_eq!(lost_nothing(&night)["restarts"], 1);
        night.wgm("logs").says("the worker was killed; starting it again after 1s").says("Resuming");
        assert!(night.engine.is_none() || night.runs_nothing());
    });
}

#[test]
fn a_worker_goes_on_without_its_supervisor() {
    let night = Night::new(IN_STEP);
    night.launch(FLAGS);
    night.reach(2);
    night.signal("supervisor_pid", Signal::KILL);
    lost_nothing(&night);
    night.wgm("service run").exits(0).never_says("Resuming");
}

#[test]
fn restart_resumes() {
    let night = Night::new(IN_STEP);
    night.launch(FLAGS);
    night.reach(2);
    let before = night.status()["pid"].clone();
    night.wgm("restart -- --max-cots 1").exits(2);
    assert_eq!(night.status()["pid"], before);
    night.wgm("restart").exits(0).says("Resuming");
    assert_ne!(night.status()["pid"], before);
    lost_nothing(&night);
}

#[test]
fn the_service_resumes_what_a_shutdown_or_a_power_cut_left_and_not_what_was_stopped() {
    let night = Night::new(IN_STEP);
    night.launch(FLAGS);
    night.reach(2);
    night.forget(2);
    night.signal("supervisor_pid", Signal::KILL);
    night.signal("pid", Signal::KILL);
    night.ends("cut-off");

    let service = Running::start(&mut night.wgm_command("service run"));
    night.reach(3);
    service.signal(Signal::TERM);
    service.wait().exits(0).says("Resuming project");
    night.ends("cut-off");

    night.wgm("stop").exits(0).says("not running");
    night.wgm("service run").exits(0).never_says("Resuming");
    night.wgm("start").exits(0).says("Resuming");
    lost_nothing(&night);
}

#[test]
fn crashes_in_a_row_wait_longer_and_a_stop_ends_the_wait() {
    let night = Night::new(IN_STEP);
    night.launch("build");
    for _ in 0..2 {
        night.reach(1);
        night.forget(1);
        night.signal("pid", Signal::KILL);
    }
    wait_until("the second wait", || night.wgm("logs").text().contains("again after 2s"));
    night.wgm("stop --now").exits(0);
    assert!(night.status()["supervisor_pid"].is_null());
}

/// A Podman of the test's own, which it may kill.
#[cfg(target_os = "linux")]
#[test]
fn a_run_goes_on_after_its_own_podman_restarts_even_when_its_worker_dies_meanwhile() {
    use super::AGENT;
    use crate::harness::Machine;

    let machine = crate::own_podman::machine().with_var("WGM_DEVCONTAINER_IMAGE", "host");
    let socket = machine.root.join("podman.sock");
    let address = format!("unix://{}", socket.display());
    // With Podman on its PATH, wgm would start a service for itself.
    let podman = machine.root.join("podman");
    std::fs::rename(machine.root.join("bin/podman"), &podman).unwrap();
    let serve = |machine: &Machine| {
        let mut command = machine.command(podman.to_str().unwrap());
        command.args(["system", "service", "--time", "0", &address]).env_remove("CONTAINER_HOST");
        let service = Running::start(command.current_dir(&machine.root));
        wait_until("Podman to listen", || std::os::unix::net::UnixStream::connect(&socket).is_ok());
        service
    };
    let machine = machine.with_var("CONTAINER_HOST", &address).with_var("DOCKER_HOST", &address);
    let service = serve(&machine);
    let night = Night::on(machine, IN_STEP);
    night.wgm(&format!("start -- {FLAGS} {AGENT}")).exits(0);

    night.reach(2);
    night.forget(2);
    drop(service);
    wait_until("wgm to notice", || night.wgm("status").text().contains("waiting for the engine"));
    let service = serve(&night);
    night.reach(2);
    assert_eq!(night.status()["restarts"], 0);

    night.reach(3);
    night.forget(3);
    drop(service);
    night.signal("pid", Signal::KILL);
    wait_until("a worker to be refused", || night.status()["restarts"].as_u64() > Some(0));
    night.wait_for_state("restarting");
    let _service = serve(&night);
    lost_nothing(&night);
    night.wgm("devcontainer prune").exits(0);
    assert_eq!(night.sh("unset CONTAINER_HOST; ../podman ps -aq"), "");
}
