//! OpenAI's Codex CLI.

use jiff::civil::{DateTime, Time};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use serde_json::{Value, json};

use super::{Adapter, Call, Format, Setup, Tally};
use crate::agent::install::Package;
use crate::agent::login::{Key, Layout, LoginFile, keys};
use crate::agent::stream::{LenientJson, Stream, tokens, without_cached};
use crate::agent::tuning::CliOption;
use crate::agent::{Failure, Tier};

/// The only variable that `codex exec` takes a key from.
const KEY: &str = "CODEX_API_KEY";

/// A login shell would reset `PATH` and lose the toolchains. Apps would reach the accounts linked to the user's ChatGPT.
const CONFIG: &str = "\
allow_login_shell = false
check_for_update_on_startup = false
analytics.enabled = false
features.apps = false
features.plugins = false
";

/// The last running total in the thread's session file. Versions differ in which of the two they write.
const TALLY: &str = r#"tail -n 200 "${CODEX_HOME:-$HOME/.codex}"/sessions/*/*/*/*"$1".jsonl |
    grep -F -e '"thread_token_usage":' -e '"total_token_usage":' | tail -n 1"#;

/// Describes how to install, start and read Codex.
pub(super) const ADAPTER: Adapter = Adapter {
    name: "codex",
    program: "codex",
    package: Package::Npm {
        name: "@openai/codex",
        binaries: &["@openai/codex-linux-{cpu}/vendor/{arch}-unknown-linux-musl/bin/codex"],
        // Without its helpers it has no tools, and still exits 0.
        folder_marker: Some("codex-package.json"),
    },
    arguments,
    flags: &[(CliOption::ReasoningEffort, "--config=model_reasoning_effort=")],
    last_word: Some("-"),
    resume: Some("resume"),
    transcripts: Some(".codex/sessions"),
    counts_conversation: true,
    setup,
    format: Format::Events { parse, closes: true },
    stream_words: &["--json"],
    tally: Some(Tally { script: TALLY, parse: tally }),
    error_prefixes: &["ERROR: "],
    keys: &[Key { var: KEY, ..keys::OPENAI }, Key { stands_in_for: Some(KEY), ..keys::OPENAI }],
    login_file: Some(LoginFile {
        dir_var: "CODEX_HOME",
        dir: ".codex",
        name: "auth.json",
        layout: Layout::Whole,
        tokens: &["/tokens/access_token", "/tokens/refresh_token", "/tokens/id_token"],
        stamp: "/last_refresh",
        api_key: Some("/OPENAI_API_KEY"),
    }),
    hosts: &["chatgpt.com", "auth.openai.com", "api.openai.com"],
    login_hint: "Run `codex login`, or set CODEX_API_KEY.",
    ..Adapter::DEFAULTS
};

fn arguments(call: &Call) -> Vec<String> {
    let tier = match call.tier {
        Tier::Full => call.approval_flag("--dangerously-bypass-approvals-and-sandbox"),
        Tier::Edit => r#"-s workspace-write -c approval_policy="never" --disable shell_tool"#,
        Tier::ReadOnly => r#"-s read-only -c approval_policy="never""#,
    };
    call.words(&["exec --json --skip-git-repo-check", tier])
}

fn setup(call: &Call, setup: &mut Setup) {
    let mut config = CONFIG.to_owned();
    // A provider of its own, unlike `openai_base_url`, skips the attempt at a WebSocket.
    if let Some(gateway) = call.gateways.first() {
        let url = json!(gateway.credential.url());
        config += &format!(
            "model_provider = \"wgm\"\n\
             model_providers.wgm = {{ name = \"wgm\", base_url = {url}, env_key = \"{KEY}\", wire_api = \"responses\" }}\n"
        );
    }
    setup.home_file(".codex/config.toml", config);
}

fn parse(stream: &mut Stream, event: &Value) {
    let item = &event["item"];
    match (event["type"].text(), item["type"].text()) {
        ("thread.started", _) => {
            stream.set_conversation_id(&event["thread_id"]);
            stream.session = event["thread_id"].as_str().map(str::to_owned);
        }
        ("item.started", "command_execution") => {
            stream.tool("shell", &json!({"command": unwrapped(item["command"].text())}));
        }
        ("item.started", "web_search") => stream.tool("search", item),
        ("item.started", "mcp_tool_call") => stream.tool(item["tool"].text(), &item["arguments"]),
        ("item.completed", "file_change") => {
            for change in item["changes"].items() {
                stream.tool("edit", change);
            }
        }
        ("item.completed", "agent_message") => stream.add_message(item["text"].text()),
        ("item.completed", "error") => {
            let message = item["message"].text();
            stream.notice(message);
            if message.starts_with("Code Mode is unavailable") {
                stream.failure = Some(Failure::other(message));
            }
        }
        ("error", _) => {
            let message = event["message"].text();
            stream.notice(message);
            let cause = message.split_once(" (").and_then(|(_, cause)| cause.strip_suffix(')')).unwrap_or(message);
            stream.refused = if status(cause) == Some(401) { Some(Failure::classify(Some(401), cause)) } else { None };
        }
        ("turn.completed", _) => {
            total(stream, &event["usage"]);
            stream.finished = true;
            stream.refused = None;
            stream.session = None;
        }
        ("turn.failed", _) => {
            let message = event["error"]["message"].text();
            let reset = reset_time(message, &Timestamp::now().to_zoned_datetime(stream.zone.clone()));
            stream.refused = None;
            stream.finish(Some(Failure::classify(status(message), message).resetting_at(reset)));
        }
        _ => {}
    }
}

fn tally(stream: &mut Stream, record: &Value) {
    let usages = [&record["payload"]["thread_token_usage"], &record["payload"]["info"]["total_token_usage"]];
    for usage in usages {
        if usage.is_object() {
            total(stream, usage);
        }
    }
}

fn total(stream: &mut Stream, usage: &Value) {
    let names = ["input_tokens", "output_tokens", "cached_input_tokens", "cache_write_input_tokens"];
    stream.set_total(without_cached(tokens(usage, names)));
}

/// Extracts the model's own command from `/bin/bash -c 'COMMAND'`.
fn unwrapped(command: &str) -> String {
    match shlex::split(command).as_deref() {
        Some([_, flag, script]) if flag == "-c" || flag == "-lc" => script.clone(),
        _ => command.to_owned(),
    }
}

/// Parses the HTTP status in "unexpected status 401 …" or "last status: 429 …".
fn status(message: &str) -> Option<u64> {
    message.split_once("status")?.1.trim_start_matches([':', ' ']).get(..3)?.parse().ok()
}

/// Parses the time in "try again at 7:01 AM." or "try again at Jan 5th, 2027 7:01 AM.", in the CLI's own zone.
fn reset_time(message: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let text = message.rsplit_once("ry again at ")?.1.trim_end_matches('.');
    let text = ["st,", "nd,", "rd,", "th,"].iter().fold(text.to_owned(), |text, ordinal| text.replace(ordinal, ","));
    let local = match Time::strptime("%I:%M %p", &text) {
        // An hour's slack, since the message may be read a while after it was printed.
        Ok(time) if now.time().duration_since(time).as_hours() >= 1 => now.date().tomorrow().ok()?.to_datetime(time),
        Ok(time) => now.date().to_datetime(time),
        Err(_) => DateTime::strptime("%b %d, %Y %I:%M %p", &text).ok()?,
    };
    // The seconds were cut off.
    now.time_zone().to_timestamp(local).ok()?.checked_add(SignedDuration::from_mins(1)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reset_time_is_the_next_such_time_in_the_zone_of_the_cli() {
        let zone = jiff::tz::TimeZone::fixed(jiff::tz::offset(2));
        let now = "2027-01-02T20:00:30Z".parse::<Timestamp>().unwrap().to_zoned_datetime(zone);
        let reset = |text| reset_time(&format!("Limit. Try again at {text}."), &now).map(|time| time.to_string());
        assert_eq!(reset("11:15 PM").unwrap(), "2027-01-02T21:16:00Z");
        assert_eq!(reset("10:00 PM").unwrap(), "2027-01-02T20:01:00Z");
        assert_eq!(reset("1:05 AM").unwrap(), "2027-01-02T23:06:00Z");
        assert_eq!(reset("Jan 3rd, 2027 7:01 AM").unwrap(), "2027-01-03T05:02:00Z");
        assert_eq!(reset("some point"), None);
    }
}
