//! Finds what would keep a run from starting, while another run still holds the project.

use crate::config::Settings;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::prompt::Prompts;
use crate::runner::{Agents, Environment, EnvironmentSpec, holdouts, strategy};
use crate::ui::Console;
use crate::workspace::Project;
use crate::workspace::worktree::Trunk;

/// Goes as far as building the sandbox's image. It takes no lock, calls no agent and changes nothing in the project.
pub async fn vet(settings: &Settings, host: &Host, console: &Console) -> Result<()> {
    let project = Project::open(&host.cwd)?;
    Prompts::load(&project)?.with_those_of(&settings.plan_config)?;
    holdouts::suite(settings, host)?;
    // Except in a dry run, reading a goal writes to its workspace.
    strategy::of(&Settings { dry_run: settings.plan_config.rules().is_endless, ..settings.clone() }, host, &project)?;
    if settings.wants_manifest() && Trunk::open(host)?.is_none() {
        return Err(Error::config("the run is to commit, and this folder is not in a git repository")
            .hint("Run `git init` and commit your files, or leave out --commit."));
    }
    let agents = Agents::resolve(settings, host)?;
    Agents::check_ceilings(Some(&agents), settings)?;
    agents.check(settings).await?;
    let environment = Environment::open(EnvironmentSpec::new(settings, agents.agents()), host, console).await?;
    environment.sandbox.close().await
}
