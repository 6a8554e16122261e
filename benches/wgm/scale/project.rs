//! A project of a given size, made from a seed.

use std::fmt::Write as _;

use serde_json::json;

use crate::harness::{ANSWER_PROBE, Engine, Machine};
use crate::measure::{STAMP_END, STAMP_START};

#[derive(Clone, Copy)]
pub struct Size {
    pub files: usize,
    pub commits: usize,
    pub gates: usize,
    pub scenarios: usize,
    /// Tasks or features.
    pub tasks: usize,
    /// Lines that each turn prints.
    pub output: usize,
    /// In the run that the commands read.
    pub iterations: usize,
}

impl Size {
    pub fn times(factor: usize) -> Self {
        let [files, commits, gates, scenarios, tasks, output, iterations] =
            [2000, 1000, 2, 3, 50, 2000, 30].map(|usual| usual * factor);
        Self { files, commits, gates, scenarios, tasks, output, iterations }
    }
}

pub fn project(engine: &'static Engine, size: Size) -> Machine {
    let machine = Machine::new(Some(engine));
    let mut random = fastrand::Rng::with_seed(size.files as u64);
    for number in 0..size.files {
        let lines = (0..random.usize(5..300)).map(|_| format!("let value_{} = {};\n", random.u16(..), random.u64(..)));
        machine.write(format!("src/{}/{}/{number}.txt", number / 400, number / 20), lines.collect::<String>());
    }
    let tasks: String = (1..=size.tasks).map(|number| format!("### T{number} Task\n- **status:** pending\n")).collect();
    machine.write("IMPLEMENTATION_PLAN.md", format!("# Plan\n{tasks}"));
    let feature = |at| json!({"id": format!("F{at}"), "priority": at, "description": "A feature"});
    let graph = json!({"version": 2, "features": Vec::from_iter((0..size.tasks).map(feature))}).to_string();
    machine.write("features.json", &graph);
    machine.write("specs/phase1/features.json", &graph);
    let gates = Vec::from_iter((0..size.gates).map(|number| format!("test {number} -ge 0")));
    machine.write(
        "wgm.yml",
        json!({"plan": "IMPLEMENTATION_PLAN.md", "gates": gates, "agent": "bash agent.sh 0", "limits": {"max_consecutive_failures": 0, "max_no_progress_iterations": 0}}).to_string(),
    );
    let spec = json!({"name": "task", "requirements": "Never enough.", "driver": {"uses": "mock"},
        "evaluators": [{"uses": "command", "options": {"command": "test -e finished"}}]});
    machine.write("task.loop.yaml", spec.to_string());
    write_inputs(&machine, size);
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

/// What single commands read: a batch, a check manifest, and a small project with a feature list and a dev server.
fn write_inputs(machine: &Machine, size: Size) {
    let item = |at| {
        let spec = json!({"name": format!("item-{at}"), "requirements": "Make it.", "workspace": {"dir": format!("{at}")},
            "driver": {"uses": "mock", "options": {"steps": [{"files": {"made": ""}}]}},
            "evaluators": [{"uses": "command", "options": {"command": "test -e made"}}]});
        machine.write(format!("../side/{at}.loop.yaml"), spec.to_string());
        json!({"name": format!("item-{at}"), "spec": format!("{at}.loop.yaml")})
    };
    let batch = json!({"name": "all", "concurrency": 2, "items": Vec::from_iter((0..size.gates).map(item))});
    machine.write("../side/all.batch.yaml", batch.to_string());

    let example = |at| {
        machine.write(format!("../side/wrong-{at}/answer"), "41");
        json!({"id": format!("wrong-{at}"), "claim": "exact", "dir": format!("wrong-{at}")})
    };
    machine.write("../side/right/answer", "42");
    let manifest = json!({"version": 1, "name": "answers", "goal": "It is 42.", "control": {"dir": "right"},
        "checks": [{"id": "unit", "command": "grep -q 42 answer"}],
        "claims": [{"id": "exact", "description": "Only 42.", "checks": ["unit"]}],
        "counterexamples": Vec::from_iter((0..size.scenarios).map(example))});
    machine.write("../side/all.checks.yaml", manifest.to_string());

    let listed = |at| json!({"id": format!("F{at}"), "priority": at, "description": "A feature", "steps": ["Try it"], "passes": false});
    machine.write("../listed/feature_list.json", json!(Vec::from_iter((0..size.tasks).map(listed))).to_string());
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let serve = "node -e 'require(\"http\").createServer((_, it) => it.end()).listen(process.env.PORT)'";
    machine.write("../served/ralph.config.json", json!({"devServer": {"command": serve, "port": port}}).to_string());
}
