//! A spec's driver, as an adapter and its options.

use std::num::NonZeroU32;

use super::evaluator::variables;
use crate::agent::{AgentSpec, Mock, MockStep, Tuning, has_option, is_adapter};
use crate::config::fields::{Field, Keys};
use crate::config::limit_names::names_a_limit;
use crate::config::scalar::Model;
use crate::workspace::ProjectPath;

const CLAUDE_MAX_TURNS: u32 = 40;
/// One switch, under the name that each CLI gives it.
const APPROVALS: [&str; 3] = ["alwaysApprove", "allowAllTools", "dangerouslySkipPermissions"];

/// Reads a spec's `driver` as an adapter with its options, or as the mock.
pub(super) fn read(keys: &Keys) -> Option<AgentSpec> {
    let drivers = "claude-agent-sdk, github-copilot, grok, opencode, mock or the name of another adapter";
    let name = keys.get("uses").required().check(drivers, |text| match &*text.trim().to_lowercase() {
        "claude-agent-sdk" => Some("claude".to_owned()),
        "github-copilot" => Some("copilot".to_owned()),
        name => (is_adapter(name) || Mock::is_named(name)).then(|| name.to_owned()),
    });
    let Some(name) = name else {
        keys.accept_all();
        return None;
    };
    keys.section("options", |options| {
        if Mock::is_named(&name) {
            return mock(options).map(AgentSpec::Mock);
        }
        let model = options.get("model").parse::<Model>().map(|model| model.0);
        let tuning = Box::new(tuning(&name, options));
        Some(AgentSpec::Adapter { name, model, tuning })
    })
}

/// An option that the adapter lacks is not asked for, and so is an unknown key.
fn tuning(adapter: &str, options: &Keys) -> Tuning {
    let switch = |name| options.get(name).switch();
    let option = |name| if has_option(adapter, name) { Some(options.get(name)) } else { None };
    let text = |name| option(name)?.non_blank_text();
    let list = |name| option(name).map(Field::texts).unwrap_or_default();
    let is_claude = adapter == "claude";
    if is_claude
        && let query = options.get("queryOptions")
        && query.entries().next().is_some()
    {
        for (key, value) in query.entries().filter(|(key, _)| names_a_limit(key)) {
            value.fault(format!("`{key}` would set no limit here; use `limits`, `maxTurns` or a flag in `extraArgs`"));
        }
        query.warn("`queryOptions` has no effect, since wgm runs the CLI; put its flags in `extraArgs`");
    }
    let turns = option("maxTurns").and_then(Field::positive).and_then(|turns| turns.try_into().ok());
    let default_turns = if is_claude { NonZeroU32::new(CLAUDE_MAX_TURNS) } else { None };
    let approvals: &[&str] = if adapter == "aider" { &[] } else { &APPROVALS };
    Tuning {
        max_turns: turns.or(default_turns),
        permission_mode: text("permissionMode"),
        allowed_tools: list("allowedTools"),
        disallowed_tools: list("disallowedTools"),
        reasoning_effort: text("reasoningEffort"),
        agent: text("agent"),
        variant: text("variant"),
        pure: option("pure").and_then(Field::switch).unwrap_or_default(),
        approve_all: approvals.iter().filter_map(|name| switch(*name)).min(),
        env: variables(options.get("env")),
        extra_args: options.get("extraArgs").items().into_iter().filter_map(Field::text).collect(),
        resume: switch("resume").unwrap_or_default(),
        tier: None,
    }
}

fn mock(options: &Keys) -> Option<Mock> {
    let inside = |field: Field, path: &str| {
        if ProjectPath::new(path).is_none() {
            field.fault(format!("{path:?} is not a relative path inside the workspace"));
        }
        path.to_owned()
    };
    let step = |keys: &Keys| {
        let files = keys.get("files").entries();
        let deleted = keys.get("deleteFiles").items().into_iter();
        MockStep {
            files: files.filter_map(|(path, text)| Some((inside(text, path), text.text()?))).collect(),
            delete_files: deleted.filter_map(|item| Some(inside(item, &item.text()?))).collect(),
            run: keys.get("run").text(),
            summary: keys.get("summary").text(),
        }
    };
    let steps = options.get("steps").items().into_iter().map(|item| item.keys(step)).collect();
    match Mock::new(steps, options.get("defaultSummary").text()) {
        Ok(mock) => Some(mock),
        Err(error) => {
            options.get("steps").fault(error.to_string());
            None
        }
    }
}
