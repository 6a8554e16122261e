//! Ceilings with no `--cost-cmd`, and costs that are known only in part.

use rustix::process::Signal;
use serde_json::json;

use super::proof::{priced, tokens, usages};
use super::{CLAUDE, OPENCODE, keyed, print, real, stand_in, step, wait_for_events};
use crate::harness::{Machine, Model, PROGRESS, Reply, Running};

#[test]
fn claude_stops_itself_at_the_cost_ceiling() {
    let model = Model::new(|it| if it.probe().is_some() { it.work("") } else { Reply::Run("true".into()) });
    let machine = real("claude", &model);
    machine.wgm("build --max-cost 0.02").ends("budget-exceeded", 1).says("Reached max cost (0.02216 >= 0.02)");
    assert_eq!((machine.events("retrying").len(), model.requests().len()), (0, 4));
}

#[test]
fn a_turn_is_stopped_once_it_passes_a_ceiling() {
    for (name, flag, reason, cache_write) in [
        ("claude", "--max-tokens 3000", "Reached max tokens (4050 >= 3000)", 100),
        ("codex", "--max-cost 0.004", "Reached max cost (0.00456 >= 0.004)", 0),
    ] {
        let model = Model::working("sleep 600");
        let machine = if name == "codex" { priced(real(name, &model), "priced") } else { real(name, &model) };
        machine.wgm(&format!("build {flag}")).ends("budget-exceeded", 1).says(reason);
        assert_eq!(usages(&machine)[1]["tokens"], tokens(1, cache_write), "{name}");
    }
}

#[test]
fn ceilings_count_across_iterations() {
    let machine = stand_in(keyed(), "opencode", &format!("{PROGRESS}; {}", step(0.3, "stop")));
    machine.wgm(&format!("build --max-cost 0.5 {OPENCODE}")).ends("budget-exceeded", 0).says("(0.61 >= 0.5)");
    machine.wgm(&format!("build --max-tokens 300 {OPENCODE}")).ends("budget-exceeded", 0).says("(330 >= 300)");
    assert_eq!(machine.ledger("cost"), ["0.31", "0.3", "0.31", "0.3"]);
}

#[test]
fn the_running_cost_is_shown_each_half_dollar() {
    let steps = vec![step(0.2, "tool-calls"); 7].join("\n");
    let machine = stand_in(keyed(), "opencode", &format!("{steps}\n{}", step(0.2, "stop")));
    let ran = machine.wgm(&format!("build 1 {OPENCODE}"));
    ran.says("  so far: $0.6; tokens: 300 in, 30 out\n  so far: $1.2; tokens: 600 in, 60 out\n  this turn: $1.6;");
}

#[test]
fn a_cost_that_is_partly_unknown_does_not_look_exact() {
    // The first attempt dies before it has reported anything.
    let script = format!("test -e died || {{ touch died; exit 1; }}; {PROGRESS}; {}", step(0.3, "stop"));
    let machine = stand_in(keyed(), "opencode", &script);
    let ran = machine.wgm(&format!("build 2 --retry-base-delay 0 {OPENCODE}"));
    ran.ends("max-iterations", 0).says("Spent by the main agent: at least $0.61;");
    assert_eq!(machine.ledger("cost"), ["", "0.3"]);
}

#[test]
fn what_a_call_had_reported_before_a_crash_still_counts() {
    let machine = stand_in(keyed(), "opencode", &format!("{}; sleep 600", step(0.6, "tool-calls")));
    let arguments = format!("build --max-cost 1 {OPENCODE}");
    let mut running = Running::start(&mut machine.wgm_command(&arguments));
    wait_for_events(&machine, &mut running, r#""cost":"0.6""#, 1);
    drop(running);
    machine.wgm(&arguments).ends("budget-exceeded", 1).says("Resuming").says("(1.22 >= 1)");
}

/// The probe's two replies and the first of the next turn cost $0.01662.
#[test]
fn a_claude_turn_that_is_cut_off_counts_the_replies_that_it_had_streamed() {
    for (command, signal) in [("sleep 600", Some(Signal::KILL)), ("kill -9 $CLAUDE_PID; sleep 600", None)] {
        let model = Model::working(command);
        let machine = real("claude", &model);
        let mut running = Running::start(&mut machine.wgm_command("build 1 --max-retries 0"));
        if let Some(signal) = signal {
            wait_for_events(
                &machine,
                &mut running,
                r#""iteration":1,"seat":"main","usage":{"tokens":{"input":1000,"output":50"#,
                1,
            );
            running.signal(signal);
        }
        running.wait();
        machine.wgm("report --json").says("0.01662");
        machine.wgm("status --json").says(r#""cost": "0.01662""#);
        assert_eq!(
            machine.sh(&format!("grep -rl stream_event {} || true", machine.state().join("projects").display())),
            ""
        );
        if signal.is_some() {
            machine
                .wgm("build --max-cost 0.016")
                .ends("budget-exceeded", 0)
                .says("Resuming")
                .says("(0.01662 >= 0.016)");
        }
    }
}

#[test]
fn a_turn_that_gives_no_result_counts_however_it_is_ended() {
    let totals = json!({"m": {"inputTokens": 1000, "costUSD": 0.004}});
    let priced = print(&json!({"type": "result", "is_error": false, "total_cost_usd": 0.004, "modelUsage": totals}));
    let reply =
        print(&json!({"type": "assistant", "message": {"id": "a", "model": "m", "usage": {"input_tokens": 400_000}}}));
    let hang = format!("trap '' INT TERM; {reply}; touch .wgm/replied; sleep 600");
    let script = format!("if [ $WGM_ITER = 1 ]; then {PROGRESS}; {priced}; else {hang}; fi");
    for (flags, signal) in [("", Some(Signal::INT)), ("--agent-timeout-seconds 3", None), ("--max-cost 1", None)] {
        let machine = stand_in(Machine::host(), "claude", &script);
        let running = Running::start(&mut machine.wgm_command(&format!("build 2 --max-retries 0 {flags} {CLAUDE}")));
        if let Some(signal) = signal {
            machine.wait_for_file(".wgm/replied");
            running.signal(signal);
        }
        running.wait().says("Spent by the main agent: at least $1.604;");
    }
}
