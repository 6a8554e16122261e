//! `STOP`, and the claim that the work is done.

use super::{DECLARE_ALL, KEEP_PROMPT, PLAN_FILE, assert_has};
use crate::harness::{CLAIM, CLOSE_TASKS, Machine, PROGRESS, each_place};

#[test]
fn a_sentinel_ends_the_run_after_the_current_iteration_and_is_removed() {
    each_place(|machine| {
        let machine = machine.with_gate("true");
        for path in ["STOP", ".wgm/STOP"] {
            let ran = machine.run("", &format!("touch {path}; {PROGRESS}"));
            ran.ends("stopped", 0).says("Stop sentinel found").says("Project gate 1/1");
            assert!(!machine.exists(path));
        }
        assert_eq!(machine.ledger("iter"), ["1", "1"]);
    });
}

#[test]
fn a_stop_is_exit_1_after_a_failure_or_with_require_done() {
    Machine::host().with_gate("false").run("", "touch STOP").ends("stopped", 1);
    Machine::host().run("--require-done", "touch STOP").ends("stopped", 1);
}

#[test]
fn a_stale_sentinel_is_cleared_at_the_start() {
    let machine = Machine::host().with("STOP", "").with(".wgm/STOP", "done");
    machine.run("2", PROGRESS).ends("max-iterations", 0);
    assert!(!machine.exists("STOP") && !machine.exists(".wgm/STOP"));
}

#[test]
fn an_earned_claim_is_success_even_on_the_last_allowed_iteration() {
    for claim in [CLAIM, r"printf '\xef\xbb\xbfDONE.\r\n' > STOP"] {
        let ran = Machine::host().with_gate("true").run("1 --require-done", &format!("{CLOSE_TASKS}; {claim}"));
        ran.ends("success", 0).says("Stop sentinel found\n").says("\nThe agent says that the work is done");
    }
}

#[test]
fn a_claim_is_refused_with_the_reason_in_the_next_prompt() {
    let rewrite = |plan: &str| format!("printf '{plan}' > {PLAN_FILE}");
    for (gate, edit, reason) in [
        ("true", PROGRESS.to_owned(), "is not marked done"),
        ("true", rewrite(r"# Plan\n### T1 First\n- **status:** blocked\n"), "is blocked"),
        ("true", rewrite(r"# Plan\nAll gone.\n"), "left the plan unfinished"),
        ("true", rewrite(r"# Plan\n## Later\n### T1 First\n- **status:** pending\n"), "moved under Later"),
        ("true", rewrite(r"# Plan\n### T1 First\n- **status:** done, but slow\n"), "says more than done"),
        ("false", CLOSE_TASKS.to_owned(), "since the iteration failed"),
    ] {
        let machine = Machine::host().with_gate(gate);
        let script = format!("{KEEP_PROMPT}; if [ $WGM_ITER = 1 ]; then {edit}; {CLAIM}; else test ! -e .wgm/STOP; fi");
        machine.run("2 --require-done", &script).ends("max-iterations", 1).never_says("retry");
        assert_has(&machine.prompt(2), &["refused", reason]);
    }
}

#[test]
fn later_items_checkboxes_and_prose_do_not_stand_in_the_way() {
    for plan in ["# Plan\n- [x] one\n## Later\n- [ ] two\n", "Make it work."] {
        Machine::host()
            .with(PLAN_FILE, plan)
            .with_gate("true")
            .run("", &format!("touch built; {CLAIM}"))
            .ends("success", 0);
    }
}

#[test]
fn a_claim_that_nothing_can_verify_is_only_a_stop() {
    Machine::host().run("", &format!("{CLOSE_TASKS}; {CLAIM}")).ends("stopped", 0).says("nothing can verify it");
}

#[test]
fn a_sentinel_is_never_committed() {
    let machine = Machine::host().with_git();
    let script =
        format!("touch STOP; {CLAIM}; {PROGRESS}; {DECLARE_ALL}; printf 'STOP\\n.wgm/STOP' >> $WGM_OWNERSHIP_MANIFEST");
    machine.run("--commit", &script).ends("stopped", 0);
    assert_eq!((machine.commits(), machine.sh("git ls-files")), (vec![1], format!("{PLAN_FILE}\n")));
}

#[test]
fn a_tracked_file_named_stop_is_the_projects_own() {
    each_place(|machine| {
        let machine = machine.with("STOP", "done\n").with_git();
        let script = format!("echo more >> STOP; {PROGRESS}; {DECLARE_ALL}; [ $WGM_ITER = 1 ] || touch .wgm/STOP");
        machine.run("3 --commit", &script).ends("stopped", 0).never_says("the agent says");
        assert_eq!(machine.sh("git status --short; git show HEAD:STOP"), "done\nmore\nmore\n");
    });
}

#[test]
fn no_other_file_of_the_users_is_removed_for_a_sentinel() {
    let document = "How to stop the service\n\n1. Drain it.\n";
    let machine = Machine::host().with("STOP", document);
    machine.run("2", PROGRESS).ends("max-iterations", 0);
    assert_eq!(machine.read("STOP"), document);

    let machine = Machine::host().with("STOP", "").with_git();
    machine.run("swarm 1 -n 1", &format!("{PROGRESS}; touch work; {DECLARE_ALL}")).exits(0).says("max-iterations");
    assert_eq!(machine.sh("git status --short"), "");

    let machine = Machine::host().with(".wgm/STOP", "done").with_git();
    machine.run("1", PROGRESS).exits(2).says("git tracks .wgm/STOP").says("git rm .wgm/STOP");
    assert!(machine.exists(".wgm/STOP"));
}
