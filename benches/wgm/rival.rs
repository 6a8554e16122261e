//! wgm beside sandcastle, which also gives each iteration a container: the same image, project and scripted agent.

use std::os::unix::fs::symlink;
use std::process::Command;

use crate::harness::{ANSWER_PROBE, Engine, Machine, engines};
use crate::measure::{BASE, NO_STALL, STAMP_END, STAMP_START, Turns, cli_of, median, program_of, timed};

const PACKAGE: &str = "@ai-hero/sandcastle@0.13.0";
const IMAGE: &str = "localhost/sandcastle-benchmark";
const ITERATIONS: usize = 10;

pub fn run() {
    println!("{:<72} {:>10} {:>10} {:>7}", "ms", "wgm", "sandcastle", "ratio");
    for engine in engines().iter().filter(|engine| engine.name != "podman" || engines().len() == 1) {
        for files in [50, 20_000] {
            compare(&project(engine, files), &format!("{}, {files} files", engine.name));
        }
        assert!(cli_of(engine).args(["rmi", IMAGE]).output().unwrap().status.success());
    }
}

/// The command for so many iterations of a bash agent.
type Runner = fn(&Machine, usize, &str) -> Command;

fn compare(machine: &Machine, name: &str) {
    let row = |what: &str, rounds, iterations, work: &str, measure: fn(f64, f64, Turns) -> f64| {
        let script = format!("{STAMP_START}; {work}; echo $RANDOM >> IMPLEMENTATION_PLAN.md; {STAMP_END}");
        let [ours, theirs] = [wgm as Runner, sandcastle].map(|runner| {
            let mut command = runner(machine, iterations, &script);
            median((0..rounds).map(|_| {
                let (began, took, ran) = timed(&mut command);
                measure(began, took, Turns::of(ran.exits(0)))
            }))
        });
        let verdict = if theirs >= 2.0 * ours { "met" } else { "MISSED" };
        println!("{:<72} {ours:>10.1} {theirs:>10.1} {:>7.1}  {verdict}", format!("{name}: {what}"), theirs / ours);
    };
    row("gap", 1, ITERATIONS, "sleep 1", |_, _, turns| median(turns.gaps()));
    row("launch to the first iteration", 5, 1, "true", |began, _, turns| turns.starts[0] - began);
    row("ten turns that take no time, from launch to exit", 1, ITERATIONS, "true", |_, took, _| took);
}

fn wgm(machine: &Machine, iterations: usize, script: &str) -> Command {
    let mut command = machine.wgm_command(&format!("build {iterations} {NO_STALL} -- bash -c"));
    command.arg(format!("{ANSWER_PROBE}\n{script}"));
    command
}

fn sandcastle(machine: &Machine, iterations: usize, script: &str) -> Command {
    let mut command = machine.command("node");
    command.args([
        "../rival/sandcastle.mjs",
        program_of(machine.engine.unwrap()),
        IMAGE,
        &iterations.to_string(),
        script,
    ]);
    command
}

fn project(engine: &'static Engine, files: usize) -> Machine {
    let machine = Machine::new(Some(engine)).with(".gitignore", ".sandcastle\n");
    (1..files)
        .for_each(|number| machine.write(format!("src/part-{}/{number}.txt", number % 200), format!("{number}\n")));
    machine.write("../rival/sandcastle.mjs", include_str!("sandcastle.mjs"));
    let folder = machine.root.join("rival");
    let installed = Command::new("npm")
        .args(["install", "--ignore-scripts", "--prefix", ".", PACKAGE])
        .current_dir(&folder)
        .output();
    assert!(installed.expect("this benchmark needs npm").status.success());
    // A copy, since the benchmark's user may have no way to where Node is installed.
    std::fs::copy(which::which("node").unwrap(), machine.root.join("bin/node")).unwrap();
    symlink(which::which(program_of(engine)).unwrap(), machine.root.join("bin").join(program_of(engine))).unwrap();

    // Without that signal, every stop of its container takes ten seconds.
    let recipe = format!(
        "FROM {BASE}\nRUN mkdir -m 777 -p /home/agent\nUSER {}\nSTOPSIGNAL SIGKILL\nENTRYPOINT [\"sleep\", \"infinity\"]\n",
        if engine.name == "docker" { machine.user().0 } else { 0 }
    );
    machine.write("../rival/image/Dockerfile", recipe);
    let built =
        cli_of(engine).args(["build", "--network=none", "-t", IMAGE]).arg(folder.join("image")).output().unwrap();
    assert!(built.status.success(), "{built:?}");
    machine.with_git()
}
