//! What a Markdown plan's claim of done must show, and how a run ends when it cannot.

mod blocked;
mod evidence;
mod stalls;
mod validations;

use serde_json::Value;

use crate::harness::Machine;

const PLAN_FILE: &str = "IMPLEMENTATION_PLAN.md";

/// A plan of pending tasks, from T1, each with this `validation:` field unless it is empty.
fn plan(validations: &[&str]) -> String {
    let task = |(number, validation): (usize, &&str)| {
        let field = if validation.is_empty() { String::new() } else { format!("- **validation:** {validation}\n") };
        format!("\n### T{number} Step {number}\n{field}- **status:** pending\n")
    };
    format!("# Plan\n{}", (1..).zip(validations).map(task).collect::<String>())
}

/// With that plan, and a gate that always passes.
fn project(machine: Machine, validations: &[&str]) -> Machine {
    machine.with(PLAN_FILE, plan(validations)).with("wgm.yml", "gates: ['true']")
}

fn report(machine: &Machine) -> Value {
    serde_json::from_str(&machine.wgm("report --json").exits(0).stdout).unwrap()
}
