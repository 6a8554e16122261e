//! `--cleanup`.

use super::{lane, own_file};
use crate::harness::Machine;

fn project() -> Machine {
    let machine = Machine::host().with(".gitignore", ".wgm/\nout/\n*.log\nnode_modules/\n.env\n").with_git();
    let machine = machine.with(".wgm/AGENTS.md", "known\n").with(".wgm/specs/same.md", "same\n");
    machine.with(".wgm/scenarios/one.yaml", "steps: [run: 'true']").with(".env", "KEY=1")
}

#[test]
fn a_lanes_notes_and_ignored_output_outlast_its_worktree() {
    let work = "touch code; mkdir -p out/deep node_modules/x; echo rows > out/deep/data; echo said > 'a run.log'
        touch node_modules/x/index.js; ln -s ~ out/link; git init -q out/clone
        echo found > .wgm/notes.md; echo learnt >> .wgm/AGENTS.md; echo lesson >> .wgm/memories.md";
    for folder in [".wgm/worktrees", "trees", "../trees"] {
        let machine = project();
        let ran = machine.run(&format!("swarm 1 -n 1 --cleanup --worktree-dir {folder}"), &lane(work));
        ran.exits(0).says("The notes and ignored files of wgm/swarm/1 are in");
        assert_eq!(machine.sh(&format!("ls {folder}; git status --porcelain")), "wgm-swarm-1.kept\n");
        let kept = |script: &str| machine.sh(&format!("cd {folder}/wgm-swarm-1.kept; {script}"));
        assert_eq!(
            kept("find . -name .git -prune -print -o ! -type d -print | sort"),
            "./.wgm/AGENTS.md\n./.wgm/notes.md\n./.wgm/scores.md\n./a run.log\n./out/clone/.git\n./out/deep/data\n./out/link\n"
        );
        assert_eq!(kept("cat .wgm/AGENTS.md .wgm/notes.md out/deep/data"), "known\nlearnt\nfound\nrows\n");
    }
}

#[test]
fn a_later_swarm_overwrites_nothing_that_was_kept() {
    let machine = project();
    for word in ["first", "second"] {
        machine.run("swarm 1 -n 1 --cleanup", &lane(&format!("touch code; echo {word} > run.log"))).exits(0);
        machine.sh("git branch -qD wgm/swarm/1");
    }
    assert_eq!(machine.sh("cd .wgm/worktrees; cat wgm-swarm-1.kept{,-2}/run.log"), "first\nsecond\n");
}

#[test]
fn a_lane_that_has_committed_everything_leaves_no_folder() {
    let machine = Machine::host().with_git().with(".wgm/memories.md", "known\n");
    machine.run("swarm 1 -n 1 --cleanup", &own_file()).exits(0).never_says("notes and ignored files");
    assert_eq!(machine.sh("ls -A .wgm/worktrees"), "");
}
