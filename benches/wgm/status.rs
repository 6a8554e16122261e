//! `wgm status` over 50 projects, one of which has 100,000 events in its journal.

use std::io::Write;

use crate::harness::{ANSWER_PROBE, Machine, PROGRESS};
use crate::measure::{median, milliseconds, report};

const PROJECTS: usize = 50;
const EVENTS: usize = 100_000;

pub fn run() {
    let machine = Machine::host()
        .with("agent", format!("#!/bin/bash\n{ANSWER_PROBE}\n{PROGRESS}"))
        .with("wgm.yml", "gates: ['true']\nlimits: {max_cost: 100}");
    machine.sh(&format!(
        "for number in $(seq {PROJECTS}); do
             cp -r . ../p$number
             wgm start ../p$number -- 3 --agent ./agent --cost-cmd 'echo 1' && wgm logs -f p$number
         done"
    ));
    println!("The longest journal holds {} events.", lengthen(&machine, "p1-"));
    let status = machine.wgm("status");
    assert_eq!(status.exits(0).stdout.matches("3/100").count(), PROJECTS, "{}", status.stdout);
    for arguments in ["status", "status --json", "status p1"] {
        let once = |_| milliseconds(|| assert_eq!(machine.wgm(arguments).code, 0));
        report(&format!("wgm {arguments}"), median((0..21).map(once)), "ms", 50.0);
    }
}

/// Repeats a real run's iterations, between its start and its end.
fn lengthen(machine: &Machine, store: &str) -> usize {
    let mut stores = machine.state().join("projects").read_dir().unwrap().flatten();
    let store = stores.find(|entry| entry.file_name().to_string_lossy().starts_with(store)).unwrap();
    let path = store.path().join("runs/1.jsonl");
    let text = machine.read(&path);
    let lines: Vec<_> = text.lines().collect();
    let first = lines.iter().position(|line| line.contains("iteration_started")).unwrap();
    let (iterations, last) = (&lines[first..lines.len() - 1], &lines[lines.len() - 1..]);
    let repeated = iterations.repeat(EVENTS.div_ceil(iterations.len()));
    let mut file = std::io::BufWriter::new(std::fs::File::create(path).unwrap());
    lines[..first].iter().chain(&repeated).chain(last).map(|line| writeln!(file, "{line}").unwrap()).count()
}
