use super::{FIX, RUN, UNIT, project};
use crate::harness::{Machine, each_place};

#[test]
fn the_example_succeeds_and_is_then_vacuous() {
    each_place(|machine| {
        for path in ["slug.loop.yaml", "app/slug.sh", "app/tests/slug_test.sh"] {
            machine.write(path, std::fs::read(format!("{}/examples/spec/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap());
        }
        machine.wgm("lint --strict slug.loop.yaml").exits(0);
        let run = if machine.engine.is_some() { "run slug.loop.yaml" } else { "run slug.loop.yaml --trust" };
        machine.wgm(run).ends("success", 0);
        assert_eq!(
            Vec::from_iter(machine.events("ruled").iter().map(|it| it["satisfied"] == true)),
            [false, false, true]
        );
        machine.wgm(run).ends("baseline-vacuous", 1);
        assert_eq!(machine.events("attempt_started").len(), 0);
    });
}

#[test]
fn the_next_prompt_has_the_task_the_failures_and_the_diff() {
    let lines = "task: {type: api}
prompts: {system: Be brief., iteration: Try once more.}
evaluators:
  - {uses: command, as: unit, options: {command: bash tests/a_test.sh}}
  - {uses: command, as: style, options: {command: 'true'}}
limits: {maxIterations: 2}";
    let machine = project(None, lines);
    machine.run(RUN, r#"printf %s "$1" > ../prompt-$WGM_ITER; echo 41 > answer"#).ends("max-iterations", 1);
    let [first, second] = ["../prompt-1", "../prompt-2"].map(|path| machine.read(path));
    for part in [
        "Be brief.",
        "Find the answer.",
        "status codes",
        "bash tests/a_test.sh",
        "guarded: x.loop.yaml, tests/a_test.sh",
    ] {
        assert!(first.contains(part), "no {part:?} in {first}");
    }
    for part in [
        "Find the answer.",
        "Try once more.",
        "`unit` exited with status 1",
        "`style` passed",
        "wrong answer: 41",
        "-0\n+41",
    ] {
        assert!(second.contains(part), "no {part:?} in {second}");
    }
}

#[test]
fn the_evaluators_judge_what_a_failed_agent_left() {
    project(None, UNIT).run(RUN, &format!("{FIX}; exit 1")).ends("success", 0).says("did not finish its turn");
    project(None, UNIT).run(&format!("{RUN} 1"), "exit 1").ends("max-iterations", 1).says("Agent failed");
}

#[test]
fn a_baseline_that_only_warns_lets_a_green_start_through() {
    let machine = project(None, UNIT).with("answer", "42\n");
    machine
        .run(&format!("{RUN} --baseline"), "true")
        .ends("success", 0)
        .says("held before any work")
        .says("changed no file");
}

#[test]
fn evaluators_run_side_by_side_and_keep_their_order() {
    let lines = r#"evaluation: {concurrency: 2}
evaluators:
  - {uses: command, as: waits, options: {command: 'until [ -e ../../met ]; do sleep 0.01; done', cwd: tests}}
  - uses: experiment
    options: {command: 'touch ../met; echo "{\"a\": {\"n\": $(cat answer)}}"', metric: a.n, baseline: 40, minDelta: 2}"#;
    let machine = project(None, lines);
    machine.run(RUN, FIX).ends("success", 0);
    let seen =
        Vec::from_iter(machine.events("gate_finished").iter().map(|it| format!("{} {}", it["name"], it["score"])));
    assert_eq!(seen, [r#""waits" null"#, r#""experiment" 0.0"#, r#""waits" null"#, r#""experiment" 42.0"#]);
}

#[test]
fn one_timer_covers_the_agent_and_its_evaluators() {
    let lines = "evaluators: [{uses: command, options: {command: 'test -e slow && sleep 600'}}]
limits: {maxIterations: 2, iterationTimeoutMs: 1500}";
    let ran = project(None, lines).run(RUN, "touch slow; [ $WGM_ITER = 1 ] || sleep 600");
    ran.ends("max-iterations", 1).says("Agent timed out").says("was not run, since `iterationTimeoutMs` had passed");
}

#[test]
fn a_green_iteration_beats_an_exceeded_budget() {
    let machine = || project(None, &format!("{UNIT}\nlimits: {{maxCostUsd: 1}}"));
    let run = format!("{RUN} --cost-cmd 'echo 2'");
    machine().run(&run, "true").ends("budget-exceeded", 1);
    machine().run(&run, FIX).ends("success", 0);
}

#[test]
fn the_projects_gates_must_pass_too() {
    let machine = project(None, UNIT).with("wgm.yml", "gates: [test -e tidy]");
    machine.run(RUN, &format!("{FIX}; [ $WGM_ITER = 1 ] || touch tidy")).ends("success", 0);
    assert_eq!(machine.ledger("result"), ["fail", "ok"]);
}

#[test]
fn a_missing_program_fails_the_preflight_before_any_agent_is_called() {
    let machine = project(None, "evaluators: [{uses: command, options: {command: rspce spec}}]");
    machine.run(RUN, "touch called").ends("preflight-failed", 1).says("`rspce`");
    assert!(!machine.exists("called"));
    machine.run(&format!("{RUN} 1 --skip-preflight"), "true").ends("max-iterations", 1);
}

/// Kills wgm once the agent has run `script`.
pub fn crash(machine: &Machine, script: &str) {
    machine.kill_at("working", RUN, &format!("{script}; touch working; sleep 600"));
}

#[test]
fn a_resumed_run_keeps_its_first_baseline() {
    let machine = project(None, UNIT);
    crash(&machine, FIX);
    machine.run(RUN, "true").ends("success", 0).says("Resuming");
    assert_eq!(machine.events("ruled").iter().filter(|it| it["iteration"] == 0).count(), 1);
}

#[test]
fn a_project_that_turns_the_sandbox_off_needs_approval_for_its_evaluators() {
    let mut machine = project(None, UNIT).with("wgm.yml", "sandbox: {enabled: false}");
    machine.vars.remove("WGM_DEVCONTAINER");
    machine.run(RUN, FIX).exits(2).says(r#"run the evaluator "bash tests/a_test.sh" on this machine"#);
    machine.wgm("trust x.loop.yaml").exits(0);
    machine.run(RUN, FIX).ends("success", 0);
}
