//! `wgm demo`, `wgm doctor` and `wgm devcontainer`.

use std::io::Write;
use std::process::Stdio;

use serde_json::Value;

use crate::harness::{Machine, Ran, Running, each_engine, first_engine};

const BASE: &str = "localhost/wgm-devcontainer-base:latest";

#[test]
fn the_demo_goes_from_red_to_green_in_containers() {
    each_engine(|machine| {
        let ran = machine.wgm("demo");
        ran.ends("success", 0)
            .says(BASE)
            .says("Project gate failed")
            .says("is refused: the holdouts score 0")
            .says("plan_changed")
            .says("blocked")
            .never_says("SUCCEEDED");
        assert_eq!(machine.sh("ls -A"), "IMPLEMENTATION_PLAN.md\n");
        assert_eq!(machine.containers().len(), 0);
        machine.wgm("status").exits(0).says("No runs yet");
        assert_eq!(std::fs::read_dir(machine.state()).unwrap().count(), 0);
    });
}

#[test]
fn only_the_demo_runs_without_an_engine_and_says_so() {
    let machine = Machine::host();
    for _ in 0..2 {
        machine.wgm("demo").ends("success", 0).says("with no sandbox").says("is refused: the holdouts score 0");
    }
    machine.wgm("demo --container docker").exits(2).says("docker is unavailable");
}

fn health(ran: &Ran, subject: &str) -> String {
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    let check = report["checks"]
        .as_array()
        .unwrap()
        .iter()
        .find(|check| check["subject"] == subject)
        .unwrap_or_else(|| panic!("{subject} in {report}"));
    assert!(check["health"] != "fault" || !check["fixes"].as_array().unwrap().is_empty(), "no fix in {check}");
    check["health"].as_str().unwrap().to_owned()
}

#[test]
fn doctor_passes_a_sound_set_up() {
    each_engine(|machine| {
        let ran = machine.wgm("doctor --json -- node agent.js");
        ran.exits(0);
        for subject in ["config", "agent", "engine", "mounts", "image", "sandbox"] {
            assert_eq!(health(&ran, subject), "ok", "{subject}");
        }
    });
}

#[test]
fn doctor_gives_the_fix_for_each_fault() {
    let machine = Machine::new(first_engine());
    for (arguments, subject) in [
        ("", "agent"),
        ("-- not-in-the-image", "sandbox"),
        ("--mount ~ -- node", "mounts"),
        ("--mount gone -- node", "config"),
    ] {
        assert_eq!(
            health(machine.wgm(&format!("doctor --json {arguments}")).exits(1), subject),
            "fault",
            "{arguments}"
        );
    }
    let broken = Machine::host().with("wgm.yml", "gatse: [true]").with_var("WGM_DEVCONTAINER", "1");
    broken
        .wgm("doctor")
        .exits(1)
        .says("FAULT config")
        .says("gates")
        .says("FAULT engine")
        .says("fix: Install and start");
}

#[test]
fn init_names_the_shared_image_and_never_overwrites() {
    let machine = Machine::host();
    machine.wgm("devcontainer init --dry-run").exits(0);
    assert!(!machine.exists(".devcontainer"));
    machine.wgm("devcontainer init").exits(0);
    let written: Value = serde_json::from_str(&machine.read(".devcontainer/devcontainer.json")).unwrap();
    assert_eq!(
        (&written["image"], &written["remoteUser"], &written["build"]),
        (&BASE.into(), &"wgm".into(), &Value::Null)
    );
    machine.wgm("devcontainer init --tag other").exits(1).says("already exists");
    machine.wgm("devcontainer init --dir sub --tag 'my\"tag'").exits(0);
    assert!(machine.read("sub/.devcontainer/devcontainer.json").contains(r#""image": "my\"tag""#));
}

#[test]
fn a_current_base_is_not_built_again_and_serves_every_project() {
    each_engine(|machine| {
        machine.wgm("devcontainer build-base").exits(0).says("up to date").never_says("Building");
        let engine = machine.engine.unwrap();
        let base = engine.get(&format!("images/{BASE}/json"));
        assert_eq!(base["Config"]["Labels"]["wgm.devcontainer"], "1");

        let running = machine.start("build 1", "touch working; until [ -e go ]; do sleep 0.05; done");
        machine.wait_for_file("working");
        let listed = machine
            .containers()
            .into_iter()
            .map(|container| engine.get(&format!("containers/{}/json", container["Id"].as_str().unwrap())));
        let details = listed.into_iter().find(|details| details["State"]["Running"] == true).unwrap();
        assert_eq!(details["Image"], base["Id"]);
        // A user namespace of its own would make rootless Podman copy the image, and a relabelling would change the user's files.
        assert_eq!(details["HostConfig"]["UsernsMode"], "");
        assert!(details["HostConfig"]["SecurityOpt"].to_string().contains("label=disable"));
        let df: Value = serde_json::from_str(&machine.wgm("devcontainer df --json").exits(0).stdout).unwrap();
        assert!(df["containers"]["live"].as_u64().unwrap() >= 1);
        assert!(
            df["images"]
                .as_array()
                .unwrap()
                .iter()
                .any(|image| image["tags"].to_string().contains(BASE) && image["prunable"] == false)
        );
        machine.write("go", "");
        running.wait().exits(0).never_says("Building");
    });
}

#[test]
fn run_passes_streams_and_returns_the_status() {
    each_engine(|machine| {
        let machine = machine.with("../data/in", "mounted").with_var("PASSED", "on");
        let mut command = machine.wgm_command("devcontainer run --mount ../data:/data:ro --env PASSED -- bash -c");
        command.arg("cmp - sent && echo $(cat /data/in) $PASSED $WGM_IN_DEVCONTAINER; printf '\\033[1m' >&2; exit 7");
        // Every byte value, the engines' detach keys among them, and more than one window of the stream.
        let sent: Vec<u8> = (0..3_000_000u32).map(|at| (at % 251) as u8).collect();
        machine.write("sent", &sent);
        let (reader, mut writer) = std::io::pipe().unwrap();
        let running = Running::start(command.stdin(Stdio::from(reader)));
        drop(command);
        writer.write_all(&sent).unwrap();
        drop(writer);
        let ran = running.wait();
        assert_eq!((ran.code, &*ran.stdout, &*ran.stderr), (7, "mounted on 1\n", "\x1b[1m"));
    });
    let machine = Machine::new(first_engine());
    machine.wgm("devcontainer run -- no-such-tool").exits(127).says("no-such-tool");
    machine.wgm("devcontainer run -- bash -c 'kill -9 $$'").exits(137);
    machine.wgm("devcontainer run --dry-run -- touch ran").exits(0).says("Would run");
    assert_eq!((machine.containers().len(), machine.sh("ls -A")), (0, "IMPLEMENTATION_PLAN.md\n".to_owned()));
}

#[test]
fn run_has_a_terminal_when_the_user_has_one() {
    let machine = Machine::new(first_engine());
    let (ours, theirs) = crate::harness::terminal(33, 101);
    let mut command =
        machine.wgm_command("devcontainer run -- bash -c 'stty size; read -r line; echo \"got $line\"; sleep 600'");
    let mut wgm = command.stdin(theirs.try_clone().unwrap()).stdout(theirs).spawn().unwrap();
    drop(command);
    let mut lines = std::io::BufRead::lines(std::io::BufReader::new(&ours)).map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "33 101");
    (&ours).write_all(b"typed\r").unwrap();
    assert!(lines.any(|line| line == "got typed"));
    (&ours).write_all(b"\x03").unwrap();
    assert_eq!(wgm.wait().unwrap().code(), Some(130));
}

#[test]
fn completions_complete_and_the_manual_has_a_page_for_each_command() {
    let machine = Machine::host();
    let complete =
        "source <(wgm completions bash); COMP_WORDS=(wgm build --max-co); COMP_CWORD=2; _wgm wgm --max-co build";
    assert_eq!(machine.sh(&format!("{complete}; echo ${{COMPREPLY[@]}}")), "--max-consecutive-failures --max-cost\n");
    machine.wgm("completions zsh").exits(0).says("#compdef wgm");
    machine.wgm("man").exits(0).says(".TH wgm 1");
    machine.wgm("man --out ../man").exits(0);
    assert!(machine.read("../man/wgm-devcontainer-prune.1").contains(r"\-\-dry\-run"));
}
