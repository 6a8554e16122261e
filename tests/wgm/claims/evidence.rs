//! A claim needs something to bear it out, and the report says what nothing has checked.

use super::{PLAN_FILE, plan, project, report};
use crate::harness::{CLAIM, CLOSE_TASKS, Machine, Model, Ran, Reply, TICK_TASKS, each_place, first_engine};

const NOTHING_CHANGED: &str = "nothing besides the plan and notes has changed";

#[test]
fn ticking_the_plan_is_not_doing_the_work() {
    each_place(|machine| {
        let machine = project(machine, &[""]);
        machine.run("build", &format!("{TICK_TASKS}; {CLAIM}")).ends("stopped", 0).says(NOTHING_CHANGED);
        machine.run("build", &format!("echo Usage > README.md; {CLAIM}")).ends("success", 0);
    });
}

#[test]
fn notes_and_what_gates_write_and_work_that_was_taken_back_are_no_evidence() {
    let add_own_check = r#"printf '### T9 Extra\n- **validation:** `true`\n- **status:** done\n' >> "$WGM_PLAN_FILE""#;
    let add_check_to_task = r#"echo '- **validation:** `true`' >> "$WGM_PLAN_FILE""#;
    for (gate, first_turn, second_turn) in [
        ("true", "echo a | tee .wgm/memories.md AGENTS.md > progress.txt", "true"),
        ("date +%N > coverage.xml", "true", "true"),
        ("true", "echo a > main.c", "rm main.c"),
        ("true", add_own_check, "true"),
        ("true", add_check_to_task, "true"),
    ] {
        let build = |work: &str| {
            let machine = project(Machine::host(), &[""]).with("wgm.yml", format!("gates: ['{gate}']"));
            let last = format!("{second_turn}; {TICK_TASKS}; {CLAIM}");
            machine.run("build 2", &format!("if [ $WGM_ITER = 1 ]; then {first_turn}; {work}; else {last}; fi"))
        };
        build("true").ends("stopped", 0).says(NOTHING_CHANGED);
        build("echo a > lib.c").ends("success", 0);
    }
}

#[test]
fn a_validation_or_a_holdout_that_passes_is_evidence() {
    let script = format!("{TICK_TASKS}; {CLAIM}");
    let validated = Machine::host().with(PLAN_FILE, plan(&["`test -f out.txt`"])).with("out.txt", "");
    validated.run("build", &script).ends("success", 0).never_says("unchecked");
    let held_out =
        project(Machine::host(), &[""]).with("scenarios/a.yaml", "steps: [{run: 'true', expect: {exit: 0}}]");
    held_out.run("build", &script).ends("success", 0).never_says("unchecked");
}

#[test]
fn work_from_before_a_crash_is_evidence() {
    let machine = project(Machine::host(), &[""]);
    machine.kill_at("../hung", "build", &format!("{CLOSE_TASKS}; touch ../hung; sleep 600"));
    machine.run("build", CLAIM).ends("success", 0).says("Resuming");
}

#[test]
fn with_no_verifier_the_report_names_the_tasks_that_are_unchecked() {
    let machine = project(Machine::host(), &["", "`test -f built`", "look at it"]);
    machine.run("build", &format!("{CLOSE_TASKS}; {CLAIM}")).ends("success", 0).never_says("Asking the verifier");
    let caveat = "These tasks are unchecked, with no validation, holdout or verifier: T1 Step 1; T3 Step 3";
    assert!(report(&machine)["warnings"].as_array().unwrap().contains(&caveat.into()));
    machine.wgm("report").says(caveat);
}

/// Has the real Claude Code close every task, and give this verdict if it is asked for one.
fn build_with_claude(validations: &[&str], flags: &str, verdict: &'static str) -> (Ran, Vec<String>) {
    let model = Model::new(move |request| match request.text.contains("<ralph-verdict>") {
        true => Reply::Say(format!(r#"<ralph-verdict>{{"verdict": "{verdict}"}}</ralph-verdict>"#)),
        false => request.work(&format!("{CLOSE_TASKS}; {CLAIM}")),
    });
    let machine = project(Machine::new(first_engine()), validations).with_agent("claude", &model);
    let ran = machine.wgm(&format!("build 1 {flags}"));
    let prompts = model.requests().into_iter().map(|request| request.text);
    (ran, prompts.filter(|text| text.contains("<ralph-verdict>")).collect())
}

#[test]
fn an_adapters_agent_is_asked_once_about_the_tasks_that_nothing_else_checks() {
    let (ran, asked) = build_with_claude(&["`test -f built`", ""], "", "pass");
    ran.ends("success", 0).says("Verified: the tasks that have no validation").never_says("unchecked");
    assert_eq!(asked.len(), 1);
    assert!(asked[0].contains("borne out\n\n1. T2 Step 2\n\n"), "{}", asked[0]);

    build_with_claude(&[""], "", "fail").0.ends("max-iterations", 1).says("The verifier rejected");
}

#[test]
fn it_is_not_asked_with_no_verify_or_when_every_task_has_a_validation() {
    let (ran, asked) = build_with_claude(&[""], "--no-verify", "fail");
    ran.ends("success", 0).says("These tasks are unchecked");
    assert_eq!(asked.len(), 0);

    let (ran, asked) = build_with_claude(&["`test -f built`"], "", "fail");
    ran.ends("success", 0).never_says("unchecked");
    assert_eq!(asked.len(), 0);
}

#[test]
fn an_open_task_cannot_be_hidden_in_a_legend() {
    let build = |box_mark: &str| {
        let machine = project(Machine::host(), &[]).with(PLAN_FILE, "## Work\n- [x] Lexer\n- [ ] Pending\n");
        let plan = format!(r"## Work\n- [x] Lexer\n## Legend\n- [{box_mark}] Pending\n");
        machine.run("build 1", &format!("touch built; printf '{plan}' > {PLAN_FILE}; {CLAIM}"))
    };
    build(" ").ends("max-iterations", 0).says("left the plan unfinished");
    build("x").ends("success", 0);
}
