//! Feature graphs, from end to end.

mod builds;
mod commands;
mod crashes;
mod reverts;
mod server;
mod tending;

use serde_json::{Value, json};

use crate::harness::{Engine, Machine};

const FILE: &str = "specs/phase1/features.json";
/// Lines for an agent's script.
const BUILD: &str = r#"echo built > "$WGM_FEATURE.txt""#;
const PASS: &str = r#"echo '<ralph-verdict>{"verdict": "pass"}</ralph-verdict>'"#;
const FAIL: &str = r#"echo '<ralph-verdict>{"verdict": "fail", "concerns": ["too thin"]}</ralph-verdict>'"#;
/// With the sandbox off.
const SAVE_PROMPT: &str = r#"echo "$1" > ../prompt-${WGM_ROLE:-coder}-$WGM_ITER"#;

/// Each feature is its id and then its dependencies. Their order is their priority.
fn features(lines: &[&str]) -> String {
    let feature = |(priority, line): (usize, &&str)| {
        let words: Vec<_> = line.split(' ').collect();
        json!({"id": words[0], "description": format!("Build {}", words[0]), "priority": priority, "depends_on": words[1..]})
    };
    format!("{:#}\n", json!({"version": 2, "features": lines.iter().enumerate().map(feature).collect::<Vec<_>>()}))
}

/// A repository whose one gate fails while a file called `broken` exists. `keys` are added to its config.
fn project(engine: Option<&'static Engine>, lines: &[&str], keys: Value) -> Machine {
    let mut config = json!({"gates": {"typecheck": false, "test": {"command": "test ! -e broken"}}});
    config.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    let machine = Machine::new(engine).with("ralph.config.json", config.to_string()).with(FILE, features(lines));
    std::fs::remove_file(machine.project.join("IMPLEMENTATION_PLAN.md")).unwrap();
    machine.with_git()
}

fn roles(coder: &str, verifier: &str) -> String {
    format!("if [[ ${{WGM_ROLE:-}} = verifier ]]; then\n{verifier}\nelse\n{coder}\nfi")
}

fn graph(machine: &Machine) -> Value {
    serde_json::from_str(&machine.read(FILE)).unwrap()
}

/// `A verified 0, B pending 1`, with the attempts.
fn standings(machine: &Machine) -> String {
    let standing = |feature: &Value| {
        let (id, status) = (feature["id"].as_str().unwrap(), feature["status"].as_str().unwrap_or("pending"));
        format!("{id} {status} {}", feature["attempts"].as_u64().unwrap_or(0))
    };
    graph(machine)["features"].as_array().unwrap().iter().map(standing).collect::<Vec<_>>().join(", ")
}

/// Each commit after the first, oldest first: its subject, and then the names of its files.
#[track_caller]
fn commits(machine: &Machine) -> Vec<String> {
    assert_eq!(machine.sh("git status --porcelain"), "");
    let log =
        machine.sh("git log --reverse --min-parents=1 --format='%x00%s:' --name-only").replace("specs/phase1/", "");
    log.split('\0').skip(1).map(|commit| commit.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

fn alerts(machine: &Machine) -> Vec<String> {
    machine.events("alerted").iter().map(|event| event["alert"].as_str().unwrap().to_owned()).collect()
}
