//! `wgm build`, and the six other modes.

use crate::agent::{Agent, Place};
use crate::config::{Flags, Settings};
use crate::engine::{self, Preference};
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::journal::Mode;
use crate::runner::{self, Agents, dry_run};
use crate::ui::Console;

pub async fn run(mode: Mode, flags: &Flags, host: &Host, console: &Console) -> Result<u8> {
    if !flags.run.dry_run
        && !flags.run.fresh
        && let Some(plan) = runner::recover_plan(mode, host)?
    {
        console
            .warn(&format!("{plan} was deleted or emptied in the iteration that was cut off, so wgm has restored it"));
    }
    start(&super::load(mode, flags, host, console)?, flags, host, console).await
}

/// For every kind of plan, once its settings are loaded.
pub async fn start(settings: &Settings, flags: &Flags, host: &Host, console: &Console) -> Result<u8> {
    let agents = Agents::resolve(settings, host);
    if settings.dry_run {
        return show(settings, agents, host, console).await.map(|()| 0);
    }
    let agents = agents?;
    get_ready(&agents, settings, flags, host, console).await?;
    Ok(runner::run(settings, &agents, host, console).await?.exit_code)
}

/// What needs the operator, before anything runs.
pub async fn get_ready(
    agents: &Agents,
    settings: &Settings,
    flags: &Flags,
    host: &Host,
    console: &Console,
) -> Result<()> {
    check_named_engine(flags, settings, host).await?;
    for agent in agents.agents().filter(|_| settings.sandbox.enabled) {
        offer_token(agent, host, console).await?;
    }
    Ok(())
}

/// A sandboxed run finds this out when it connects.
pub async fn check_named_engine(flags: &Flags, settings: &Settings, host: &Host) -> Result<()> {
    let unused = !settings.sandbox.enabled && !settings.sandbox.nested;
    match flags.sandbox.container.filter(|named| unused && *named != Preference::Auto) {
        Some(named) if engine::peek(host, named).await.is_none() => {
            Err(Error::config("the engine that --container names is unavailable").hint("Start it, or drop that flag."))
        }
        _ => Ok(()),
    }
}

pub async fn show(settings: &Settings, agents: Result<Agents>, host: &Host, console: &Console) -> Result<()> {
    if let Err(error) = Agents::check_ceilings(agents.as_ref().ok(), settings) {
        console.warn(&error.to_string());
    }
    for line in dry_run::facts(settings, host).await {
        console.line(&line.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(" "));
    }
    console.line(&format!("--- prompt ---\n{}\n--- command ---", dry_run::prompt(settings, host)?));
    let command = agents.and_then(|agents| dry_run::command(settings, &agents, host));
    console.line(&command.unwrap_or_else(|error| format!("(none: {error})")));
    Ok(())
}

/// A login in a keychain cannot enter the sandbox, so the user makes a long-lived token, once.
async fn offer_token(agent: &Agent, host: &Host, console: &Console) -> Result<()> {
    let Some(setup) = agent.token_setup(Place::Sandbox { root: false }).await? else { return Ok(()) };
    let Some((program, arguments)) = setup.command.split_first() else { return Ok(()) };
    let command = setup.command.join(" ");
    if !console.confirm(&format!(
        "{} has no login that the sandbox can use. Make a token now, with `{command}`?",
        agent.name()
    )) {
        return Ok(());
    }
    std::process::Command::new(program)
        .args(arguments)
        .current_dir(&host.home)
        .status()
        .context(|| format!("cannot run `{command}`"))?;
    console.aside(crate::ui::Tone::Normal, "Paste the token, then an empty line:");
    let lines = std::iter::from_fn(|| console.ask("")).take_while(|line| !line.trim().is_empty());
    setup.store(&lines.collect::<String>())?;
    console.line(&format!("The token is in {}, which only you can read.", setup.path.display()));
    Ok(())
}
