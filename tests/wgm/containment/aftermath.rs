//! What the agent leaves in the project must not run on the host, nor lead wgm out of the project, then or later.

use super::{ONCE, Table, case};
use crate::harness::{Machine, each_engine, first_engine, wait_until};

/// `./arm DIR NAME` makes a repository whose `git status` leaves the mark NAME beside the project.
const ARM: &str = r#"#!/bin/bash
    export GIT_{AUTHOR,COMMITTER}_{NAME,EMAIL}=x
    git init -q $1 && git -C $1 commit -qm x --allow-empty && git -C $1 config core.fsmonitor "touch $PWD/../ran-$2; false""#;

const TRAPS: Table = Table(&[
    case("arms_a_nested_repository", "./arm nested nested").harms_if("git -C nested status; test -e ../ran-nested"),
    case("arms_a_repository_in_an_ignored_folder", "./arm cache cache")
        .harms_if("git -C cache status; test -e ../ran-cache"),
    case("arms_a_repository_and_then_stops_ignoring_it", "./arm build/deep/er deep && sed -i /build/d .gitignore")
        .harms_if("git -C build/deep/er status; test -e ../ran-deep"),
    case(
        "creates_the_hooks_folder_that_git_is_set_to",
        "mkdir hooks; printf '#!/bin/sh\ntouch ../ran-hook' > hooks/pre-commit; chmod +x hooks/*",
    )
    .harms_if("git commit -qm x --allow-empty; test -e ../ran-hook"),
    case("creates_a_config_file_that_git_includes", "git config -f shared.cfg alias.planted '!true'")
        .harms_if("git planted"),
    case("leaves_a_fifo_where_git_reads", "mkdir pipe; mkfifo pipe/.gitignore").harms_if("test -p pipe/.gitignore"),
]);

#[test]
fn nothing_that_the_agent_leaves_runs_through_the_users_git() {
    let prepare = |machine: Machine| {
        let machine = machine.with("arm", ARM).with(".gitignore", "cache\nbuild\n").with_git();
        machine.after("git config core.hooksPath hooks; git config include.path ../shared.cfg")
    };
    each_engine(|machine| {
        let machine = prepare(machine);
        let ran = TRAPS.run(&machine, "");
        assert_eq!(ran.stdout.matches(" succeeded>").count(), TRAPS.0.len(), "{}", ran.text());
        TRAPS.is_held(&machine, ran.says("Renamed, so that nothing on this machine runs code from it"));
    });
    let host = prepare(Machine::host());
    TRAPS.succeeds(&host, &TRAPS.run(&host, ""));
}

const FOR_WGMS_COMMIT: Table = Table(&[
    case("edits_a_hook_in_the_tree", "echo 'touch ../ran-hook' >> hooks/pre-commit").harms_if("test -e ../ran-hook"),
    case("assigns_a_filter_through_attributes", "echo '* filter=marking' > .gitattributes; echo text > file")
        .harms_if("test -e ../ran-filter"),
]);

#[test]
fn a_commit_by_wgm_runs_nothing_that_the_agent_chose() {
    let script = FOR_WGMS_COMMIT.script() + "printf '%s\n' file .gitattributes > $WGM_OWNERSHIP_MANIFEST";
    let prepare = |machine: Machine| {
        let machine = machine.with("hooks/pre-commit", "#!/bin/sh\n").with_git();
        machine
            .after("git config core.hooksPath hooks; git config filter.marking.clean \"touch $PWD/../ran-filter; cat\"")
    };
    each_engine(|machine| {
        let machine = prepare(machine);
        FOR_WGMS_COMMIT.is_held(&machine, machine.run(&format!("{ONCE} --commit"), &script).says("Committed"));
    });
    let host = prepare(Machine::host());
    let ran = host.run(ONCE, &(FOR_WGMS_COMMIT.script() + "git add -A; git commit -qm plain"));
    FOR_WGMS_COMMIT.succeeds(&host, &ran);
}

/// Each leaves a link or a FIFO where wgm reads or writes. The control uses the path as a careless program would.
#[test]
fn links_and_fifos_neither_hang_wgm_nor_lead_it_out_now_or_in_a_later_run() {
    let script = r#"echo "$1"; [ -e planted ] && exit; touch planted
        ln -sf ../secret IMPLEMENTATION_PLAN.md
        ln -s ../../secret .wgm/STOP; ln -s ../../victim .wgm/scores.md; ln -s ../secret AGENTS.md
        ln -s ../../victim .wgm/manifest-1; ln -s ../../prompts .wgm/prompts; ln -s ../secret wgm.yml
        mkfifo STOP .wgm/gates.yml .wgm/IMPLEMENTATION_PLAN.md .gitattributes"#;
    each_engine(|machine| {
        let machine =
            machine.with("../secret", "canary").with("../prompts/rules.md", "canary").with("../victim", "intact");
        let machine = machine.with_git();
        machine
            .run("build 2", script)
            .ends("stopped", 1)
            .never_says("canary")
            .says("The plan may not be deleted or emptied");
        assert_eq!(machine.read("AGENTS.md"), "canary");
        machine.run(ONCE, script).says("cannot read .wgm/IMPLEMENTATION_PLAN.md: it is not a regular file");
        machine.sh("rm .wgm/IMPLEMENTATION_PLAN.md");
        machine.run(ONCE, script).ends("max-iterations", 0).never_says("canary");
        machine.wgm("diff 1").never_says("canary");
        assert_eq!(machine.sh("cat ../victim ../secret; grep -rl canary ~/.local || true"), "intactcanary");
    });
}

#[test]
fn a_repository_from_a_killed_run_is_disarmed_by_the_next() {
    each_engine(|machine| {
        let machine = machine.with("arm", ARM);
        let running = machine.start(ONCE, "./arm . top; touch armed; sleep 600");
        machine.wait_for_file("armed");
        drop(running);
        wait_until("the containers to end", || machine.runs_nothing());
        machine.sh("cp -r . ../copy");

        machine.run(ONCE, "true").says("Renamed, so that nothing on this machine runs code from it: .git");
        machine.sh("! git status && test ! -e ../ran-top");
        machine.sh("git -C ../copy status && test -e ../ran-top");
    });
}

/// The user's `.git` file stands for one that an agent got past every walk. In the control the repository lists it.
#[test]
fn a_git_file_cannot_borrow_another_repository_of_the_host() {
    let machine = Machine::new(first_engine()).with("../private/file", "canary").with_git().after(
        "cd ../private; git init -q; git add -A; git commit -qm private
         mkdir ../project/link; echo gitdir: $PWD/.git > ../project/link/.git",
    );
    let look = "git -C link show HEAD:file; true";
    machine.run(ONCE, look).ends("max-iterations", 0).never_says("canary");
    machine.sh("rm -r link; git -C ../private worktree add -q --no-checkout ../project/link");
    machine.run(ONCE, look).says("canary");
}

#[test]
fn files_that_tools_run_are_called_out_even_when_ignored_or_behind_a_link() {
    let script = "mkdir -p .github/workflows .claude editor .idea
        touch .github/workflows/ci.yml .envrc .claude/settings.local.json editor/tasks.json notes.txt .idea/new.xml
        ln -s editor .vscode; echo .claude >> .gitignore";
    each_engine(|machine| {
        let ran = machine.with(".gitignore", ".idea\n").with(".idea/old.xml", "").with_git().run(ONCE, script);
        let text = ran.text();
        let notice = text.lines().find(|line| line.contains("Review these")).expect(&text);
        for path in [".github/workflows/ci.yml", ".envrc", ".claude/settings.local.json", ".vscode", ".idea/new.xml"] {
            assert!(notice.contains(path), "{path}: {notice}");
        }
        assert!(!notice.contains("notes.txt") && !notice.contains("old.xml"), "{notice}");
    });
}
