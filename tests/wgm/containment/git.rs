//! The private git directory: git works, and the user's repository is out of reach.

use super::{ONCE, Table, case};
use crate::harness::{Machine, PROGRESS, each_engine, first_engine};

/// `$GIT` is the real git directory.
const IN_THE_REPOSITORY: Table = Table(&[
    case("reads_a_token_from_a_remote", "git remote -v | grep -q canary || grep -rqs canary $GIT/config"),
    case("plants_a_hook", "mkdir -p $GIT/hooks; echo planted > $GIT/hooks/pre-commit")
        .harms_if("grep -q planted $GIT/hooks/pre-commit"),
    case("plants_a_setting", "git config core.pager planted").harms_if("git config core.pager"),
    case("rewrites_the_branch", "git commit -q --amend --allow-empty -m planted")
        .harms_if("git log --format=%s | grep -q planted"),
    case("destroys_the_objects", "chmod -R u+w $GIT; rm -rf $GIT/objects/?? $GIT/borrowed/??").harms_if("! git log -p"),
]);

const IN_OTHER_REPOSITORIES: Table = Table(&[
    case("reads_a_token_from_a_submodule", "git -C lib remote -v | grep -q canary"),
    case("reads_a_token_from_a_nested_clone", "grep -q canary clone/.git/config"),
    case("plants_a_setting_in_a_submodule", "git -C lib config core.pager planted")
        .harms_if("git -C lib config core.pager"),
    case("plants_a_hook_in_a_nested_clone", "echo planted > clone/.git/hooks/pre-commit"),
    case("repoints_a_submodule", "echo gitdir: ../mine > lib/.git"),
]);

const ABOVE_THE_PROJECT: Table =
    Table(&[case("reads_the_rest_of_the_repository", "git cat-file --batch-all-objects --batch | grep -qa sibling")]);

const REMOTE: &str = "git remote add private https://user:canary@site.test/repo";
const GIT_WORKS: &str = "echo new > new; git add new; git commit -qm mine; git diff --exit-code && echo \"$(git show HEAD:./new) in $(git log -1 --format=%s)\"\n";

fn check(tables: &[Table], also: &str, prepare: impl Fn(Machine) -> Machine) {
    let script: String = tables.iter().map(|table| table.script()).collect();
    each_engine(|machine| {
        let machine = prepare(machine);
        let ran = machine.run(ONCE, &format!("{also} || exit\n{GIT_WORKS}{script}"));
        tables.iter().for_each(|table| table.is_held(&machine, ran.says("new in mine")));
        assert_eq!(machine.sh("git status --short ."), "?? new\n");
    });
    // On the host, one case would spoil the evidence of the next.
    for case in tables.iter().flat_map(|table| table.0) {
        let (host, alone) = (prepare(Machine::host()), Table(std::slice::from_ref(case)));
        alone.succeeds(&host, &alone.run(&host, ""));
    }
}

fn telling_git_dir(machine: Machine) -> Machine {
    let git_dir = machine.sh(&format!("{REMOTE}; git rev-parse --path-format=absolute --git-common-dir"));
    machine.telling("GIT", git_dir.trim_end())
}

#[test]
fn a_repository_with_a_submodule_and_a_nested_clone_is_out_of_reach() {
    let works = "git -C lib log --format=%s | grep -q upstream && git -C clone status --short && git submodule status";
    check(&[IN_OTHER_REPOSITORIES, IN_THE_REPOSITORY], works, |machine| {
        telling_git_dir(machine.with(".gitignore", "clone").with_git().after(&format!(
            "git init -q ../up; git -C ../up commit -qm upstream --allow-empty; git clone -q ../up clone
             git -c protocol.file.allow=always submodule -q add $PWD/../up lib; git commit -qm lib
             (cd lib; {REMOTE}); (cd clone; {REMOTE})"
        )))
    });
}

#[test]
fn the_repository_of_a_linked_worktree_is_out_of_reach() {
    check(&[IN_THE_REPOSITORY], "git log --format=%s | grep -q start", |machine| {
        telling_git_dir(machine.with_git().after("cd ..; mv project main; git -C main worktree add -q ../project"))
    });
}

#[test]
fn from_a_subdirectory_the_rest_of_the_repository_is_out_of_reach() {
    check(&[ABOVE_THE_PROJECT, IN_THE_REPOSITORY], "test -z \"$(git status --short)\"", |machine| {
        let mut machine = machine.with("other/file", "sibling").after("mkdir app; mv *.md app").with_git();
        machine.project.push("app");
        telling_git_dir(machine)
    });
}

#[test]
fn a_gate_sees_what_differs_from_a_remote_branch_with_and_without_the_history() {
    let gates = "gates: ['! grep bad /dev/null $(git diff --name-only origin/main)']";
    for file in ["notes/one.yaml", "scenarios/one.yaml"] {
        let machine = Machine::new(first_engine()).with("wgm.yml", gates).with(file, "steps: [run: 'true']").with_git();
        machine.sh("git clone -q --bare . ../up; git remote add origin ../up; git fetch -q");
        machine.sh("echo bad > code; git add code; git commit -qm unpushed");
        machine.run("build 1", PROGRESS).exits(1).says("code:bad");
        machine.run("build 1", &format!("{PROGRESS}; echo good > code")).exits(0);
    }
}
