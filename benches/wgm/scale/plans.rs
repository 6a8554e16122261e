//! The gap between two turns, for each kind of plan.

use super::Size;
use crate::harness::Machine;
use crate::measure::{Turns, median, timed};

const ITERATIONS: usize = 4;

/// The baseline is a script that only starts a container for each call of an agent and each check, and runs `git status`.
pub fn run(machine: &Machine, size: Size, container: f64) {
    let mut git = machine.command("git");
    git.args(["status", "--short"]);
    let status = median((0..5).map(|_| timed(&mut git).1));
    let plans = [
        ("Markdown", "build", 1),
        ("Markdown, --commit", "build --commit", 1),
        ("graph, with its verifier", "build --plan specs/phase1/features.json", 2),
        ("graph outside specDir", "build --plan features.json", 2),
        ("spec", "run task.loop.yaml", 2),
        ("goal", "run ../goal/GOAL.md --workspace . --idle-ms 0 --no-plan", 1),
    ];
    println!("{:<28} {:>8} {:>8} {:>8} {:>6}", "ms", "launch", "gap", "script", "ratio");
    for (name, command, containers) in plans {
        machine.sh("git add -A; git commit -qm next --allow-empty");
        let (began, _, ran) =
            timed(&mut machine.wgm_command(&format!("{command} {ITERATIONS} --trust --agent 'bash agent.sh 2'")));
        let turns = Turns::of(ran.says("outcome: max-iterations"));
        let (gap, script) = (median(turns.gaps()), (containers + size.gates) as f64 * container + status);
        let verdict = if script >= 2.0 * gap { "met" } else { "MISSED" };
        let launch = turns.starts[0] - began;
        println!("{name:<28} {launch:>8.0} {gap:>8.1} {script:>8.0} {:>6.1}  {verdict}", script / gap);
    }
}
