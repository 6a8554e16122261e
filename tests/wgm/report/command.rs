//! `wgm report`.

use rustix::process::Signal;
use serde_json::json;

use super::{assert_holds, gated, hanging, json, two_steps};
use crate::harness::{Machine, Model, PLAN, first_engine};

#[test]
fn it_shows_a_run_that_is_going_one_that_crashed_and_one_that_resumed() {
    let machine = gated(Machine::host(), "");
    machine.wgm("report").exits(1).says("no run has begun");
    let report = || json(&machine.wgm("report --json").exits(0).stdout);
    let so_far = |state| {
        let iterations = json!([{"result": "fail"}, {"result": null}]);
        json!({"state": state, "outcome": null, "success": false, "changedFiles": ["answer"], "iterations": iterations})
    };
    let running = hanging(&machine, "");
    assert_holds(&report(), &so_far("running"));
    running.signal(Signal::KILL);
    running.wait();
    assert_holds(&report(), &so_far("interrupted"));
    machine.wgm("report").exits(0).says("# interrupted").says("Iteration 2 has not finished");
    machine.wgm("report --html").exits(0).says("<h1>interrupted</h1>");

    machine.run("", &two_steps()).ends("success", 0);
    assert_holds(&report(), &json!({"run": 1, "success": true, "iterations": [{"number": 1}, {"number": 2}]}));
    machine.wgm("report").says("resumed at iteration 2");
}

#[test]
fn it_gives_what_a_mode_answered_and_takes_a_run_and_a_file() {
    let machine = Machine::host();
    machine.run("review", "echo 'T1 lacks a test.'").exits(0);
    machine.run("preflight", "echo 'readiness: 91'").exits(0);
    machine.wgm("report").says("## Answer\n\n```\nreadiness: 91\n```").never_says("T1 lacks");
    machine.wgm("report --run 1 --out ../review.HTML").exits(0);
    assert!(machine.read("../review.HTML").contains(">T1 lacks a test.</div>"));
    machine.wgm("report --run 1 --json --out ../review.md").exits(0);
    assert_holds(&json(&machine.read("../review.md")), &json!({"mode": "review", "answers": [{"number": 1}]}));
    machine.wgm("report --run 3").exits(2).says("Name one from 1 to 2");
    machine.wgm("report --json --html").exits(2);
}

#[test]
fn it_names_the_conversation_and_an_agent_that_ran_out_of_turns() {
    let model = Model::working("touch made");
    let machine = Machine::new(first_engine()).with_agent("claude", &model);
    machine.wgm("review --model opus,maxTurns=1").says("all its turns");
    let agent = &json(&machine.wgm("report --json").stdout)["iterations"][0]["agent"];
    assert_holds(agent, &json!({"ok": true, "stopReason": "max_turns"}));
    assert_eq!(agent["sessionId"].as_str().map(str::len), Some(36), "{agent}");
}

#[test]
fn diff_and_undo_do_not_take_an_older_run_for_the_one_that_it_shows() {
    let spec =
        "name: a\nrequirements: b\nworkspace: {dir: app}\ndriver: {uses: mock, options: {steps: [{run: touch made}]}}
evaluators: [{uses: command, options: {command: test -e made}}]";
    let machine = Machine::host().with("a.loop.yaml", spec);
    machine.run("1", "touch older").exits(0);
    machine.wgm("run a.loop.yaml --trust").ends("success", 0);
    machine.wgm("report").says("# success: a");
    for command in ["diff", "undo"] {
        machine.wgm(command).exits(1).says("/app").says("pass --run");
    }
    assert!(machine.exists("older") && machine.exists("app/made"));
    machine.wgm("diff --run 1").exits(0).says("older");
}

#[test]
fn diffs_hold_no_secret_and_no_holdout() {
    let machine = Machine::bare(None).with_var("WGM_DEVCONTAINER", "0").with_var("DEPLOY_TOKEN", "canary-of-the-host");
    let script = format!(
        "printf '{PLAN}' > IMPLEMENTATION_PLAN.md; mkdir scenarios
        echo 'steps: [{{run: echo canary-of-a-holdout}}]' > scenarios/canary-name.yaml
        echo \"token = $DEPLOY_TOKEN\" > config; echo A=canary-of-the-env > .env.local"
    );
    machine.run("plan --request anything --report ../report.html", &script).exits(0);
    for page in [machine.read("../report.html"), machine.wgm("report --html").stdout] {
        assert!(page.contains("+token = [redacted]") && page.contains(".env.local"), "{page}");
        assert!(!page.contains("canary"), "{page}");
    }
    machine.wgm("report --json").says("\"config\"").never_says("canary");
}

#[test]
fn what_an_agent_writes_stays_text() {
    let machine = Machine::host().with("wgm.yml", "gates: [{name: '<i>|', run: 'cat -- *.txt; false'}]");
    let text = r"\033]0;title\007<script>alert(1)</script>\n```\n# forged\n";
    machine.run("1", &format!("printf '{text}' | tee '<img src=x onerror=1>|.txt'"));
    let (page, markdown) = (machine.wgm("report --html").stdout, machine.wgm("report").stdout);
    assert!(page.contains("+␛]0;title␇&lt;script&gt;"), "{page}");
    assert!(["<script", "<img", "<i>|", "\x1b"].iter().all(|markup| !page.contains(markup)), "{page}");
    assert!(markdown.contains(r"| \<img src=x onerror=1\>\|.txt | added | 3 | 0 |"), "{markdown}");
    assert!(markdown.contains("````\n<script>alert(1)</script>\n```\n# forged\n````\n"), "{markdown}");
}
