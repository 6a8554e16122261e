//! Ceilings with no `--cost-cmd`, and costs that are known only in part.

use super::proof::{priced, tokens, usages};
use super::{OPENCODE, keyed, real, stand_in, step, wait_for_events};
use crate::harness::{Model, PROGRESS, Reply, Running};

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
