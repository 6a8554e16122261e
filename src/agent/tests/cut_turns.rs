//! The cost of a Claude Code turn that never gave its result.

use serde_json::{Value, json};

use super::*;
use crate::journal::{Tokens, Usage};

const MODEL: &str = "claude-opus-5-6";

fn machine() -> Machine {
    Machine::new(&[("ANTHROPIC_API_KEY", KEY)])
}

async fn usage_of(machine: &Machine, events: &[Value], exit_code: Option<i32>) -> Usage {
    let stdout: String = events.iter().map(|event| format!("{event}\n")).collect();
    read(machine.launch("claude", SANDBOX).await.reader, stdout, exit_code).usage
}

fn cost(usage: Usage) -> Option<String> {
    usage.cost.map(|cost| cost.to_string())
}

/// The events of one reply that reads a million tokens from the cache, writes 100,000 to it and 45,000 of output.
fn reply(id: &str, model: &str) -> [Value; 3] {
    let usage =
        json!({"cache_read_input_tokens": 1_000_000, "cache_creation_input_tokens": 100_000, "output_tokens": 1});
    let message = json!({"id": id, "model": model, "usage": usage});
    let end = json!({"type": "message_delta", "usage": {"output_tokens": 45_000}});
    [
        json!({"type": "stream_event", "event": {"type": "message_start", "message": message}}),
        json!({"type": "assistant", "message": message}),
        json!({"type": "stream_event", "event": end}),
    ]
}

fn result(model: &str, totals: &Value) -> Value {
    json!({"type": "result", "is_error": false, "total_cost_usd": totals["costUSD"], "modelUsage": {model: totals}})
}

async fn after_a_finished_turn() -> Machine {
    let machine = machine();
    let finished = read(machine.launch("claude", SANDBOX).await.reader, transcript("claude-success.jsonl"), Some(0));
    assert!(!finished.usage.partial);
    machine
}

#[tokio::test]
async fn a_cut_turn_costs_its_streamed_tokens_at_the_price_of_an_earlier_turn() {
    let machine = after_a_finished_turn().await;
    for exit_code in [None, Some(137), Some(1)] {
        let usage = usage_of(&machine, &reply("one", MODEL), exit_code).await;
        assert_eq!((cost(usage).as_deref(), usage.partial), (Some("1.6"), true), "{exit_code:?}");
    }
    let unseen_model = usage_of(&machine, &reply("one", "another"), None).await;
    assert_eq!(unseen_model.cost, None);
}

#[tokio::test]
async fn prices_are_learned_for_each_kind_of_cache_and_each_form_of_a_models_name() {
    // $3 for a million tokens of input, and a tenth of that for cache reads.
    let totals = |long_writes: u64, dollars: f64| {
        json!({"inputTokens": 7, "outputTokens": 211, "cacheReadInputTokens": 18_001, "cacheCreationInputTokens": 20_000,
            "cacheCreationEphemeral1hInputTokens": long_writes, "costUSD": dollars})
    };
    for (billed_as, replies_as, totals, expected) in [
        ("sonnet", "sonnet", totals(0, 0.083_586_3), "1.35"),
        ("sonnet[1m]", "sonnet", totals(20_000, 0.128_586_3), "1.575"),
        ("sonnet", "sonnet-20260101", totals(0, 0.083_586_3), "1.35"),
    ] {
        let machine = machine();
        usage_of(&machine, &[result(billed_as, &totals)], Some(0)).await;
        let usage = usage_of(&machine, &reply("one", replies_as), None).await;
        assert_eq!(cost(usage).as_deref(), Some(expected), "{billed_as}, {replies_as}");
    }
}

#[tokio::test]
async fn a_guessed_cost_teaches_no_price() {
    let machine = machine();
    let guessed = json!({"inputTokens": 1000, "costUSD": 0.004, "costBasis": "unknown"});
    usage_of(&machine, &[result(MODEL, &guessed)], Some(0)).await;
    assert_eq!(usage_of(&machine, &reply("one", MODEL), None).await.cost, None);
}

#[tokio::test]
async fn interleaved_replies_count_once_each() {
    let machine = after_a_finished_turn().await;
    let [start, first, end] = reply("one", MODEL);
    let [_, second, _] = reply("two", MODEL);
    let usage = usage_of(&machine, &[start, first.clone(), second.clone(), first, end, second], None).await;
    assert_eq!(usage.tokens, Some(Tokens { input: 0, output: 45_001, cache_read: 2_000_000, cache_write: 200_000 }));
}

#[tokio::test]
async fn the_clis_own_figure_replaces_the_estimate_and_later_replies_add_to_it() {
    let machine = after_a_finished_turn().await;
    let mut events = reply("one", MODEL).to_vec();
    events.push(json!({"type": "result", "is_error": false, "total_cost_usd": 2}));
    let finished = usage_of(&machine, &events, Some(0)).await;
    assert_eq!((cost(finished).as_deref(), finished.partial), (Some("2"), false));

    events.extend(reply("two", MODEL));
    assert_eq!(cost(usage_of(&machine, &events, None).await).as_deref(), Some("3.6"));
}
