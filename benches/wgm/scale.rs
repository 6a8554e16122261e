//! Every kind of plan and every command, in a usual project and in one that is ten times as large in each respect.

use std::fmt::Write as _;

use serde_json::json;

use crate::harness::{ANSWER_PROBE, Engine, Machine, engines};
use crate::measure::{BASE, STAMP_END, STAMP_START, Turns, cli_of, median, timed};

const ITERATIONS: usize = 4;

#[derive(Clone, Copy)]
struct Size {
    files: usize,
    commits: usize,
    gates: usize,
    scenarios: usize,
    /// Tasks or features.
    tasks: usize,
    /// Lines that each turn prints.
    output: usize,
    /// In the run that the commands read.
    iterations: usize,
}

impl Size {
    fn times(factor: usize) -> Self {
        let [files, commits, gates, scenarios, tasks, output, iterations] =
            [2000, 1000, 2, 3, 50, 2000, 30].map(|usual| usual * factor);
        Self { files, commits, gates, scenarios, tasks, output, iterations }
    }
}

pub fn run() {
    for engine in engines().iter().filter(|engine| engine.name != "podman" || engines().len() == 1) {
        for factor in [1, 10] {
            let size = Size::times(factor);
            let machine = project(engine, size);
            // Docker's default network is quicker than `none`, and Podman's needs a bridge.
            let network = (engine.name != "docker").then_some("--network=none");
            let container = median(
                (0..7).map(|_| timed(cli_of(engine).args(["run", "--rm"]).args(network).args([BASE, "true"])).1),
            );
            println!("\n{}, {factor} times the usual size; `run --rm` takes {container:.0} ms", engine.name);
            plans(&machine, size, container);
            commands(&machine, size);
        }
    }
}

/// The baseline is a script that only starts a container for each call of an agent and each check, and runs `git status`.
fn plans(machine: &Machine, size: Size, container: f64) {
    let mut git = machine.command("git");
    git.args(["status", "--short"]);
    let status = median((0..5).map(|_| timed(&mut git).1));
    let plans = [
        ("Markdown", "build", 1),
        ("Markdown, --commit", "build --commit", 1),
        ("graph, with its verifier", "build --plan features.json", 2),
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

fn commands(machine: &Machine, size: Size) {
    let history = format!("build {} --no-devcontainer --agent 'bash agent.sh 0'", size.iterations);
    machine.wgm(&history).ends("max-iterations", 0);
    let quick = [
        "--help",
        "completions bash",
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
        "validate --scenarios ../scenarios",
    ];
    for command in quick {
        let (mut wgm, rounds) = (machine.wgm_command(command), if command.starts_with("validate") { 1 } else { 3 });
        let time = median((0..rounds).map(|_| {
            let (_, took, ran) = timed(&mut wgm);
            ran.exits(0);
            took
        }));
        println!("wgm {command:<50} {time:>8.1} ms");
    }
}

fn project(engine: &'static Engine, size: Size) -> Machine {
    let machine = Machine::new(Some(engine));
    let mut random = fastrand::Rng::with_seed(size.files as u64);
    for number in 0..size.files {
        let lines = (0..random.usize(5..300)).map(|_| format!("let value_{} = {};\n", random.u16(..), random.u64(..)));
        machine.write(format!("src/{}/{}/{number}.txt", number / 400, number / 20), lines.collect::<String>());
    }
    let tasks: String = (1..=size.tasks).map(|number| format!("### T{number} Task\n- **status:** pending\n")).collect();
    machine.write("IMPLEMENTATION_PLAN.md", format!("# Plan\n{tasks}"));
    let feature = |at| json!({"id": format!("F{at}"), "priority": at, "description": "A feature"});
    machine.write(
        "features.json",
        json!({"version": 2, "features": Vec::from_iter((0..size.tasks).map(feature))}).to_string(),
    );
    let gates = Vec::from_iter((0..size.gates).map(|number| format!("test {number} -ge 0")));
    machine.write(
        "wgm.yml",
        json!({"gates": gates, "agent": "bash agent.sh 0", "limits": {"max_consecutive_failures": 0}}).to_string(),
    );
    let spec = json!({"name": "task", "requirements": "Never enough.", "driver": {"uses": "mock"},
        "evaluators": [{"uses": "command", "options": {"command": "test -e finished"}}]});
    machine.write("task.loop.yaml", spec.to_string());
    machine.write("../goal/GOAL.md", "Make it faster.");
    for number in 0..size.scenarios {
        machine.write(format!("../scenarios/{number}.yaml"), "steps: [{run: test -d src, expect: {exit: 0}}]");
    }
    machine.write(
        "agent.sh",
        format!(
            r#"{ANSWER_PROBE}
            if [ "$WGM_ROLE" = verifier ]; then echo '<ralph-verdict>{{"verdict":"pass"}}</ralph-verdict>'; exit; fi
            {STAMP_START}; seq {}; sleep $1
            echo $RANDOM | tee -a src/0/0/0.txt >> IMPLEMENTATION_PLAN.md
            [ -z "$WGM_OWNERSHIP_MANIFEST" ] || printf '%s\n' src/0/0/0.txt IMPLEMENTATION_PLAN.md > "$WGM_OWNERSHIP_MANIFEST"
            {STAMP_END}"#,
            size.output
        ),
    );

    let mut history = String::new();
    for number in 0..size.commits {
        let header = "commit refs/heads/main\ncommitter Test <test@example.invalid> 1700000000 +0000\ndata 0\n";
        write!(history, "{header}M 644 inline log/{}\ndata 6\n{number:05}\n", number % 50).unwrap();
    }
    machine.write("../history", history);
    machine.sh("git init -q; git config gc.auto 0; git fast-import --quiet < ../history; git add -A; git commit -qm all; git repack -adq");
    machine
}
