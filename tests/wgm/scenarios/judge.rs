//! Prose steps, carried out by the judge.

use super::scenario;
use crate::harness::{CLAIM, CLOSE_TASKS, Machine, Model, PROGRESS, Reply, first_engine};

const PROSE: &str = "
target: {kind: http, start: node server.js}
steps:
  - action: Create an item called canary
    expect: 201 and an id
  - request: {path: /items/1}
    expect: {contains: canary}
";
const FULL_MARKS: &str = r#"{"steps": [{"score": 100, "why": "as expected"}]}"#;

#[test]
fn a_real_agent_judges_the_claim_and_its_spend_counts() {
    let model = Model::new(|request| match request.tool_results {
        0 => Reply::Run(
            r#"curl -s localhost:8080/items -d '{"name": "canary"}'; touch here; echo "files: $(ls -A)."; "#.into(),
        ),
        _ if request.text.contains(r#"{"id":1,"name":"canary"}"#) && request.text.contains("files: .") => {
            Reply::Say(FULL_MARKS.into())
        }
        _ => Reply::Say("That did not work.".into()),
    });
    let machine = Machine::new(first_engine()).with_server().with_scenario("prose", PROSE);
    let machine = machine.with("wgm.yml", "roles: {judge: claude}").with_agent("claude", &model);
    let ran = machine.run("build 2", &format!("{PROGRESS}; if [[ $WGM_ITER == 2 ]]; then {CLOSE_TASKS}; {CLAIM}; fi"));
    ran.ends("success", 0).says("Spent by the judge agent").says("2000 in, 100 out").never_says("canary");
    assert_eq!(model.requests().len(), 2, "only a claim is worth the judge's tokens");
    assert_eq!(machine.containers().len(), 0);

    machine.write("wgm.yml", "roles: {judge: claude}\nlimits: {max_tokens: 1000}");
    machine.write("scenarios/prose.yaml", format!("{PROSE}  - Create another"));
    machine.wgm("validate").exits(1).says("Reached max tokens").never_says("score:");
    assert!(model.requests().len() <= 4, "the second prose step was put to the judge");
}

#[test]
fn judges_that_work_side_by_side_keep_to_one_ceiling() {
    // Each stays under the ceiling by itself, and would then work for ever.
    let model = Model::new(|_| Reply::Run("sleep 600".into()));
    let machine = Machine::new(first_engine()).with_agent("claude", &model);
    let machine = machine.with_scenario("one", "steps: [Try it]").with_scenario("two", "steps: [Try it]");
    machine.write("wgm.yml", "limits: {max_tokens: 1500, agent_timeout: 60s}");
    machine.wgm("validate").exits(1).says("Reached max tokens").never_says("score:");
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn a_refused_login_is_an_error_and_no_score() {
    let model = Model::new(|_| Reply::Unauthorized);
    let machine = Machine::new(first_engine()).with_scenario("prose", "steps: [Try it]").with_agent("claude", &model);
    machine.wgm("validate").exits(1).says("The judge's login was refused").never_says("score:");
}

#[test]
fn a_missing_or_unreadable_verdict_scores_nothing() {
    let judge = format!(
        r#"#!/bin/bash
        case $1 in
          *silent*) ;;
          *garbled*) echo '{{"steps": [{{"score": "full marks"}}]}}' ;;
          *parrot*) echo "$1" ;;
          *crashing*) echo '{FULL_MARKS}'; exit 1 ;;
          *short*) echo '{FULL_MARKS}' ;;
        esac"#
    );
    let cases = [("silent", 0.0), ("garbled", 0.0), ("parrot", 0.0), ("crashing", 0.0), ("short", 50.0)];
    let machine =
        cases.iter().fold(Machine::host(), |machine, (name, _)| machine.with_scenario(name, "steps: [One, Two]"));
    let ran = machine.with("judge", judge).wgm("validate --json -- ./judge");
    for (name, score) in cases {
        let played = scenario(ran.exits(1), name);
        assert!(played["score"] == score && played["steps"][1]["misses"][0]["kind"] == "no verdict", "{played}");
    }
}

#[test]
fn the_judge_runs_commands_and_presses_keys_in_the_softwares_container() {
    let judge = format!(
        r#"#!/bin/bash
        set -e
        remote=$(grep -om1 'http://127[^ ]*/run' <<<"$1")
        curl -s "$remote" --data-raw 'touch /tmp/there; cat seeded' | grep -x early
        curl -s "${{remote%run}}keys" --data-raw 'hi<Enter>' | grep hi
        if test -e /tmp/there || test -e scenarios || touch mine; then exit 1; fi
        echo '{FULL_MARKS}'"#
    );
    let text = "target: {kind: tui, start: 'cat seeded; read word; echo got $word'}\nsetup: [run: echo early > seeded]\n\
        steps: [Say hi, {keys: '', expect: {screen: got hi}}, run: test -e /tmp/there]";
    let machine = Machine::new(first_engine()).with("judge", judge).with_scenario("tui", text);
    machine.wgm("validate -- ./judge").exits(0);
}
