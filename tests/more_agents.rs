//! The slow suite: the real CLIs that CI leaves out. `scripts/test-agents` runs it.

// A failed `unwrap` in a helper is a failed test.
#![allow(clippy::unwrap_used)]

#[path = "wgm/harness/mod.rs"]
mod harness;
#[path = "wgm/agents/proof.rs"]
mod proof;
#[path = "wgm/goal/resuming.rs"]
mod resuming;

use std::sync::Mutex;

use harness::{LOCAL_MODEL, Machine, Model, PLAN, Reply, Request, first_engine};
use proof::{assert_built, assert_only_the_model_had_the_key, priced, project, tokens};
use serde_json::json;

/// The agent's layer, if it has one, is built first, while the registries can still be reached. That runs no agent.
fn machine(name: &str) -> Machine {
    static BUILDING: Mutex<()> = Mutex::new(());
    let _one_at_a_time = BUILDING.lock();
    Machine::new(first_engine()).with_cli(name).with_registries().wgm("devcontainer run -- true").exits(0);
    project(Machine::new(first_engine()), "")
}

fn with_tools(name: &str, model_name: &str, cache_write: u64) -> harness::Ran {
    let model = Model::working("./work");
    let machine = priced(machine(name), model_name).with_agent(name, &model);
    let ran = machine.wgm("build");
    println!("{}", ran.text());
    assert_built(&machine, &ran, &json!({"tokens": tokens(2, cache_write), "cost": 0.00304}), "0.00608");
    assert_only_the_model_had_the_key(&machine, &model);
    ran
}

/// aider offers the model no tools, and applies the files in its reply.
fn edits(request: &Request) -> Reply {
    let plan = PLAN.replace("pending", "done");
    let files = match request.probe() {
        Some(probe) => vec![probe],
        None => vec![("out.txt", "hi"), (".wgm/STOP", "done"), ("IMPLEMENTATION_PLAN.md", plan.trim())],
    };
    Reply::Say(files.iter().map(|(path, content)| format!("{path}\n```\n{content}\n```\n\n")).collect())
}

#[test]
fn opencode_completes_a_build() {
    with_tools("opencode", "anthropic/claude-sonnet-4-5", 100);
}

#[test]
fn gemini_completes_a_build_from_a_layer() {
    with_tools("gemini", "gemini-2.5-pro", 0).says("image localhost/wgm-gemini:").never_says("YOLO");
}

#[test]
fn copilot_completes_a_build() {
    with_tools("copilot", "gpt-4.1", 0);
}

#[test]
fn aider_completes_a_build_from_a_layer() {
    let model = Model::new(edits);
    let machine = priced(machine("aider"), "openai/tiny").with_agent("aider", &model);
    let ran = machine.wgm("build");
    println!("{}", ran.text());
    let usage = json!({"tokens": {"input": 1200, "output": 50, "cache_read": 0, "cache_write": 0}, "cost": 0.0017});
    assert_built(&machine, &ran, &usage, "0.0034");
    ran.says("image localhost/wgm-aider:");
    assert!(model.requests().iter().all(|request| request.key == harness::KEY));
    assert_eq!(machine.sh("git status --short"), " M IMPLEMENTATION_PLAN.md\n?? out.txt\n");
}

fn resumes(name: &str, model_name: &str, cache_write: u64) {
    let model = resuming::model();
    let machine = machine(name).with_agent(name, &model).with("g/GOAL.md", "Dig.");
    resuming::assert_resumes(&machine, &model, &format!("--model {model_name}"), cache_write);
}

#[test]
fn opencode_resumes_a_conversation() {
    resumes("opencode", "anthropic/claude-sonnet-4-5", 200);
}

#[test]
fn gemini_resumes_a_conversation() {
    resumes("gemini", "gemini-2.5-pro", 0);
}

#[test]
fn copilot_resumes_a_conversation() {
    resumes("copilot", "gpt-4.1", 0);
}

#[test]
fn a_refused_key_ends_the_run_with_the_fix() {
    for (name, model_name) in [
        ("opencode", "anthropic/claude-sonnet-4-5"),
        ("gemini", "gemini-2.5-pro"),
        ("copilot", "gpt-4.1"),
        ("aider", "openai/tiny"),
    ] {
        let model = Model::new(|_| Reply::Unauthorized);
        let machine = priced(machine(name), model_name).with_agent(name, &model);
        machine.wgm("build").ends("auth-failed", 1).says("hint: Check the key in");
    }
}

#[test]
fn a_local_model_is_forwarded_and_costs_nothing() {
    for (name, model) in [("opencode", Model::working("./work")), ("aider", Model::new(edits))] {
        let machine = machine(name).with_cli(name).cut_off_by(&model).with_var("OLLAMA_HOST", &model.url);
        let ran = machine.wgm(&format!("build --model ollama/{LOCAL_MODEL}"));
        println!("{}", ran.text());
        ran.ends("success", 0).says("Spent by the main agent: $0; tokens:");
        assert_eq!(machine.ledger("cost"), ["0"]);
        assert!(model.requests().iter().all(|request| request.model == LOCAL_MODEL));
    }
}
