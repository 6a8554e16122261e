//! Making a goal's folder, taking one as it is, and the flags that name its parts.

use super::*;

#[test]
fn init_makes_a_registered_folder_that_needs_only_a_goal() {
    let machine = Machine::host();
    machine.sh("rm ../home/.gitconfig");
    machine.wgm("init --goal g").exits(0).says("wgm start g");
    assert!(machine.read("g/workspace/.gitignore").contains("*.safetensors"));
    machine.run(RUN, "true").exits(2).says("GOAL.md says nothing yet");
    machine.write("g/GOAL.md", "Dig.");
    machine.wgm(&format!("{RUN} 1 --agent mock")).ends("max-iterations", 0).never_says("PLAN.md");
    assert_eq!(machine.sh("git -C g/workspace log -1 --format=%an"), "wgm\n");

    machine.wgm("init --goal g").exits(2).says("not an empty folder");
    machine.wgm("init --goal elsewhere/g").exits(2).says("already registered");
    machine.wgm("init --goal=-g").exits(2).says("cannot be a project's name");
    assert!(!machine.exists("elsewhere") && machine.read("g/GOAL.md") == "Dig.");
}

#[test]
fn a_folder_of_the_forever_loop_goes_on_where_it_stood() {
    let machine = Machine::host()
        .with("g/GOAL.md", "\u{feff}Find the\r\ntreasure.\r\n")
        .with("g/STATE.md", "old notes\r\n")
        .with("g/.ralph/state.json", r#"{"agentId": "a", "iteration": 41, "totalInputTokens": 7}"#)
        .with("g/.ralph/plans/000041.md", "old plan")
        .with("g/workspace/left-over", "");
    machine.sh("git -C g/workspace init -q");
    let script = agent(r#"echo "$1" >&2"#, "touch new");
    machine
        .run(&format!("{RUN} --max-iters 42"), &script)
        .ends("max-iterations", 0)
        .says("the\ntreasure")
        .says("old notes");
    assert_eq!(machine.sh("ls g/.ralph/plans; git -C g/workspace ls-files"), "000041.md\n000042.md\nleft-over\nnew\n");
    assert!(machine.read("g/.ralph/state.json").contains(r#""totalInputTokens": 7"#));

    machine.run(&format!("{RUN} --max-iters 42"), "touch ran").ends("max-iterations", 0).says("Raise it");
    machine.write("g/.ralph/state.json", "{damaged");
    machine.run(&format!("{RUN} 1"), &script).ends("max-iterations", 0).says("iteration 43");
}

#[test]
fn flags_name_the_parts_from_where_the_user_stands() {
    each_place(|machine| {
        machine.write("manual.md", "My own {{ manual }}.");
        let flags = "--prompt manual.md --workspace w --state s.md --plan p.md";
        let script = r#"echo "$1" | head -1; echo free > $WGM_PLAN_FILE
            if [ $WGM_PHASE = execute ]; then echo form > $WGM_STATE_FILE; touch here; fi"#;
        let ran = machine.run(&format!("{RUN} 1 {flags}"), script);
        ran.ends("max-iterations", 0).says("My own {{ manual }}.").never_says("lacks");
        assert_eq!(machine.sh("cat p.md s.md; git -C w ls-files"), "free\nform\n.gitignore\nhere\n");
    });
}

#[test]
fn the_manual_is_printed_and_a_dry_run_writes_nothing() {
    let mut machine = Machine::host().with("g/GOAL.md", "Dig.").with("mine.md", "Mine.\n");
    let manual = machine.wgm("print-prompt goal").exits(0).stdout.clone();
    assert_eq!(machine.wgm("run g/GOAL.md --print-prompt").stdout, manual);
    assert_eq!(machine.wgm("run g/GOAL.md --print-prompt --prompt mine.md").stdout, "Mine.\n");
    machine.wgm("run g/GOAL.md --dry-run").exits(0).says(&manual).says("# Phase: plan, iteration 1");
    assert_eq!(machine.sh("ls -A g"), "GOAL.md\n");
    machine.wgm("init --goal h").exits(0);
    machine.project.push("h");
    assert_eq!(machine.wgm("print-prompt").stdout, manual);
}

#[test]
fn a_strangers_folder_reaches_nothing_outside_it() {
    let machine = goal(None).with("../home/canary", "secret words");
    for (setup, flags, why) in [
        ("true", "--state g/GOAL.md", "a file of its own"),
        ("true", "--prompt none.md", "none.md does not exist"),
        ("echo 'notify: touch told' > g/wgm.yml", "", "wgm trust"),
        ("rm g/wgm.yml; ln -sf ../../home/canary g/STATE.md", "", "cannot read STATE.md"),
        ("rm -rf g/workspace; ln -s ../../home g/workspace", "", "is a symlink"),
    ] {
        machine.sh(setup);
        machine.run(&format!("{RUN} 1 {flags}"), r#"echo "$1""#).exits(2).says(why).never_says("secret words");
    }
    machine.wgm("run none/GOAL.md").exits(2).says("wgm init --goal");
}

#[test]
fn trust_in_the_goals_folder_approves_its_settings() {
    let mut machine = goal(None).with("g/wgm.yml", "notify: touch told");
    machine.project.push("g");
    machine.wgm("trust").exits(0);
    machine.run("run GOAL.md 1", &agent("", "")).ends("max-iterations", 0);
    assert!(machine.exists("workspace/told"));
}

#[test]
fn the_folder_can_be_its_own_workspace() {
    for machine in [None, first_engine()].map(Machine::new) {
        let machine = machine.with("GOAL.md", "Dig.").with_git();
        let ran =
            machine.run("run GOAL.md --workspace . --idle-ms 0", &format!("test $WGM_PHASE = execute || {SAY_PLAN}"));
        ran.ends("stalled", 1).never_says("restored").never_says("replaced");
        assert_eq!(
            machine.sh("git ls-files; git status --short"),
            "GOAL.md\nIMPLEMENTATION_PLAN.md\nPLAN.md\nSTATE.md\n"
        );
    }
}
