//! Lanes on a real engine.

use std::collections::BTreeSet;

use rustix::process::Signal;

use super::{PRELUDE, column, finishing, lane};
use crate::harness::{CLAIM, Machine, PLAN, first_engine, wait_until};

const SCENARIO: &str = "name: canary\nsteps:\n  - run: echo holdout-canary\n";

#[test]
fn sixteen_lanes_commit_apart_on_one_image_and_lose_nothing_to_ctrl_c() {
    let machine = Machine::new(first_engine()).with("parents", "canary").with_git();
    let work = r#"if [ $WGM_ITER = 2 ]; then trap '' INT TERM; echo half > unfinished; sleep 600; fi
        for other in ../wgm-swarm-*/ ../../../ ../../../.git/ ../../../.git/objects/; do
            [ "$other" -ef . ] || { echo $lane > "$other/intruder"; cat "$other/parents"; } 2> /dev/null
        done > file-$lane"#;
    let running = machine.start("swarm -n 16 --cleanup --json", &lane(work));
    (1..=16).for_each(|lane| machine.wait_for_file(&format!(".wgm/worktrees/wgm-swarm-{lane}/unfinished")));
    let containers = machine.containers();
    let distinct =
        |field: &str| containers.iter().map(|it| it.pointer(field).unwrap().to_string()).collect::<BTreeSet<_>>().len();
    assert_eq!((distinct("/ImageID"), distinct("/Labels/wgm.owner")), (1, 16));

    running.signal(Signal::INT);
    let ran = running.wait();
    ran.exits(130);
    wait_until("the containers to stop", || machine.runs_nothing());
    // On a loaded machine wgm exits at its time limit, before the summary.
    assert!(
        ran.stdout.is_empty() || column(&ran, "outcome") == serde_json::json!(vec!["aborted"; 16]),
        "{}",
        ran.text()
    );
    for lane in 1..=16 {
        let changes = machine.sh(&format!("git diff --numstat main wgm/swarm/{lane}"));
        assert_eq!(changes, format!("0\t0\tfile-{lane}\n"));
        assert_eq!(machine.read(format!(".wgm/worktrees/wgm-swarm-{lane}/unfinished")), "half\n");
    }
    assert_eq!(machine.sh("find .. -name intruder; git status --porcelain; git rev-list --count main"), "1\n");
    assert_eq!(machine.read("IMPLEMENTATION_PLAN.md"), PLAN);
    // The next run removes the containers that there was no time for.
    machine.wgm("devcontainer run -- true").exits(0);
}

#[test]
fn secrets_stay_hidden_in_lanes_in_their_merges_and_in_the_parents_next_run() {
    let machine = Machine::new(first_engine()).with(".env", "KEY=env-canary").with("data/big", "rows").with_git();
    machine
        .sh("git rm -rq --cached .env data; printf '.env\\ndata\\n' > .gitignore; git add .; git commit -qm untrack");
    let gates = "gates: ['test $WGM_IN_DEVCONTAINER = 1 && ! grep -rq [-]canary .']";
    let machine = machine.with("scenarios/one.yaml", SCENARIO).with("wgm.yml", gates).with("../tasks", "one");
    let search = "{ grep -rh [-]canary . ; git cat-file --batch-all-objects --batch | grep -a [-]canary; } > found";
    let script = lane(&format!("{search}; cp data/big copied"));
    machine.run("swarm 1 -n 1 --mount data", &script).exits(2).says("Add :ro");
    machine
        .run("swarm 1 --tasks ../tasks --mount data:ro --merge", &format!("{script}; {CLAIM}"))
        .exits(0)
        .says(", merged");
    assert_eq!(machine.sh("cat found copied"), "rows");
    assert!(machine.read(".wgm/swarm-logs/wgm-swarm-1.log").contains("Holdout score"));
    machine.run("swarm 1 -n 1 --prefix other --worktree-dir trees", &lane("true")).exits(0);

    let copies = "cat .wgm/worktrees/wgm-swarm-1/scenarios/one.yaml trees/other-1/scenarios/one.yaml";
    assert_eq!(machine.sh(copies), SCENARIO.repeat(2));
    let script = format!("{PRELUDE}; {search}; find .wgm/worktrees trees/other-1 -mindepth 1 >> found");
    machine.run("build 1", &script).exits(0);
    assert_eq!(machine.read("found"), "");
}

#[test]
fn a_merges_gates_see_the_lanes_new_files_as_committed() {
    let gates = "gates: ['! grep bad /dev/null $(git diff --name-only main...HEAD)']";
    let machine = Machine::new(first_engine()).with("wgm.yml", gates).with("scenarios/one.yaml", SCENARIO).with_git();
    machine.write("../tasks", "one\ntwo\n");
    let script = finishing("[ $lane = 1 ] && echo bad > one || echo good > two");
    let ran = machine.run("swarm 1 --tasks ../tasks --merge --json", &script);
    assert_eq!(column(ran.exits(1).says("Project gate failed"), "merged"), serde_json::json!([false, true]));
}
