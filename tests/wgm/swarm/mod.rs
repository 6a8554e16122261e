//! Many runs in one process: `wgm swarm` and batches.

mod batches;
mod cleanup;
mod contained;
mod finishing;
mod lanes;
mod limits;
mod merging;

use serde_json::Value;

use crate::harness::{CLAIM, Machine, PROGRESS, Ran};

/// Lines for an agent's script. This one sets `$lane` to the lane's number, and defines `declare_all`.
const PRELUDE: &str =
    r#"lane=${PWD##*-}; declare_all() { git status --porcelain -uall | cut -c4- > "$WGM_OWNERSHIP_MANIFEST"; }"#;

/// A lane that runs `work`, notes its progress and declares all that it has changed.
fn lane(work: &str) -> String {
    format!("{PRELUDE}\n{work}\n{PROGRESS}\ndeclare_all")
}

/// One that adds a line to a file of its own.
fn own_file() -> String {
    lane("echo $WGM_ITER >> file-$lane")
}

/// A lane that runs `work`, and claims to be done.
fn finishing(work: &str) -> String {
    format!("{}\n{CLAIM}", lane(work))
}

/// Runs until the file is there.
fn wait_for(path: &str) -> String {
    format!("until test -e {path}; do sleep 0.02; done")
}

fn json(ran: &Ran) -> Value {
    serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.text()))
}

/// One field of each lane in the summary.
fn column(ran: &Ran, field: &str) -> Value {
    json(ran)["lanes"].as_array().unwrap().iter().map(|lane| lane[field].clone()).collect()
}

fn branches(machine: &Machine) -> String {
    machine.sh("git for-each-ref --format='%(refname:short)' refs/heads | tr '\\n' ' '")
}
