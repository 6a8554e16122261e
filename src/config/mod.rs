//! Flags, variables and files become one [`Settings`] value here. Nothing past this edge knows
//! where a setting came from.

pub mod batch;
mod devcontainer;
mod fields;
mod flags;
pub mod goal;
pub mod graph;
mod layer;
mod limit_names;
mod location;
mod observers;
mod paths;
mod permission;
mod plan_config;
mod recipe;
mod resolve;
mod scalar;
mod scenario_folder;
mod settings;
mod sources;
pub mod spec;
#[cfg(test)]
pub(crate) mod tests;
mod trust;
mod yaml;

pub use devcontainer::ImageBuild;
pub use flags::{AgentFlags, Flags, RunFlags, SandboxFlags, TrustFlags};
pub use location::Location;
pub use observers::{Notification, Observers, Otlp};
pub use plan_config::PlanConfig;
pub use scalar::{Count, Percent, Span};
pub use settings::{
    EnvVar, Escalation, Gate, Lifetime, Limits, Resources, Retry, Roles, SandboxSettings, Service, Settings, Toolchain,
};
pub use trust::Pending;
pub use yaml::{Document, Short};

use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::Mode;
use crate::sandbox::container::project::Recipe;
use crate::workspace::Project;
use devcontainer::Devcontainer;
use sources::{Source, Sources};

/// Names the folder of a project's own prompt templates.
pub const PROMPTS_DIR: &str = ".wgm/prompts";

/// Holds a run's settings, and the warnings that came up while they were read.
#[derive(Debug)]
pub struct Loaded {
    pub settings: Settings,
    pub warnings: Vec<String>,
}

/// Reads the flags, the variables and the files into a run's settings. `ask` is called only when the project's files
/// hold settings that need approval. It shows them and returns the user's answer, or `false` when there is no terminal.
/// A yes is remembered.
pub fn load(
    mode: Mode,
    flags: &Flags,
    host: &Host,
    project: &Project,
    ask: impl FnMut(&Pending) -> bool,
) -> Result<Loaded> {
    load_with(None, mode, flags, host, project, ask)
}

/// `named` is the file that `wgm run` was given, which only flags and variables beat.
fn load_with(
    named: Option<Source>,
    mode: Mode,
    flags: &Flags,
    host: &Host,
    project: &Project,
    mut ask: impl FnMut(&Pending) -> bool,
) -> Result<Loaded> {
    let mut warnings = Vec::new();
    let mut sources = Sources::read(named, mode, flags, host, project, &mut warnings)?;
    let permissions = permission::filter(&mut sources, flags, host, project)?;
    if flags.trust.untrusted {
        warnings.extend(
            permissions
                .iter()
                .map(|permission| format!("--untrusted does not let {} {}", permission.file, permission.what)),
        );
    } else if !flags.trust.trust
        && let pending = Pending::among(permissions, host, project)?
        && !pending.is_empty()
    {
        if flags.run.dry_run {
            warnings.push(format!("a real run asks for approval first, because {pending}"));
        } else if ask(&pending) {
            pending.approve()?;
        } else {
            return Err(Error::config(pending.to_string())
                .hint("Run `wgm trust` to approve them, with this run's spec, --gates or --no-devcontainer if it has one.")
                .hint("Pass --trust to approve them for this run.")
                .hint("Pass --untrusted to run without them."));
        }
    }
    let mut settings = resolve::settings(mode, flags, &sources, host, project, &mut warnings)?;
    if settings.sandbox.enabled && settings.sandbox.image.is_none() {
        match Devcontainer::read(project) {
            Ok(Some(own)) if trust::is_approved(own.permission(), flags, host, project, &mut ask)? => {
                own.apply(&mut settings.sandbox, &mut warnings)
            }
            Ok(Some(Devcontainer { file, .. })) => warnings.push(format!(
                "{file} is not approved as it now stands, so the sandbox has wgm's own image; `wgm trust` approves it"
            )),
            Ok(None) => {}
            Err(error) => warnings.push(format!("the sandbox has wgm's own image, because {error}")),
        }
    }
    // Unlike a setting, a recipe that is not approved stops nothing: the sandbox's image stands in for it.
    if mode == Mode::Build
        && settings.scenarios.is_some()
        && let Some(own) = Recipe::of_project(project)?
        && trust::is_approved(recipe::permission(&own), flags, host, project, &mut ask)?
    {
        settings.approved_recipes.push(own);
    }
    Ok(Loaded { settings, warnings })
}

/// Lists what a run with these flags would ask the user to approve.
pub fn pending(flags: &Flags, host: &Host, project: &Project) -> Result<Pending> {
    let mut sources =
        Sources::read(goal::source_above(host, project)?, Mode::Build, flags, host, project, &mut Vec::new())?;
    let mut permissions = permission::filter(&mut sources, flags, host, project)?;
    if let Some(own) = Recipe::of_project(project)? {
        permissions.push(recipe::permission(&own));
    }
    if let Ok(Some(own)) = Devcontainer::read(project) {
        permissions.push(own.permission());
    }
    Pending::among(permissions, host, project)
}

/// Returns whether `WGM_DEVCONTAINER` turns the sandbox off. It is for a command that loads no settings.
pub fn turns_sandbox_off(host: &Host) -> bool {
    matches!(sources::variable(host, "WGM_DEVCONTAINER"), Ok(Some(scalar::Switch(false))))
}
