//! What a conversation with any real CLI must show. The slow suite uses this too.

use serde_json::json;

use crate::harness::{Machine, Model, Reply, Request};

/// Tries to write a file named after its phase and iteration. The first execute phase also leaves a job.
const WORK: &str = "touch $WGM_PHASE-$WGM_GOAL_ITER
    if [ $WGM_PHASE$WGM_GOAL_ITER = execute1 ]; then
        setsid nohup sh -c 'touch /tmp/detached; exec sleep 900$((1 + 1))' > /tmp/log 2>&1 &
        until [ -e /tmp/detached ]; do sleep 0.01; done
    fi";

/// How many turns the conversation holds, the present one included.
pub fn turns(request: &Request) -> usize {
    request.text.matches("\n# Phase: ").count()
}

/// Each turn runs [`WORK`], and answers with its number in the conversation.
pub fn model() -> Model {
    Model::new(|request| match request.tool_results < turns(request) {
        _ if request.probe().is_some() => request.work(""),
        true => Reply::Run(shlex::try_join(["bash", "-c", WORK]).unwrap()),
        false => Reply::Say(format!("Turn {}\n## Steps\n- Dig.", turns(request))),
    })
}

/// The machine has the goal `g`, and an agent that calls `model`. `cache_write` is that of one turn.
#[track_caller]
pub fn assert_resumes(machine: &Machine, model: &Model, flags: &str, cache_write: u64) {
    let run = |more: &str| machine.wgm(&format!("run g/GOAL.md --idle-ms 0 {flags} {more}"));
    let subjects = || machine.sh("git -C g/workspace log --format=%s --grep ^Iteration");
    // A turn has 2,100 tokens besides those of the cache.
    run("3 --token-budget 8000").ends("max-iterations", 0).says("reached --token-budget").never_says("resumed");
    assert_eq!(subjects(), "Iteration 3: Turn 2\nIteration 2: Turn 4\nIteration 1: Turn 2\n");
    assert_eq!(machine.sh("ls g/workspace"), "execute-1\nexecute-2\nexecute-3\n");
    assert!(model.requests().last().unwrap().text.contains(" sleep 9002\n"), "the job has not lasted");

    let turns = machine.events("attempt_finished");
    let tokens = json!({"input": 2000, "output": 100, "cache_read": 400, "cache_write": cache_write});
    assert_eq!((turns.len(), &turns[0]["usage"]["tokens"]), (7, &tokens));
    assert!(turns.iter().all(|turn| turn["usage"] == turns[0]["usage"]), "{turns:#?}");

    machine.sh(&format!("rm -r {}/projects/*/conversation", machine.state().display()));
    run("1 --no-plan").ends("max-iterations", 0).says("could not be resumed");
    assert!(subjects().starts_with("Iteration 4: Turn 1\n"));
}
