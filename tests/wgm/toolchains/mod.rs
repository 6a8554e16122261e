//! Toolchains, dependencies and `wgm init`. Each layer is built once, on the first engine, from the real registries.

mod dependencies;
mod devcontainer;
mod init;
mod languages;

use std::sync::{Mutex, PoisonError};

use crate::harness::{Machine, first_engine};

pub fn project(files: &[(&str, &str)]) -> Machine {
    files.iter().fold(Machine::new(first_engine()).with_registries(), |machine, (path, text)| machine.with(path, text))
}

/// Machines share the engine but not wgm's build locks, so two of them would build a common layer twice.
fn one_at_a_time<T>(build: impl FnOnce() -> T) -> T {
    static BUILDING: Mutex<()> = Mutex::new(());
    let _building = BUILDING.lock().unwrap_or_else(PoisonError::into_inner);
    build()
}

/// Builds the project's layers, and installs nothing.
pub fn with_layers(machine: Machine) -> Machine {
    one_at_a_time(|| machine.run("grill", "echo none").exits(0).code);
    machine
}
