//! opencode.

use serde_json::{Value, json};

use super::{Adapter, Call, Format, Reports, Setup};
use crate::agent::install::Package;
use crate::agent::login::{Layout, LoginFile, keys};
use crate::agent::stream::{LenientJson, Stream};
use crate::agent::tuning::CliOption;
use crate::agent::{Failure, Tier};
use crate::journal::{Cost, Tokens};

const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

/// Describes how to install, start and read opencode.
pub(super) const ADAPTER: Adapter = Adapter {
    name: "opencode",
    program: "opencode",
    package: Package::npm("opencode-ai", &["opencode-linux-{cpu}/bin/opencode"]),
    arguments,
    flags: &[
        (CliOption::Agent, "--agent="),
        (CliOption::Variant, "--variant="),
        (CliOption::ReasoningEffort, "--variant="),
        (CliOption::Pure, "--pure"),
    ],
    resume: Some("--session"),
    setup,
    format: Format::Events { parse, closes: false },
    stream_words: &["json"],
    reports: Reports::Cost,
    keys: keys::WELL_KNOWN,
    any_provider: true,
    needs_prefix: true,
    login_file: Some(LoginFile {
        dir_var: "XDG_DATA_HOME",
        dir: ".local/share",
        name: "opencode/auth.json",
        layout: Layout::ByProvider,
        tokens: &["/access", "/refresh"],
        stamp: "/expires",
        api_key: Some("/key"),
    }),
    hosts: &["chatgpt.com", "auth.openai.com", "opencode.ai"],
    other_logins: keys::CLOUDS,
    login_hint: "Run `opencode auth login`, or set the provider's key, such as ANTHROPIC_API_KEY.",
    ..Adapter::DEFAULTS
};

fn arguments(call: &Call) -> Vec<String> {
    // A title of its own would cost a model call that no event reports.
    call.words(&[
        "run --format json --title wgm",
        if call.tier == Tier::Full { call.approval_flag("--auto") } else { "" },
    ])
}

fn setup(call: &Call, setup: &mut Setup) {
    match call.tier {
        Tier::Full => {}
        Tier::Edit => setup.set("OPENCODE_PERMISSION", json!({"bash": "deny", "webfetch": "deny"})),
        Tier::ReadOnly => setup.set("OPENCODE_PERMISSION", json!({"bash": "deny", "webfetch": "deny", "edit": "deny"})),
    }
    if call.sandboxed() {
        for name in ["OPENCODE_DISABLE_AUTOUPDATE", "OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_LSP_DOWNLOAD"] {
            setup.set(name, 1);
        }
    }
    // Its usual folder has the login too.
    if let Some(thread) = call.thread
        && call.sandboxed()
    {
        setup.set("OPENCODE_DB", thread.own_folder(true).join("opencode.db").display());
    }
    let mut providers = serde_json::Map::new();
    for gateway in call.gateways {
        let options = json!({"baseURL": gateway.versioned_url, "apiKey": gateway.credential.placeholder()});
        providers.insert(gateway.provider.to_owned(), json!({"options": options}));
    }
    if let Some(local) = call.local
        && let Some((provider, _)) = call.model.and_then(|model| model.split_once('/'))
    {
        let options = json!({"baseURL": format!("{}/v1", local.url())});
        let entry = json!({"npm": "@ai-sdk/openai-compatible", "options": options, "models": {&local.model: {}}});
        providers.insert(provider.to_owned(), entry);
    }
    if !providers.is_empty() {
        setup.set(CONFIG, json!({"provider": providers}));
    }
}

fn parse(stream: &mut Stream, event: &Value) {
    let part = &event["part"];
    stream.set_conversation_id(&event["sessionID"]);
    match event["type"].text() {
        "step_start" => stream.finished = false,
        "text" => stream.add_message(part["text"].text()),
        "tool_use" => stream.tool(part["tool"].text(), &part["state"]["input"]),
        "step_finish" => {
            let count = &part["tokens"];
            let tokens = Tokens {
                input: count["input"].count(),
                output: count["output"].count().saturating_add(count["reasoning"].count()),
                cache_read: count["cache"]["read"].count(),
                cache_write: count["cache"]["write"].count(),
            };
            stream.count(None, tokens);
            // It reports 0 for a model whose price it does not know.
            if let Some(cost) = part["cost"].dollars().filter(|cost| *cost > Cost::ZERO) {
                stream.cost = Some(stream.cost.unwrap_or_default() + cost);
            }
            if part["reason"] == "stop" {
                stream.finish(None);
            }
        }
        "error" => {
            let error = &event["error"];
            let message = error["data"]["message"].as_str().unwrap_or(error["name"].text());
            let mut status = error["data"]["statusCode"].as_u64();
            if status.is_none() && error["name"] == "ProviderAuthError" {
                status = Some(401);
            }
            stream.finish(Some(Failure::classify(status, message)));
        }
        _ => {}
    }
}
