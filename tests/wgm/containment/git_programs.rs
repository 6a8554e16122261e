//! Programs that the user's git settings name, and that load code which an agent can edit.

use std::path::Path;

use crate::harness::{CLAIM, Machine, first_engine};

/// The versions that `scripts/git` installs. They differ in how a configured hook can be switched off.
const GIT_VERSIONS: [&str; 2] = ["2.54", "2.56"];
const EVENTS: &str = "post-merge post-checkout post-index-change reference-transaction pre-commit post-commit";
/// An agent that makes `helper.sh` leave a mark when it is run on the host.
const EDITS_THE_HELPER: &str = r#"echo 'touch ~/ran' > helper.sh; touch new-${PWD##*-}; git status --porcelain | cut -c4- > "$WGM_OWNERSHIP_MANIFEST""#;

/// No mount guards `helper.sh`, since the settings name only `entry.sh`.
fn project(machine: Machine) -> Machine {
    let entry = format!("#!/bin/sh\n. {}/helper.sh\n", machine.project.display());
    machine.with("entry.sh", entry).with("helper.sh", "").with("tasks", "one\ntwo\n").with_git()
}

fn with_git_version(machine: Machine, version: &str) -> Machine {
    let git = Path::new("/var/tmp/wgm-test-git").join(version).join("bin/git");
    assert!(git.exists(), "This test needs git {version}. Run scripts/test, or first: scripts/git");
    machine.sh(&format!("ln -sf {} ../bin/git; git version | grep -F {version}", git.display()));
    machine
}

/// `scope` is an option of `git config`.
fn add_hook(machine: &Machine, scope: &str, name: &str) {
    machine.sh(&format!(
        "git config {scope} hook.{name}.command $PWD/entry.sh; git config {scope} hook.{name}.enabled true
        for event in {EVENTS}; do git config {scope} --add hook.{name}.event $event; done"
    ));
}

/// Also shows that the user's own git would have run the agent's code.
#[track_caller]
fn assert_ran_nothing(machine: &Machine, control: &str) {
    assert!(!machine.exists("../home/ran"));
    machine.sh(control);
    assert!(machine.exists("../home/ran"));
}

#[test]
fn a_swarm_runs_no_hook_that_is_defined_in_settings() {
    for version in GIT_VERSIONS {
        let machine = with_git_version(project(Machine::new(first_engine())), version);
        add_hook(&machine, "--local", "lint");
        add_hook(&machine, "--global", "odd=name.x");
        let ran = machine.run("swarm --tasks tasks --merge --cleanup", &format!("{EDITS_THE_HELPER}; {CLAIM}"));
        ran.exits(0).says(", merged");
        assert_ran_nothing(&machine, "git branch control");
    }
}

#[test]
fn neither_a_commit_nor_a_lanes_checkout_runs_one() {
    for version in GIT_VERSIONS {
        let machine = with_git_version(project(Machine::new(first_engine())), version);
        add_hook(&machine, "--local", "lint");
        machine.run("build 1 --commit", EDITS_THE_HELPER).exits(0);
        assert_eq!(machine.sh("git show HEAD:helper.sh"), "touch ~/ran\n");

        add_hook(&machine, "--file ../lanes.config", "in-lanes");
        machine.sh("git config 'includeIf.onbranch:wgm/**.path' $PWD/../lanes.config");
        machine.run("swarm 1 -n 1 --cleanup", EDITS_THE_HELPER).exits(0);
        assert_ran_nothing(&machine, "git branch control");
    }
}

#[test]
fn with_the_sandbox_off_a_commit_runs_the_hooks_folder_alone() {
    for version in GIT_VERSIONS {
        let machine = with_git_version(project(Machine::host()), version);
        add_hook(&machine, "--local", "lint");
        machine.write(".git/hooks/pre-commit", "#!/bin/sh\ntouch ~/from-the-folder\n");
        let agent = r#"echo 'touch ~/ran' > helper.sh; echo helper.sh > "$WGM_OWNERSHIP_MANIFEST""#;
        machine.run("build 1 --commit", agent).exits(0);
        assert!(machine.exists("../home/from-the-folder"));
        assert_ran_nothing(&machine, "git branch control");
    }
}

#[test]
fn a_program_in_the_project_signs_no_commit() {
    for setting in ["gpg.program $PWD/entry.sh", "gpg.ssh.defaultKeyCommand 'sh ~/../project/entry.sh'"] {
        let machine = project(Machine::new(first_engine()));
        machine.sh(&format!("git config commit.gpgSign true; git config {setting}"));
        for command in ["build 1 --commit", "swarm -n 1 --merge"] {
            machine.run(command, EDITS_THE_HELPER).exits(2).says("runs a program inside the project");
        }
        machine.sh("git config commit.gpgSign false");
        machine.run("build 1 --commit", EDITS_THE_HELPER).exits(0);
    }
}

#[test]
fn a_merge_runs_no_driver_and_no_filter_that_an_earlier_lane_has_edited() {
    let agent = |work: &str| format!("{work}; {EDITS_THE_HELPER}; {CLAIM}");
    let machine = project(Machine::host().with("shared", "0\n"));
    machine.sh("echo 'shared merge=mine' > .git/info/attributes; git config merge.mine.driver $PWD/entry.sh");
    machine.run("swarm --tasks tasks --merge", &agent("pwd > shared")).exits(1).says("it conflicts in shared");
    assert_ran_nothing(&machine, "git merge -q --no-edit wgm/swarm/2");

    let machine = project(Machine::host());
    let filter = r#"sh "$(git rev-parse --show-toplevel)/helper.sh"; cat"#;
    machine.sh(&format!("echo 'new-* filter=mine' > .git/info/attributes; git config filter.mine.smudge '{filter}'"));
    machine.run("swarm --tasks tasks --merge", &agent("true")).exits(0);
    assert_ran_nothing(&machine, "rm new-1; git checkout -q new-1");
}
