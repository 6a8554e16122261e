//! Each command, from its launch to its exit.

use super::Size;
use crate::harness::Machine;
use crate::measure::{median, timed};

/// These leave the project fit for another go.
const REPEATABLE: [&str; 19] = [
    "--help",
    "completions bash",
    "man",
    "init --dry-run",
    "print-prompt",
    "build --dry-run",
    "trust",
    "status",
    "list",
    "diff",
    "diff --all",
    "report --json",
    "report --html",
    "undo",
    "lint task.loop.yaml",
    "export --format eval-jsonl --plan features.json",
    "devcontainer df",
    "devcontainer run -- true",
    "doctor",
];

/// In this order, each with the folder that it is given in.
const ONCE: [(&str, &str); 14] = [
    (".", "plan"),
    (".", "review --agent true"),
    (".", "start . -- build --agent 'bash agent.sh 60'"),
    (".", "logs"),
    (".", "restart ."),
    (".", "stop . --now"),
    (".", "delete ."),
    (".", "swarm 1 -n 2 --cleanup"),
    ("../side", "run all.batch.yaml"),
    ("../side", "validate-checks all.checks.yaml"),
    ("../listed", "migrate"),
    ("../served", "dev up"),
    ("../served", "dev down"),
    ("../served", "demo"),
];

pub fn run(machine: &Machine, size: Size, container: f64) {
    let history = format!("build {} --no-devcontainer --agent 'bash agent.sh 0'", size.iterations);
    machine.wgm(&history).ends("max-iterations", 0);
    for command in REPEATABLE {
        time(machine, ".", command, 3);
    }
    validate(machine, size, container);
    machine.sh("git add -A; git commit -qm next --allow-empty");
    for (folder, command) in ONCE {
        time(machine, folder, command, 1);
    }
}

/// The baseline is a script that only copies the project, starts a container and removes the copy, for each scenario.
fn validate(machine: &Machine, size: Size, container: f64) {
    let mut copy = machine.command("bash");
    copy.args(["-euc", "cp -a src ../copy; rm -r ../copy"]);
    let script = size.scenarios as f64 * (container + median((0..3).map(|_| timed(&mut copy).1)));
    let ratio = script / time(machine, ".", "validate --scenarios ../scenarios", 3);
    println!(
        "    a script would take {script:.0} ms: {ratio:.1} times as long  {}",
        if ratio >= 2.0 { "met" } else { "MISSED" }
    );
}

fn time(machine: &Machine, folder: &str, command: &str, rounds: usize) -> f64 {
    let mut wgm = machine.wgm_command(command);
    wgm.current_dir(machine.project.join(folder));
    let time = median((0..rounds).map(|_| {
        let (_, took, ran) = timed(&mut wgm);
        ran.exits(0);
        took
    }));
    println!("wgm {command:<50} {time:>8.1} ms");
    time
}
