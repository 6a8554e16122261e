//! The flags and the variables, as one layer.

use std::path::PathBuf;
use std::str::FromStr;

use serde_saphyr::Spanned;

use crate::agent::AgentSpec;
use crate::config::Flags;
use crate::config::layer::{Agent, Layer, RoleKeys, SandboxKeys};
use crate::config::scalar::{Command, Switch};
use crate::error::{Error, Result};
use crate::host::Host;

/// Parses a variable of the host. It is `None` if unset or empty, and an error if its value is bad.
pub fn variable<T: FromStr<Err = String>>(host: &Host, name: &str) -> Result<Option<T>> {
    let parse = |text: &str| text.parse().map_err(|why| Error::config(format!("bad {name} {text:?}: {why}")));
    host.var(name).map(parse).transpose()
}

/// Makes one layer of the flags and the variables, in which a flag beats a variable. `nested` turns the sandbox off.
pub(super) fn read(flags: &Flags, host: &Host, nested: bool) -> Result<Layer> {
    let Flags { agent, run, sandbox, .. } = flags.clone();
    // Scripts pass `--notify "$HOOK"` with nothing in the variable.
    let command = |text: Option<String>| text.filter(|text| !text.trim().is_empty()).map(Command);
    let agent_in = |flag: Option<String>, name| {
        command(flag).or_else(|| command(host.var(name).map(Into::into))).map(|text| Agent(AgentSpec::Text(text.0)))
    };
    let argv = if flags.argv.is_empty() { None } else { Some(Agent(AgentSpec::Argv(flags.argv.clone()))) };
    let on = |flag: bool| flag.then_some(Switch(true));
    let enabled = if nested || run.no_devcontainer { Some(Switch(false)) } else { on(run.devcontainer) };
    Ok(Layer {
        agent: argv.or_else(|| agent_in(agent.agent, "WGM_AGENT")),
        model: agent.model,
        roles: RoleKeys { frugal: agent_in(agent.frugal_agent, "WGM_FRUGAL_AGENT"), ..RoleKeys::default() },
        plan: run.plan.or_else(|| host.var("WGM_PLAN").map(PathBuf::from)),
        commit: on(run.commit),
        checkpoint_interval: run.checkpoint_interval,
        metrics: run.metrics,
        notify: command(run.notify),
        cost_cmd: command(run.cost_cmd),
        require_done: on(run.require_done),
        scenarios: run.scenarios,
        threshold: run.threshold,
        stratified: on(run.stratified),
        verify: if run.no_verify { Some(Switch(false)) } else { on(run.verify) },
        limits: flags.limits.clone(),
        sandbox: SandboxKeys {
            enabled: enabled.or(variable(host, "WGM_DEVCONTAINER")?),
            engine: sandbox.container,
            image: sandbox.devcontainer_image.or(variable(host, "WGM_DEVCONTAINER_IMAGE")?),
            allow: sandbox.allow_host,
            network: sandbox.network,
            mounts: sandbox.devcontainer_mount.into_iter().map(without_position).collect(),
            env: sandbox.devcontainer_env,
            build_network: variable(host, "WGM_BUILD_NETWORK")?.map(without_position),
            ..SandboxKeys::default()
        },
        ..Layer::default()
    })
}

fn without_position<T>(value: T) -> Spanned<T> {
    Spanned { value, referenced: serde_saphyr::Location::UNKNOWN, defined: serde_saphyr::Location::UNKNOWN }
}
