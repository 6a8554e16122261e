//! The keys of ralph.config.json, and their defaults.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::str::FromStr;
use std::time::Duration;

use super::{CONFIG_FILE, DevServer, FEATURES_FILE, GraphSettings, unknown_keys};
use crate::agent::{AgentSpec, Tier, is_adapter};
use crate::config::layer::{Agent, Baseline, GateKeys, Layer, LimitKeys};
use crate::config::observers::is_web_url;
use crate::config::permission::is_sensitive;
use crate::config::scalar::{Command, Count, Model, Span, Switch, VarName};
use crate::config::{Document, Notification};
use crate::error::Result;
use crate::journal::Mode;
use crate::plan::graph::json::{Json, Object};
use crate::plan::graph::{Unlock, read_text};
use crate::workspace::{Project, ProjectPath};

const POSITIVE: &str = "an integer from 1";
const GATE_TIMEOUT: Duration = Duration::from_secs(600);
const AGENT_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// Each gate's name, its default command, and whether that is relative to its baseline.
const COMMANDS: [(&str, Option<(&str, bool)>); 3] =
    [("typecheck", Some(("npx tsc --noEmit", false))), ("test", Some(("npm test", true))), ("build", None)];
const TIERS: [(&str, Tier); 3] = [("readonly", Tier::ReadOnly), ("edit", Tier::Edit), ("full", Tier::Full)];

/// Reads ralph.config.json into the graph's own settings and a layer of general ones. Without the file there are no
/// gates and no dev server, whose defaults are those of a Node project.
pub(super) fn read(project: &Project, mode: Mode) -> Result<(GraphSettings, Layer)> {
    let text = read_text(project, &ProjectPath::fixed(CONFIG_FILE), Document::MAX_BYTES)?;
    let json = Json::new(CONFIG_FILE, text.as_deref().unwrap_or("{}"));
    let top = json.top()?;
    unknown_keys::check(&json, &top);
    top.map("version", "2", |version: f64| (version == 2.0).then_some(()));
    let [roles, gates, verify] = ["roles", "gates", "verify"].map(|key| top.section(key));
    let period = |key| top.section(key).integer("everyIterations", POSITIVE, 1).and_then(NonZeroU64::new);
    let replan_every = period("replan");
    let garden_every = period("garden");
    let [coder, verifier, planner, replanner, gardener] =
        ["coder", "verifier", "planner", "replanner", "gardener"].map(|name| role(&roles, name));
    let unlock = verify.word("unlockOn", &[("verified", Unlock::Verified), ("passed", Unlock::Passed)]);

    let mut graph = GraphSettings {
        file: ProjectPath::fixed(FEATURES_FILE),
        spec_dir: spec_dir(&top, project),
        retries: top.section("retries").integer("maxAttempts", "an integer from 0", 0).unwrap_or(2),
        unlock: unlock.unwrap_or_default(),
        replan_every,
        garden_every,
        tier: if mode == Mode::Plan { planner.1.unwrap_or(Tier::Edit) } else { coder.1.unwrap_or(Tier::Full) },
        gardener_tier: gardener.1.unwrap_or(Tier::Full),
        dev_server: if text.is_some() { dev_server(&top.section("devServer")) } else { None },
        prompts: Vec::new(),
        idea: None,
        prd_only: false,
    };
    graph.file = graph.in_spec_dir(FEATURES_FILE);
    let commands = if text.is_some() { Some(commands(&gates)) } else { None };
    let names_a_gate = COMMANDS.iter().any(|(name, _)| gates.raw(name).is_some());
    let (written, by_default) = if names_a_gate { (commands, None) } else { (None, commands) };
    let mut layer = Layer {
        agent: coder.0,
        gates: written,
        defaults: Some(Box::new(defaults(by_default))),
        verify: verify.get("enabled", "true or false").map(Switch),
        limits: limits(&top, &gates),
        notifications: top.children("notifications").iter().filter_map(notification).collect(),
        ..Layer::default()
    };
    layer.roles.verifier = verifier.0;
    layer.roles.planner = planner.0;
    // An agent that never gets a turn needs no login.
    if replan_every.is_some() {
        layer.roles.replanner = replanner.0;
    }
    if garden_every.is_some() {
        layer.roles.gardener = gardener.0;
    }
    json.finish()?;
    Ok((graph, layer))
}

fn defaults(gates: Option<Vec<GateKeys>>) -> Layer {
    let limits = LimitKeys {
        agent_timeout: Some(Span(AGENT_TIMEOUT)),
        max_changed_files: Some(Count(40)),
        max_changed_lines: Some(Count(3000)),
        max_no_progress_iterations: Some(Count(8)),
        // Attempts and the stall limit take the breaker's place.
        max_consecutive_failures: Some(Count(0)),
        ..LimitKeys::default()
    };
    Layer { gates, limits, verify: Some(Switch(true)), commit: Some(Switch(true)), ..Layer::default() }
}

fn parsed<T: FromStr>(object: &Object, key: &str, expected: &str) -> Option<T> {
    object.map(key, expected, |text: String| text.parse().ok())
}

fn milliseconds(object: &Object, key: &str) -> Option<Duration> {
    object.integer(key, POSITIVE, 1).map(|count: u32| Duration::from_millis(count.into()))
}

fn spec_dir(top: &Object, project: &Project) -> Option<ProjectPath> {
    let folder = top.map("specDir", "a folder in the project", |text: String| {
        let path = text.replace('\\', "/");
        let is_root = project.root().join(&path) == project.root();
        if !is_root && is_sensitive(project.root(), path.as_ref()) {
            return None;
        }
        Some(ProjectPath::from_user(project.root(), path))
    });
    folder.unwrap_or_else(|| Some(ProjectPath::fixed("specs/phase1")))
}

/// A role has only the model that is written beside its adapter.
fn role(roles: &Object, name: &str) -> (Option<Agent>, Option<Tier>) {
    let Some(role) = roles.child(name) else { return (None, None) };
    role.require(&["adapter"]);
    let known = |name: String| Some(name.to_lowercase()).filter(|name| is_adapter(name));
    let adapter = role.map("adapter", "an adapter's name, such as claude, codex or aider", known);
    let model = parsed::<Model>(&role, "model", "a model's name").map(|model| model.0);
    (adapter.map(|name| Agent(AgentSpec::adapter(name, model))), role.word("permissionTier", &TIERS))
}

fn is_off(gates: &Object, name: &str) -> bool {
    gates.raw(name).is_some_and(|raw| raw.get() == "false")
}

fn commands(gates: &Object) -> Vec<GateKeys> {
    let gate = |(name, default): (&str, Option<(&str, bool)>)| {
        let (run, relative, timeout) = match gates.child(name) {
            Some(gate) => {
                gate.require(&["command"]);
                let relative = gate.get("baselineRelative", "true or false").unwrap_or(false);
                let timeout = milliseconds(&gate, "timeoutMs");
                (parsed(&gate, "command", "a command")?, relative, timeout)
            }
            None => default.map(|(run, relative)| (Command(run.to_owned()), relative, None))?,
        };
        Some(GateKeys {
            name: Some(name.to_owned()),
            timeout: Some(Span(timeout.unwrap_or(GATE_TIMEOUT))),
            baseline: relative.then_some(Baseline::Relative),
            ..GateKeys::new(run)
        })
    };
    COMMANDS.into_iter().filter(|(name, _)| !is_off(gates, name)).filter_map(gate).collect()
}

fn limits(top: &Object, gates: &Object) -> LimitKeys {
    let count = |object: &Object, key| object.integer(key, POSITIVE, 1).map(Count);
    let budgets = top.section("budgets");
    let amount =
        |key| budgets.map(key, "a number above 0", |amount: f64| (amount > 0.0 && amount < 1e9).then_some(amount));
    let mut max_changed_files = None;
    let mut max_changed_lines = None;
    if is_off(gates, "diff") {
        max_changed_files = Some(Count(0));
        max_changed_lines = Some(Count(0));
    } else if let Some(diff) = gates.child("diff") {
        diff.require(&["maxFiles", "maxLines"]);
        max_changed_files = count(&diff, "maxFiles");
        max_changed_lines = count(&diff, "maxLines");
    }
    let stall = count(&top.section("stall"), "noProgressIterations");
    LimitKeys {
        max_iterations: count(&budgets, "maxIterations"),
        max_cost: amount("maxCostUsd").and_then(|dollars| dollars.to_string().parse().ok()),
        max_runtime: amount("maxWallClockMinutes").map(|minutes| Span(Duration::from_secs_f64(minutes * 60.0))),
        max_no_progress_iterations: stall.map(|warn_from| Count(2 * warn_from.0)),
        max_changed_files,
        max_changed_lines,
        ..LimitKeys::default()
    }
}

fn notification(entry: &Object) -> Option<Notification> {
    entry.require(&["type"]);
    let events = entry.get("events", "a list of milestone, blocked, budget, stall, replan, complete and halt");
    if !entry.word("type", &[("desktop", false), ("webhook", true)])? {
        return Some(Notification::Desktop { events });
    }
    entry.require(&["url"]);
    let url = entry.map("url", "an http or https URL", |url: String| is_web_url(&url).then_some(url))?;
    Some(Notification::Webhook { url, events })
}

fn dev_server(keys: &Object) -> Option<DevServer> {
    let is_usable = |env: &BTreeMap<String, String>| {
        env.iter().all(|(name, value)| name.parse::<VarName>().is_ok() && !value.contains('\0'))
    };
    let command = |key| parsed::<Command>(keys, key, "a command").map(|command| command.0);
    let server = DevServer {
        command: command("command").unwrap_or_else(|| DevServer::DEFAULT_COMMAND.to_owned()),
        install: command("installCommand"),
        port: keys.integer("port", "a port from 1 to 65535", 1).unwrap_or(3000),
        ready_path: keys.get("readinessPath", "a path, such as /health").unwrap_or_else(|| "/".to_owned()),
        timeout: milliseconds(keys, "readyTimeoutMs").unwrap_or(Duration::from_secs(120)),
        env: keys
            .map("env", "variables' names with their texts", |env| Some(env).filter(is_usable))
            .unwrap_or_default(),
    };
    let is_enabled = keys.get("enabled", "true or false").unwrap_or(true);
    if is_enabled { Some(server) } else { None }
}
