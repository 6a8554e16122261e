//! GitHub's Copilot CLI.

use serde_json::Value;

use super::{Adapter, Call, Format, Setup, USAGE_FILE};
use crate::agent::install::Package;
use crate::agent::login::Key;
use crate::agent::stream::{LenientJson, Stream, tokens, without_cached};
use crate::agent::tuning::CliOption;
use crate::agent::{Failure, Tier};

const PROVIDER_URL: &str = "COPILOT_PROVIDER_BASE_URL";

/// Describes how to install, start and read Copilot.
pub(super) const ADAPTER: Adapter = Adapter {
    name: "copilot",
    program: "copilot",
    package: Package::npm("@github/copilot", &["@github/copilot-linux-{cpu}/copilot"]),
    arguments,
    flags: &[
        (CliOption::AllowedTools, "--allow-tool="),
        (CliOption::DisallowedTools, "--deny-tool="),
        (CliOption::ReasoningEffort, "--reasoning-effort="),
        (CliOption::Agent, "--agent="),
    ],
    resume: Some("--resume"),
    transcripts: Some(".copilot/session-state"),
    counts_conversation: true,
    setup,
    format: Format::Events { parse, closes: true },
    stream_words: &["json"],
    usage_file: Some(usage),
    // It also reads GH_TOKEN and GITHUB_TOKEN, but those can usually push, and the agent would be able to read them.
    keys: &[
        Key { url_vars: &[PROVIDER_URL], ..Key::direct("COPILOT_PROVIDER_API_KEY") },
        Key::direct("COPILOT_GITHUB_TOKEN"),
    ],
    other_logins: &["GH_TOKEN", "GITHUB_TOKEN", "COPILOT_PROVIDER_"],
    hosts: &["*.githubcopilot.com", "api.github.com"],
    login_hint: "Set COPILOT_GITHUB_TOKEN to a fine-grained token that has only the Copilot Requests permission.",
    ..Adapter::DEFAULTS
};

fn arguments(call: &Call) -> Vec<String> {
    let tier = match call.tier {
        Tier::Full => call.approval_flag("--allow-all"),
        Tier::Edit => "--allow-tool=write --deny-tool=shell",
        Tier::ReadOnly => "--deny-tool=write --deny-tool=shell",
    };
    let mut words = call.words(&["--output-format json --no-ask-user", tier]);
    words.extend(call.scratch_flag("--usage-output-file", USAGE_FILE));
    words
}

fn setup(call: &Call, setup: &mut Setup) {
    if !call.sandboxed() {
        return;
    }
    setup.set("COPILOT_AUTO_UPDATE", false);
    if setup.env.contains_key(PROVIDER_URL) {
        setup.set("COPILOT_OFFLINE", true);
    }
    setup.carry_over(call.host, &["COPILOT_MODEL", "COPILOT_PROVIDER_TYPE", "COPILOT_PROVIDER_WIRE_API"]);
}

fn parse(stream: &mut Stream, event: &Value) {
    let data = &event["data"];
    match event["type"].text() {
        "assistant.message" => stream.add_message(data["content"].text()),
        "tool.execution_start" => stream.tool(data["toolName"].text(), &data["arguments"]),
        "session.error" => {
            stream.failure = Some(Failure::classify(data["statusCode"].as_u64(), data["message"].text()))
        }
        "result" => {
            stream.set_conversation_id(&event["sessionId"]);
            let failure = stream.failure.take().unwrap_or_else(|| Failure::other("Copilot reported a failure"));
            stream.finish(if event["exitCode"] == 0 { None } else { Some(failure) });
        }
        _ => {}
    }
}

fn usage(stream: &mut Stream, file: &Value) {
    stream.set_totals_by_model(&file["modelMetrics"], |model| {
        without_cached(tokens(&model["usage"], ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"]))
    });
}
