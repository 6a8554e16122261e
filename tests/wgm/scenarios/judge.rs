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

/// A project on the host with one prose scenario, whose judge is this script. `$calls` is how often it has been asked.
fn judged_by(script: &str) -> Machine {
    let config = "gates: ['true']\nroles: {judge: ./judge}\nlimits: {retry_base_delay: 0s}";
    let judge = format!("#!/bin/bash\necho >> ~/calls; calls=$(wc -l < ~/calls)\n{script}\n");
    Machine::host().with("wgm.yml", config).with("judge", judge).with_scenario("prose", "steps: [Try the canary]")
}

fn claim() -> String {
    format!("{CLOSE_TASKS}; {CLAIM}; touch work-$WGM_ITER")
}

#[test]
fn a_judge_that_keeps_failing_ends_the_run_as_an_error_and_scores_nothing() {
    for (script, why) in [
        (format!("echo '{FULL_MARKS}'; echo canary >&2; exit 1"), "exited with status 1"),
        ("true".to_owned(), "gave no readable score"),
        (r#"echo '{"steps": [{"score": "full marks"}]}'"#.to_owned(), "gave no readable score"),
        (r#"echo "$1""#.to_owned(), "gave no readable score"),
    ] {
        let machine = judged_by(&script);
        let ran = machine.run("build 3 --trust", &claim());
        ran.ends("error", 1).says(&format!(r#"The judge of "prose" {why}"#)).never_says("Holdout score");
        ran.says("1-1-judge.log").never_says("canary");
        assert_eq!(machine.read("../home/calls").len(), 3, "{script}");
        assert!(!machine.exists("work-2") && machine.events("scored").is_empty(), "{script}");
    }
    let short = judged_by(&format!("echo '{FULL_MARKS}'")).with_scenario("prose", "steps: [One, Two]");
    short.wgm("validate --trust").exits(1).says("retry 2 of 2").says("gave no readable score").never_says("score:");
}

#[test]
fn a_retry_of_the_judge_plays_the_scenario_from_its_start() {
    let machine = judged_by(&format!("[ $calls = 1 ] && exit 1; echo '{FULL_MARKS}'"));
    // The first step would fail in a copy of the project that had been used before.
    let text = format!("steps: [run: mkdir once && echo >> {}/plays, Try it]", machine.home.display());
    let machine = machine.with_scenario("prose", &text);
    machine.run("build 1 --trust", &claim()).ends("success", 0).says("exited with status 1");
    assert_eq!(machine.read("../home/plays").len(), 2);
}

#[test]
fn a_low_score_is_the_builders_and_stays_in_the_report_until_it_is_replayed() {
    let machine = judged_by(r#"echo '{"steps": [{"score": 67}]}'"#).with_scenario("exact", "steps: [run: 'true']");
    let script = format!("{PROGRESS}; if [[ $WGM_ITER == 1 ]]; then {}; fi", claim());
    machine.run("build 2 --trust", &script).ends("max-iterations", 0).says("prose (tier 1) scored 67");
    assert_eq!(machine.read("../home/calls").len(), 1);
    let report = machine.wgm("report");
    report.says("| holdouts | not run | incomplete: 1 of 2").says("| prose | 1 | 67 | 1 |");
    machine.wgm("report --html").says("incomplete");
    assert_eq!(scenario(&machine.wgm("validate --trust --json"), "prose")["score"], 67.0);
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
