//! What a run would do. Nothing is run or written.

use std::fmt::Display;
use std::num::NonZeroU64;
use std::time::Duration;

use super::markdown::plan_file::read_plan;
use super::policy::Builders;
use super::turn::request;
use super::{Agents, secrets, strategy};
use crate::agent::Turn;
use crate::config::Settings;
use crate::engine;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::Role;
use crate::plan::Plan;
use crate::prompt::{Context, Prompts};
use crate::workspace::{Project, ProjectPath, Workspace};

/// Stands in for the prompt, which has just been printed.
const PROMPT: &str = "PROMPT";

/// Returns the prompt of the first iteration, with secrets redacted.
pub fn prompt(settings: &Settings, host: &Host) -> Result<String> {
    let manifest = if settings.wants_manifest() { Some(Workspace::manifest(1).to_string()) } else { None };
    let context = Context { settings, iteration: 1, manifest: manifest.as_deref(), failure: None, scoring: None };
    let project = Project::open(&host.cwd)?;
    let prompt = strategy::of(settings, host, &project)?
        .prompt(&Prompts::load(&project)?.with_those_of(&settings.plan_config)?, &context)?;
    Ok(secrets::redactor(settings, host).redact(&prompt))
}

/// Returns the settings that scripts read, as names and values, grouped by the line that they are printed on.
pub async fn facts(settings: &Settings, host: &Host) -> Vec<Vec<(&'static str, String)>> {
    let Settings { limits, retry, sandbox, .. } = settings;
    let count = |limit: Option<NonZeroU64>| limit.map_or(0, NonZeroU64::get).to_string();
    let seconds = |time: Option<Duration>| format!("{}s", time.unwrap_or_default().as_secs());
    let switch = |on: bool| u8::from(on).to_string();
    let set = |is_set: bool| if is_set { "set" } else { "" }.to_owned();
    fn or(value: Option<impl Display>, absent: &str) -> String {
        value.map_or_else(|| absent.to_owned(), |value| value.to_string())
    }
    vec![
        vec![
            ("mode", settings.mode.to_string()),
            ("max_iterations", count(limits.max_iterations)),
            ("plan", settings.plan.to_string()),
            ("commit", switch(settings.commit)),
        ],
        vec![
            ("threshold", settings.threshold.to_string()),
            ("stratified", switch(settings.stratified)),
            ("container", or(engine::peek(host, sandbox.engine).await, "unavailable")),
            ("scenarios", or(settings.scenarios.as_ref(), "auto")),
            ("frugal", set(settings.roles.frugal.is_some())),
        ],
        vec![
            ("max_runtime", seconds(limits.max_runtime)),
            ("idle_timeout", seconds(limits.idle_timeout)),
            ("no_progress_limit", count(limits.max_no_progress_iterations)),
            ("checkpoint_interval", count(settings.checkpoint_interval)),
            ("notify", set(settings.notify.is_some())),
        ],
        vec![("agent_timeout", seconds(limits.agent_timeout))],
        vec![
            ("retries", retry.max_retries.to_string()),
            ("retry_base", seconds(Some(retry.base_delay))),
            ("retry_max", seconds(Some(retry.max_delay))),
            ("circuit_breaker", count(limits.max_consecutive_failures)),
        ],
        vec![
            ("metrics", or(settings.metrics.as_ref(), "off")),
            ("cost_cmd", set(settings.cost_cmd.is_some())),
            ("max_cost", or(limits.max_cost, "0")),
        ],
        vec![("gates", format!("{} ({})", or(settings.gate_file.as_ref(), "none"), settings.gates.len()))],
        vec![("devcontainer", switch(sandbox.enabled)), ("mounts", sandbox.mounts.len().to_string())],
    ]
}

/// Returns the agent's command for the first iteration, redacted and quoted for a shell.
pub fn command(settings: &Settings, agents: &Agents, host: &Host) -> Result<String> {
    let place = super::agents::place(settings);
    let budget = if settings.cost_cmd.is_none() { settings.limits.max_cost } else { None };
    let agent = agents.agent(if agents.builders == Builders::MainOnly { Role::Main } else { Role::Frugal });
    let argv = agent.command(&Turn { tier: request::tier(settings), place, prompt: PROMPT, budget })?;
    let redactor = secrets::redactor(settings, host);
    let quote = |word: &String| shlex::try_quote(&redactor.redact(word)).map(String::from).unwrap_or_default();
    Ok(argv.iter().map(quote).collect::<Vec<_>>().join(" "))
}

/// Returns the Markdown plan that a build would start from, and its path.
pub fn plan<'a>(settings: &'a Settings, project: &Project) -> Result<(&'a ProjectPath, Plan)> {
    let path = settings.markdown_plan().ok_or_else(|| {
        Error::config("this project does not follow a Markdown plan").hint("See how far it has come with `wgm status`.")
    })?;
    let plan = read_plan(project, path)?.ok_or_else(|| {
        Error::failed(format!("there is no plan: {path} is missing"))
            .hint("Name it with --plan, or have the agent write it: wgm plan --request \"what you want\"")
    })?;
    Ok((path, plan))
}
