//! A driver's options, and the settings that a model's name can carry.

use serde_json::json;

use super::*;
use crate::config::spec::Spec;

fn tuned(name: &str, options: serde_json::Value) -> Result<Agent, Error> {
    let (host, driver) = (Machine::new(&[("ANTHROPIC_API_KEY", KEY)]), json!({"uses": name, "options": options}));
    let file = host.host.cwd.join("x.loop.yaml");
    std::fs::write(&file, json!({"name": "x", "requirements": "x", "driver": driver}).to_string()).unwrap();
    Agent::resolve(Spec::open(&file, &host.host)?.agent.as_ref(), Options::default(), &host.host)
}

fn command(agent: Result<Agent, Error>) -> String {
    agent.unwrap().command(&turn(Place::Host)).unwrap().join(" ")
}

#[test]
fn options_become_each_clis_own_flags() {
    for (name, options, expected) in [
        (
            "claude",
            json!({"maxTurns": 9, "permissionMode": "acceptEdits", "allowedTools": ["Read", "Bash(git diff:*)"], "disallowedTools": ["WebFetch"]}),
            "--include-partial-messages --max-turns=9 --permission-mode=acceptEdits --allowedTools=Read,Bash(git diff:*) --disallowedTools=WebFetch",
        ),
        ("claude", json!({"permissionMode": "bypassPermissions"}), "--dangerously-skip-permissions --max-turns=40"),
        ("claude", json!({"reasoningEffort": "high", "agent": "a"}), "--effort=high --agent=a"),
        ("codex", json!({"reasoningEffort": "high", "extraArgs": ["-x"]}), "--config=model_reasoning_effort=high -x -"),
        ("opencode", json!({"dangerouslySkipPermissions": false, "agent": "a", "pure": true}), "wgm --agent=a --pure"),
    ] {
        let command = command(tuned(name, options));
        assert!(command.ends_with(expected), "{command}");
    }
    assert!(!command(tuned("copilot", json!({"allowAllTools": false}))).contains("--allow-all"));
    assert!(!command(tuned("grok", json!({"alwaysApprove": false}))).contains("--always-approve"));
}

#[test]
fn an_option_that_the_cli_lacks_is_refused() {
    assert!(told(tuned("codex", json!({"maxTurns": 3}))).contains("`maxTurns`"));
    let by_model = Machine::new(&[]).resolve("codex", with_model("m,maxTurns=3"));
    assert!(told(by_model).contains("no option `maxTurns` Remove it. This agent takes"));
    let misnamed = told(tuned("claude", json!({"env": {"A=B": ""}})));
    assert!(misnamed.contains("A=B") && misnamed.contains("a variable's name"), "{misnamed}");
    assert!(told(tuned("claude", json!({"extraArgs": ["a\0"]}))).contains("NUL"));
}

#[tokio::test]
async fn a_drivers_variables_do_not_displace_the_login() {
    let agent = tuned("claude", json!({"env": {"ANTHROPIC_BASE_URL": "http://elsewhere.invalid", "DEBUG": "1"}}));
    let launch = agent.unwrap().launch(&turn(SANDBOX)).await.unwrap();
    assert_eq!((&launch.env["ANTHROPIC_BASE_URL"], &*launch.env["DEBUG"]), (&launch.credentials[0].url(), "1"));
}

#[test]
fn a_roles_tier_caps_every_turn() {
    let tuning = Tuning { tier: Some(Tier::Edit), permission_mode: Some("auto".into()), ..Tuning::default() };
    let spec = AgentSpec::Adapter { name: "claude".into(), model: None, tuning: tuning.into() };
    let agent = Agent::resolve(Some(&spec), Options::default(), &Machine::new(&[]).host).unwrap();
    assert_eq!([Tier::Full, Tier::ReadOnly].map(|wanted| agent.tier(wanted)), [Tier::Edit, Tier::ReadOnly]);
    let command = command(Ok(agent));
    assert!(command.contains("--permission-mode acceptEdits") && !command.contains("=auto"), "{command}");
}

#[test]
fn a_model_can_carry_settings() {
    let machine = Machine::new(&[]);
    let resolve = |name, model| machine.resolve(name, with_model(model));
    assert_eq!(resolve("claude", "opus,effort=high").unwrap().model(), Some("opus"));
    assert!(command(resolve("claude", "opus, Thinking=max,max-turns=5,")).ends_with("opus --max-turns=5 --effort=max"));
    assert!(command(resolve("cursor", "m,fast=true,context=1m")).ends_with("--model m[fast=true,context=1m]"));
    assert!(command(resolve("cursor", "m[a=1,b=2]")).ends_with("--model m[a=1,b=2]"));
    for (model, why) in [("opus,fast=1", "key `fast`"), ("opus,effort", "no value"), (",effort=low", "not a model")] {
        assert!(told(resolve("claude", model)).contains(why), "{model}");
    }
}

#[tokio::test]
async fn running_out_of_turns_is_no_failure() {
    let launch = Machine::new(&[]).launch("claude", Place::Host).await;
    let report = read(launch.reader, transcript("claude-maxturns.jsonl"), Some(1));
    assert_eq!((report.failure, report.out_of_turns, report.turns), (None, true, Some(2)));
}
