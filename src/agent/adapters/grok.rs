//! xAI's Grok Build, from its documentation. Untested.

use serde_json::Value;

use super::{Adapter, Call, Format, PROMPT_FILE};
use crate::agent::install::Package;
use crate::agent::login::{Key, keys};
use crate::agent::stream::{LenientJson, Stream, tokens};
use crate::agent::tuning::CliOption;
use crate::agent::{Failure, Tier};

/// Describes how to install, start and read Grok Build.
pub(super) const ADAPTER: Adapter = Adapter {
    name: "grok",
    program: "grok",
    untested: true,
    package: Package::npm("@xai-official/grok", &[]),
    arguments,
    flags: &[(CliOption::MaxTurns, "--max-turns="), (CliOption::ReasoningEffort, "--effort=")],
    resume: Some("--resume"),
    transcripts: Some(".grok/sessions"),
    prompt_in_file: true,
    format: Format::Events { parse, closes: true },
    stream_words: &["streaming-json"],
    error_prefixes: &["Error: "],
    keys: &[Key { url_vars: &["GROK_MODELS_BASE_URL"], ..keys::XAI }],
    hosts: &["api.x.ai"],
    login_hint: "Set XAI_API_KEY.",
    ..Adapter::DEFAULTS
};

fn arguments(call: &Call) -> Vec<String> {
    let tier = match call.tier {
        Tier::Full => call.approval_flag("--always-approve"),
        Tier::Edit => "--always-approve --disallowed-tools run_terminal_cmd,run_terminal_command",
        Tier::ReadOnly => "--tools read_file,grep,list_dir",
    };
    let mut words = call.words(&["--output-format streaming-json --no-auto-update", tier]);
    words.extend(call.scratch_flag("--prompt-file", PROMPT_FILE));
    words
}

fn parse(stream: &mut Stream, event: &Value) {
    match event["type"].text() {
        "text" => stream.draft.push(event["data"].text()),
        "tool_call" => stream.tool(event["title"].text(), &event["rawInput"]),
        "error" => stream.finish(Some(Failure::classify(None, event["message"].text()))),
        "end" => {
            stream.set_conversation_id(&event["sessionId"]);
            if let Some(usage) = event.get("usage") {
                let names = ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
                stream.count(None, tokens(usage, names));
            }
            stream.cost = event["total_cost_usd"].dollars();
            let failure = stream.failure.take();
            stream.finish(failure);
        }
        _ => {}
    }
}
