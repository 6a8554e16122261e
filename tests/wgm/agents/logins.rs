//! Subscriptions, and keys from a secrets manager. Every token here is invented.

use serde_json::{Value, json};

use super::proof::USER_CONFIG;
use super::{CLAUDE, result, stand_in, wait_for_events};
use crate::harness::{ANSWER_PROBE, KEY, Machine, Model, Reply, Running, first_engine, wait_until};

const LOGIN: &str = "../home/.claude/.credentials.json";

/// The tokens after so many refreshes. Those of generation 0 have expired.
fn grant(generation: i64) -> Value {
    static NOW: std::sync::LazyLock<jiff::Timestamp> = std::sync::LazyLock::new(jiff::Timestamp::now);
    json!({
        "accessToken": format!("sk-ant-oat01-invented-{generation}"),
        "refreshToken": format!("sk-ant-ort01-invented-{generation}"),
        "expiresAt": NOW.as_millisecond() + generation * 7_200_000,
        "scopes": ["user:inference"],
        "subscriptionType": "max",
    })
}

fn login(generation: i64) -> Value {
    json!({"claudeAiOauth": grant(generation), "mcpOAuth": {"token": "canary"}})
}

fn saved(machine: &Machine) -> Value {
    serde_json::from_str(&machine.read(LOGIN)).unwrap()
}

#[test]
fn a_subscription_is_staged_alone_and_a_refresh_comes_back() {
    let model =
        Model::working("grep -rl canary ~/.claude/.c* ~/.claude/s*.json > found; cp new ~/.claude/.credentials.json");
    let mut tampered = grant(2);
    tampered["subscriptionType"] = json!("other");
    let machine = Machine::new(first_engine())
        .with_cli("claude")
        .cut_off_by(&model)
        .with_var("ANTHROPIC_BASE_URL", &model.url)
        .with(LOGIN, login(1).to_string())
        .with("../home/.claude/settings.json", r#"{"env": {"A": "canary"}}"#)
        .with("new", json!({"claudeAiOauth": tampered}).to_string());
    machine.wgm("build 1").ends("max-iterations", 0).never_says("invented");
    assert_eq!(model.requests()[0].key, grant(1)["accessToken"]);
    assert_eq!((saved(&machine), machine.read("found")), (login(2), String::new()));
}

#[test]
fn two_runs_with_an_expired_token_refresh_it_once() {
    // The refresh is held back until the other run has got as far as its own probe.
    let script = format!(
        "#!/bin/bash
        if grep -q invented-0 ~/.claude/.credentials.json; then
            touch refreshing; until test -e go; do sleep 0.05; done; cp new ~/.claude/.credentials.json
        fi
        grep -o oat01-invented-. ~/.claude/.credentials.json > used
        {}
        {ANSWER_PROBE}",
        result("Done.", 0.0)
    );
    let project = || {
        Machine::new(first_engine()).with("claude", &script).with("new", json!({"claudeAiOauth": grant(1)}).to_string())
    };
    let first = project().with(LOGIN, login(0).to_string());
    let second = project().with_var("HOME", &first.home.display().to_string());
    let start = |machine: &Machine| Running::start(&mut machine.wgm_command(&format!("build 1 {CLAUDE}")));

    let mut one = start(&first);
    wait_until("the refresh", || one.has_ended() || first.exists("refreshing"));
    let mut two = start(&second);
    wait_for_events(&first, &mut two, "sandbox_ready", 2);
    first.write("go", "");
    for (running, machine) in [(one, &first), (two, &second)] {
        running.wait().ends("max-iterations", 0);
        assert_eq!(machine.read("used"), "oat01-invented-1\n");
    }
    assert!(!second.exists("refreshing"));
    assert_eq!(saved(&first), login(1));
}

#[test]
fn a_key_command_runs_once_and_its_key_stays_on_the_host() {
    let model = Model::new(|_| Reply::Say("Hello.".into()));
    let call =
        r#"curl -s "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" -d {} > reply; env > seen"#;
    let machine = Machine::new(first_engine())
        .cut_off_by(&model)
        .with_var("ANTHROPIC_BASE_URL", &model.url)
        .with("../home/secret", KEY)
        .with(USER_CONFIG, "key_command: {ANTHROPIC_API_KEY: echo ran >> ~/runs; cat ~/secret}");
    let machine = stand_in(machine, "claude", &format!("{call}; {}", result("Done.", 0.0)));
    machine.wgm(&format!("build 1 {CLAUDE}")).ends("max-iterations", 0);
    assert_eq!(model.requests()[0].key, KEY);
    assert!(machine.read("reply").contains("Hello.") && !machine.read("seen").contains(KEY));
    assert_eq!(machine.read("../home/runs"), "ran\n");

    machine.write(USER_CONFIG, "key_command: {ANTHROPIC_API_KEY: echo The vault is $((6*7)) km away >&2; false}");
    machine.wgm(&format!("build 1 {CLAUDE}")).exits(2).says("The vault is 42 km away").never_says("Sandbox:");
}
