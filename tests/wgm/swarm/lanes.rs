//! Branches, worktrees, files and flags.

use serde_json::json;

use super::{PRELUDE, branches, column, json, lane, own_file};
use crate::harness::{CLAIM, Machine, PLAN, Running};

#[test]
fn each_task_has_a_branch_a_worktree_a_log_and_a_ledger() {
    let machine = Machine::host().with("tasks", "\u{feff}# two\r\n\r\n  add a \r\n=add b").with_git();
    let work = r#"echo "$1" > prompt-$lane; echo said $lane; echo "lesson $lane" >> .wgm/memories.md"#;
    machine.write(".wgm/memories.md", "known\n");
    let ran = machine.run("swarm --tasks tasks --max-iterations 1 --request 'be brief'", &lane(work));
    ran.exits(0).says("stream  branch       status   commits").says("2       wgm/swarm/2  ok       1 ");
    ran.says("peak concurrency 2").never_says("said 1");

    assert_eq!(machine.sh("git diff --name-only main wgm/swarm/2"), "prompt-2\n");
    assert!(machine.sh("git show wgm/swarm/1:prompt-1").contains("be brief\n\nadd a\n\nOther agents"));
    assert!(machine.read(".wgm/swarm-logs/wgm-swarm-2.log").contains("said 2"));
    assert!(machine.read(".wgm/metrics/wgm-swarm-2.tsv").ends_with("\tok\t\t'=add b\n"));
    assert_eq!(machine.read(".wgm/worktrees/wgm-swarm-1/IMPLEMENTATION_PLAN.md"), format!("{PLAN}note 1\n"));
    assert_eq!(
        machine.read(".wgm/memories.md"),
        "known\n\n<!-- from wgm/swarm/1 -->\nlesson 1\n\n<!-- from wgm/swarm/2 -->\nlesson 2\n"
    );
    assert_eq!(machine.sh("git status --porcelain -uall"), "?? .wgm/memories.md\n");
    machine.sh("git merge -q --no-edit wgm/swarm/1 && git merge -q --no-edit wgm/swarm/2");
}

#[test]
fn one_probe_serves_all_and_one_that_fails_leaves_nothing_behind() {
    let machine = Machine::host().with_git();
    let swarm = |arguments: &str, probe: &str| {
        let script = format!(r#"if [ -n "$WGM_CAPABILITY_PROBE_FILE" ]; then echo >> ~/probes; {probe}; exit; fi"#);
        let script = format!("{script}\n{}", own_file());
        Running::start(machine.wgm_command(arguments).args(["--", "bash", "-c", &script])).wait()
    };
    swarm("swarm -n 4 -j 3", "true")
        .exits(1)
        .says("Capability probe failed")
        .says("the probe failed before it started");
    assert_eq!(branches(&machine), "main ");
    assert_eq!(machine.sh("git worktree list | wc -l; ls .wgm/worktrees").trim(), "1");

    let ran = swarm("swarm 1 -n 4 -j 3 --json", "echo $WGM_CAPABILITY_PROBE_CONTENT > $WGM_CAPABILITY_PROBE_FILE");
    assert_eq!(column(ran.exits(0), "commits"), json!([1, 1, 1, 1]));
    assert_eq!((machine.read("../home/probes").len(), &json(&ran)["peak_concurrency"]), (2, &json!(3)));
    assert!(machine.read(".wgm/metrics/wgm-swarm-4.tsv").ends_with("\tstream-4\n"));
}

#[test]
fn what_exists_is_skipped_and_a_lane_with_no_commit_fails() {
    let machine = Machine::host().with_git().with("../trees/try-x-2/mine", "");
    machine.sh("git branch try/x/1");
    let script = format!("{PRELUDE}; test $lane = 3 || {{ {}; }}", own_file());
    let swarm = || machine.run("swarm 1 -n 4 --prefix try/x --worktree-dir ../trees --json", &script);
    let ran = swarm();
    ran.exits(1).says("the branch try/x/1 already exists").says("try-x-2 already exists");
    assert_eq!(column(&ran, "status"), json!(["skipped", "skipped", "FAIL", "ok"]));
    assert!(machine.exists("../trees/try-x-4/file-4") && machine.exists("../trees/try-x-2/mine"));
    assert_eq!(column(swarm().exits(1), "status"), json!(["skipped", "skipped", "skipped", "skipped"]));
}

#[test]
fn lanes_get_the_plan_and_the_gates_that_git_ignores_also_from_a_subdirectory() {
    let mut machine = Machine::bare(None).with(".gitignore", ".wgm/\n").with("app/code", "").with_git();
    machine.project.push("app");
    let machine = machine.with(".wgm/IMPLEMENTATION_PLAN.md", PLAN).with(".wgm/gates.yml", "gates: [test -e good]");
    let script = r#"echo x >> "$WGM_PLAN_FILE"; case $PWD in *-1/app) f=good;; *) f=bad;; esac
        touch $f; echo $f > "$WGM_OWNERSHIP_MANIFEST""#;
    let ran = machine.run("swarm 1 -n 2 --cleanup --json", script);
    ran.exits(1).says("Project gate failed").says("wgm-swarm-2, which has uncommitted work: bad");
    assert_eq!(column(&ran, "worktree_kept"), json!([false, true]));
    assert_eq!(machine.sh("git diff --name-only main wgm/swarm/1"), "app/good\n");
    assert_eq!(machine.read(".wgm/swarm-logs/wgm-swarm-1.plan.md"), format!("{PLAN}x\n"));
}

#[test]
fn a_lane_may_finish_its_own_task_while_the_plan_is_open_but_not_past_a_gate() {
    let machine = Machine::host().with("tasks", "one").with("wgm.yml", "gates: [test $WGM_ITER = 2]").with_git();
    let ran = machine.run("swarm --tasks tasks --json", &lane(CLAIM));
    assert_eq!((column(ran.exits(0), "outcome"), column(&ran, "iterations")), (json!(["stopped"]), json!([2])));
    assert_eq!(machine.sh("git diff main wgm/swarm/1; git rev-list --count main..wgm/swarm/1"), "1\n");
}

#[test]
fn a_dry_run_needs_no_agent_and_writes_nothing() {
    let machine = Machine::host().with("tasks", "one\ntwo\n").with_git();
    let files = || machine.sh("find .. | sort");
    let before = files();
    let ran = machine.wgm("swarm --tasks tasks --dry-run --max-iterations 08");
    ran.exits(0).says("stream=2 branch=wgm/swarm/2 worktree=").says(" request=two").says("max_iterations=8");
    assert_eq!(column(&machine.wgm("swarm -n 2 --dry-run --json"), "name"), json!(["wgm-swarm-1", "wgm-swarm-2"]));
    assert_eq!(files(), before);
}

#[test]
fn a_bad_set_up_is_named_before_any_branch_is_made() {
    Machine::host().run("swarm -n 1", "true").exits(2).says("needs a git repository");
    Machine::bare(None).with_git().run("swarm -n 1", "true").exits(1).says("there is no plan");
    let machine = Machine::host().with("none", "# nothing\n").with("many", "x\n".repeat(1001)).with_git();
    for (arguments, expected) in [
        ("", "--tasks"),
        ("-n 0", "positive integer"),
        ("-n 2 --tasks none", "cannot be used with"),
        ("--tasks missing", "tasks file not found"),
        ("--tasks none", "has no tasks"),
        ("--tasks many", "at most 1000 lanes"),
        ("-n 1 --max-iterations -1", "non-negative integer"),
        ("-n 1 --prefix a..b", "git takes no branch"),
        ("-n 1 --max-cost 1", "--max-cost is set but --cost-cmd is not"),
        ("-n 1 --devcontainer", "no container engine"),
        ("-n 1 --devcontainer --mount ..", "cannot mount"),
    ] {
        machine.run(&format!("swarm {arguments}"), "true").exits(2).says(expected);
    }
    machine.wgm("swarm -n 1").exits(2).says("agent");
    machine.sh("mkdir -p .wgm ../elsewhere; ln -s ../../elsewhere .wgm/worktrees");
    machine.run("swarm -n 1", "true").exits(2).says(".wgm/worktrees is not a plain folder");
    assert_eq!(branches(&machine), "main ");
}
