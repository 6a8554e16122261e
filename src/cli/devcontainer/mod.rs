//! `wgm devcontainer`.

mod build_base;
mod disk;
mod init;
mod run;

use crate::config::{Flags, Settings};
use crate::engine::Preference;
use crate::error::Result;
use crate::host::Host;
use crate::journal::Mode;
use crate::ui::Console;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a .devcontainer/devcontainer.json that names the shared image
    Init(init::Args),
    /// Build the shared base image, unless it is current
    BuildBase(build_base::Args),
    /// Run a command in the sandbox that an agent gets, and return its status
    Run(run::Args),
    /// Show wgm's images, containers and caches, and the disk that they take
    Df(disk::Args),
    /// Remove wgm's stopped or orphaned containers, unused images and caches; never the base or a live run's
    Prune(disk::Args),
}

#[derive(clap::Args)]
pub struct Common {
    /// The container engine [default: auto]
    #[arg(long, value_name = "ENGINE")]
    container: Option<Preference>,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
pub struct Target {
    /// The base image's name [default: localhost/wgm-devcontainer-base:latest]
    #[arg(long, value_name = "REF")]
    tag: Option<String>,
    /// Say what would be done, and do nothing
    #[arg(long)]
    dry_run: bool,
}

impl Target {
    fn tag(&self) -> &str {
        self.tag.as_deref().unwrap_or(crate::sandbox::container::image::BASE)
    }
}

impl Common {
    /// Loads the settings without asking anything. These commands are about the machine, so what the project's files
    /// would need approval for is left out.
    fn settings(&self, host: &Host) -> Result<Settings> {
        let mut flags = Flags::default();
        flags.sandbox.container = self.container;
        flags.trust.untrusted = true;
        flags.run.devcontainer = true;
        flags.run.dry_run = true;
        let project = crate::workspace::Project::open(&host.cwd)?;
        Ok(crate::config::load(Mode::Build, &flags, host, &project, |_| false)?.settings)
    }
}

/// Runs one of the `wgm devcontainer` commands, and returns its exit code.
pub async fn run(command: Command, host: &Host, console: &Console) -> Result<u8> {
    match command {
        Command::Init(args) => init::run(&args, host, console)?,
        Command::BuildBase(args) => build_base::run(&args, host, console).await?,
        Command::Run(args) => return run::run(args, host, console).await,
        Command::Df(args) => disk::df(&args, host, console).await?,
        Command::Prune(args) => disk::prune(&args, host, console).await?,
    }
    Ok(0)
}
