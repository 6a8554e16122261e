//! Refusals, limits, and agents that do not end.

use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::Signal;
use serde_json::json;

use super::proof::{priced, project, tokens, usages};
use super::{CLAUDE, keyed, print, real, result, stand_in, wait_for_events};
use crate::harness::{KEY, Machine, Model, Reply, Running, first_engine};

#[test]
fn a_refused_key_ends_the_run_at_once_with_the_fix() {
    for (name, variable) in [("claude", "ANTHROPIC_API_KEY"), ("codex", "OPENAI_API_KEY")] {
        for in_probe in [true, false] {
            let model =
                Model::new(move |it| if it.probe().is_none() || in_probe { Reply::Unauthorized } else { it.work("") });
            let machine = real(name, &model);
            let ran = machine.wgm("build");
            ran.ends("auth-failed", 1).says(&format!("hint: Check the key in {variable}.")).never_says(KEY);
            assert_eq!((machine.events("retrying").len(), machine.ledger("result").len()), (0, usize::from(!in_probe)));
            // Left alone, Claude Code asks 11 times and Codex 6.
            assert!(model.requests().iter().filter(|it| in_probe || it.probe().is_none()).count() < 6, "{name}");
        }
    }
}

#[test]
fn a_usage_limit_is_waited_out_and_spends_no_iteration_or_retry() {
    let limited = AtomicBool::new(true);
    let model = Model::new(move |it| {
        if it.probe().is_none() && limited.swap(false, Ordering::Relaxed) { Reply::Limit(2) } else { it.work("./work") }
    });
    let machine = project(Machine::new(first_engine()), "").with_cli("claude").cut_off_by(&model);
    let machine = machine.with_var("CLAUDE_CODE_OAUTH_TOKEN", KEY).with_var("ANTHROPIC_BASE_URL", &model.url);
    machine.wgm("build 1 --max-retries 0").ends("success", 0).says("Usage limit (You've hit your");
    assert_eq!((machine.events("waiting_for_usage_limit").len(), machine.events("retrying").len()), (1, 0));
    let costs: Vec<_> = usages(&machine).iter().map(|usage| usage["cost"].clone()).collect();
    assert_eq!(costs, ["0.00554", "0", "0.00554"]);
    assert_eq!(machine.ledger("cost"), ["0.01108"]);
}

#[track_caller]
fn waiting(machine: &Machine, arguments: &str) -> Running {
    let mut running = Running::start(&mut machine.wgm_command(arguments));
    wait_for_events(machine, &mut running, "waiting_for_usage_limit", 1);
    running
}

#[test]
fn a_stop_file_ends_the_wait_and_codex_is_billed_for_the_turn_that_failed() {
    let model =
        Model::new(|it| if it.probe().is_none() && it.tool_results > 0 { Reply::Limit(3600) } else { it.work("true") });
    let machine = priced(real("codex", &model), "priced");
    let running = waiting(&machine, "build");
    machine.write("STOP", "");
    running.wait().ends("stopped", 1).says("hit your usage limit");
    assert_eq!(usages(&machine)[1]["tokens"], tokens(1, 0));
    assert_eq!(machine.ledger("cost"), ["0.00456"]);
}

#[test]
fn a_signal_ends_the_wait() {
    let limit = print(&json!({"type": "result", "is_error": true, "api_error_status": 429, "result": "Slow down"}));
    let machine = stand_in(keyed(), "claude", &format!("{limit}; exit 1"));
    let running = waiting(&machine, &format!("build {CLAUDE}"));
    running.signal(Signal::INT);
    running.wait().ends("aborted", 130).says("Usage limit (Slow down)");
}

#[test]
fn an_agent_that_hangs_after_its_result_is_ended_and_its_work_judged() {
    let machine = stand_in(project(keyed(), ""), "claude", &format!("./work; {}; sleep 600", result("Done.", 0.5)));
    machine
        .wgm(&format!("build {CLAUDE}"))
        .ends("success", 0)
        .says("gave its result and did not exit")
        .says(", cost $0.5\n");
    assert_eq!(machine.ledger("cost"), ["0.5"]);
}

#[test]
fn an_agent_that_stays_silent_is_ended_and_its_work_judged() {
    let config = "limits: {agent_silence: 2s}";
    let script = "./work & while kill -0 $! 2> /dev/null; do echo {}; sleep 0.1; done; sleep 600";
    let machine = stand_in(project(keyed(), config), "claude", script);
    machine.wgm(&format!("build {CLAUDE}")).ends("success", 0).says("silent for 2s");
}

#[test]
fn an_agent_that_stays_silent_has_not_reviewed_anything() {
    let machine = stand_in(project(keyed(), "limits: {agent_silence: 1s}"), "claude", "sleep 600");
    machine.wgm(&format!("review {CLAUDE}")).ends("failed", 1).says("gave no answer");
}

#[test]
fn text_that_quotes_an_error_triggers_nothing() {
    const QUOTES: &str = "Invalid API key · 401 Unauthorized. You've hit your usage limit. Credit balance is too low";
    let script = format!("./work; echo \"{QUOTES}\" | tee /dev/stderr");
    let model = Model::new(move |it| if it.tool_results > 0 { Reply::Say(QUOTES.into()) } else { it.work(&script) });
    let machine = project(Machine::new(first_engine()), "").with_agent("codex", &model);
    machine.wgm("build").ends("success", 0).says(QUOTES).says("cost unknown");
    assert_eq!((usages(&machine).len(), machine.ledger("cost")), (2, vec![String::new()]));
}

#[test]
fn what_cannot_work_is_refused_before_anything_starts() {
    // It holds the port, and refuses connections since it does not listen.
    let socket = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
    socket.bind(&std::net::SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
    let port = socket.local_addr().unwrap().as_socket().unwrap().port();
    let machine = keyed().with_var("OLLAMA_HOST", &format!("127.0.0.1:{port}"));
    for (flags, error, hint) in [
        ("--agent claude --network none", "claude cannot reach its model with --network none", "--network allowlist"),
        ("--agent aider --model ollama/tiny", "Ollama does not answer", "ollama serve"),
        ("--agent aider --model tiny:1b", "names no provider", "ollama/MODEL"),
        ("--agent codex --max-cost 5", "reports no cost", "prices:"),
        ("--agent codex", "no login that the sandbox can use", "codex login"),
    ] {
        machine.wgm(&format!("build {flags}")).exits(2).says(error).says(hint).never_says("Sandbox:");
    }
    assert!(!machine.exists(".wgm"));
}
