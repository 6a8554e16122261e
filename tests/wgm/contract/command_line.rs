//! Modes and counts, the agent, the plan's path, layered settings, and misconfiguration.

use super::{HANG_ONCE, KEEP_PROMPT, PLAN_FILE, assert_has};
use crate::harness::{Machine, PLAN, PROGRESS, each_place, first_engine};

#[test]
fn the_mode_and_the_count_have_defaults_and_aliases() {
    let machine = Machine::host();
    for (arguments, expected) in [
        ("", "mode=build max_iterations=0 "),
        ("loop", "mode=build max_iterations=0 "),
        ("08", "mode=build max_iterations=8 "),
        ("only", "mode=build max_iterations=1 "),
        ("build only", "mode=build max_iterations=1 "),
        ("plan", "mode=plan max_iterations=1 "),
        ("review 0", "mode=review max_iterations=0 "),
        ("grill 3", "mode=grill max_iterations=3 "),
    ] {
        machine.wgm(&format!("{arguments} --dry-run")).exits(0).says(expected);
    }
}

#[test]
fn argv_beats_the_flag_which_beats_the_variable_which_beats_the_config() {
    let mut machine = Machine::host().with("wgm.yml", "agent: echo from-config; true");
    machine.wgm("grill --trust").exits(0).says("from-config");
    machine = machine.with_var("WGM_AGENT", "echo from-variable; true");
    machine.wgm("grill").exits(0).says("from-variable");
    machine.wgm("grill --agent 'echo from-flag; true'").exits(0).says("from-flag");
    machine.run("grill --agent 'echo from-flag'", "echo from-argv").exits(0).says("from-argv").never_says("from-flag");
}

#[test]
fn a_bare_name_selects_an_adapter() {
    let ran = Machine::host().wgm("--dry-run --agent claude");
    assert_has(ran.exits(0).stdout.lines().last().unwrap(), &["claude ", "stream-json"]);
}

#[test]
fn argv_meets_no_shell_and_the_prompt_comes_last_or_on_stdin() {
    each_place(|machine| {
        let machine = machine.with("agent", "#!/bin/bash\nprintf '<%s>' \"$@\" > arguments; cat > input");
        machine.wgm("grill --request '$(touch ran)' -- ./agent '$(touch ran); *' ''").ends("success", 0);
        assert!(machine.read("arguments").starts_with("<$(touch ran); *><><Mode: grill."));
        assert_eq!(machine.read("input"), "");

        machine.wgm("grill --request '`touch ran`' --agent './agent \"a b\" $((1+1))'").ends("success", 0);
        assert!(machine.read("arguments").starts_with("<a b><2><Mode: grill."));

        let machine = machine.with_var("WGM_PROMPT_STDIN", "1");
        machine.wgm("grill -- ./agent a").ends("success", 0);
        assert_eq!(machine.read("arguments"), "<a>");
        assert!(machine.read("input").starts_with("Mode: grill."));
        assert!(!machine.exists("ran"));
    });
}

#[test]
fn the_agent_and_the_gates_get_the_variables() {
    each_place(|machine| {
        let tell = r#"echo "$WGM_ITER $WGM_PLAN_FILE ${WGM_IN_DEVCONTAINER:-no} ${WGM_CAPABILITY_PROBE_FILE:-}${WGM_CAPABILITY_PROBE_CONTENT:-}" >> told"#;
        let machine = machine.with_gate(tell);
        machine.run("1", tell).ends("max-iterations", 0);
        let inside = if machine.engine.is_some() { "1" } else { "no" };
        let line = format!("1 {}/{PLAN_FILE} {inside} \n", machine.project.display());
        assert_eq!(machine.read("told"), line.repeat(2));
    });
}

#[test]
fn the_plan_is_the_flags_then_the_variables_then_under_wgm_then_at_the_root() {
    let mut machine = Machine::host().with("a.md", PLAN).with("b.md", PLAN);
    machine.wgm("--dry-run").says("plan=IMPLEMENTATION_PLAN.md ");
    machine.write(".wgm/IMPLEMENTATION_PLAN.md", PLAN);
    machine.wgm("--dry-run").says("plan=.wgm/IMPLEMENTATION_PLAN.md ");
    machine = machine.with_var("WGM_PLAN", "a.md");
    machine.wgm("--dry-run").says("plan=a.md ");
    machine.run("1 --plan ./b.md", PROGRESS).exits(0);
    assert_eq!(machine.read("b.md"), format!("{PLAN}note 1\n"));

    machine.run("--plan new.md", "").exits(2).says("new.md");
    machine.run("plan --plan new.md", r##"echo "# Plan" > "$WGM_PLAN_FILE""##).ends("success", 0);
}

#[test]
fn no_plan_is_exit_1_for_the_modes_that_need_one() {
    let machine = Machine::bare(None);
    for mode in ["build", "review", "preflight"] {
        machine.run(mode, "touch ran").exits(1).says("there is no plan").says("wgm plan");
    }
    assert_eq!(machine.sh("ls -A"), "");
}

#[test]
fn misconfiguration_is_exit_2_and_nothing_runs() {
    let machine = Machine::host();
    let counts = "escalate-after downgrade-after threshold max-runtime-seconds idle-timeout agent-timeout-seconds \
        max-no-progress-iterations max-retries retry-base-delay retry-max-delay max-consecutive-failures checkpoint-interval";
    for flag in counts.split_whitespace() {
        for bad in ["-1", "x", "1.5"] {
            machine.run(&format!("--{flag} {bad}"), "touch ran").exits(2).says("non-negative integer");
        }
    }
    for (arguments, fragment) in [
        ("build many", "non-negative integer"),
        ("--max-cost -1", "non-negative number for --max-cost"),
        ("--max-cost cheap", "non-negative number for --max-cost"),
        ("--max-cost 5", "--max-cost is set but --cost-cmd is not"),
        ("--comit", "--commit"),
        ("biuld", "build"),
        ("--container lxc", "podman"),
        ("--container docker", "unavailable"),
        ("--devcontainer --container podman", "--no-devcontainer"),
        ("--devcontainer-mount ../home", "mount"),
        ("extract --source absent", "--source"),
    ] {
        machine.run(arguments, "touch ran").exits(2).says(fragment);
    }
    machine.wgm("").exits(2).says("agent");
    machine.wgm("-- ./absent").exits(2).says("`./absent`");
    assert!(!machine.exists("ran"));
}

#[test]
fn the_sandbox_is_the_default_and_never_gives_way_to_the_host() {
    let mut machine = Machine::host();
    machine.vars.remove("WGM_DEVCONTAINER");
    machine.wgm("--dry-run").says("devcontainer=1");
    machine.run("1", "touch ran").exits(2).says("--no-devcontainer");
    assert!(!machine.exists("ran"));
    machine.with_var("WGM_IN_DEVCONTAINER", "1").run("1 --devcontainer", PROGRESS).ends("max-iterations", 0);
}

#[test]
fn a_gate_that_lacks_a_tool_names_both_ways_forward() {
    let machine = Machine::new(first_engine()).with("../bin/only-here", "#!/bin/sh").with_gate("only-here");
    machine.run("1", PROGRESS).exits(1).says("sandbox.packages").says("--gates-on-host");
    machine.run("1 --gates-on-host", PROGRESS).exits(0);
}

#[test]
fn a_second_run_and_an_undo_are_refused_while_a_run_holds_the_lock() {
    let machine = Machine::host();
    let first = machine.start("1", HANG_ONCE);
    machine.wait_for_file(".wgm/hung");
    let holder = format!("another run holds this project's lock (process {})", first.id());
    machine.run("1", "touch ran").exits(2).says(&holder);
    machine.run("1 --fresh", "touch ran").exits(2).says(&holder);
    machine.wgm("undo").exits(2).says(&holder);
    machine.wgm("--dry-run").exits(0);
    machine.wgm("diff").exits(1).says("has not finished");
    assert!(!machine.exists("ran") && machine.exists(".wgm/hung"));
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_project_which_beats_the_user() {
    let machine = Machine::host().with("var.md", PLAN).with("flag.md", PLAN).with("project.md", PLAN);
    let config = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
    machine
        .write(format!("../home/{config}/wgm/config.yml"), "threshold: 50\nlimits: {max_retries: 7, idle_timeout: 1h}");
    machine.write("wgm.yml", "plan: project.md\nlimits: {max_retries: 8}");
    machine
        .wgm("--dry-run")
        .says("plan=project.md ")
        .says("threshold=50 ")
        .says("retries=8 ")
        .says("idle_timeout=3600s");
    let machine = machine.with_var("WGM_PLAN", "var.md");
    machine.wgm("--dry-run").says("plan=var.md ");
    machine
        .run("1 --plan flag.md --max-retries 1 --retry-base-delay 0", &format!("{KEEP_PROMPT}; false"))
        .says("retry 1/1");
    assert_has(&machine.prompt(1), &["Plan: flag.md"]);
}
