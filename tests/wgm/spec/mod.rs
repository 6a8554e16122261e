//! Loop specs, from the file to the outcome.

mod commands;
mod guards;
mod runs;
mod validation;

use crate::harness::{Engine, Machine};

const RUN: &str = "run x.loop.yaml";
const UNIT: &str = "evaluators: [{uses: command, as: unit, options: {command: bash tests/a_test.sh}}]";
const FIX: &str = "echo 42 > answer";

/// A project whose one test fails until [`FIX`] has run, and a spec with these lines.
fn project(engine: Option<&'static Engine>, lines: &str) -> Machine {
    Machine::new(engine)
        .with("x.loop.yaml", format!("name: x\nrequirements: Find the answer.\ndriver: {{uses: mock}}\n{lines}\n"))
        .with("answer", "0\n")
        .with("tests/a_test.sh", "grep -qx 42 answer || { echo wrong answer: $(cat answer); exit 1; }\n")
}
