//! `wgm build`, and the six other modes.

use crate::agent::{Agent, Place};
use crate::config::{Flags, Settings};
use crate::engine::{self, Preference};
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::journal::Mode;
use crate::runner::{self, Agents, dry_run};
use crate::ui::Console;

/// Loads the settings and runs a mode. First it restores a plan that was lost in an iteration that was cut off.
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

/// Runs any kind of plan whose settings are loaded, or describes it in a dry run. Returns the exit code.
pub async fn start(settings: &Settings, flags: &Flags, host: &Host, console: &Console) -> Result<u8> {
    let agents = Agents::resolve(settings, host);
    if settings.dry_run {
        show_dry_run(settings, agents, host, console).await?;
        return Ok(0);
    }
    let agents = agents?;
    get_ready(&agents, settings, flags, host, console).await?;
    Ok(runner::run(settings, &agents, host, console).await?.exit_code)
}

/// Does what may need the user before anything runs: it checks the named engine, and offers to make login tokens.
pub async fn get_ready(
    agents: &Agents,
    settings: &Settings,
    flags: &Flags,
    host: &Host,
    console: &Console,
) -> Result<()> {
    check_named_engine(flags, settings, host).await?;
    if settings.sandbox.enabled {
        for agent in agents.agents() {
            offer_token(agent, host, console).await?;
        }
    }
    Ok(())
}

/// Fails if `--container` names an engine that does not answer, in a run that uses no container. A sandboxed run finds
/// this out when it connects.
pub async fn check_named_engine(flags: &Flags, settings: &Settings, host: &Host) -> Result<()> {
    let unused = !settings.sandbox.enabled && !settings.sandbox.nested;
    if unused
        && let Some(named) = flags.sandbox.container
        && named != Preference::Auto
        && engine::peek(host, named).await.is_none()
    {
        let error = Error::config("the engine that --container names is unavailable");
        return Err(error.hint("Start it, or drop that flag."));
    }
    Ok(())
}

/// Prints the settings, the prompt and the agent's command. An agent that cannot be resolved is no error here.
pub async fn show_dry_run(settings: &Settings, agents: Result<Agents>, host: &Host, console: &Console) -> Result<()> {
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

/// Offers to make a long-lived token for an agent, and stores it. That is needed once, where the agent's login is in a
/// keychain, which cannot enter the sandbox.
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
