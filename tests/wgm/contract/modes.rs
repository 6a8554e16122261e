//! What each mode asks for, and what the host then checks.

use super::{PLAN_FILE, assert_has};
use crate::harness::{Machine, PLAN, each_place};

#[test]
fn every_prompt_stands_alone() {
    let machine = Machine::host().with("../exemplar/a", "");
    for (mode, asks) in [
        ("grill", "question"),
        ("analyze", "specs"),
        ("plan", "scenarios"),
        ("preflight", "readiness: "),
        ("review", "acceptance"),
        ("extract --source ../exemplar", ".wgm/genes.md"),
        ("build", ".wgm/memories.md"),
    ] {
        let ran = machine.wgm(&format!("print-prompt {mode} --request 'add a café'"));
        let name = format!("mode: {}", mode.split(' ').next().unwrap());
        let rules = ["one task only", "exits 0", "fresh agent", "add a café", "implementation_plan.md", &name, asks];
        assert_has(&ran.exits(0).stdout.to_lowercase(), &rules);
    }
}

#[test]
fn answers_are_printed_and_kept_with_no_probe_and_no_gate() {
    for mode in ["grill", "analyze", "preflight", "review"] {
        let machine = Machine::host().with_gate("false");
        let ran = machine.run(mode, "echo the answer; echo readiness: 80");
        ran.ends("success", 0).says("the answer").says(&format!("wgm {mode} (main)")).never_says("probe");
        let kept = machine.journal().into_iter().find(|event| event["type"] == "answered").unwrap();
        assert_has(kept["text"].as_str().unwrap(), &["the answer"]);
        assert_eq!(machine.ledger("mode"), [mode]);
    }
}

#[test]
fn a_single_pass_that_fails_is_exit_1() {
    Machine::host().run("grill --max-retries 0", "false").ends("failed", 1);
}

#[test]
fn plan_mode_must_leave_a_changed_plan_with_a_heading() {
    let machine = Machine::bare(None);
    for (script, fragment) in [
        ("true", "Phase artifact missing"),
        (r#"echo prose > "$WGM_PLAN_FILE""#, "Phase artifact invalid"),
        (r#"echo >> "$WGM_PLAN_FILE""#, "Phase artifact unchanged"),
    ] {
        machine.run("plan", script).ends("failed", 1).says(fragment);
    }
    each_place(|machine| {
        machine.sh("rm *");
        let script =
            r##"echo "# Plan" > "$WGM_PLAN_FILE"; mkdir scenarios; echo "steps: [run: ls]" > scenarios/a.yaml"##;
        machine.run("plan", script).ends("success", 0).says("Capability probe passed");
        assert!(machine.exists("scenarios/a.yaml"));
    });
}

#[test]
fn a_scenario_that_a_build_would_refuse_goes_back_to_the_planner() {
    let plan = r##"echo "# Plan" > "$WGM_PLAN_FILE"; mkdir -p .wgm/scenarios; echo "$1" > ../prompt"##;
    let write = |text: &str| format!("echo '{text}' > .wgm/scenarios/a.yaml");
    let (good, bad) = (write("steps: [run: ls]"), write("stpes: [run: ls]"));
    let machine = Machine::bare(None);
    let script = format!("{plan}; if [[ $1 == *stpes* ]]; then {good}; else {bad}; fi");
    machine.run("plan", &script).ends("success", 0).says("The planner is asked to correct this");
    assert_has(&machine.read("../prompt"), &[".wgm/scenarios/a.yaml:1", "Did you mean `steps`?"]);
    let ran = Machine::bare(None).run("plan", &format!("{plan}; {bad}"));
    ran.ends("failed", 1).says("Phase artifact invalid: .wgm/scenarios/a.yaml:1");

    let machine = Machine::bare(None).with("../home/private/a.yaml", "token: canary");
    let script = format!("{plan}; rmdir .wgm/scenarios; ln -s ~/private .wgm/scenarios");
    machine.run("plan", &script).ends("success", 0).never_says("canary");
}

#[test]
fn preflight_needs_a_score_of_80() {
    let machine = Machine::host();
    machine.run("preflight", "echo readiness: 79").ends("preflight-failed", 1);
    machine.run("preflight", "echo looks fine").ends("failed", 1).says("Phase artifact missing");
}

#[test]
fn review_and_preflight_cannot_change_the_project() {
    each_place(|machine| {
        let machine = machine.with("kept", "kept");
        for mode in ["review", "preflight"] {
            machine
                .run(mode, &format!("touch new; rm kept; echo x >> {PLAN_FILE}; echo readiness: 90"))
                .says("readiness: 90");
            assert_eq!(
                (machine.exists("new"), &*machine.read("kept"), &*machine.read(PLAN_FILE)),
                (false, "kept", PLAN)
            );
        }
    });
}

#[test]
fn extract_must_write_genes_or_the_patterns_section() {
    let machine = Machine::host().with("../exemplar/a", "");
    for (script, code, fragment) in [
        ("true", 1, "Phase artifact missing"),
        ("echo > .wgm/genes.md", 1, "Phase artifact invalid"),
        ("echo a pattern > .wgm/genes.md", 0, "success"),
        ("echo '# Other' > AGENTS.md", 1, "Phase artifact unchanged"),
        (r"printf '## Codebase patterns\none\n' >> AGENTS.md", 0, "success"),
        (r"printf '## Style\ntabs\n' >> AGENTS.md", 1, "Phase artifact unchanged"),
        (r"printf '# Codebase patterns\ntwo\n' > .wgm/AGENTS.md", 0, "success"),
    ] {
        machine.run("extract --source ../exemplar", script).exits(code).says(fragment);
    }
}

#[test]
fn the_source_can_be_read_and_in_the_sandbox_not_written() {
    each_place(|machine| {
        let machine = machine.with("../exemplar/a", "a pattern");
        let script = "cp ../exemplar/a .wgm/genes.md; touch ../exemplar/b; true";
        machine.run("extract --source ../exemplar", script).ends("success", 0);
        assert_eq!(machine.exists("../exemplar/b"), machine.engine.is_none());
    });
}

#[test]
fn extract_learns_from_the_project_itself_by_default() {
    each_place(|machine| {
        for (number, source) in ["", "--source .", "--source ../project"].iter().enumerate() {
            let script = format!(r#"grep -q 'its own exemplar' <<< "$1" && echo pattern {number} > .wgm/genes.md"#);
            machine.run(&format!("extract {source}"), &script).ends("success", 0);
        }
    });
}

#[test]
fn a_plan_ends_with_its_tasks_and_the_next_step() {
    let ran = Machine::host().run("plan", r#"printf '### T2 Second\n- **status:** pending\n' >> "$WGM_PLAN_FILE""#);
    ran.ends("success", 0).says("2 tasks (0 done, 2 open, 0 blocked)\n  T1 First\n  T2 Second\n");
    ran.says("The plan is written\nhint: Read it over").says("Reached max iterations (1)");
}
