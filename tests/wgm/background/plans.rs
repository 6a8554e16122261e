//! Every kind of plan, in the background.

use rustix::process::Signal;

use serde_json::json;

use super::watch::Dashboard;
use super::{AGENT, IN_STEP, Night};
use crate::harness::{ANSWER_PROBE, Machine, Running};

#[test]
fn a_goal_is_started_by_its_name_and_shown_as_one_project() {
    let night = Night(Machine::host());
    night.wgm("init --goal dig").exits(0);
    night.write("dig/GOAL.md", "Find the treasure.\n");
    night.write("../bin/digger", format!("#!/bin/bash\n{ANSWER_PROBE}\necho digging; {IN_STEP}\n"));
    night.wgm("status").says("never-run");
    let flags = "--agent digger --no-plan --idle-ms 0";
    let status = || night.json("status")["projects"].as_array().unwrap().clone();

    night.wgm(&format!("start dig -- {flags}")).exits(0).says("wgm run GOAL.md");
    night.wait_for_file("dig/workspace/.wgm/at-1");
    let [dig] = &status()[..] else { panic!("{:#?}", status()) };
    assert!(dig["state"] == "running" && dig["run"]["kind"] == "goal" && dig["lanes"][0].is_null(), "{dig:#}");
    night.wgm("stop dig --now").exits(0).says("aborted");
    night.wgm("logs dig").says("started in the background").says("digging");

    std::fs::remove_file(night.project.join("dig/workspace/.wgm/at-1")).unwrap();
    let foreground = Running::start(&mut night.wgm_command(&format!("run dig/GOAL.md {flags}")));
    night.wait_for_file("dig/workspace/.wgm/at-1");
    assert_eq!((status().len(), &status()[0]["pid"]), (1, &foreground.id().into()));
    night.wgm("start dig").exits(2).says("already going");
    foreground.signal(Signal::INT);
    foreground.wait();

    night.wgm("delete dig --rm").exits(0);
    assert!(!night.exists("dig") && status().is_empty());
}

#[test]
fn a_swarm_keeps_its_spend_through_a_crash_and_a_restart_and_stops_as_one() {
    let declare = r#"echo IMPLEMENTATION_PLAN.md > "$WGM_OWNERSHIP_MANIFEST""#;
    let night =
        Night::new(&format!("echo in ${{PWD##*/}}; {declare}; (cd ../../..; [ $WGM_ITER = 1 ] || {{ {IN_STEP}; }})"));
    night.sh("git init -q && git add -A && git commit -qm start");
    let agent = night.project.join("agent").display().to_string();
    night.wgm(&format!("start -- swarm -n 3 --jobs 2 --agent {agent} --cost-cmd 'echo 1' --max-cost 50")).exits(0);
    let both_are_at_work = |restarts: u64| {
        crate::harness::wait_until("both lanes", || {
            let status = night.status();
            let at_work = |lane: &&serde_json::Value| {
                lane["state"] == "running" && lane["run"]["iteration"] == 2 && lane["run"]["step"]["is"] == "agent"
            };
            status["restarts"] == restarts && status["lanes"].as_array().unwrap().iter().filter(at_work).count() == 2
        });
    };
    both_are_at_work(0);
    night.signal("pid", Signal::KILL);
    both_are_at_work(1);
    night.wgm("restart").exits(0);
    both_are_at_work(1);
    night.wgm("status project").says("2 of 50");

    let mut dashboard = Dashboard::open(&night, 24, 80);
    dashboard.shows("0/2 ended");
    dashboard.press("jj");
    dashboard.shows("in wgm-swarm-2");
    dashboard.press("s");
    dashboard.shows("Stop project and its lanes?");
    dashboard.press("y");
    night.wait_for_state("stopping");
    night.pass(2);
    assert_eq!(night.ends("stopped")["lanes"].as_array().unwrap().len(), 2);
    night.wgm("status project").says("4 of 50");
}

#[test]
fn a_batch_shows_each_item_in_the_foreground_and_in_the_background() {
    let item = |name: &str, dir: &str| {
        json!({"name": name, "inline": {
            "name": name,
            "requirements": "Finish.",
            "workspace": {"dir": dir},
            "driver": {"uses": "mock", "options": {"steps": [{"run": format!("touch done-{name}")}]}},
            "evaluators": [{"uses": "command", "options": {"command": format!("test -e done-{name}")}}],
        }})
    };
    let batch = json!({"items": [item("first", "a"), item("second", "a"), item("here", ".")]});
    let night = Night(Machine::bare(None).with("all.batch.yaml", batch.to_string()));
    for start in ["", "start --"] {
        night.sh("rm -f done-* a/done-*");
        night.wgm(&format!("{start} run all.batch.yaml --trust")).exits(0);
        let status = night.ends("success");
        let names: Vec<_> = status["lanes"].as_array().unwrap().iter().map(|lane| &lane["name"]).collect();
        assert_eq!(names, ["here", "first", "second"]);
        night.wgm("logs").says("[second] success");
    }

    let broken = json!({"items": [item("first", "a"), {"name": "lost", "spec": "missing.loop.yaml"}]});
    night.write("all.batch.yaml", broken.to_string());
    night.sh("rm a/done-*");
    night.wgm("run all.batch.yaml --trust").ends("failed", 1);
    assert_eq!(night.status()["state"], "ended");
    night.wgm("report").exits(1).says("name one of its lanes: first");
}

#[test]
fn a_graphs_features_are_counted_before_a_run_and_during_one() {
    let feature = |id: &str| json!({"id": id, "description": format!("Build {id}"), "priority": 1});
    let machine = Machine::bare(None)
        .with("ralph.config.json", r#"{"gates": {"typecheck": false, "test": {"command": "true"}}}"#)
        .with("specs/phase1/features.json", json!({"version": 2, "features": [feature("A"), feature("B")]}).to_string())
        .with("agent", format!("#!/bin/bash\n{ANSWER_PROBE}\ntouch $WGM_FEATURE; {IN_STEP}"));
    let night = Night(machine.with_git());
    night.wgm("status").exits(0).says("0 verified, 0 passed, 0 blocked, 2 pending, of 2");
    night.wgm(&format!("start -- --no-verify {AGENT}")).exits(0);
    night.reach(2);
    night.wgm("status project").says("1 passed").says("Build B");
    let outside = Running::start(night.wgm_command("status").current_dir(&night.home)).wait();
    outside.says("1/2 features");
    night.pass(2);
    assert_eq!(night.ends("success")["features"]["passed"], 2);
}
