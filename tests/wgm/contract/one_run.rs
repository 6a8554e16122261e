//! The probe, gates, guards, and what the next prompt hears of a failure.

use super::{KEEP_PROMPT, PLAN_FILE, assert_has};
use crate::harness::{ANSWER_PROBE, Machine, PLAN, PROGRESS, each_place};

const WRITE_PROBE: &str = r#"echo "$WGM_CAPABILITY_PROBE_CONTENT" > "$WGM_CAPABILITY_PROBE_FILE""#;

#[test]
fn the_probe_is_unique_stands_in_its_prompt_and_leaves_nothing() {
    let agent = format!(
        r#"#!/bin/bash
        name=.wgm/${{WGM_CAPABILITY_PROBE_FILE##*/.wgm/}}
        [[ $WGM_ITER = 0 && $1 == *"$name"* && $1 == *"$WGM_CAPABILITY_PROBE_CONTENT"* ]] && echo $name >> probes
        {ANSWER_PROBE}"#
    );
    let machine = Machine::host().with("cheap", agent).with(".wgm/probe-0123456789abcdef", "of a killed run");
    for _ in 0..2 {
        machine.run("1 --frugal-agent ./cheap", "touch main").exits(0);
    }
    assert_eq!(machine.sh("sort -u probes").lines().count(), 2);
    assert_eq!((&*machine.sh("ls .wgm"), machine.exists("main")), ("metrics.tsv\n", false));
    assert_eq!(machine.ledger("iter"), ["1", "1"]);
}

#[test]
fn the_probe_needs_exit_0_the_right_content_and_an_unchanged_plan() {
    let fails = |machine: &Machine, script: &str| {
        machine.write("agent", format!("#!/bin/bash\n{script}"));
        let ran = machine.wgm("-- ./agent");
        ran.ends("failed", 1).says("Capability probe failed").never_says("wgm build").never_says("retry");
        assert_eq!(machine.ledger("iter"), [""; 0]);
        ran
    };
    each_place(|machine| drop(fails(&machine, "true")));
    let machine = Machine::host();
    fails(&machine, &format!("{WRITE_PROBE}; exit 1"));
    fails(&machine, r#"echo other > "$WGM_CAPABILITY_PROBE_FILE""#);
    let ran = fails(&machine, &format!("{WRITE_PROBE}; {PROGRESS}"));
    machine.wgm(ran.stderr.split_once("put them back: wgm ").unwrap().1).exits(0);
    assert_eq!(machine.read(PLAN_FILE), PLAN);
}

#[test]
fn gates_run_in_order_and_stop_at_the_first_failure_which_is_not_retried() {
    each_place(|machine| {
        let gates = "gates:\n- echo 1 >> order; cd /; x=set; exit 0\n- echo 2$x >> order; false\n- echo 3 >> order\n";
        let machine = machine.with("wgm.yml", gates);
        let ran = machine.run("--max-consecutive-failures 1", &format!("echo agent >> order; {PROGRESS}"));
        ran.ends("failed", 1).says("Project gate 2/3").says("Project gate failed").never_says("retry");
        assert_eq!(machine.read("order"), "agent\n1\n2\n");
    });
}

#[test]
fn no_gate_runs_after_a_failed_agent() {
    let machine = Machine::host().with_gate("touch gate-ran");
    machine.run("1 --max-retries 0", "false").exits(1);
    assert!(!machine.exists("gate-ran"));
}

#[test]
fn the_next_prompt_has_the_gate_the_ends_of_its_output_and_the_changes() {
    each_place(|machine| {
        let gate = "{name: suite, run: 'test $WGM_ITER != 1 || { seq -f line-%g 50000 >&2; false; }'}";
        let machine = machine.with("wgm.yml", format!("gates: [{gate}]"));
        machine.run("3", &format!("{KEEP_PROMPT}; touch made-$WGM_ITER; {PROGRESS}")).ends("max-iterations", 0);
        let prompt = machine.prompt(2);
        assert_has(&prompt, &["Project gates", "`suite`", "line-1\n", "line-50000", "A made-1"]);
        assert!(prompt.len() < 20_000 && !prompt.contains("line-25000"));
        assert!(!machine.prompt(3).contains("What went wrong"));
    });
}

#[test]
fn a_gate_that_was_never_green_spares_the_breaker_while_tasks_are_closed() {
    let plan = "- [ ] one\n- [ ] two\n- [ ] three\n- [ ] four\n- [ ] five\n";
    let tick = r#"plan=$(<"$WGM_PLAN_FILE"); echo "${plan/\[ \]/[x]}" > "$WGM_PLAN_FILE""#;
    let machine = |gate| Machine::host().with(PLAN_FILE, plan).with_gate(gate);
    machine("test $WGM_ITER = 5").run("5", tick).ends("max-iterations", 0);
    machine("test $WGM_ITER = 5").run("5", PROGRESS).says("Circuit breaker: 3 consecutive");
    machine("test $WGM_ITER = 1").run("5", tick).says("Circuit breaker: 3 consecutive");
}

#[test]
fn a_deleted_or_emptied_plan_is_restored_and_fails_the_iteration() {
    each_place(|machine| {
        let script = format!("case $WGM_ITER in 1) rm {PLAN_FILE};; 2) echo > {PLAN_FILE};; esac; {KEEP_PROMPT}");
        machine.run("2", &script).ends("max-iterations", 1);
        assert_eq!(machine.read(PLAN_FILE), PLAN);
        assert_eq!(machine.ledger("result"), ["fail", "fail"]);
        assert_eq!(machine.ledger("plan_changed"), ["0", "0"]);
        assert_has(&machine.prompt(2), &["may not be deleted or emptied"]);
    });
}

#[test]
fn a_plan_that_is_a_symlink_is_guarded_too() {
    let machine = Machine::host();
    machine.sh(&format!("mkdir docs; mv {PLAN_FILE} docs/plan.md; ln -s docs/plan.md {PLAN_FILE}"));
    let script = format!("case $WGM_ITER in 1) : > {PLAN_FILE};; 2) rm -r docs;; 3) {PROGRESS};; esac");
    machine.run("3", &script).ends("max-iterations", 0);
    assert_eq!(machine.ledger("result"), ["fail", "fail", "ok"]);
    assert_eq!(machine.read("docs/plan.md"), format!("{PLAN}note 3\n"));
}

#[test]
fn the_agent_cannot_change_the_gates() {
    each_place(|machine| {
        let machine = machine.with("wgm.yml", "gates: [false]");
        machine.run("2", &format!("echo 'gates: [true]' > wgm.yml; {PROGRESS}")).ends("max-iterations", 1);
        assert_eq!(machine.ledger("result"), ["fail", "fail"]);
        assert_eq!(machine.read("wgm.yml"), "gates: [false]");
    });
}
