//! The output that scripts read. The fragments of errors and notices are tested where they arise.

use std::process::Stdio;

use crate::harness::{ANSWER_PROBE, Machine, PROGRESS, each_place, first_engine};

#[test]
fn only_the_banners_hold_wgm_and_the_mode() {
    each_place(|machine| {
        let machine = machine.with_script("cheap", "false").with_gate("true");
        let ran = machine.run("loop 2 --frugal-agent ./cheap --escalate-after 1 --max-retries 0", PROGRESS);
        let text = ran.exits(0).text();
        let banners: Vec<_> = text.lines().filter(|line| line.contains("wgm build")).collect();
        assert_eq!(banners, ["=== wgm build (frugal) iteration 1/2 ===", "=== wgm build (main) iteration 2/2 ==="]);
    });
}

#[test]
fn a_dry_run_needs_nothing_and_writes_nothing() {
    let machine = Machine::bare(None);
    let before = machine.sh("find .. | sort");
    let ran = machine.wgm("--dry-run");
    let expected = "mode=build max_iterations=0 plan=IMPLEMENTATION_PLAN.md commit=0
threshold=95 stratified=0 container=unavailable scenarios=auto frugal=
max_runtime=0s idle_timeout=0s no_progress_limit=3 checkpoint_interval=0 notify=
agent_timeout=0s
retries=2 retry_base=5s retry_max=60s circuit_breaker=3
metrics=.wgm/metrics.tsv cost_cmd= max_cost=0
gates=none (0)
devcontainer=0 mounts=0
--- prompt ---
Mode: build.";
    assert!(ran.exits(0).stdout.starts_with(expected), "{}", ran.stdout);
    machine.wgm("--dry-run --max-cost 5").exits(0).says("warning: --max-cost is set but --cost-cmd is not");
    machine.wgm("--dry-run --plan absent.md --devcontainer --container docker").exits(0);
    assert_eq!(machine.sh("find .. | sort"), before);
}

#[test]
fn a_dry_run_shows_every_flag_and_runs_nothing() {
    let machine = Machine::host().with("gates.yml", "gates: [touch ran]").with("exam/a.yaml", "steps: []");
    let ran = machine.wgm(
        "plan 4 --dry-run --plan p.md --commit --threshold 80 --stratified --scenarios exam --frugal-agent 'touch ran' \
         --max-runtime-seconds 11 --idle-timeout 12 --max-no-progress-iterations 13 --checkpoint-interval 14 \
         --notify 'touch ran' --agent-timeout-seconds 15 --max-retries 16 --retry-base-delay 17 --retry-max-delay 18 \
         --max-consecutive-failures 19 --metrics off --cost-cmd 'touch ran' --max-cost 2.5 --gates gates.yml \
         --devcontainer --devcontainer-mount /absent --devcontainer-mount /gone:/data:ro -- touch ran",
    );
    let expected = "mode=plan max_iterations=4 plan=p.md commit=1
threshold=80 stratified=1 container=unavailable scenarios=exam frugal=set
max_runtime=11s idle_timeout=12s no_progress_limit=13 checkpoint_interval=14 notify=set
agent_timeout=15s
retries=16 retry_base=17s retry_max=18s circuit_breaker=19
metrics=off cost_cmd=set max_cost=2.5
gates=gates.yml (1)
devcontainer=1 mounts=2
";
    assert!(ran.exits(0).stdout.starts_with(expected), "{}", ran.stdout);
    assert!(!machine.exists("ran"));
    machine.wgm("--dry-run -- my-agent 'a b'").says("--- command ---\nmy-agent 'a b' PROMPT\n");
}

#[test]
fn a_dry_run_names_the_engine() {
    let kind = if first_engine().unwrap().name == "docker" { "docker" } else { "podman" };
    Machine::bare(first_engine()).wgm("--dry-run").says(&format!("container={kind} "));
}

#[test]
fn a_closed_stdout_ends_the_run_in_order() {
    let closed = |machine: &Machine, arguments: &[&str]| {
        let writer = std::io::pipe().unwrap().1;
        let output = machine.wgm_command("").args(arguments).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert!(!String::from_utf8_lossy(&output.stderr).contains("panicked"));
        output.status.code()
    };
    each_place(|machine| {
        let script = format!("{ANSWER_PROBE}; yes");
        assert_eq!(closed(&machine, &["--", "bash", "-c", &script]), Some(141));
        assert_eq!(machine.journal().last().unwrap()["outcome"], "aborted");
        assert!(machine.engine.is_none() || machine.containers().is_empty());
    });
    let machine = Machine::host();
    machine.run("1", "seq 100000 > long").exits(0);
    for command in ["--dry-run", "print-prompt", "diff", "--help"] {
        assert_eq!(closed(&machine, &[command]), Some(0), "{command}");
    }
}
