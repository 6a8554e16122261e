//! Agent CLIs in the sandbox: the real Claude Code and Codex, and stand-ins where those would add nothing.

mod builds;
mod failures;
mod logins;
mod mock;
mod proof;
mod spending;

use serde_json::{Value, json};

use crate::harness::{ANSWER_PROBE, KEY, Machine, Model, Running, first_engine, wait_until};

/// Flags for a stand-in, given in full so that the project's own script is the program.
const CLAUDE: &str = "-- ./claude -p --output-format stream-json";
const OPENCODE: &str = "-- ./opencode run --format json";

fn real(name: &str, model: &Model) -> Machine {
    Machine::new(first_engine()).with_agent(name, model)
}

/// A script in the project that wgm takes for that CLI. The probe costs nothing, or with opencode 0.01.
fn stand_in(machine: Machine, name: &str, script: &str) -> Machine {
    let answer = if name == "claude" { result("Written.", 0.0) } else { step(0.01, "stop") };
    let probe = ANSWER_PROBE.replace("exit", &format!("{answer}\nexit"));
    machine.with(name, format!("#!/bin/bash\n{probe}\n{script}\n"))
}

/// A sandbox with an invented key, for a stand-in, which calls no model.
fn keyed() -> Machine {
    Machine::new(first_engine()).with_var("ANTHROPIC_API_KEY", KEY)
}

/// A line of a script that prints this event.
fn print(event: &Value) -> String {
    format!("printf '%s\\n' {}", shlex::try_quote(&event.to_string()).unwrap())
}

/// Claude Code's last event.
fn result(text: &str, cost: f64) -> String {
    print(&json!({"type": "result", "is_error": false, "result": text, "total_cost_usd": cost}))
}

/// An event of opencode's.
fn step(cost: f64, reason: &str) -> String {
    let part = json!({"reason": reason, "cost": cost, "tokens": {"input": 100, "output": 10}});
    print(&json!({"type": "step_finish", "part": part}))
}

/// Waits until the journals under the machine's home hold so many events of this kind. The run must still be going.
#[track_caller]
fn wait_for_events(machine: &Machine, running: &mut Running, kind: &str, times: usize) {
    let script = format!("cat {}/projects/*/runs/* || true", machine.state().display());
    wait_until(kind, || running.has_ended() || machine.sh(&script).matches(kind).count() >= times);
    assert!(!running.has_ended(), "the run ended before {kind}");
}
