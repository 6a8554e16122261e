//! Google's Gemini CLI.

use serde_json::{Value, json};

use super::{Adapter, Call, Format, Setup};
use crate::agent::install::Package;
use crate::agent::login::{Layout, LoginFile, keys};
use crate::agent::stream::{LenientJson, Stream, tokens, without_cached};
use crate::agent::{Failure, Tier};

/// Describes how to install, start and read Gemini's CLI.
pub(super) const ADAPTER: Adapter = Adapter {
    name: "gemini",
    program: "gemini",
    package: Package::npm("@google/gemini-cli", &[]),
    arguments,
    resume: Some("--resume"),
    transcripts: Some(".gemini/tmp"),
    setup,
    format: Format::Events { parse, closes: true },
    stream_words: &["stream-json"],
    // It exits with the HTTP status modulo 256, and with 41 when it has no login.
    http_status: |code| match code {
        41 | 145 => Some(401),
        173 => Some(429),
        _ => None,
    },
    noise: &["YOLO mode is enabled", "Warning: 256-color support"],
    keys: &[keys::GOOGLE],
    login_file: Some(LoginFile {
        dir_var: "GEMINI_CLI_HOME",
        dir: "",
        name: ".gemini/oauth_creds.json",
        layout: Layout::Whole,
        tokens: &["/access_token", "/refresh_token", "/id_token"],
        stamp: "/expiry_date",
        api_key: None,
    }),
    other_logins: &["GOOGLE_"],
    hosts: &["cloudcode-pa.googleapis.com", "oauth2.googleapis.com", "generativelanguage.googleapis.com"],
    login_hint: "Run `gemini` and log in, or set GEMINI_API_KEY.",
    ..Adapter::DEFAULTS
};

fn arguments(call: &Call) -> Vec<String> {
    let mode = match call.tier {
        Tier::Full if call.tuning.approves_all() => "yolo",
        Tier::Full | Tier::Edit => "auto_edit",
        Tier::ReadOnly => "default",
    };
    call.words(&["-o stream-json --skip-trust --approval-mode", mode])
}

fn setup(call: &Call, setup: &mut Setup) {
    let mut settings = json!({"privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false}});
    if call.subscription || !call.gateways.is_empty() {
        let login = if call.subscription { "oauth-personal" } else { "gemini-api-key" };
        settings["security"] = json!({"auth": {"selectedType": login}});
    }
    setup.home_file(".gemini/settings.json", settings);
    if call.sandboxed() {
        // A command given in full may lack `--skip-trust`, and the host's list of trusted folders is not here.
        setup.set("GEMINI_CLI_TRUST_WORKSPACE", true);
        setup.carry_over(call.host, &["GEMINI_MODEL", "GOOGLE_CLOUD_PROJECT"]);
    }
}

fn parse(stream: &mut Stream, event: &Value) {
    match event["type"].text() {
        "init" => stream.set_conversation_id(&event["session_id"]),
        "message" if event["role"] == "assistant" => stream.draft.push(event["content"].text()),
        "tool_use" => stream.tool(event["tool_name"].text(), &event["parameters"]),
        "error" => stream.notice(event["message"].text()),
        "result" => {
            stream.set_totals_by_model(&event["stats"]["models"], |usage| {
                let mut tokens = tokens(usage, ["input_tokens", "output_tokens", "cached", ""]);
                // Thinking is billed as output, and shows only in the total.
                tokens.output = tokens.output.max(usage["total_tokens"].count().saturating_sub(tokens.input));
                without_cached(tokens)
            });
            if event["status"] == "success" {
                stream.finish(None);
            } else {
                stream.finish(Some(Failure::classify(None, event["error"]["message"].text())));
            }
        }
        _ => {}
    }
}
