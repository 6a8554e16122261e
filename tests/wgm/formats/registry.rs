//! The registry of projects, with the command that `wgm start` saved.

use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use super::Case;
use crate::harness::{ANSWER_PROBE, Machine, PLAN, PROGRESS};

/// The registry knows a folder by its inode and its birth time, which no archive can restore.
fn point_at_restored_folder(machine: &Machine) {
    let path = machine.state().join("registry.json");
    let mut registry: Value = serde_json::from_str(&machine.read(&path)).unwrap();
    let folder = machine.project.metadata().unwrap();
    let entry = &mut registry["projects"]["project"];
    entry["inode"] = json!(folder.ino());
    entry["born"] = json!(folder.created().ok());
    machine.write(path, registry.to_string());
}

#[test]
fn a_background_run_is_listed_and_restarts_with_its_arguments() {
    Case::on_host("registry").check(
        |machine| {
            machine.write("IMPLEMENTATION_PLAN.md", PLAN);
            machine.write("agent", format!("#!/bin/bash\n{ANSWER_PROBE}\n{PROGRESS}\n"));
            machine.wgm("start -- build 2 --agent ./agent --cost-cmd 'echo 1' --max-cost 9").exits(0);
            machine.wgm("logs -f").says("outcome: max-iterations");
        },
        |machine| {
            point_at_restored_folder(machine);
            machine.wgm("list").exits(0).says("project");
            machine.wgm("status .").exits(0).says("max-iterations").says("--max-cost 9");
            machine.wgm("restart").exits(0);
            machine.wgm("logs -f").says("outcome: max-iterations");
            assert_eq!(machine.ledger("iter"), ["1", "2", "1", "2"]);
        },
    );
}
