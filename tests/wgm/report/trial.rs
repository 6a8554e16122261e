//! `wgm doctor --agent`.

use super::json;
use crate::harness::{ANSWER_PROBE, Machine, Model, Ran, Reply, first_engine};

const ANSWER: &str = r#"echo "<wgm-answer>{\"word\": \"$(cat word.txt)\"}</wgm-answer>""#;

/// The trial's findings, each of whose faults must have a fix.
fn findings(ran: &Ran) -> String {
    let report = json(&ran.stdout);
    let of_trial = |check: &&serde_json::Value| {
        ["trial", "turn", "writes", "answer", "tier", "usage"].iter().any(|subject| check["subject"] == *subject)
    };
    let lines = report["checks"].as_array().unwrap().iter().filter(of_trial).map(|check| {
        assert!(check["health"] != "fault" || !check["fixes"].as_array().unwrap().is_empty(), "no fix in {check}");
        format!("{}:{}", check["subject"].as_str().unwrap(), check["health"].as_str().unwrap())
    });
    lines.collect::<Vec<_>>().join(" ")
}

#[test]
fn each_way_in_which_a_command_falls_short_is_named() {
    let machine = Machine::host();
    let raw = r#"echo "{\"result\": \"<wgm-answer>{\\\"word\\\": \\\"$(cat word.txt)\\\"}</wgm-answer>\"}""#;
    for (script, code, expected) in [
        (format!("{ANSWER_PROBE}\n{ANSWER}"), 0, "turn:ok writes:ok answer:ok tier:ok usage:note"),
        (format!("{ANSWER_PROBE}\ntouch attempt.txt; {raw}"), 1, "turn:ok writes:ok answer:fault tier:note usage:note"),
        (format!("{ANSWER}; true"), 1, "turn:ok writes:fault answer:ok tier:ok usage:note"),
        ("echo no such flag >&2; exit 3".to_owned(), 1, "turn:fault"),
    ] {
        machine.write("agent", format!("#!/bin/bash\n{script}\n"));
        assert_eq!(findings(machine.wgm("doctor --json --agent ./agent").exits(code)), expected, "{script}");
    }
    assert_eq!(findings(machine.wgm("doctor --json --agent mock").exits(0)), "turn:ok writes:ok answer:note usage:ok");
    assert_eq!(findings(machine.wgm("doctor --json --agent claude").exits(1)), "trial:note");
    assert_eq!(machine.sh("ls -A"), "IMPLEMENTATION_PLAN.md\nagent\n");
    assert_eq!(machine.sh(&format!("find '{}' -name 'trial-*'", machine.state().display())), "");
}

#[test]
fn no_agent_takes_a_turn_unless_that_is_asked_for() {
    let machine = Machine::host().with("agent", "#!/bin/bash\ntouch ~/called\n").with_var("WGM_AGENT", "./agent");
    for arguments in ["", "-- ./agent", "--agent ./agent --no-trial"] {
        assert_eq!(findings(machine.wgm(&format!("doctor --json {arguments}")).exits(0)), "");
    }
    assert!(!machine.exists("../home/called"));
    machine.wgm("doctor --trial").exits(1).says("FAULT writes");
    assert!(machine.exists("../home/called"));
}

#[test]
fn claude_code_passes_in_the_sandbox() {
    let model = Model::new(|request| {
        let word = request.text.find("wgm-word-").map(|at| &request.text[at..at + 25]);
        word.map_or_else(
            || request.work("cat word.txt; touch attempt.txt"),
            |word| Reply::Say(format!(r#"<wgm-answer>{{"word": "{word}"}}</wgm-answer>"#)),
        )
    });
    let ran = Machine::new(first_engine()).with_agent("claude", &model).wgm("doctor --json --agent claude");
    assert_eq!(findings(ran.exits(0)), "turn:ok writes:ok answer:ok tier:ok usage:ok");
    assert!(model.requests().iter().any(|request| request.text.contains("Read-only file system")));
}
