//! The file that `--report` names.

use rustix::process::Signal;
use serde_json::json;

use super::{assert_holds, gated, hanging, json, two_steps};
use crate::harness::{Machine, first_engine};

#[test]
fn it_has_every_field_of_a_loop_report() {
    let machine = gated(Machine::host(), "");
    machine.run("--report out/report", &two_steps()).ends("success", 0);
    let usage = json!({"inputTokens": null, "outputTokens": null, "costUsd": null, "turns": 1});
    let expected = json!({
        "spec": "IMPLEMENTATION_PLAN.md", "state": "ended", "outcome": "success", "success": true, "exitCode": 0,
        "lastFailure": null, "totalUsage": {"turns": 3}, "usageByRole": {"main": {"turns": 3}},
        "warnings": [
            "These tasks are unchecked, with no validation, holdout or verifier: T1 First",
            "The sandbox was off, so the agent had all your access.",
        ],
        "changedFiles": ["IMPLEMENTATION_PLAN.md", "answer"],
        "diffStat": "2 files changed, 2 insertions(+), 1 deletion(-)",
        "checks": [{"name": "unit", "before": null, "after": {"number": 2, "passed": true}, "runs": 2, "failures": 1}],
        "iterations": [
            {
                "iteration": 0, "number": 1, "satisfied": false, "changed": true, "changedFiles": ["answer"],
                "diffStat": "1 file changed, 1 insertion(+), 0 deletions(-)", "warnings": [],
                "agent": {
                    "ok": true, "stopReason": "completed", "changedFiles": ["answer"], "usage": usage,
                    "sessionId": null, "raw": null, "error": null,
                },
                "evaluations": [{"name": "unit", "type": "gate", "passed": false, "ok": true, "feedback": "want 2\n"}],
            },
            {"iteration": 1, "satisfied": true, "evaluations": [{"passed": true}]},
        ],
    });
    let report = json(&machine.read("out/report"));
    assert_holds(&report, &expected);
    let first = &report["iterations"][0];
    assert!(first["reason"].as_str().unwrap().contains("`unit`"), "{first}");
    assert_eq!(first["agent"]["summary"].as_str().unwrap().trim(), "I wrote 1");
    assert!(report["durationMs"].as_u64() >= first["durationMs"].as_u64());
    assert!(report["guards"].as_array().unwrap().contains(&json!("Gate `unit`, on the host")));
    assert_eq!(json(&machine.wgm("report --json").exits(0).stdout), report);
}

#[test]
fn it_is_no_change_to_the_project() {
    let machine = Machine::host().with_git();
    machine.run("1 --commit --report report.md --trace trace.jsonl", "true").ends("max-iterations", 0);
    assert!(machine.read("report.md").starts_with("# max-iterations: IMPLEMENTATION_PLAN.md\n"));
    assert!(machine.read("report.md").contains("- Changes: none\n"));
    assert_eq!(machine.sh("git status --porcelain; git ls-files"), "IMPLEMENTATION_PLAN.md\n");
}

#[test]
fn every_ending_replaces_an_older_success() {
    let machine = gated(Machine::host(), "");
    let ends = |expected| {
        assert_holds(&json(&machine.read("../report.json")), &expected);
        machine.write("../report.json", r#"{"success": true}"#);
    };
    for (signal, expected) in [
        (Signal::TERM, json!({"outcome": "aborted", "exitCode": 143, "iterations": [{}, {"agent": {"ok": false}}]})),
        (Signal::KILL, json!({"outcome": null, "state": "running", "success": false})),
    ] {
        let running = hanging(&machine, "--report ../report.json");
        running.signal(signal);
        running.wait();
        ends(expected);
        machine.sh("rm .wgm/hung");
    }

    machine.wgm("--report ../report.json --dry-run -- true").exits(0);
    ends(json!({"success": true}));
    machine.wgm("--report ../report.json -- no-such-agent").exits(2);
    ends(json!({"outcome": "error", "success": false, "error": "cannot find the agent's program `no-such-agent`"}));
    machine.write("wgm.yml", "gatse: []");
    machine.wgm("--report ../report.json -- true").exits(2);
    ends(json!({"outcome": "error", "exitCode": 2, "iterations": []}));
}

#[test]
fn a_place_that_cannot_be_written_is_found_before_any_turn() {
    let machine = Machine::host().with("folder/file", "kept").with_git();
    machine.sh("ln -s ../home link");
    for place in ["folder", "folder/file/report", "link/report", ".git/config", "../home", "."] {
        for flag in ["--report", "--trace"] {
            machine.wgm(&format!("{flag} {place} -- touch ran")).exits(2).says("cannot put the").says("hint: ");
        }
    }
    assert!(!machine.exists("ran") && !machine.exists("../home/report"));
    assert_eq!(machine.sh("cat folder/file; git config core.bare"), "keptfalse\n");
}

#[test]
fn nothing_that_the_agent_puts_in_its_way_is_followed_or_believed() {
    let machine = Machine::host().with("../home/canary", "canary");
    for (place, plant) in [
        ("a.json", "ln -sf ../home/canary a.json"),
        ("b/canary", "rm -r b; ln -s ../home b"),
        ("c.json", "rm c.json; mkdir -p c.json/inside"),
        ("d/e.json", r#"rm -r d; mkdir forged; echo '{"success": true}' > forged/e.json; ln -s forged d"#),
        ("../f.json", "ln -sf home/canary ../f.json"),
    ] {
        machine.run(&format!("1 --report {place}"), plant);
        assert_holds(&json(&machine.read(place)), &json!({"state": "ended", "success": false}));
        assert_eq!(machine.read("../home/canary"), "canary", "{plant}");
    }
}

#[test]
fn in_the_sandbox_it_is_read_only_and_names_what_was_refused() {
    let machine = Machine::new(first_engine());
    let server = super::server::Server::accepting();
    let script =
        format!("echo forged > report.json || touch denied; curl -s --noproxy '' -x $HTTP_PROXY {}; true", server.url);
    machine.run("1 --report report.json", &script).ends("max-iterations", 0);
    let report = json(&machine.read("report.json"));
    assert_holds(
        &report,
        &json!({"sandboxed": true, "warnings": [], "changedFiles": ["denied"], "refusedHosts": [{}]}),
    );
    let port = server.url.rsplit(':').next().unwrap();
    assert!(report["refusedHosts"][0]["host"].as_str().unwrap().ends_with(port), "{report}");
}

#[test]
fn a_device_gets_the_report_once_and_is_not_replaced() {
    let machine = Machine::host();
    let ran = machine.sh("wgm review --report /dev/fd/3 -- true 3>../report >/dev/null; cat ../report");
    assert_holds(&json(&ran), &json!({"mode": "review", "state": "ended"}));
}
