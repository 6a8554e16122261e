//! Open-ended goals, conversations, and the container that lasts.

mod conversations;
mod folders;
mod lifetime;
mod phases;
mod resuming;

use crate::harness::{Engine, Machine, first_engine};

const RUN: &str = "run g/GOAL.md --idle-ms 0";

/// Lines for an agent's script. Each keeps to the manual's form.
const SAY_PLAN: &str = r###"printf '%s\n' "# Plan: iteration $WGM_GOAL_ITER" '## Hypothesis' '## Steps' '1. Dig.' '## Success criteria' '## Risks and mitigations' '## Fallback'"###;
const WRITE_STATE: &str = r###"printf '%s\n' "# State: iteration $WGM_GOAL_ITER" '## What we know' "fact $WGM_GOAL_ITER" '## What we have tried' '## Open questions' '## Active jobs' '## Next actions' '- Dig.' '## Compacted history' > "$WGM_STATE_FILE.new"; mv "$WGM_STATE_FILE.new" "$WGM_STATE_FILE""###;

/// With the goal `g`.
fn goal(engine: Option<&'static Engine>) -> Machine {
    let machine = Machine::new(engine);
    machine.wgm("init --goal g").exits(0);
    machine.with("g/GOAL.md", "Find the treasure.\n")
}

/// With the sandbox off, and then in it.
fn each_place(test: impl Fn(Machine)) {
    [None, first_engine()].into_iter().map(goal).for_each(test);
}

/// A well-behaved agent that also runs `plan` or `execute`, by the phase.
fn agent(plan: &str, execute: &str) -> String {
    let [plan, execute] = [format!("{SAY_PLAN}\n{plan}"), format!("{WRITE_STATE}\n{execute}")].map(|it| it + "\ntrue");
    format!("if [ $WGM_PHASE = plan ]; then {plan}; else {execute}; fi")
}

/// Writes the file `name` into the workspace, and waits until the test has removed it.
fn wait_at(name: &str) -> String {
    format!("touch {name}; while test -e {name}; do sleep 0.02; done")
}

/// Waits for [`wait_at`], does `meanwhile`, and lets the agent go on.
fn at(machine: &Machine, name: &str, meanwhile: impl FnOnce()) {
    let path = format!("g/workspace/{name}");
    machine.wait_for_file(&path);
    meanwhile();
    std::fs::remove_file(machine.project.join(path)).unwrap();
}

fn subjects(machine: &Machine) -> Vec<String> {
    machine.sh("git -C g/workspace log --reverse --format=%s").lines().map(str::to_owned).collect()
}
