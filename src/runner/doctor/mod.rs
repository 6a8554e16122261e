//! Checks all that a run needs, and goes on past each fault.

mod findings;
mod trial;

use self::findings::Findings;
pub use self::findings::{Finding, Health};
use super::turn::attempt::missing_agent_hint;
use super::{Agents, EnvironmentSpec, Shell, checked_mounts};
use crate::agent::Place;
use crate::checks::gate;
use crate::config::{self, Flags, Loaded, Settings};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::Mode;
use crate::prompt::Prompts;
use crate::sandbox::Command;
use crate::sandbox::container::image::{BASE, ImageChoice, Images};
use crate::toolchain::Stack;
use crate::ui::Console;
use crate::workspace::Project;

/// Checks the settings, the agent and the sandbox, and returns the findings. `with_trial` also gives the agent two
/// turns, which may cost money, unless the set-up has a fault.
pub async fn examine(flags: &Flags, with_trial: bool, host: &Host, console: &Console) -> Vec<Finding> {
    let mut findings = Findings::default();
    let settings = examine_config(flags, host, &mut findings);
    examine_set_up(settings.as_ref(), flags, host, console, &mut findings).await;
    let is_sound = findings.0.iter().all(|finding| finding.health != Health::Fault);
    if !with_trial {
        return findings.0;
    }
    match settings {
        Some(settings) if is_sound => {
            if let Err(error) = trial::hold(&settings, host, console, &mut findings).await {
                findings.add("trial", Health::Fault, error.to_string(), error.hints());
            }
        }
        _ => findings.state("trial", Health::Note, "the agent was not tried, because of the faults above"),
    }
    findings.0
}

async fn examine_set_up(
    settings: Option<&Settings>,
    flags: &Flags,
    host: &Host,
    console: &Console,
    findings: &mut Findings,
) {
    let agents = match settings {
        Some(settings) => findings.check("agent", agents(settings, host).await, Agents::describe),
        None => None,
    };
    if settings.is_some_and(|settings| !settings.sandbox.enabled) {
        findings.state("sandbox", Health::Note, "off: the agent has all your access");
        return;
    }
    let preference = settings.map_or(flags.sandbox.container.unwrap_or_default(), |settings| settings.sandbox.engine);
    let engine = Engine::connect(host, preference).await;
    let engine = findings.check("engine", engine, |engine| format!("{} at {}", engine.facts(), engine.address()));
    match &engine {
        Some(engine) if engine.facts().enforces_limits => {
            findings.state("limits", Health::Ok, "memory, processes and CPU are enforced")
        }
        Some(_) => findings.add(
            "limits",
            Health::Note,
            "this engine ignores limits on memory and CPU, and bounds processes only loosely",
            &["Use cgroups v2 with a rootless engine, or use a rootful one."],
        ),
        None => {}
    }
    let Some(settings) = settings else { return };
    let mounts = findings.check("mounts", checked_mounts(settings, host), |mounts| {
        [host.cwd.display().to_string()]
            .into_iter()
            .chain(mounts.iter().map(ToString::to_string))
            .collect::<Vec<_>>()
            .join(", ")
    });
    let stack = Project::open(&host.cwd).and_then(|it| Stack::detect(&it, settings.sandbox.toolchains.as_deref()));
    let describe =
        |stack: &Stack| if stack.is_empty() { "no toolchain is called for".into() } else { stack.describe() };
    let stack = findings.check("tools", stack, describe).unwrap_or_default();
    for note in &stack.notes {
        findings.state("tools", Health::Note, note);
    }
    if let Some(engine) = engine
        && examine_image(&engine, settings, host, findings).await
        && mounts.is_some()
    {
        let tried = try_sandbox(settings, agents.as_ref(), host, console).await;
        findings.check("sandbox", tried, |()| "a container starts, sees the project and can write to it".to_owned());
    }
}

fn examine_config(flags: &Flags, host: &Host, findings: &mut Findings) -> Option<Settings> {
    let loaded = Project::open(&host.cwd).and_then(|project| {
        Prompts::load(&project)?;
        Ok((config::load(Mode::Build, flags, host, &project, |_| false)?, project))
    });
    let (Loaded { settings, warnings }, project) =
        findings.check("config", loaded, |(loaded, _)| match &loaded.settings.gate_file {
            Some(file) => format!("gates in {file}: {}", loaded.settings.gates.len()),
            None => "no fault".to_owned(),
        })?;
    for warning in warnings {
        findings.state("config", Health::Note, warning);
    }
    if settings.gates.is_empty() && settings.scenarios.is_none() && settings.markdown_plan().is_some() {
        findings.add(
            "gates",
            Health::Note,
            "none, so a run cannot end in `success`",
            &["List your checks under `gates:` in wgm.yml."],
        );
    }
    if settings.plan.in_project().is_some_and(|plan| !project.exists(plan)) {
        findings.add(
            "plan",
            Health::Note,
            format!("{} does not exist yet", settings.plan),
            &["wgm plan --request \"what you want\""],
        );
    }
    Some(settings)
}

async fn agents(settings: &Settings, host: &Host) -> Result<Agents> {
    let agents = Agents::resolve(settings, host)?;
    Agents::check_ceilings(Some(&agents), settings)?;
    agents.check(settings).await?;
    Ok(agents)
}

/// Returns whether a container can start with no long build.
async fn examine_image(engine: &Engine, settings: &Settings, host: &Host, findings: &mut Findings) -> bool {
    let images = Images { engine, host, network: None, progress: &|_| {} };
    let choice = ImageChoice::new(settings.sandbox.image.as_deref(), Vec::new());
    if !matches!(choice, ImageChoice::Base(_)) {
        return findings.check("image", images.ensure(&choice).await, |image| image.name.clone()).is_some();
    }
    let Some(base) = images.current_base(BASE).await.transpose() else {
        let detail = format!("{BASE} is not built yet, so no container was tried; the first run builds it");
        findings.add("image", Health::Note, detail, &["wgm devcontainer build-base"]);
        return false;
    };
    findings.check("image", base, |_| format!("{BASE} is current")).is_some()
}

async fn try_sandbox(settings: &Settings, agents: Option<&Agents>, host: &Host, console: &Console) -> Result<()> {
    let agents: Vec<_> = agents.into_iter().flat_map(Agents::agents).collect();
    // Building the toolchains takes minutes, and is left to the first run.
    let mut settings = settings.clone();
    settings.sandbox.toolchains = Some(Vec::new());
    settings.sandbox.packages.clear();
    let settings = &settings;
    let shell = Shell::open(EnvironmentSpec::new(settings, agents.clone()), host, console).await?;
    let passes = async |script: &str, argument: &str| {
        let command = Command::new(["bash", "-c", script, "doctor", argument]);
        gate::run(&shell.session, command, None, &shell.redactor, |_, _| {}).await.map(|ran| ran.failure().is_none())
    };
    let tried = async {
        if !passes("test -w .", "").await? {
            return Err(Error::config("the sandbox's user cannot write to the project")
                .hint("Run wgm as the user who owns the project."));
        }
        let place = Place::Sandbox { root: false };
        for program in agents.iter().filter_map(|agent| agent.program(place)) {
            if !passes("command -v -- \"$1\"", &program).await? {
                return Err(Error::config(format!("the agent `{program}` is not in the sandbox"))
                    .hint(missing_agent_hint(place)));
            }
        }
        Ok(())
    };
    let tried = tried.await;
    let closed = shell.close().await;
    tried.and(closed)
}
