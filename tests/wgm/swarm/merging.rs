//! `--merge`.

use serde_json::json;

use super::{PRELUDE, column, finishing};
use crate::harness::{CLAIM, Machine};

const BOXES: &str = "# Plan\n- [ ] 1\n- [ ] 2\n- [ ] 3\n- [ ] 4\n";

#[test]
fn a_lane_that_conflicts_or_fails_the_gates_together_with_the_others_stays_on_its_branch() {
    let gates = "gates: ['! test -e left -a -e right']";
    let machine = Machine::host().with("IMPLEMENTATION_PLAN.md", BOXES).with("wgm.yml", gates).with_git();
    machine.write("../tasks", "1\n2\n3\n4\n");
    let script = format!(
        r#"{PRELUDE}; case $lane in 1) echo 1 > shared; touch left;; 2) echo 2 > shared;; 3) touch right;; 4) touch last;; esac
        plan=$(<"$WGM_PLAN_FILE"); echo "${{plan/"[ ] $lane"/[x] $lane}}" > "$WGM_PLAN_FILE"; declare_all; {CLAIM}"#
    );
    let ran = machine.run("swarm 1 --tasks ../tasks --merge --cleanup", &script);
    ran.exits(1).says("wgm/swarm/2 is left on its branch: it conflicts in shared");
    ran.says("wgm/swarm/3 is left on its branch: Project gate failed");
    assert_eq!(machine.sh("git branch --no-merged"), "  wgm/swarm/2\n  wgm/swarm/3\n");
    assert_eq!(machine.sh("ls; git status --porcelain"), "IMPLEMENTATION_PLAN.md\nlast\nleft\nshared\nwgm.yml\n");
    assert_eq!(machine.read("IMPLEMENTATION_PLAN.md"), "# Plan\n- [x] 1\n- [ ] 2\n- [ ] 3\n- [x] 4\n");
    assert_eq!(machine.sh("git worktree list | wc -l").trim(), "1");
}

#[test]
fn a_lanes_note_enters_the_plan_once() {
    let machine = Machine::host().with("IMPLEMENTATION_PLAN.md", "- [ ] 2\n- [ ] 1\n").with_git();
    let script = format!(
        r#"{PRELUDE}; touch file-$lane; [ $lane = 1 ] || note=$'\n  note'
        plan=$(<"$WGM_PLAN_FILE"); echo "${{plan/"[ ] $lane"/[x] $lane${{note-}}}}" > "$WGM_PLAN_FILE"; declare_all; {CLAIM}"#
    );
    machine.run("swarm 1 -n 2 --merge --cleanup", &script).exits(0);
    assert_eq!(machine.read("IMPLEMENTATION_PLAN.md"), "- [x] 2\n  note\n- [x] 1\n");
    assert_eq!(machine.sh("git status --porcelain"), "");
}

#[test]
fn uncommitted_work_is_never_overwritten() {
    let machine = Machine::host().with("file-1", "").with("staged", "").with_git();
    machine
        .sh("echo file-3 > .gitignore; git config merge.autostash true; git config branch.main.mergeoptions --squash");
    machine.sh(
        "for file in file-1 file-2 file-3 staged IMPLEMENTATION_PLAN.md; do echo mine >> $file; done; git add staged",
    );
    let before = machine.sh("git status --porcelain");
    let ran = machine.run("swarm 1 -n 4 --merge --json", &finishing("echo 1 >> file-$lane"));
    ran.exits(1).says("lanes start from HEAD, without what is uncommitted").says("nothing has checked the merges");
    assert_eq!(column(&ran, "merged"), json!([false, false, false, true]));
    assert_eq!(machine.sh("cat file-* staged"), "mine\nmine\nmine\n1\nmine\n");
    assert_eq!(machine.sh("git status --porcelain"), before);
    assert!(machine.read("IMPLEMENTATION_PLAN.md").ends_with("mine\nnote 1\n"));
}

#[test]
fn nothing_is_merged_into_a_branch_that_the_operator_has_since_gone_to() {
    let machine = Machine::host().with_git();
    let ran = machine.run("swarm 1 -n 1 --merge", &finishing("touch new; git -C ../../.. switch -qc other"));
    ran.exits(1).says("no longer on the branch");
    assert!(!machine.exists("new"));
}

#[test]
fn git_runs_no_hook_and_starts_no_filter_among_a_lanes_files() {
    let filter = "#!/bin/sh\ntest -e planted && touch ~/filter-saw-it\ntr a-z n-za-m\n";
    let machine = Machine::host().with("rot.sh", filter).with(".gitattributes", "*.rot filter=rot\n");
    let machine = machine.with("old.rot", "abc\n").with("wgm.yml", "gates: [grep -q abc old.rot]");
    machine.sh("git init -q; git config filter.rot.clean ./rot.sh; git config filter.rot.smudge ./rot.sh");
    let machine = machine.with_git().with("../tasks", "one");
    for hook in ["post-checkout", "post-merge", "pre-merge-commit", "reference-transaction"] {
        machine.write(format!(".git/hooks/{hook}"), "#!/bin/sh\ntouch ~/hook-ran\n");
    }
    let script = r#"touch planted; echo def > z.rot; printf 'planted\nz.rot\n' > "$WGM_OWNERSHIP_MANIFEST""#;
    machine.run("swarm 1 --tasks ../tasks --merge --cleanup", &format!("{script}; {CLAIM}")).exits(0).says(", merged");
    assert_eq!(machine.sh("cat z.rot; git cat-file blob HEAD:z.rot; ls ~ .wgm/worktrees | grep -v :"), "def\nqrs\n\n");
}
