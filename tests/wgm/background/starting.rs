//! What `wgm start` reports by itself, what it remembers, and what it must not.

use std::io::Write;

use super::{AGENT, IN_STEP, Night};
use crate::harness::{KEY, Machine, Running, terminal};

#[test]
fn what_would_stop_the_run_at_once_is_reported_by_start() {
    let night = Night::on(Machine::host().with_git(), "true");
    for (arguments, code, message) in [
        ("-- --max-cots 5", 2, "--max-cost"),
        ("-- doctor", 2, "is not a run"),
        ("-- --dry-run", 2, "dry run"),
        ("5", 2, "arguments go after `--`"),
        ("./absent", 2, "cannot use"),
        ("-- build", 2, "no agent"),
        ("-- build -- absent-agent", 2, "cannot find the agent"),
        ("-- build -- true", 1, "probe"),
        ("-- --devcontainer --agent ./agent", 2, "--no-devcontainer"),
        ("-- --commit --agent ./agent", 1, "clean"),
    ] {
        night.wgm(&format!("start {arguments}")).exits(code).says(message).never_says("Started");
        assert!(night.status()["supervisor_pid"].is_null(), "{arguments}");
    }
    night.write("wgm.yml", "notify: touch notified");
    night.wgm(&format!("start -- {AGENT}")).exits(2).says("wgm trust");
    night.wgm("status").says("not-started");
    assert!(!night.exists("notified"));
}

#[test]
fn a_project_has_one_run_at_a_time() {
    let night = Night::new(IN_STEP);
    let foreground = Running::start(&mut night.wgm_command(&format!("1 {AGENT}")));
    night.reach(1);
    night.wgm(&format!("start -- {AGENT}")).exits(2).says("already going");
    night.wgm("restart").exits(2).says("foreground");
    night.pass(1);
    foreground.wait().exits(0);

    let starts = [(); 3].map(|()| Running::start(&mut night.wgm_command(&format!("start -- 2 {AGENT}"))));
    let started = starts.map(Running::wait).into_iter().filter(|ran| ran.code == 0).count();
    assert!(started >= 1);
    night.reach(2);
    night.wgm(&format!("1 {AGENT}")).exits(2).says("lock");
    night.pass(2);
    assert_eq!(night.ends("max-iterations")["run"]["id"], 2);
}

#[test]
fn the_run_outlives_its_terminal_and_is_not_repeated_after_a_clean_end() {
    let night = Night::new(IN_STEP);
    let (mut ours, theirs) = terminal(24, 80);
    let mut shell = night.command("setsid");
    shell.args(["--ctty", "bash", "--norc", "-i"]).stdin(theirs.try_clone().unwrap());
    let mut shell = shell.stdout(theirs.try_clone().unwrap()).stderr(theirs).spawn().unwrap();
    writeln!(ours, "wgm start -- 2 {AGENT}; touch .wgm/returned").unwrap();
    night.wait_for_file(".wgm/returned");
    drop(ours);
    shell.wait().unwrap();

    night.reach(2);
    assert_eq!(night.status()["state"], "running");
    night.pass(2);
    assert_eq!(night.ends("max-iterations")["run"]["id"], 1);
    assert_eq!(night.ledger("result"), ["ok", "ok"]);
}

#[test]
fn with_no_arguments_it_starts_as_it_last_did_from_anywhere() {
    let night = Night::new("true");
    Running::start(night.wgm_command("start -- 2 --fresh").env("WGM_AGENT", "./agent")).wait().exits(0);
    night.ends("max-iterations");
    let again = Running::start(night.wgm_command("start project").current_dir(&night.home)).wait();
    again.exits(0).says("WGM_AGENT=./agent").says("wgm build 2\n");
    assert_eq!(night.ends("max-iterations")["run"]["id"], 2);
    night.wgm("list").says("project").says("wgm build 2").never_says("--fresh");
}

#[test]
fn a_key_reaches_the_agent_and_never_the_disk() {
    let night = Night::on(Machine::host().with_var("SOME_API_KEY", KEY), "echo length ${#SOME_API_KEY} $SOME_API_KEY");
    night.wgm(&format!("start -- {AGENT} --env SOME_API_KEY={KEY}")).exits(2).says("--env NAME").never_says(KEY);
    for given in ["--env OTHER_TOKEN=canary-1234", "--devcontainer-env=DB=postgres://me:canary-1234@db"] {
        night.wgm(&format!("start -- {AGENT} {given}")).exits(2).says("--env NAME").never_says("canary-1234");
    }
    night.launch("1");
    night.ends("max-iterations");
    night.wgm("service install").exits(0);
    night.wgm("logs").says(&format!("length {}", KEY.len()));
    assert_eq!(night.sh("grep -rlF -- $SOME_API_KEY ../home . || true"), "");
}
