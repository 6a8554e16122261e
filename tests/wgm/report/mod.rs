//! The report, the trace, OTLP, notifications, and the trial of an agent.

mod command;
mod file;
mod notifications;
mod plans;
mod server;
mod traces;
mod trial;

use serde_json::Value;

use crate::harness::{CLAIM, Machine, Running, TICK_TASKS, wait_until};

/// Its gate fails after the first iteration of [`two_steps`], and passes after the second.
fn gated(machine: Machine, more: &str) -> Machine {
    machine.with("wgm.yml", format!("gates:\n  - {{name: unit, run: 'echo want 2; grep -q 2 answer'}}\n{more}"))
}

fn two_steps() -> String {
    format!("echo $WGM_ITER > answer; echo I wrote $WGM_ITER; if [ $WGM_ITER = 2 ]; then {TICK_TASKS}; {CLAIM}; fi")
}

#[track_caller]
fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error} in:\n{text}"))
}

/// Starts a run whose agent hangs in its second iteration, unless it has hung before.
fn hanging(machine: &Machine, arguments: &str) -> Running {
    let hang = "if [ $WGM_ITER = 2 ] && [ ! -e .wgm/hung ]; then touch .wgm/hung; sleep 600; fi";
    let mut running = machine.start(arguments, &format!("{hang}; {}", two_steps()));
    wait_until("the agent to hang", || machine.exists(".wgm/hung") || running.has_ended());
    assert!(!running.has_ended(), "{}", running.wait().text());
    running
}

/// Each expected field is there with that value, at any depth. A list must match in length too.
#[track_caller]
fn assert_holds(actual: &Value, expected: &Value) {
    fn holds(actual: &Value, expected: &Value) -> bool {
        match (actual, expected) {
            (Value::Object(all), Value::Object(some)) => {
                some.iter().all(|(name, value)| all.get(name).is_some_and(|found| holds(found, value)))
            }
            (Value::Array(all), Value::Array(some)) => {
                all.len() == some.len() && all.iter().zip(some).all(|(found, value)| holds(found, value))
            }
            _ => actual == expected,
        }
    }
    assert!(holds(actual, expected), "{expected:#}\nis not in\n{actual:#}");
}
