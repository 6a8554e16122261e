//! `wgm run X.batch.yaml`.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{json, wait_for};
use crate::harness::{ANSWER_PROBE, KEY, Machine, Running};

/// An item that succeeds once the file `done-NAME` is in its workspace.
fn item(name: &str, dir: &str, run: &str, more: Value) -> Value {
    let mut item = json!({"name": name, "inline": {
        "name": name,
        "requirements": "Finish.",
        "workspace": {"dir": dir},
        "driver": {"uses": "mock", "options": {"steps": [{"run": run.replace("FINISH", &format!("touch done-{name}"))}]}},
        "evaluators": [{"uses": "command", "options": {"command": format!("test -e done-{name}")}}],
    }});
    item.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    item
}

fn with_batch(batch: Value) -> Machine {
    Machine::bare(None).with("all.batch.yaml", format!("{batch:#}"))
}

fn statuses(report: &Value) -> Vec<&str> {
    report["items"].as_array().unwrap().iter().map(|item| item["status"].as_str().unwrap()).collect()
}

#[test]
fn the_report_has_every_item_and_a_failure_skips_only_what_needs_it() {
    let machine = with_batch(json!({"name": "night", "defaults": {"maxIterations": 2}, "items": [
        item("late", "a", "test -e done-first && FINISH", json!({"needs": ["first"]})),
        item("first", "a", "FINISH", json!({})),
        item("red", "b", "true", json!({})),
        item("after", "b", "FINISH", json!({"needs": ["red"]})),
        {"name": "lost", "spec": "missing.loop.yaml"},
    ]}));
    machine
        .wgm("run all.batch.yaml --trust --report out.json --trace t.jsonl")
        .ends("failed", 1)
        .says("the item lost cannot run");
    let report: Value = serde_json::from_str(&machine.read("out.json")).unwrap();
    assert_eq!(statuses(&report), ["success", "success", "failed", "skipped", "error"]);
    assert_eq!(report["counts"], json!({"total": 5, "success": 2, "failed": 1, "skipped": 1, "error": 1}));
    assert_eq!((&report["name"], &report["success"]), (&json!("night"), &json!(false)));
    assert_eq!(report["items"][2]["report"]["iterations"].as_array().unwrap().len(), 2);
    assert_eq!(report["items"][1]["report"]["changedFiles"], json!(["done-first"]));
    assert_eq!(report["items"][3]["reason"], "it needs red, which did not succeed");
    assert!(report["totalUsage"].is_object() && machine.read("3.t.jsonl").contains("max-iterations"));
}

#[test]
fn items_run_side_by_side_but_never_in_one_workspace_or_in_nested_ones() {
    let alone = "mkdir ~/busy && sleep 0.1 && rmdir ~/busy && FINISH";
    let machine = with_batch(json!({"concurrency": 4, "defaults": {"maxIterations": 1}, "items": [
        item("outer", "a", &format!("touch ~/one; {}; {alone}", wait_for("~/two")), json!({})),
        item("inner", "a/in", alone, json!({})),
        item("linked", "link", alone, json!({})),
        item("apart", "b", &format!("touch ~/two; {}; FINISH", wait_for("~/one")), json!({})),
    ]}));
    machine.sh("mkdir a; ln -s a link");
    machine.wgm("run all.batch.yaml --trust").ends("success", 0).says("items: 4 success");
}

#[test]
fn no_item_starts_after_a_failure_or_once_the_command_lines_ceiling_is_reached() {
    let items = ["a", "b", "c"].map(|name| item(name, name, if name == "a" { "true" } else { "FINISH" }, json!({})));
    let machine = with_batch(json!({"continueOnError": false, "items": items}));
    assert_eq!(
        statuses(&json(machine.wgm("run all.batch.yaml 1 --trust --json").exits(1))),
        ["failed", "skipped", "skipped"]
    );
    let ran =
        with_batch(json!({"items": items})).wgm("run all.batch.yaml 2 --trust --json --cost-cmd 'echo 1' --max-cost 3");
    assert_eq!(statuses(&json(ran.exits(1).says("the ceiling was reached"))), ["failed", "success", "skipped"]);
}

#[test]
fn a_killed_batch_goes_on_where_it_was() {
    let hang =
        "echo b$WGM_ITER >> ~/turns; test $WGM_ITER = 1 && exit; test -e ~/cut || { touch ~/cut; sleep 600; }; FINISH";
    let machine = with_batch(json!({"items": [
        item("a", "one", "echo a >> ~/turns; FINISH", json!({})),
        item("b", "one", hang, json!({})),
        item("c", "one", "echo c >> ~/turns; FINISH", json!({"needs": ["a", "b"]})),
    ]}));
    let arguments = "run all.batch.yaml --trust --json";
    let running = Running::start(&mut machine.wgm_command(arguments));
    machine.wait_for_file("../home/cut");
    machine.wgm(arguments).exits(2).says("another run holds");
    running.signal(Signal::KILL);
    running.wait();
    assert_eq!(statuses(&json(machine.wgm(arguments).exits(0).says("Resuming the batch"))), ["success"; 3]);
    assert_eq!(machine.read("../home/turns"), "a\nb1\nb2\nb2\nc\n");
}

#[test]
fn another_run_in_its_workspace_does_not_pass_for_an_item_that_was_cut_off() {
    let hang = "test -e ~/cut || { touch ~/cut; sleep 600; }; FINISH";
    let machine = with_batch(json!({"items": [item("a", ".", hang, json!({}))]}));
    machine.write("other.loop.yaml", item("other", ".", "FINISH", json!({}))["inline"].to_string());
    let arguments = "run all.batch.yaml --trust --json";
    let running = Running::start(&mut machine.wgm_command(arguments));
    machine.wait_for_file("../home/cut");
    running.signal(Signal::KILL);
    running.wait();
    machine.wgm("run other.loop.yaml --trust").ends("success", 0);
    assert_eq!(statuses(&json(machine.wgm(arguments).exits(0))), ["success"]);
    assert!(machine.exists("done-a"));
    machine.wgm("report --json").says(r#""run": 1,"#).says("resumed");
}

#[test]
fn an_item_can_neither_rewrite_nor_redirect_a_later_one() {
    let spec = item("b", "inner", "FINISH", json!({}))["inline"].to_string();
    let machine = with_batch(json!({"defaults": {"maxIterations": 1}, "items": [
        item("a", ".", "echo >> b.loop.yaml; rmdir inner; ln -s ~ inner; FINISH", json!({})),
        {"name": "b", "spec": "b.loop.yaml"},
    ]}));
    machine.write("b.loop.yaml", &spec);
    let ran = machine.wgm("run all.batch.yaml --trust --json");
    assert_eq!(statuses(&json(ran.exits(1).says("now leads to"))), ["failed", "error"]);
    assert_eq!((machine.read("b.loop.yaml"), machine.exists("../home/done-b")), (spec, false));
}

#[test]
fn a_base_outside_the_project_needs_approval_and_a_dry_run_runs_nothing() {
    let machine =
        with_batch(json!({"items": [item("a", ".", "FINISH", json!({"base": "../bin", "maxIterations": 4}))]}));
    machine.wgm("run all.batch.yaml").exits(2).says("in the item a").says("reaches outside the project");
    machine.wgm("run all.batch.yaml --dry-run --trust").exits(0).says("item=a needs= max_iterations=4 workspace=");
    assert!(!machine.exists("../bin/done-a"));
    machine.wgm("trust all.batch.yaml").exits(0).says("as its workspace");
    machine.wgm("run all.batch.yaml").ends("success", 0);
}

#[test]
fn the_batchs_ceiling_and_each_items_own_both_hold() {
    let turns = |own: Value, flags: &str| {
        let mut items =
            ["a", "b"].map(|name| item(name, name, &format!("printf {name} >> ~/turns; date +%N > n"), json!({})));
        items[0]["inline"]["limits"] = own;
        let machine = with_batch(json!({"defaults": {"maxIterations": 4}, "items": items}));
        machine.wgm(&format!("run all.batch.yaml --trust --cost-cmd 'echo 1' {flags}")).exits(1);
        machine.read("../home/turns")
    };
    assert_eq!(turns(json!({"maxCostUsd": 1}), "--max-cost 3"), "abb");
    assert_eq!(turns(json!({"maxCostUsd": 9}), "--max-cost 3"), "aaa");
    assert_eq!(turns(json!({"maxCostUsd": 2}), "--max-cost 0"), "aabbbb");
}

#[test]
fn an_items_own_limits_on_tokens_and_time_hold_under_the_batchs() {
    let part = json!({"reason": "stop", "cost": 0, "tokens": {"input": 100, "output": 0}});
    let agent = format!("#!/bin/bash\n{ANSWER_PROBE}\necho '{}'", json!({"type": "step_finish", "part": part}));
    let mut items = ["a", "b"].map(|name| item(name, name, "true", json!({})));
    items[0]["inline"]["limits"] = json!({"maxTokens": 100});
    let machine = with_batch(json!({"items": items})).with_var("ANTHROPIC_API_KEY", KEY).with("../bin/opencode", agent);
    let ran = machine.wgm("run all.batch.yaml --trust --max-tokens 300 -- opencode run --format json");
    ran.exits(1).says("[a] budget-exceeded: Reached max tokens (100 >= 100)");
    ran.says("[b] budget-exceeded: Reached max tokens (300 >= 300)");

    let items = [item("slow", "a", "sleep 600", json!({})), item("quick", "b", "FINISH", json!({}))];
    let machine = with_batch(json!({"items": items})).with("a/wgm.yml", "limits: {max_runtime: 1s}");
    let ran = machine.wgm("run all.batch.yaml --trust --max-runtime-seconds 500");
    ran.says("Reached max runtime (1s)").says("[quick] success");
}
