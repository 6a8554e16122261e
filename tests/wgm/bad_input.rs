//! Each mistake gets one message, the next step and the contract's exit code, and changes nothing.

use crate::harness::{Machine, PLAN, Ran, dead_registry, each_engine, first_engine};

#[track_caller]
fn refused(machine: &Machine, ran: &Ran, code: i32, cause: &str, next_step: &str) {
    ran.exits(code).says(cause).says(next_step);
    assert_eq!(ran.text().matches("error:").count(), 1, "{}", ran.text());
    assert!(!machine.exists("IMPLEMENTATION_PLAN.md") || machine.read("IMPLEMENTATION_PLAN.md") == PLAN);
    assert!(!machine.exists("ran"));
}

#[test]
fn no_engine_never_falls_back_to_the_host() {
    let mut machine = Machine::host();
    machine.vars.remove("WGM_DEVCONTAINER");
    let ran = machine.run("build", "touch ran");
    refused(&machine, &ran, 2, "no container engine is available", "Install and start Podman or Docker");
    ran.says("--no-devcontainer").says("no-engine.sock");
    assert_eq!(machine.sh("ls -A"), "IMPLEMENTATION_PLAN.md\n");
    machine.run("build 1 --no-devcontainer", "touch ran").ends("max-iterations", 0);
}

#[test]
fn an_engine_behind_ssh_or_tls() {
    let port = dead_registry();
    for address in [format!("ssh://me@{port}"), format!("tcp://{port}")] {
        let mut machine = Machine::host().with_var("DOCKER_HOST", &address).with_var("DOCKER_TLS_VERIFY", "1");
        machine.vars.remove("WGM_DEVCONTAINER");
        refused(&machine, &machine.run("build", "touch ran"), 2, "only unix:// and tcp:// without TLS", "its socket");
    }
}

#[test]
fn a_named_engine_is_never_swapped_for_the_other() {
    each_engine(|machine| {
        let (this, other) =
            if machine.engine.unwrap().name == "docker" { ("docker", "podman") } else { ("podman", "docker") };
        let ran = machine.run(&format!("build --container {other}"), "touch ran");
        refused(&machine, &ran, 2, &format!("{other} is unavailable"), "Install and start");
        machine.wgm("--dry-run").exits(0).says(&format!("container={this}"));
        machine.wgm(&format!("--dry-run --container {other}")).exits(0).says("container=unavailable");
    });
}

#[test]
fn no_plan() {
    let machine = Machine::bare(first_engine());
    refused(&machine, &machine.run("build", "touch ran"), 1, "there is no plan", "wgm plan --request");
}

#[test]
fn a_bad_flag_or_command() {
    let machine = Machine::host();
    refused(&machine, &machine.run("build --comit", "touch ran"), 2, "--comit", "--commit");
    refused(&machine, &machine.wgm("biuld"), 2, "biuld", "'build'");
}

#[test]
fn a_missing_mount_source() {
    let machine = Machine::new(first_engine());
    refused(&machine, &machine.run("build --devcontainer-mount ../gone:/data", "touch ran"), 2, "gone", "hint:");
    assert!(!machine.exists("../gone"));
}

#[test]
fn an_agent_that_is_not_in_the_image() {
    each_engine(|machine| {
        machine.write("../bin/host-only-agent", "#!/bin/sh\ntouch ran\n");
        for agent in ["-- host-only-agent", "--agent 'host-only-agent --yes'"] {
            refused(&machine, &machine.wgm(&format!("build {agent}")), 2, "host-only-agent", "--devcontainer-mount");
        }
        assert_eq!(machine.containers().len(), 0);
    });
}

#[test]
fn an_image_that_cannot_be_pulled() {
    let image = format!("{}/absent", dead_registry());
    each_engine(|machine| {
        let ran = machine.run(&format!("build --devcontainer-image {image}"), "touch ran");
        refused(&machine, &ran, 2, "cannot pull", "--devcontainer-image host");
    });
}

#[test]
fn a_state_directory_that_cannot_be_written() {
    let machine = Machine::host().with("../file", "");
    let state = format!("{}/file/state", machine.root.display());
    let machine = machine.with_var("XDG_STATE_HOME", &state);
    refused(&machine, &machine.run("build", "touch ran"), 2, "state directory", "XDG_STATE_HOME");
}
