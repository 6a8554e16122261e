//! Cursor's CLI, from its documentation. Untested.

use serde_json::Value;

use super::{Adapter, Call, Format};
use crate::agent::install::Package;
use crate::agent::login::Key;
use crate::agent::stream::{LenientJson, Stream, tokens};
use crate::agent::{Failure, Tier};

/// Describes how to install, start and read Cursor's CLI.
pub(super) const ADAPTER: Adapter = Adapter {
    name: "cursor",
    program: "cursor-agent",
    untested: true,
    package: Package::Recipe(include_str!("../../../images/layers/agent-cursor.Containerfile")),
    arguments,
    model_takes_parameters: true,
    resume: Some("--resume"),
    transcripts: Some(".cursor/chats"),
    format: Format::Events { parse, closes: true },
    stream_words: &["stream-json"],
    error_prefixes: &["Error: "],
    keys: &[Key::direct("CURSOR_API_KEY")],
    hosts: &["*.cursor.sh", "cursor.com"],
    login_hint: "Set CURSOR_API_KEY.",
    ..Adapter::DEFAULTS
};

fn arguments(call: &Call) -> Vec<String> {
    let tier = match call.tier {
        Tier::Full => call.approval_flag("--force"),
        Tier::Edit => "",
        Tier::ReadOnly => "--mode ask",
    };
    call.words(&["-p --output-format stream-json --trust", tier])
}

fn parse(stream: &mut Stream, event: &Value) {
    stream.set_conversation_id(&event["session_id"]);
    match event["type"].text() {
        "assistant" => {
            for block in event["message"]["content"].items() {
                stream.add_message(block["text"].text());
            }
        }
        "tool_call" if event["subtype"] == "started" => {
            for (kind, call) in event["tool_call"].as_object().into_iter().flatten() {
                if let Some(name) = kind.strip_suffix("ToolCall") {
                    stream.tool(name, &call["args"]);
                }
            }
        }
        "result" => {
            if let Some(usage) = event.get("usage") {
                stream
                    .count(None, tokens(usage, ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"]));
            }
            let failure = if event["is_error"] == true { Some(Failure::other(event["result"].text())) } else { None };
            stream.finish(failure);
        }
        _ => {}
    }
}
