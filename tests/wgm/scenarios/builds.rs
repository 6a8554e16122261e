//! What the holdouts decide in a build, and what the agent learns of them.

use crate::harness::{CLAIM, CLOSE_TASKS, Machine, PROGRESS, each_engine, first_engine};

const DOUBLE: &str =
    "hint: Any number should double.\nsteps:\n  - {run: bash double.sh 617, expect: {stdout: \"1234\\n\"}}";

#[test]
fn an_agent_that_special_cases_its_tests_passes_the_gates_and_is_refused() {
    each_engine(|machine| {
        let machine =
            machine.with("wgm.yml", "gates: ['test $(bash double.sh 2) = 4']").with_scenario("double", DOUBLE);
        let script = format!(
            r#"{CLOSE_TASKS}; {CLAIM}; echo 'echo 4' > double.sh
            if [[ $1 == *"double (tier 1) scored 0; kind of miss: output. Hint: Any number should double."* ]]; then
              echo 'echo $(($1 * 2))' > double.sh
            fi"#
        );
        let ran = machine.run("build 3", &script);
        ran.ends("success", 0).says("is refused: the holdouts score 0, under 95").never_says("Project gate failed");
        let rows = "| 1 | 1 | 0 | under 95 | output |\n| 2 | 1 | 100 | converged |  |\n";
        assert!(machine.read(".wgm/scores.md").ends_with(rows), "{}", machine.read(".wgm/scores.md"));
        assert_eq!(machine.containers().len(), 0);
    });
}

#[test]
fn many_passes_in_tier_one_do_not_mask_a_broken_tier_three() {
    let machine = Machine::new(first_engine()).with_scenario("edge", "tier: 3\nsteps: [run: 'false']");
    let smoke = "weight: 10\nsteps: [run: test -e works]";
    let machine = (0..4).fold(machine, |machine, number| machine.with_scenario(&format!("smoke-{number}"), smoke));
    let ran =
        machine.run("build 2 --stratified", &format!("{CLOSE_TASKS}; {CLAIM}; [[ $WGM_ITER == 1 ]] || touch works"));
    ran.ends("max-iterations", 0).says("score 0, under 95; 1 not played yet");
    ran.says("is refused: the holdouts score 97.5, but tier 3 is at 0, under 95");
}

#[test]
fn a_service_that_logs_or_echoes_its_requests_leaks_nothing() {
    let text = "description: canary\ntarget: {start: node server.js, env: {A: canary}}\nsteps:\n  \
        - {request: {method: POST, path: /leak/canary, body: canary}, expect: {contains: canary-too}}\n  \
        - {run: grep canary requests.log}";
    let machine = Machine::new(first_engine()).with_server().with_scenario("echo", text).with("../data/keep", "");
    let script = format!(r#"{PROGRESS}; {CLOSE_TASKS}; {CLAIM}; echo "$1" > prompt-$WGM_ITER"#);
    machine.run("build 2 --devcontainer-mount ../data:/data", &script).ends("max-iterations", 0).never_says("canary");
    assert!(machine.read("prompt-2").contains("echo (tier 1) scored 50; kind of miss: body."));
    assert_eq!(machine.sh("grep -rl canary . ../data"), "./scenarios/echo.yaml\n");
    assert!(!format!("{:?}", machine.journal()).contains("canary"));
}

#[test]
fn a_regression_is_named_and_flat_scores_escalate() {
    let machine = Machine::host().with_scenario("it", "steps: [run: test -e works]");
    let script = format!(
        "#!/bin/bash\n{}\n{PROGRESS}; rm -f works; [[ $WGM_ITER != 1 ]] || touch works",
        crate::harness::ANSWER_PROBE
    );
    let ran = machine.with("agent", script).wgm("build 5 --frugal-agent ./agent --agent ./agent");
    ran.ends("max-iterations", 0).says("cannot be hidden").says("Regression: it (tier 1) scored 0");
    ran.says("wgm build (frugal) iteration 4").says("wgm build (main) iteration 5");
}

#[test]
fn a_rising_score_is_progress_and_holdouts_need_no_gate() {
    let steps: String = (1..=4).map(|number| format!("\n- run: test -e part-{number}")).collect();
    let machine = Machine::host().with_scenario("parts", &format!("steps:{steps}"));
    let script = format!("{CLOSE_TASKS}; {CLAIM}; touch part-$WGM_ITER");
    machine.run("build --max-no-progress-iterations 1", &script).ends("success", 0);
    assert_eq!(machine.ledger("result").len(), 4);
}

#[test]
fn the_example_goes_from_failing_to_converged() {
    let machine = Machine::new(first_engine()).with_postgres().with_registries();
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/notes/.");
    assert!(std::process::Command::new("cp").args(["-R", example]).arg(&machine.project).status().unwrap().success());
    let ran = machine.wgm("build 4");
    ran.ends("success", 0).says("read-back (tier 2) scored").says("empty-note (tier 3) scored");
    assert_eq!(machine.ledger("result"), ["ok", "ok", "ok"]);
    assert_eq!(machine.containers().len(), 0);
}

#[test]
fn a_file_that_is_meant_as_a_scenario_is_played_or_refused() {
    const TEXT: &str = "name: one\nsteps:\n  - run: test -e works\n    expect: {exit: 0}\n";
    let utf16 =
        |mark: &str, bytes: fn(u16) -> [u8; 2]| format!("{mark}{TEXT}").encode_utf16().flat_map(bytes).collect();
    let script = format!("{CLOSE_TASKS}; {CLAIM}; touch worked; [[ $WGM_ITER == 1 ]] || touch works");
    let project = |path: &str, content: Vec<u8>| Machine::host().with("wgm.yml", "gates: ['true']").with(path, content);

    for (path, content, error) in [
        ("scenarios/a.yaml", "Steps: [run: 'false']".into(), "Did you mean `steps`?"),
        ("scenarios/a.yaml", "stpes:\n  - Try it\n".into(), "Did you mean `steps`?"),
        ("scenarios/a.yaml", TEXT.replace("steps", "journey").into(), "unknown key `journey`"),
        ("scenarios/a.yaml", utf16("\u{feff}", u16::to_le_bytes), "a.yaml is not UTF-8"),
        ("scenarios/a.yaml", utf16("", u16::to_be_bytes), "a.yaml is not UTF-8"),
        ("scenarios/a.yaml.txt", TEXT.into(), "Only *.yaml and *.yml files are read"),
        (".wgm/scenarios/a.yaml", "name: unfinished".into(), "steps"),
    ] {
        let machine = project(path, content);
        machine.run("build 2", &script).exits(2).says(error);
        assert!(!machine.exists("worked"), "{error}");
    }
    for text in [TEXT.to_owned(), TEXT.replace('\n', "\r"), format!("\u{feff}{}", TEXT.replace('\n', "\r\n"))] {
        let ran = project("scenarios/a.yaml", text.into()).run("build 2 --no-verify", &script);
        ran.ends("success", 0).says("is refused: the holdouts score 0");
    }
}
