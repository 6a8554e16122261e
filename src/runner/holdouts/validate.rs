//! One scoring of the holdouts, outside any run.

use super::judge::AgentJudge;
use super::scenario_runner::{self, ScenarioRunner, Scope};
use crate::config::{Limits, Settings};
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::journal::{Ending, Event, Logs, RunId, Store, Usage};
use crate::prompt::Prompts;
use crate::runner::halt::{Cause, aborted};
use crate::runner::policy::Policy;
use crate::runner::spending::Budget;
use crate::runner::workspace::workspace_options;
use crate::runner::{Agents, Environment, EnvironmentSpec, Halt, Shell, secrets};
use crate::scenario::{Suite, Tally};
use crate::ui::Console;
use crate::workspace::{Options, Project, Workspace};

/// Plays the whole suite once, and returns the tally and what the judge has spent. It takes no lock.
pub async fn validate<'a>(
    suite: &'a Suite,
    settings: &Settings,
    host: &Host,
    console: &Console,
) -> Result<(Tally<'a>, Usage), Ending> {
    let contained = scenario_runner::contained(settings, host).await?;
    let settings = contained.as_ref().unwrap_or(settings);
    let agents = if suite.needs_judge() { Some(Agents::of_judge(settings, host)?) } else { None };
    if let Some(agents) = &agents {
        Agents::check_ceilings(Some(agents), settings)?;
        agents.check(settings).await?;
    }
    let store = Store::of(host);
    let prompts = Prompts::load(&Project::open(&host.cwd)?)?;
    let halt = Halt::listen(console)?;
    let halted = |cause| match cause {
        Cause::Signal { name, number } => aborted(name, number),
        Cause::Deadline => Error::failed("the scoring ran out of time").into(),
    };
    let score = async |environment: &Environment| {
        install(environment, settings, host, console).await?;
        let scenario_runner = ScenarioRunner::new(suite, settings, environment, host)?;
        let options = workspace_options(settings, &store, String::new());
        let options =
            Options { store: scenario_runner.scratch.folder("store")?, commit: false, sandboxed: false, ..options };
        let fences = Workspace::open(host, &options).context(|| "cannot look over the project")?.0.fences();
        let original = scenario_runner.original(&fences);
        let Limits { max_cost, max_tokens, .. } = settings.limits;
        let limits = Limits { max_cost, max_tokens, ..Limits::default() };
        let policy = &Policy { limits, retry: settings.retry, require_done: true, ..Policy::default() };
        let counters = &Default::default();
        let redactor = secrets::redactor(settings, host);
        let judge = AgentJudge {
            agent: agents.as_ref().map(Agents::judge),
            environment,
            prompts: &prompts,
            halt: &halt,
            redactor: &redactor,
            logs: &Logs::open(&store, RunId::NONE),
            iteration: 0,
            budget: Budget { policy, settings, lane: &environment.lane, counters, unsettled: Usage::default() },
            judge_usage: Default::default(),
            record: &|event| {
                match event {
                    Event::WaitingForUsageLimit { until, .. } => {
                        console.warn(&format!("the judge has reached its usage limit: waiting until {until:.0}"));
                    }
                    Event::Retrying { retry, of, after, .. } => {
                        console.warn(&format!("{after}; retry {retry} of {of}"))
                    }
                    _ => {}
                }
                Ok(())
            },
            original: &original,
            scratch: &scenario_runner.scratch,
            folder: Default::default(),
        };
        let tally = scenario_runner.hold(&original, Scope::Full, &judge, console).await?;
        let mut tally = tally.unwrap_or_else(|| Tally::new(suite, settings));
        for played in &mut tally.played {
            played.redact(&redactor);
        }
        Ok((tally, judge.judge_usage.total()))
    };
    let spec = EnvironmentSpec::new(settings, agents.iter().flat_map(Agents::agents));
    let warn = |error: Error| {
        console.warn(&error.to_string());
        Ok(())
    };
    Environment::visit(spec, host, console, &halt, score, warn).await.map_err(halted).flatten()
}

/// Gets the project ready as for a build: its dependencies, then `sandbox.setup`. This must come first, since scenarios
/// have no network.
pub async fn install(environment: &Environment, settings: &Settings, host: &Host, console: &Console) -> Result<()> {
    let has_own_image = scenario_runner::has_own_image(settings, host)?;
    let is_installed = match &environment.toolchains {
        Some(toolchains) if !has_own_image => toolchains.outdated()?.is_empty(),
        _ => true,
    };
    let setup = settings.sandbox.setup.as_deref();
    if is_installed && setup.is_none() {
        return Ok(());
    }
    let shell = Shell::open(EnvironmentSpec::new(settings, []), host, console).await?;
    let installed = shell.set_up(setup).await;
    let closed = shell.close().await;
    installed.and(closed)
}
