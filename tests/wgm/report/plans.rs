//! Plans that work in a folder of their own.

use serde_json::json;

use super::server::Server;
use super::{assert_holds, json};
use crate::harness::Machine;

#[test]
fn a_spec_has_its_report_and_its_observers_where_it_was_started() {
    let collector = Server::accepting();
    let spec = format!(
        r#"
name: speed
requirements: Make it quick.
workspace: {{dir: app}}
driver:
  uses: mock
  options: {{steps: [{{files: {{ms.json: '{{"ms": 7}}'}}}}, {{summary: Cached., files: {{ms.json: '{{"ms": 2}}'}}}}]}}
evaluators: [{{uses: experiment, as: latency, options: {{metric: ms, command: cat ms.json, maxValue: 5}}}}]
observability:
  observers:
    - uses: jsonl
    - {{uses: otlp, options: {{endpoint: "{}", headers: {{x-key: canary-of-a-header}}}}}}
"#,
        collector.url
    );
    let machine = Machine::host().with("x.loop.yaml", spec).with("app/ms.json", r#"{"ms": 9}"#);
    machine.wgm("run x.loop.yaml").exits(2).says("send traces to").never_says("canary");
    machine.wgm("run x.loop.yaml --trust --report report.json").ends("success", 0);
    let report = json(&machine.read("report.json"));
    let expected = json!({
        "spec": "speed", "kind": "spec", "success": true, "changedFiles": ["ms.json"], "preflight": {"ok": true},
        "baseline": {"satisfied": false, "evaluations": [{"name": "latency", "type": "experiment", "score": 9.0}]},
        "checks": [{"before": {"score": 9.0, "passed": false}, "after": {"score": 2.0, "passed": true}}],
        "iterations": [
            {"iteration": 0, "satisfied": false, "evaluations": [{"score": 7.0, "passed": false, "ok": true}]},
            {"iteration": 1, "satisfied": true, "agent": {"ok": true, "usage": {"costUsd": 0.0}}},
        ],
    });
    assert_holds(&report, &expected);
    assert_eq!(json(&machine.wgm("report --json app").exits(0).stdout), report);
    machine.wgm("report --html app").says("Score of latency").says("from 9 to 2");

    assert_eq!(machine.read("loopgen-trace.jsonl").lines().map(json).collect::<Vec<_>>(), machine.journal());
    assert!(json(&machine.read("loopgen-trace.otlp.json")).to_string().contains("latency"));
    assert_eq!(collector.posts()[0].headers["x-key"], "canary-of-a-header");
}

#[test]
fn a_goal_has_its_report_where_it_was_started() {
    let machine = Machine::host();
    machine.wgm("init --goal study").exits(0);
    machine.write("study/GOAL.md", "Count to one.\n");
    machine.run("run study/GOAL.md --max-iters 1 --no-plan --report report.json", "echo 1 > count").exits(0);
    let report = json(&machine.read("report.json"));
    assert_holds(&report, &json!({"spec": "study", "kind": "goal", "iterations": [{"changed": true}]}));
    assert!(report["changedFiles"].as_array().unwrap().contains(&json!("count")), "{report}");
    assert_eq!(json(&machine.wgm("report --json study/workspace").exits(0).stdout), report);
}

#[test]
fn a_graph_reports_its_features_its_reverts_and_its_roles() {
    let hook = Server::accepting();
    let feature = |id: &str| json!({"id": id, "description": id, "priority": 1});
    let config = json!({
        "gates": {"typecheck": false, "test": {"command": "test ! -e B"}}, "retries": {"maxAttempts": 0},
        "notifications": [{"type": "webhook", "url": hook.url}],
    });
    let features = json!({"version": 2, "features": [feature("A"), feature("B")]});
    let machine = Machine::host().with("ralph.config.json", config.to_string());
    let machine = machine.with("specs/phase1/features.json", features.to_string()).with_git();
    let script =
        r#"[ -n "$WGM_ROLE" ] || touch $WGM_FEATURE; echo '<ralph-verdict>{"verdict": "pass"}</ralph-verdict>'"#;
    machine.run("--plan specs/phase1/features.json --trust --report report.json", script).ends("blocked", 1);
    let expected = json!({
        "kind": "graph", "changedFiles": ["A", "specs/phase1/features.json"], "usageByRole": {"verifier": {"turns": 1}},
        "features": {"verified": 1, "blocked": 1, "total": 2, "moved": [{"status": "verified"}, {"status": "blocked"}]},
        "iterations": [{"reverted": false, "result": "ok"}, {"reverted": true, "changedFiles": ["B"]}],
    });
    let report = json(&machine.read("report.json"));
    assert_holds(&report, &expected);
    let test = report["checks"].as_array().unwrap().iter().find(|check| check["name"] == "test").unwrap();
    assert_holds(test, &json!({"after": {"number": 1, "passed": true}, "failures": 1}));
    let events: Vec<_> = hook.posts().into_iter().map(|post| post.body["event"].clone()).collect();
    assert_eq!(events, ["milestone", "blocked", "halt"]);
}
