//! What `wgm restart` does with new arguments, and what a run keeps through it.

use rustix::process::Signal;
use serde_json::json;

use super::{AGENT, IN_STEP, Night};
use crate::harness::wait_until;

#[test]
fn new_arguments_add_to_the_saved_ones_and_start_replaces_them() {
    let declare = r#"echo IMPLEMENTATION_PLAN.md > "$WGM_OWNERSHIP_MANIFEST""#;
    let night = Night::new(&format!(r#"echo "$1" > .wgm/prompt; {declare}; {IN_STEP}"#));
    night.sh("git init -q && git add -A && git commit -qm start");
    night.launch("9 --commit --cost-cmd 'echo 2' --max-cost 4").never_says("no ceiling");
    night.reach(2);
    night.wgm("restart -- --request 'use B'").exits(0).says("Resuming").never_says("no ceiling");
    night.wgm("restart -- --max-cost 6").exits(0).says("Resuming");
    night.pass(9);
    let status = night.ends("budget-exceeded");
    assert_eq!((&status["run"]["cost"], &status["run"]["terms"]["max_iterations"]), (&json!("6"), &json!(9)));
    assert!(night.read(".wgm/prompt").contains("use B"));
    assert_eq!(night.sh("git rev-list --count HEAD"), "4\n");

    night.launch("1").says(&format!("wgm build 1 {AGENT}\n"));
}

#[test]
fn arguments_that_cannot_work_leave_the_run_and_the_saved_ones_as_they_were() {
    let night = Night::new(IN_STEP);
    night.write("bad.yml", "gates: [make]\nlimits: {max_cots: 1}");
    night.launch("2");
    night.reach(1);
    let before = night.status();
    for (arguments, message) in [
        ("--max-cost x", "--max-cost"),
        ("--max-cost 5", "reports no cost"),
        ("--plan absent.md", "plan file not found"),
        ("--gates bad.yml", "max_cots"),
        ("-- absent-agent", "cannot find the agent"),
        ("--commit", "not in a git repository"),
        ("--devcontainer", "--no-devcontainer"),
        ("run absent.loop.yaml", "there is no file"),
    ] {
        night.wgm(&format!("restart -- {arguments}")).exits(2).says(message);
        let status = night.status();
        assert_eq!((&status["pid"], &status["command"]), (&before["pid"], &before["command"]), "{arguments}");
    }
    night.write("wgm.yml", "gates: {");
    night.wgm("restart").exits(2).says("wgm.yml").says("goes on as it was");
    night.sh("rm wgm.yml");
    night.wgm("restart -- 1").exits(0).says("Resuming");
    night.pass(1);
    night.ends("max-iterations");
}

#[test]
fn start_says_when_nothing_would_end_the_run() {
    let night = Night::new(IN_STEP);
    for (arguments, is_said) in [("build", true), ("build 0", true), ("3", false), ("--max-runtime-seconds 600", false)]
    {
        assert_eq!(night.launch(arguments).text().contains("no ceiling is set"), is_said, "{arguments}");
        night.wgm("stop --now").exits(0);
    }
    night.write("wgm.yml", "gates: ['true']\nlimits: {max_iterations: 3}");
    night.launch("--trust").never_says("no ceiling");
}

#[test]
fn a_turn_that_a_restart_cuts_off_counts_though_its_agent_gives_no_result() {
    let totals = json!({"m": {"inputTokens": 1000, "costUSD": 0.004}});
    let result = json!({"type": "result", "is_error": false, "total_cost_usd": 0.004, "modelUsage": totals});
    let reply = json!({"type": "assistant", "message": {"id": "a", "model": "m", "usage": {"input_tokens": 400_000}}});
    let script = format!("[ $WGM_ITER = 1 ] && echo '{result}' && exit; trap '' INT TERM; echo '{reply}'; {IN_STEP}");
    let night = Night::new(&script);
    night.sh("mv agent claude");
    night.wgm("start -- --max-cost 3 -- ./claude -p --output-format stream-json").exits(0);
    night.wait_for_file(".wgm/at-2");
    night.wgm("restart").exits(0).says("Resuming");
    assert_eq!(night.ends("budget-exceeded")["run"]["cost"], "3.204");
}

#[test]
fn the_service_takes_up_a_run_that_a_review_has_followed() {
    let night = Night::new(IN_STEP);
    night.launch("2");
    night.reach(2);
    night.signal("supervisor_pid", Signal::TERM);
    wait_until("the run to be cut off", || night.status()["state"] == "cut-off");
    night.run("review", "echo Fine.").exits(0);
    night.pass(2);
    night.wgm("service run").exits(0);
    assert_eq!(night.ends("max-iterations")["run"]["id"], 1);
}

#[test]
fn the_arguments_of_a_swarm_are_checked_too() {
    let night = Night::new("touch ~/at-work; sleep 600");
    night.sh("git init -q && git add -A && git commit -qm start");
    night.launch("swarm -n 1 --max-runtime-seconds 600").never_says("no ceiling");
    night.wait_for_file("../home/at-work");
    let before = night.status()["pid"].clone();
    night.wgm("restart -- --tasks absent.txt").exits(2).says("absent.txt").says("goes on as it was");
    night.wgm("restart -- --max-tokens 5").exits(2).says("reports no tokens");
    assert_eq!(night.status()["pid"], before);
    night.wgm("restart -- --jobs 1").exits(0).says("Resuming").says("--max-runtime-seconds 600");
}
