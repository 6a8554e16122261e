//! Folds the layers into [`Settings`]. Every default is here.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use super::goal;
use super::layer::{Agent, Baseline, GateKeys, Layer, LimitKeys, Place, PriceKeys, ServiceKeys};
use super::paths::Paths;
use super::scalar::{Count, Span, Switch};
use super::sources::{Sources, variable};
use super::{
    EnvVar, Escalation, Flags, Gate, Limits, Location, Observers, PlanConfig, Resources, Retry, Roles, SandboxSettings,
    Service, Settings,
};
use crate::agent::{AgentSpec, Price, is_adapter};
use crate::engine::Preference;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::{Cost, Mode};
use crate::sandbox::Mount;
use crate::workspace::Project;

/// Takes each setting from the strongest layer that has it, or else its default. The layers must have been through
/// `permission::filter`.
pub(super) fn settings(
    mode: Mode,
    flags: &Flags,
    sources: &Sources,
    host: &Host,
    project: &Project,
    warnings: &mut Vec<String>,
) -> Result<Settings> {
    let mut paths = Paths { mode, flags, sources, project, warnings };
    let sandbox = sandbox(sources, host, &mut paths)?;
    let (agent, model) = main_agent(sources);
    let role = |key: fn(&Layer) -> &Option<Agent>| sources.first(key).map(|agent| agent.0);
    let is_on = |key: fn(&Layer) -> &Option<Switch>| sources.first(key).is_some_and(|switch| switch.0);
    let all_on_host = flags.run.gates_on_host || !sandbox.enabled;
    let gates = sources.first(|layer| &layer.gates).unwrap_or_default();
    let (limits, retry, escalation) = limits(mode, flags, sources);
    let scenarios = paths.scenarios()?;
    let (plan, plan_config) = match sources.first(|layer| &layer.plan_config) {
        Some(other) => other,
        None => (Location::Project(paths.plan()?), PlanConfig::Markdown),
    };
    let verifier = role(|layer| &layer.roles.verifier);
    let verify_setting = sources.first(|layer| &layer.verify).map(|switch| switch.0);
    let verify = verify_setting.unwrap_or(verifier.is_some());
    let located = |path: &Option<PathBuf>| path.as_ref().map(|path| Location::new(project.root(), path));
    Ok(Settings {
        mode,
        request: flags.run.request.clone().filter(|request| !request.trim().is_empty()),
        plan,
        plan_config,
        source: paths.source()?,
        agent,
        model,
        roles: Roles {
            frugal: role(|layer| &layer.roles.frugal),
            planner: role(|layer| &layer.roles.planner),
            judge: role(|layer| &layer.roles.judge),
            verifier,
            replanner: role(|layer| &layer.roles.replanner),
            gardener: role(|layer| &layer.roles.gardener),
        },
        prompt_stdin: variable::<Switch>(host, "WGM_PROMPT_STDIN")?.is_some_and(|switch| switch.0),
        prices: merged(sources, |layer| &layer.prices, price),
        key_commands: merged(sources, |layer| &layer.key_command, |command| command.value.0),
        gates: gates.into_iter().map(|keys| gate(keys, all_on_host)).collect(),
        gate_file: sources.files.iter().find(|file| file.layer.gates.is_some()).map(|file| file.name.clone()),
        verify: verify && mode == Mode::Build,
        verify_unchecked: verify_setting != Some(false),
        protect: unique(sources.all(|layer| &layer.protect).map(|glob| glob.0)),
        config_files: sources.config_files.iter().cloned().chain(paths.shadowing_folder(scenarios.as_ref())).collect(),
        scenarios,
        threshold: sources.first(|layer| &layer.threshold).map_or(95, |percent| percent.0),
        stratified: is_on(|layer| &layer.stratified),
        limits,
        retry,
        escalation,
        commit: sources.first(|layer| &layer.commit).map_or(goal::commits(sources, project), |switch| switch.0),
        checkpoint_interval: sources.first(|layer| &layer.checkpoint_interval).and_then(|n| NonZeroU64::new(n.0)),
        metrics: paths.metrics(),
        notify: sources.first(|layer| &layer.notify).map(|command| command.0),
        observers: Observers {
            notifications: sources.all(|layer| &layer.notifications).collect(),
            report: located(&flags.run.report),
            traces: sources.all(|layer| &layer.traces).chain(located(&flags.run.trace)).collect(),
            otlp: sources.all(|layer| &layer.otlp).chain(flags.run.otlp.resolve(project.root())).collect(),
        },
        cost_cmd: sources.first(|layer| &layer.cost_cmd).map(|command| command.0),
        parent_task: host.var("WGM_PARENT_TASK").map(Into::into),
        require_done: is_on(|layer| &layer.require_done),
        fresh: flags.run.fresh,
        dry_run: flags.run.dry_run,
        sandbox,
        services: merged(sources, |layer| &layer.services, |keys| service(keys.value)),
        approved_recipes: Vec::new(),
    })
}

/// A model that was written next to one agent is not given to another, nor a file's to a command given in full.
fn main_agent(sources: &Sources) -> (Option<AgentSpec>, Option<String>) {
    fn name(agent: &Agent) -> Option<&String> {
        match &agent.0 {
            AgentSpec::Adapter { name, .. } | AgentSpec::Text(name) => Some(name),
            AgentSpec::Argv(_) | AgentSpec::Mock(_) => None,
        }
    }
    let agent = sources.first(|layer| &layer.agent);
    let is_for_agent =
        |layer: &&Layer| layer.agent.as_ref().is_none_or(|own| name(own) == agent.as_ref().and_then(name));
    let is_command = agent.as_ref().is_some_and(|agent| !name(agent).is_some_and(|name| is_adapter(name)));
    let layers = sources.layers().take(if is_command { 1 } else { usize::MAX });
    let model = layers.filter(is_for_agent).find_map(|layer| match (&layer.model, &layer.agent) {
        (_, Some(Agent(AgentSpec::Adapter { model: Some(model), .. }))) => Some(model.clone()),
        (model, _) => model.clone().map(|model| model.0),
    });
    let agent = agent.map(|agent| match agent.0 {
        AgentSpec::Adapter { name, tuning, .. } => AgentSpec::Adapter { name, model: model.clone(), tuning },
        other => other,
    });
    (agent, model)
}

fn limits(mode: Mode, flags: &Flags, sources: &Sources) -> (Limits, Retry, Escalation) {
    let count = |key: fn(&LimitKeys) -> &Option<Count>, default| {
        sources.first(|layer| key(&layer.limits)).map_or(default, |count| count.0)
    };
    let span = |key: fn(&LimitKeys) -> &Option<Span>, seconds| {
        sources.first(|layer| key(&layer.limits)).map_or(Duration::from_secs(seconds), |span| span.0)
    };
    let iterations = if mode == Mode::Build { count(|keys| &keys.max_iterations, 0) } else { 1 };
    let limits = Limits {
        max_iterations: NonZeroU64::new(flags.iterations.as_ref().map_or(iterations, |count| count.0)),
        max_runtime: unless_zero(span(|keys| &keys.max_runtime, 0)),
        idle_timeout: unless_zero(span(|keys| &keys.idle_timeout, 0)),
        agent_timeout: unless_zero(span(|keys| &keys.agent_timeout, 0)),
        agent_silence: unless_zero(span(|keys| &keys.agent_silence, 30 * 60)),
        engine_wait: unless_zero(span(|keys| &keys.engine_wait, 10 * 60)),
        max_no_progress_iterations: NonZeroU64::new(count(|keys| &keys.max_no_progress_iterations, 3)),
        max_consecutive_failures: NonZeroU64::new(count(|keys| &keys.max_consecutive_failures, 3)),
        max_cost: sources.first(|layer| &layer.limits.max_cost).and_then(|money| unless_zero::<Cost>(money.0)),
        max_tokens: NonZeroU64::new(count(|keys| &keys.max_tokens, 0)),
        max_changed_files: NonZeroU64::new(count(|keys| &keys.max_changed_files, 0)),
        max_changed_lines: NonZeroU64::new(count(|keys| &keys.max_changed_lines, 0)),
    };
    let retry = Retry {
        max_retries: count(|keys| &keys.max_retries, 2),
        base_delay: span(|keys| &keys.retry_base_delay, 5),
        max_delay: span(|keys| &keys.retry_max_delay, 60),
    };
    let escalation = Escalation {
        escalate_after: NonZeroU64::new(count(|keys| &keys.escalate_after, 2)),
        downgrade_after: NonZeroU64::new(count(|keys| &keys.downgrade_after, 5)),
    };
    (limits, retry, escalation)
}

fn sandbox(sources: &Sources, host: &Host, paths: &mut Paths) -> Result<SandboxSettings> {
    let enabled = sources.first(|layer| &layer.sandbox.enabled).is_none_or(|switch| switch.0);
    if !enabled && !sources.nested && !sources.invocation.sandbox.mounts.is_empty() {
        return Err(Error::config("--devcontainer-mount requires --devcontainer, and the sandbox is off")
            .hint("Drop the mount, or pass --devcontainer."));
    }
    let mut mounts = Vec::<Mount>::new();
    let mut env = Vec::<EnvVar>::new();
    let mut setup = None;
    if enabled {
        for text in sources.all(|layer| &layer.sandbox.mounts) {
            let mount = Mount::parse(&text.value, host)?;
            mounts.retain(|weaker| weaker.target != mount.target);
            mounts.push(mount);
        }
        for mount in mounts.iter().filter(|mount| !mount.source.exists()) {
            paths.missing(format!("mount source not found: {:?}", mount.source), "Create it, or correct the mount.")?;
        }
        for variable in sources.all(|layer| &layer.sandbox.env).map(EnvVar::from) {
            env.retain(|weaker| weaker.name != variable.name);
            env.push(variable);
        }
        setup = sources.first(|layer| &layer.sandbox.setup).map(|command| command.0);
    }
    let processes = sources.first(|layer| &layer.sandbox.processes);
    Ok(SandboxSettings {
        enabled,
        nested: sources.nested,
        lifetime: sources.first(|layer| &layer.sandbox.lifetime).unwrap_or_default(),
        engine: sources.first(|layer| &layer.sandbox.engine).unwrap_or(Preference::Auto),
        image: sources.first(|layer| &layer.sandbox.image).map(|image| image.0),
        build: None,
        toolchains: sources.first(|layer| &layer.sandbox.toolchains).map(unique),
        packages: unique(sources.all(|layer| &layer.sandbox.packages).map(|package| package.0)),
        setup,
        allow: unique(sources.all(|layer| &layer.sandbox.allow).map(|allowed| allowed.0)),
        network: sources.first(|layer| &layer.sandbox.network).unwrap_or_default(),
        mounts,
        env,
        reveal: unique(sources.all(|layer| &layer.sandbox.reveal).map(|glob| glob.0)),
        resources: Resources {
            memory: sources.first(|layer| &layer.sandbox.memory).map(|bytes| bytes.0),
            tmp: sources.first(|layer| &layer.sandbox.tmp).map(|bytes| bytes.0),
            cpus: sources.first(|layer| &layer.sandbox.cpus).and_then(|cpus| unless_zero(cpus.0)),
            processes: NonZeroU64::new(processes.map_or(Resources::DEFAULT_PROCESSES, |count| count.0)),
        },
        build_network: sources.first(|layer| &layer.sandbox.build_network).map(|name| name.value.0),
    })
}

fn gate(keys: GateKeys, all_on_host: bool) -> Gate {
    let run = keys.run.0.trim_end_matches('\n').to_owned();
    Gate {
        name: keys.name.unwrap_or_else(|| run.clone()),
        run,
        timeout: keys.timeout.and_then(|span| unless_zero(span.0)),
        on_host: all_on_host || keys.r#where == Some(Place::Host),
        relative: keys.baseline == Some(Baseline::Relative),
        junit: keys.junit.map(|glob| glob.0),
    }
}

/// Makes a model's price from its keys. Cached tokens with no price of their own cost as much as input, so they never
/// count as free.
pub(super) fn price(keys: PriceKeys) -> Price {
    let input = keys.input.0;
    let [cache_read, cache_write] = [keys.cache_read, keys.cache_write].map(|own| own.map_or(input, |own| own.0));
    Price { input, output: keys.output.0, cache_read, cache_write }
}

fn service(keys: ServiceKeys) -> Service {
    Service {
        image: keys.image.0,
        port: keys.port.map(Into::into),
        env: keys.env,
        ready: keys.ready.map(|ready| ready.0),
        timeout: keys.timeout.and_then(|span| unless_zero(span.0)),
    }
}

/// For each name, the entry of the strongest layer.
fn merged<K: Clone, V>(
    sources: &Sources,
    key: fn(&Layer) -> &BTreeMap<String, K>,
    value: fn(K) -> V,
) -> BTreeMap<String, V> {
    sources.layers().rev().flat_map(|layer| key(layer).clone()).map(|(name, keys)| (name, value(keys))).collect()
}

fn unique<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    items.into_iter().collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

fn unless_zero<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}
