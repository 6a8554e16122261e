//! A spec's driver, as an adapter and the flags that its options stand for.

use super::evaluator::variables;
use super::node::{Field, Keys};
use crate::agent::{AgentSpec, Mock, MockStep, Tuning, is_adapter};
use crate::config::scalar::{Model, Name, Switch};
use crate::workspace::ProjectPath;

const CLAUDE_MAX_TURNS: u64 = 40;

pub(super) fn read(keys: &Keys) -> Option<(AgentSpec, Tuning)> {
    let drivers = "claude-agent-sdk, github-copilot, grok, opencode, mock or the name of another adapter";
    let name = keys.get("uses").required().check(drivers, |text| match &*text.trim().to_lowercase() {
        "claude-agent-sdk" => Some("claude".to_owned()),
        "github-copilot" => Some("copilot".to_owned()),
        name => (is_adapter(name) || Mock::is_named(name)).then(|| name.to_owned()),
    });
    let Some(name) = name else { return (keys.accept_all(), None).1 };
    keys.section("options", |options| {
        if Mock::is_named(&name) {
            return Some((AgentSpec::Mock(mock(options)?), Tuning::default()));
        }
        let model = options.get("model").parse::<Model>().map(|model| model.0);
        let tuning = tuning(&name, options);
        Some((AgentSpec::Adapter { name, model }, tuning))
    })
}

fn tuning(adapter: &str, options: &Keys) -> Tuning {
    let switch = |name| options.get(name).parse::<Switch>().map(|switch| switch.0);
    let word = |name| options.get(name).parse::<Name>().map(|word| word.0);
    let list = |name| Some(options.get(name).texts().join(",")).filter(|list| !list.is_empty());
    let turns = || options.get("maxTurns").positive().map(|turns| turns.to_string());
    let unless_approved = |name, flag| (switch(name) == Some(false)).then_some(flag);
    let mut arguments = Vec::new();
    let (flags, without) = match adapter {
        "claude" => {
            let mode = word("permissionMode").filter(|mode| mode != "bypassPermissions");
            let without = mode.is_some().then_some("--dangerously-skip-permissions");
            let query = options.get("queryOptions");
            if query.entries().next().is_some() {
                query.warn("`queryOptions` has no effect, since wgm runs the CLI; put its flags in `extraArgs`");
            }
            let flags = vec![
                ("--max-turns", turns().or(Some(CLAUDE_MAX_TURNS.to_string()))),
                ("--permission-mode", mode),
                ("--allowedTools", list("allowedTools")),
                ("--disallowedTools", list("disallowedTools")),
            ];
            (flags, without)
        }
        "grok" => (vec![("--max-turns", turns())], unless_approved("alwaysApprove", "--always-approve")),
        "copilot" => {
            (vec![("--reasoning-effort", word("reasoningEffort"))], unless_approved("allowAllTools", "--allow-all"))
        }
        "opencode" => {
            arguments.extend((switch("pure") == Some(true)).then(|| "--pure".to_owned()));
            let flags = vec![("--agent", word("agent")), ("--variant", word("variant"))];
            (flags, unless_approved("dangerouslySkipPermissions", "--auto"))
        }
        _ => (Vec::new(), None),
    };
    if switch("resume") == Some(true) {
        options.get("resume").warn("`resume` has no effect: each iteration has a fresh context, and the full task");
    }
    // With `=`, no value can be taken for a flag.
    arguments.extend(flags.into_iter().filter_map(|(flag, value)| Some(format!("{flag}={}", value?))));
    let extra = options.get("extraArgs").items().into_iter().filter_map(Field::text).collect();
    Tuning { arguments, without, extra, env: variables(options.get("env")) }
}

fn mock(options: &Keys) -> Option<Mock> {
    let inside = |field: Field, path: &str| {
        if ProjectPath::new(path).is_none() {
            field.fault(format!("{path:?} is not a relative path inside the workspace"));
        }
        path.to_owned()
    };
    let step = |keys: &Keys| MockStep {
        files: keys.get("files").entries().filter_map(|(path, text)| Some((inside(text, path), text.text()?))).collect(),
        delete_files: keys.get("deleteFiles").items().into_iter().filter_map(|it| Some(inside(it, &it.text()?))).collect(),
        run: keys.get("run").text(),
        summary: keys.get("summary").text(),
    };
    let steps = options.get("steps").items().into_iter().map(|item| item.keys(step)).collect();
    Mock::new(steps, options.get("defaultSummary").text()).ok()
}
