//! `wgm diff` and `wgm undo`.

use crate::harness::{Machine, PROGRESS, Ran, each_place};

const LISTING: &str =
    "find . -name .git -prune -o -name .wgm -prune -o -print | sort; cat tracked loose/deep/file local.db link; ./run";

fn take_back(machine: &Machine, undone: &Ran) -> Ran {
    machine.wgm(undone.exits(0).stdout.split_once("To take this back: wgm ").unwrap().1)
}

#[test]
fn diff_shows_one_iteration_of_any_run_outside_git() {
    let machine = Machine::host();
    machine.wgm("diff").exits(1).says("no run has begun");
    machine.run("2", "echo line $WGM_ITER >> file").exits(0);
    machine.wgm("diff").exits(0).says(" line 1\n+line 2\n");
    machine.wgm("diff 1").exits(0).says("+line 1\n").never_says("line 2").never_says("metrics");
    machine.wgm("diff --stat").exits(0).says("file | 1 +");
    machine.wgm("diff 3").exits(2).says("from 1 to 2");

    machine.run("1", "rm file").exits(0);
    let json: serde_json::Value = serde_json::from_str(&machine.wgm("diff --json").stdout).unwrap();
    assert_eq!(json, serde_json::json!({"run": 2, "iteration": 1, "changes": [{"path": "file", "kind": "deleted"}]}));
    machine.sh("wgm diff 1 --run 1 | git apply");
    assert_eq!(machine.read("file"), "line 1\n");
}

#[test]
fn undo_brings_back_everything_that_the_agent_deleted() {
    each_place(|machine| {
        let machine = machine.with("tracked", "a\r\n").with("run", "#!/bin/sh\necho ran").with(".gitignore", "*.db");
        let machine = machine.with_git().with("loose/deep/file", "b").with("local.db", "c").with("tracked", "edited");
        machine.sh("mkdir empty; ln -s tracked link");
        let (before, status) = (machine.sh(LISTING), machine.sh("git status --short; git rev-parse HEAD"));
        machine.run("1", "rm -rf * .gitignore; touch junk").exits(1);
        assert!(!machine.exists("tracked"));
        machine.wgm("undo").exits(0).says("A tracked").says("D junk");
        assert_eq!((machine.sh(LISTING), machine.sh("git status --short; git rev-parse HEAD")), (before, status));
    });
}

#[test]
fn outside_git_an_emptied_project_comes_back() {
    let machine = Machine::host().with("a/b", "text");
    machine.run("1", "find . -mindepth 1 -delete").exits(1);
    machine.sh("find . -mindepth 1 -delete");
    machine.wgm("undo").exits(0);
    assert_eq!(machine.read("a/b"), "text");
}

#[test]
fn an_undo_can_be_undone_with_what_was_done_by_hand_since() {
    let machine = Machine::host();
    machine.run("3", &format!("echo $WGM_ITER > file; {PROGRESS}")).exits(0);
    machine.write("by-hand", "mine");
    let undone = machine.wgm("undo 2");
    assert_eq!((&*machine.read("file"), machine.exists("by-hand")), ("1\n", false));
    machine.wgm("undo 2").exits(0).says("already");

    let redone = take_back(&machine, &undone);
    assert_eq!((&*machine.read("file"), &*machine.read("by-hand")), ("3\n", "mine"));
    take_back(&machine, &redone).exits(0);
    assert_eq!(machine.read("file"), "1\n");
    assert_eq!(machine.ledger("iter"), ["1", "2", "3"]);
}

#[test]
fn undoing_the_whole_run_puts_back_a_changed_ignored_file_and_leaves_head() {
    let machine = Machine::host().with(".gitignore", "*.db").with_git().with("local.db", "mine");
    let script = "echo spoilt > local.db; touch new; echo new > $WGM_OWNERSHIP_MANIFEST";
    machine.run("1 --commit", script).exits(0);
    let undone = machine.wgm("undo 1");
    assert_eq!((&*machine.read("local.db"), &*machine.sh("git status --short")), ("mine", " D new\n"));
    assert_eq!(machine.commits(), [1]);
    take_back(&machine, &undone).exits(0);
    assert_eq!(machine.read("local.db"), "spoilt\n");
}

#[test]
fn an_iteration_that_a_crash_cut_off_can_be_undone() {
    let machine = Machine::host().with("kept", "text");
    machine.crash("1", &format!("rm kept; {}", super::HANG_ONCE));
    machine.wgm("undo").exits(0);
    assert_eq!(machine.read("kept"), "text");
}

#[test]
fn the_patch_of_a_whole_run_applies_to_the_project_as_it_was() {
    let machine = Machine::host().with("gone", "x").with_git();
    machine.run("build 2", r"printf '\0%s' $WGM_ITER >> binary; echo $WGM_ITER > text-$WGM_ITER; rm -f gone").exits(0);
    machine.sh("git clone -q . ../copy; wgm diff --all > ../patch; cd ../copy; git apply ../patch");
    assert_eq!(
        machine.sh("cd ../copy; cmp binary ../project/binary; cat text-*; ls"),
        "1\n2\nIMPLEMENTATION_PLAN.md\nbinary\ntext-1\ntext-2\n"
    );
}

#[test]
fn an_ignore_file_past_its_limit_is_put_back_or_refused() {
    let machine = Machine::host().with(".gitignore", "secret\n").with_git();
    let lengthen = "seq 200000 >> .gitignore";
    let ran = machine.run("1", &format!("{lengthen}; {PROGRESS}"));
    ran.says(".gitignore is larger than 1 MiB, so wgm has restored: .gitignore");
    assert_eq!((machine.read(".gitignore"), machine.ledger("result")), ("secret\n".into(), vec!["fail".into()]));
    machine.sh(lengthen);
    machine.run("1", "touch ran").exits(2).says("cannot tell what git ignores");
    assert!(!machine.exists("ran"));
}
