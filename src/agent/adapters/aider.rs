//! aider. It prints plain text, and exits 0 whatever the API answered.

use super::{Adapter, Call, Format, PROMPT_FILE, Reports, Setup};
use crate::agent::install::Package;
use crate::agent::local::Server;
use crate::agent::login::keys;
use crate::agent::stream::{Stream, Tail, without_cached};
use crate::agent::tuning::CliOption;
use crate::agent::{Failure, Tier};
use crate::journal::Tokens;
use crate::sandbox::Mount;

/// Describes how to install, start and read aider.
pub(super) const ADAPTER: Adapter = Adapter {
    name: "aider",
    program: "aider",
    package: Package::Recipe(include_str!("../../../images/layers/agent-aider.Containerfile")),
    arguments,
    flags: &[(CliOption::ReasoningEffort, "--reasoning-effort=")],
    setup,
    prompt_in_file: true,
    litter: &[".aider.tags.cache.v3", ".aider.tags.cache.v4", ".aider.chat.history.md", ".aider.input.history"],
    format: Format::Lines(parse),
    reports: Reports::Cost,
    keys: keys::WELL_KNOWN,
    any_provider: true,
    other_logins: keys::CLOUDS,
    login_hint: "Set the provider's key, such as ANTHROPIC_API_KEY or OPENAI_API_KEY.",
    ..Adapter::DEFAULTS
};

fn arguments(call: &Call) -> Vec<String> {
    let local = call.local.map(|local| match local.server {
        Server::Ollama => format!("ollama_chat/{}", local.model),
        Server::LmStudio => format!("lm_studio/{}", local.model),
    });
    let mut words = Call { model: local.as_deref().or(call.model), ..*call }.words(&[
        "--yes-always --no-pretty --no-stream --no-fancy-input --no-auto-commits --no-dirty-commits --no-gitignore",
        "--no-detect-urls --no-check-update --no-analytics --no-show-release-notes --no-show-model-warnings",
        if call.role == Tier::ReadOnly { "--dry-run" } else { "" },
        if call.resumes().is_some() { "--restore-chat-history" } else { "" },
    ]);
    words.extend(call.scratch_flag("--message-file", PROMPT_FILE));
    let lasting = call.thread.map(|thread| thread.own_folder(call.sandboxed()));
    let chat = Call { scratch: lasting.as_deref().unwrap_or(call.scratch), ..*call };
    words.extend(chat.scratch_flag("--chat-history-file", "chat.md"));
    words.extend(call.scratch_flag("--input-history-file", "input"));
    words
}

fn setup(call: &Call, setup: &mut Setup) {
    // It wraps its messages at the terminal's width.
    setup.set("COLUMNS", 2000);
    // A command given in full has no folder of its own on the host.
    if call.sandboxed() || !call.scratch.starts_with(Mount::HOME) {
        let git = call.scratch.join("git");
        setup.set("GIT_PYTHON_GIT_EXECUTABLE", git.display());
        setup.files.insert(git, include_bytes!("aider-git.sh").into());
    }
    // A price list that looks fresh stops it from fetching one, and it falls back on the list that it ships with.
    setup.home_file(".aider/caches/model_prices_and_context_window.json", r#"{"none": {}}"#);
    if call.sandboxed() {
        setup.set("LITELLM_LOCAL_MODEL_COST_MAP", "True");
    }
    if let Some(gateway) = call.gateways.iter().find(|gateway| gateway.provider == keys::GOOGLE.provider) {
        setup.set("GEMINI_API_BASE", &gateway.versioned_url);
    }
    match call.local.map(|local| (local.server, local.url())) {
        Some((Server::Ollama, url)) => setup.set("OLLAMA_API_BASE", url),
        Some((Server::LmStudio, url)) => {
            setup.set("LM_STUDIO_API_BASE", format!("{url}/v1"));
            if call.sandboxed() || call.host.var("LM_STUDIO_API_KEY").is_none() {
                setup.set("LM_STUDIO_API_KEY", "unused");
            }
        }
        None => {}
    }
}

/// Each reply is followed by a line of token counts. So an error that such a line follows was retried, or only quoted.
fn parse(stream: &mut Stream, line: &str) {
    if let Some(tokens) = line.strip_prefix("Tokens: ").and_then(counts) {
        stream.count(None, tokens);
        stream.final_text = Tail::of(std::mem::take(&mut stream.draft).text().trim());
        stream.failure = None;
    } else if line.starts_with("Repo-map: ") {
        // The last line of the banner.
        stream.draft = Tail::default();
    } else if line.starts_with("litellm.") && line.split(':').next().is_some_and(|name| name.ends_with("Error")) {
        stream.failure = Some(Failure::classify(None, line));
        stream.draft.push(line);
    } else {
        stream.draft.push(line);
    }
    let total = line.trim_end().strip_suffix(" session.").and_then(|line| line.rsplit_once(" message, $"));
    if let Some((_, total)) = total
        && (line.starts_with("Tokens: ") || line.starts_with("Cost: "))
    {
        stream.cost = total.parse().ok();
    }
}

/// Parses the token counts in a text such as "12k sent, 1.2k cache write, 3k cache hit, 50 received."
fn counts(text: &str) -> Option<Tokens> {
    let (text, _) = text.split_once(" received.")?;
    let mut tokens = Tokens::default();
    for part in text.split(", ") {
        let (number, label) = part.split_once(' ').unwrap_or((part, "received"));
        let (digits, unit) = number.strip_suffix('k').map_or((number, 1.0), |digits| (digits, 1000.0));
        let count = (digits.parse::<f64>().ok()? * unit).round() as u64;
        match label {
            "sent" => tokens.input = count,
            "cache write" => tokens.cache_write = count,
            "cache hit" => tokens.cache_read = count,
            "received" => tokens.output = count,
            _ => {}
        }
    }
    Some(without_cached(tokens))
}
