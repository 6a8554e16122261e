//! `wgm tasks`, the count at the start of a build, and claims on plans of other shapes than wgm's own.

use serde_json::{Value, json};

use crate::harness::{CLAIM, Machine};

const PLAN_FILE: &str = "IMPLEMENTATION_PLAN.md";
const MIXED: &str = "# Plan\nStatus: Draft\n\n\
    ## Stage 1: Parse\nStatus: done\nValidation: `make parse` passes\n\n\
    ## Stage 2: Print\nStatus: done, but tests still fail\n\n\
    ## Stage 3: Upload\nStatus: blocked: needs a key\n\n\
    ## Later\n- [ ] Colour\n";

#[test]
fn tasks_shows_the_plan_as_the_host_reads_it() {
    // Neither an engine nor an agent is there, and the gate would need approval in a run.
    let mut machine =
        Machine::host().with(PLAN_FILE, MIXED).with("wgm.yml", "sandbox: {enabled: false}\ngates: [make]\n");
    machine.vars.remove("WGM_DEVCONTAINER");
    let expected = "\
Stage 1  done         must-have  Stage 1: Parse
    validation: make parse
Stage 2  in_progress  must-have  Stage 2: Print
    not done: its status, \"done, but tests still fail\", says more than done
Stage 3  blocked      must-have  Stage 3: Upload
    blocked: needs a key
colour   pending      later      Colour
IMPLEMENTATION_PLAN.md: 3 tasks (1 done, 1 open, 1 blocked), and 1 for later
";
    assert_eq!(machine.wgm("tasks").exits(0).text(), expected);

    let listed: Value = serde_json::from_str(&machine.wgm("tasks --json").exits(0).stdout).unwrap();
    assert_eq!([&listed["total"], &listed["done"], &listed["later"]], [3, 1, 1]);
    let first = json!({
        "id": "Stage 1", "status": "done", "title": "Stage 1: Parse", "must_have": true,
        "validations": ["make parse"], "reason": null, "doubt": null,
    });
    assert_eq!(listed["tasks"][0], first);
    assert_eq!(listed["tasks"][2]["reason"], "needs a key");
}

#[test]
fn tasks_finds_the_plan_that_a_build_would() {
    let machine = Machine::bare(None);
    machine.wgm("tasks").exits(1).says("there is no plan").says("--plan");
    machine.wgm("tasks --plan gone.md").exits(1).says("gone.md is missing");
    machine.wgm("tasks --plan ../outside.md").exits(2).says("outside the project");

    let machine = machine.with(PLAN_FILE, "- [ ] root").with(".wgm/IMPLEMENTATION_PLAN.md", "- [ ] aside");
    machine.wgm("tasks").says("aside").never_says("root");
    let machine = machine.with("wgm.yml", "plan: key.md\n").with("key.md", "- [ ] keyed");
    machine.wgm("tasks").says("keyed");
    let machine = machine.with_var("WGM_PLAN", PLAN_FILE);
    machine.wgm("tasks").says("root");
    machine.wgm("tasks --plan key.md").says("keyed");
}

#[test]
fn tasks_keeps_the_plans_text_inert() {
    let plan = "- [!] a\x1b]0;title\x07\n  - reason: b\x1b[2J\u{9b}1m\n  - validation:\n    ```sh\n    make\x1b[H\n    T9  done\n    ```\n";
    let machine = Machine::host().with(PLAN_FILE, plan);
    for arguments in ["tasks", "tasks --json"] {
        let text = machine.wgm(arguments).exits(0).says("make").text();
        assert!(text.chars().all(|c| c == '\n' || !c.is_control()), "{text:?}");
        assert!(!text.contains("\nT9"), "{text}");
    }
}

#[test]
fn a_build_starts_with_the_count_of_tasks() {
    let before_the_banner = |plan: &str| {
        let ran = Machine::host().with(PLAN_FILE, plan).run("build 1", "true");
        assert_eq!(ran.text().matches("wgm build").count(), 1);
        ran.stdout.split("=== wgm build").next().unwrap().to_owned()
    };
    assert!(before_the_banner(MIXED).contains("IMPLEMENTATION_PLAN.md: 3 tasks (1 done, 1 open, 1 blocked)"));
    assert!(before_the_banner("Make it faster.").contains("no must-have task that wgm can see"));
}

#[test]
fn a_claim_stands_only_once_the_tasks_of_any_shape_are_done() {
    let plans = [
        ("## Stage 1: Write\n**Status**: STATE", "3/5 done"),
        ("| Task | Status |\n|---|---|\n| Write | STATE |", "❌ done"),
        ("### US-001 Write\nStatus: STATE\n#### Step 1\nStatus: Done", "In Progress"),
    ];
    for (plan, open) in plans {
        let machine =
            Machine::host().with(PLAN_FILE, plan.replace("STATE", open)).with("wgm.yml", "gates: [test -f out.txt]\n");
        let work = format!("date +%N >> out.txt; {CLAIM}");
        machine.run("build 1", &work).says("is refused").says("Write").never_says("success");

        machine.write("finished.md", plan.replace("STATE", "done (2027-01-02)"));
        machine.run("build 1", &format!("cp finished.md {PLAN_FILE}; {work}")).ends("success", 0);
    }
}
