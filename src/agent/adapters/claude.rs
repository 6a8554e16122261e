//! Claude Code.

use jiff::Timestamp;
use rustix::process::Signal;
use serde_json::Value;

use super::{Adapter, Call, Format, Reports, Setup};
use crate::agent::install::Package;
use crate::agent::login::{Key, Layout, LoginFile, keys};
use crate::agent::stream::{LenientJson, Stream, Tail, subtract, tokens};
use crate::agent::tuning::CliOption;
use crate::agent::{Failure, Place, Price, Tier};
use crate::journal::{Cost, Tokens};

const OAUTH_TOKEN: &str = "CLAUDE_CODE_OAUTH_TOKEN";
const MODEL_VARS: &[&str] = &[
    "ANTHROPIC_MODEL",
    "ANTHROPIC_DEFAULT_OPUS_MODEL",
    "ANTHROPIC_DEFAULT_SONNET_MODEL",
    "ANTHROPIC_DEFAULT_HAIKU_MODEL",
];
/// Anthropic's prices for output and for the two kinds of cache write, as multiples of a model's price for input.
const OUTPUT_FACTOR: f64 = 5.0;
const SHORT_WRITE_FACTOR: f64 = 1.25;
const LONG_WRITE_FACTOR: f64 = 2.0;
/// The factor for cache reads differs between models.
const READ_FACTORS: [f64; 3] = [0.1, 0.05, 0.025];

/// Describes how to install, start and read Claude Code.
pub(super) const ADAPTER: Adapter = Adapter {
    name: "claude",
    program: "claude",
    package: Package::npm("@anthropic-ai/claude-code", &["@anthropic-ai/claude-code-linux-{cpu}/claude"]),
    arguments,
    flags: &[
        (CliOption::MaxTurns, "--max-turns="),
        (CliOption::PermissionMode, "--permission-mode="),
        (CliOption::AllowedTools, "--allowedTools="),
        (CliOption::DisallowedTools, "--disallowedTools="),
        (CliOption::ReasoningEffort, "--effort="),
        (CliOption::Agent, "--agent="),
    ],
    resume: Some("--resume"),
    transcripts: Some(".claude/projects"),
    setup,
    stop_signal: Signal::INT,
    format: Format::Events { parse, closes: true },
    stream_words: &["stream-json", "json"],
    reports: Reports::Cost,
    unlogged: Some(r#"{"type":"stream_event""#),
    error_prefixes: &["Invalid API key ·", "Not logged in ·", "Credit balance is too low", "You've hit your"],
    keys: &[
        Key { var: "ANTHROPIC_AUTH_TOKEN", ..keys::ANTHROPIC },
        keys::ANTHROPIC,
        Key { var: OAUTH_TOKEN, placeholder_prefix: "sk-ant-oat01-", ..keys::ANTHROPIC },
    ],
    login_file: Some(LoginFile {
        dir_var: "CLAUDE_CONFIG_DIR",
        dir: ".claude",
        name: ".credentials.json",
        layout: Layout::Under("claudeAiOauth"),
        tokens: &["/accessToken", "/refreshToken"],
        stamp: "/expiresAt",
        api_key: None,
    }),
    token_command: Some((&["claude", "setup-token"], OAUTH_TOKEN)),
    other_logins: &["CLAUDE_CODE_USE_"],
    hosts: &["api.anthropic.com", "platform.claude.com"],
    login_hint: "Run `claude` and log in, or set ANTHROPIC_API_KEY, or set CLAUDE_CODE_OAUTH_TOKEN to the token that \
                 `claude setup-token` prints.",
    ..Adapter::DEFAULTS
};

fn arguments(call: &Call) -> Vec<String> {
    let tier = match call.tier {
        Tier::Full => call.approval_flag("--dangerously-skip-permissions"),
        Tier::Edit => "--tools Read,Edit,Write,Glob,Grep --permission-mode acceptEdits",
        Tier::ReadOnly => "--tools Read,Glob,Grep --permission-mode dontAsk",
    };
    // The project's hooks run whatever the tools are, and the agent under review could have written them.
    let settings = if call.role == Tier::Full { "" } else { "--setting-sources user --strict-mcp-config" };
    let budget = call.budget.filter(|left| *left > Cost::ZERO).map(|left| format!("--max-budget-usd {left}"));
    // Before the result, only the partial messages tell how many tokens the model has written.
    let output = "-p --output-format stream-json --verbose --include-partial-messages";
    call.words(&[output, tier, settings, &budget.unwrap_or_default()])
}

fn setup(call: &Call, setup: &mut Setup) {
    if call.sandboxed() {
        for name in ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY"] {
            setup.set(name, 1);
        }
        // The connectors of the user's claude.ai account are no part of the sandbox.
        setup.set("ENABLE_CLAUDEAI_MCP_SERVERS", false);
        setup.carry_over(call.host, MODEL_VARS);
    }
    // Without it, Claude Code refuses to skip permissions as root.
    if call.place == (Place::Sandbox { root: true }) || call.host.var("WGM_IN_DEVCONTAINER").is_some() {
        setup.set("IS_SANDBOX", 1);
    }
}

fn parse(stream: &mut Stream, event: &Value) {
    match event["type"].text() {
        // With `error`, it is the CLI speaking, and the result repeats it.
        "assistant" if event["error"].is_null() => reply(stream, &event["message"]),
        "stream_event" => partial_reply(stream, event),
        "system" if event["subtype"] == "init" => stream.set_conversation_id(&event["session_id"]),
        "system" if event["subtype"] == "api_retry" => {
            let status = event["error_status"].as_u64();
            let error = event["error"].text();
            stream.notice(&format!("the request failed ({error}); retry {}", event["attempt"]));
            stream.refused = if status == Some(401) {
                Some(Failure::classify(status, "the API refused the key (401)"))
            } else {
                None
            };
        }
        "rate_limit_event" => {
            let limit = &event["rate_limit_info"];
            let reset = if limit["status"] == "rejected" { limit["resetsAt"].as_i64() } else { None };
            stream.resets_at = reset.and_then(|second| Timestamp::from_second(second).ok());
        }
        "result" => result(stream, event),
        _ => {}
    }
}

fn reply(stream: &mut Stream, message: &Value) {
    // A background task can wake the agent after a result.
    stream.finished = false;
    stream.refused = None;
    for block in message["content"].items() {
        match block["type"].text() {
            "text" => stream.add_message(block["text"].text()),
            "tool_use" => stream.tool(block["name"].text(), &block["input"]),
            _ => {}
        }
    }
    // This is the count at the start of the reply, so its output is too low.
    stream.count_reply(message["id"].text(), message["model"].as_str(), reply_tokens(&message["usage"]));
}

/// Counts a reply's input when it starts to stream, and its output when it ends.
fn partial_reply(stream: &mut Stream, event: &Value) {
    let part = &event["event"];
    match part["type"].text() {
        "message_start" => {
            let message = &part["message"];
            message["id"].text().clone_into(&mut stream.streaming_reply);
            stream.finished = false;
            stream.count_reply(message["id"].text(), message["model"].as_str(), reply_tokens(&message["usage"]));
        }
        "message_delta" => {
            let id = event["api_message_id"].as_str().unwrap_or(&stream.streaming_reply).to_owned();
            stream.count_reply(&id, None, reply_tokens(&part["usage"]));
        }
        _ => {}
    }
}

fn reply_tokens(usage: &Value) -> Tokens {
    tokens(usage, ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"])
}

/// Notes each model's price under the name that its replies have, which lacks a suffix such as `[1m]`.
fn learn_prices(stream: &mut Stream, by_model: &Value) {
    for (model, usage) in by_model.as_object().into_iter().flatten() {
        let Some(price) = derive_price(usage) else { continue };
        let name = model.split_once('[').map_or(model.as_str(), |(name, _)| name);
        for name in [name, usage["canonicalModel"].text()] {
            if (1..=200).contains(&name.len()) {
                stream.revealed_prices.learn(name, price);
            }
        }
    }
}

/// Works out a model's price from its totals in a result. A list price is a whole number of cents for a million
/// tokens, which tells the right factor for cache reads from the others.
fn derive_price(usage: &Value) -> Option<Price> {
    let tokens = model_tokens(usage);
    let dollars = usage["costUSD"].as_f64()?;
    if usage["costBasis"] == "unknown" || dollars <= 0.0 || tokens.total() == 0 {
        return None;
    }
    let long_writes = usage["cacheCreationEphemeral1hInputTokens"].count().min(tokens.cache_write);
    let long_share = long_writes as f64 / tokens.cache_write.max(1) as f64;
    let write_factor = SHORT_WRITE_FACTOR + long_share * (LONG_WRITE_FACTOR - SHORT_WRITE_FACTOR);
    let unread = tokens.input as f64 + tokens.output as f64 * OUTPUT_FACTOR + tokens.cache_write as f64 * write_factor;
    let input_price = |read_factor: f64| dollars * 1e6 / (unread + tokens.cache_read as f64 * read_factor);
    let off_a_whole_cent = |read_factor: &f64| {
        let cents = input_price(*read_factor) * 100.0;
        (cents - cents.round()).abs()
    };
    let read_factor = READ_FACTORS.into_iter().min_by(|a, b| off_a_whole_cent(a).total_cmp(&off_a_whole_cent(b)))?;
    let times = |factor: f64| Value::from(input_price(read_factor) * factor).dollars();
    Some(Price {
        input: times(1.0)?,
        output: times(OUTPUT_FACTOR)?,
        cache_read: times(read_factor)?,
        cache_write: times(write_factor)?,
    })
}

fn model_tokens(usage: &Value) -> Tokens {
    tokens(usage, ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"])
}

/// A result's totals cover the whole conversation. The first of a turn also tells which part of them is new.
fn note_earlier_turns(stream: &mut Stream, by_model: &Value, new: &Value) {
    let Some(by_model) = by_model.as_object() else { return };
    if !new.is_object() {
        return;
    }
    for (model, total) in by_model {
        let cost = |usage: &Value| usage["costUSD"].dollars().unwrap_or_default();
        stream.earlier.insert(Some(model.clone()), subtract(model_tokens(total), model_tokens(&new[model])));
        stream.earlier_cost = stream.earlier_cost + cost(total).saturating_sub(cost(&new[model]));
    }
}

fn result(stream: &mut Stream, event: &Value) {
    let by_model = &event["modelUsage"];
    if stream.turns.is_none() {
        note_earlier_turns(stream, by_model, &event["model_usage_since_last_result"]);
    }
    stream.turns = Some(stream.turns.unwrap_or_default().saturating_add(event["num_turns"].count()));
    stream.set_totals_by_model(by_model, model_tokens);
    let mut models = by_model.as_object().into_iter().flat_map(|models| models.values()).peekable();
    if models.peek().is_none() {
        stream.count(None, Tokens::default());
    }
    // It prices a model that it does not know as if it were its default one.
    let knows_every_price = models.all(|usage| usage["costBasis"] != "unknown");
    stream.cost = if knows_every_price { event["total_cost_usd"].dollars() } else { None };
    stream.replies.mark_billed();
    learn_prices(stream, by_model);

    // An API failure has `subtype: "success"`, and after SIGINT the exit code is 0.
    if event["is_error"] != true {
        stream.final_text = Tail::of(event["result"].text());
        stream.refused = None;
        return stream.finish(None);
    }
    if event["subtype"] == "error_max_turns" {
        stream.out_of_turns = true;
        return stream.finish(None);
    }
    let message = [&event["errors"][0], &event["result"], &event["subtype"]].into_iter().find_map(Value::as_str);
    let message = message.unwrap_or_default();
    let status = event["api_error_status"].as_u64();
    let failure = if status.is_some() || event["terminal_reason"] == "api_error" {
        stream.refused = None;
        Failure::classify(status, message).resetting_at(stream.resets_at)
    } else {
        Failure::other(message)
    };
    stream.finish(Some(failure));
}
