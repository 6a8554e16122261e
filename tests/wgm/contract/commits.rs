//! Commits, checkpoints and ownership manifests.

use super::{DECLARE_ALL, KEEP_PROMPT, PLAN_FILE, assert_has};
use crate::harness::{CLAIM, CLOSE_TASKS, Machine, PLAN, PROGRESS, each_place};

/// Declares its arguments.
const OWN: &str = r#"own() { printf '%s\n' "$@" >> "$WGM_OWNERSHIP_MANIFEST"; }"#;

fn work() -> String {
    format!("touch file-$WGM_ITER; {PROGRESS}; {DECLARE_ALL}")
}

fn last_change(machine: &Machine) -> String {
    machine.sh("git show --format= --name-status --no-renames -z").replace('\0', "|")
}

#[test]
fn each_iteration_is_committed_and_nothing_is_pushed_or_left() {
    each_place(|machine| {
        let machine = machine.with_git();
        machine.sh("git clone -q --bare . ../remote; git remote add origin ../remote");
        let script = format!(r#"[[ $WGM_OWNERSHIP_MANIFEST == "$PWD"/.wgm/* ]] && {{ {}; }}"#, work());
        let ran = machine.run("2 --commit", &script);
        ran.ends("max-iterations", 0).never_says("uncommitted");
        assert_eq!(ran.text().matches("wgm build").count(), 2);
        assert_eq!(machine.commits(), [1, 2]);
        assert_eq!(last_change(&machine), format!("M|{PLAN_FILE}|A|file-2|"));
        assert_eq!(machine.sh("git status --short; ls .wgm; git -C ../remote log --format=%s"), "metrics.tsv\nstart\n");
    });
}

#[test]
fn without_the_flag_nothing_is_committed() {
    let machine = Machine::host().with_git();
    machine.run("1", &format!("test -z \"$WGM_OWNERSHIP_MANIFEST\" && {PROGRESS}")).exits(0).never_says("uncommitted");
    assert_eq!(machine.commits(), [0; 0]);
}

#[test]
fn the_baseline_must_be_clean_outside_wgm() {
    Machine::host().run("--commit", "").exits(1).says("requires a clean worktree");
    for dirt in ["touch new", "echo more >> kept", "rm kept", "touch new; git add new"] {
        let machine = Machine::host().with("kept", "").with_git();
        machine.sh(dirt);
        for flag in ["--commit", "--checkpoint-interval 2"] {
            machine.run(flag, "").exits(1).says("requires a clean worktree").never_says("probe");
        }
    }
    Machine::host().with_git().with(".wgm/memories.md", "a lesson").run("1 --commit", &work()).exits(0);
}

#[test]
fn any_name_a_rename_and_a_windows_manifest_work_from_a_subdirectory() {
    each_place(|mut machine| {
        machine.write(format!("app/{PLAN_FILE}"), PLAN);
        machine = machine.with("app/old", "text").with_git().with("elsewhere", "dirty");
        machine.project.push("app");
        let script = r#"mkdir -p new/deep; touch 'new/deep/a b' é '*' ./-x 'q"\'; mv old renamed
            printf '%s\r\n' '# mine' '' ./old app/renamed 'new/deep/a b' é '*' -x 'q"\' > "$WGM_OWNERSHIP_MANIFEST""#;
        machine.run("1 --commit", script).ends("max-iterations", 0);
        let expected = r#"A|app/*|A|app/-x|A|app/new/deep/a b|D|app/old|A|app/q"\|A|app/renamed|A|app/é|"#;
        assert_eq!(last_change(&machine), expected);
        assert_eq!(machine.sh("git status --short"), "?? ../elsewhere\n");
    });
}

#[test]
fn a_fault_of_ownership_fails_the_iteration_and_the_next_can_mend_it() {
    each_place(|machine| {
        let machine = machine.with("old", "text").with_git();
        let script = format!(
            "{OWN}; {KEEP_PROMPT}; case $WGM_ITER in
            1) mkdir d; touch d/a; mv old new;;
            2) own d;;
            3) own d/a new;;
            4) own old;;
            esac"
        );
        let ran = machine.run("4 --commit --max-consecutive-failures 0", &script);
        ran.ends("max-iterations", 0).says("ownership manifest is missing").says("d is a directory");
        assert_eq!(machine.ledger("result"), ["fail", "fail", "fail", "ok"]);
        assert_has(&machine.prompt(2), &["undeclared: d/a, new, old"]);
        assert_has(&machine.prompt(4), &["absent from its ownership manifest: old\n"]);
        assert_eq!((machine.commits(), &*last_change(&machine)), (vec![4], "A|d/a|A|new|D|old|"));
    });
}

#[test]
fn an_ownership_fault_refuses_a_claim_and_is_exit_1() {
    let machine = Machine::host().with_gate("true").with_git();
    machine.run("1 --commit", &format!("{CLOSE_TASKS}; {CLAIM}")).ends("max-iterations", 1);
}

#[test]
fn a_red_gate_commits_nothing_and_what_was_declared_stays_declared() {
    let machine = Machine::host().with_gate("test $WGM_ITER = 2").with_git();
    machine.run("2 --commit", &format!("{OWN}; touch file-$WGM_ITER; own file-$WGM_ITER")).exits(0);
    assert_eq!((machine.commits(), &*last_change(&machine)), (vec![2], "A|file-1|A|file-2|"));
}

#[test]
fn files_that_gates_write_never_block_and_are_named_at_the_end() {
    each_place(|machine| {
        let machine =
            machine.with_gate("echo $WGM_ITER | tee coverage > gate.log").with(".gitignore", "*.log").with_git();
        let ran = machine.run("2 --commit", &format!("{OWN}; {PROGRESS}; own {PLAN_FILE}"));
        ran.ends("max-iterations", 0).says("Left uncommitted: coverage\n");
        assert_eq!((machine.commits(), &*machine.sh("git status --short")), (vec![1, 2], "?? coverage\n"));
    });
}

#[test]
fn an_agent_that_commits_by_itself_skips_no_check() {
    each_place(|machine| {
        let machine = machine.with_gate("test $WGM_ITER != 1").with_git();
        let script = "touch file-$WGM_ITER; git add -A && git commit -qm mine";
        let ran = machine.run("2 --commit --max-retries 0", script);
        ran.ends("max-iterations", 1).says("Project gate failed").says("undeclared: file-1, file-2");
        assert_eq!(machine.commits(), [0; 0]);
    });
}

#[test]
fn the_users_hooks_run_only_with_the_sandbox_off() {
    each_place(|machine| {
        let machine = machine.with_git().with(".git/hooks/pre-commit", "#!/bin/sh\ntouch ../hook-ran");
        machine.run("1 --commit", &work()).exits(0);
        assert_eq!((machine.commits(), machine.exists("../hook-ran")), (vec![1], machine.engine.is_none()));
    });
}

#[test]
fn checkpoints_commit_every_nth_iteration_and_the_last() {
    for (flags, last) in [("5", ":"), ("0", "touch STOP"), ("--cost-cmd 'echo 1' --max-cost 5", ":")] {
        let machine = Machine::host().with_git();
        let script =
            format!("{OWN}; touch $WGM_ITER; own $WGM_ITER {PLAN_FILE}; {PROGRESS}; [ $WGM_ITER != 5 ] || {last}");
        machine.run(&format!("{flags} --checkpoint-interval 2"), &script).exits(0);
        assert_eq!((machine.commits(), &*machine.sh("git status --short")), (vec![2, 4, 5], ""));
    }
}

#[test]
fn a_checkpoint_run_that_ends_on_a_failure_says_what_is_left() {
    let machine = Machine::host().with_gate("test $WGM_ITER != 5").with_git();
    let ran = machine.run("5 --checkpoint-interval 3", &work());
    ran.ends("max-iterations", 1).says(&format!("Left uncommitted: {PLAN_FILE}, file-4, file-5\n"));
    assert_eq!(machine.commits(), [3]);
}

#[test]
fn repositories_as_people_have_them_take_commits() {
    for set_up in [
        "git checkout -q --detach",
        "mv ../project ../main; git -C ../main worktree add -q ../project",
        "mv ../project ../main; git clone -q --depth 1 file://$(dirname $PWD)/main ../project",
        "git config core.autocrlf true; git config status.showUntrackedFiles no; git update-index --split-index",
        "echo .wgm > .gitignore; git add .; git commit -qm ignore",
        "rm -rf .git; git init -q; mkdir .wgm; mv *.md .wgm",
    ] {
        let machine = Machine::host().with_git();
        machine.sh(set_up);
        let script = format!("{OWN}; {PROGRESS}; echo text > file-$WGM_ITER; own file-$WGM_ITER {PLAN_FILE}");
        machine.run("2 --commit", &script).ends("max-iterations", 0);
        assert_eq!(machine.commits(), [1, 2], "{set_up}");
        assert_eq!(machine.sh("git status --short -uall -- ':!.wgm'"), "", "{set_up}");
    }
}

#[test]
fn an_agent_that_cleans_away_wgms_folder_can_still_write_its_next_manifest() {
    let machine = Machine::host().with_git();
    let script = format!("if [ $WGM_ITER = 1 ]; then git clean -fdxq; else {}; fi", work());
    machine.run("2 --commit --metrics off --max-retries 0", &script).exits(0);
    assert_eq!(machine.commits(), [2]);
}
