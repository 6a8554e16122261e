//! The commands that start runs in the background, and look at every run.

mod arguments;
mod delete;
mod logs;
mod merge;
mod service;
mod start;
mod status;
mod stop;
mod vetting;

use crate::background::watch;
use crate::background::{self, ProjectIndex, ProjectStatus, Supervisor};
use crate::error::Result;
use crate::host::Host;
use crate::ui::Console;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start a run in the background, where it outlives the terminal and resumes after a crash
    Start(start::Args),
    /// End a run, in the background or in another terminal, after its current iteration
    Stop(stop::Args),
    /// Cut a background run off and resume it, with its spend intact and any new arguments added to its own
    Restart(start::Args),
    /// Show where each run stands, or one in detail
    Status(Target),
    /// List the projects that have a name, and how each was last started
    List(status::ListArgs),
    /// Print what a project's runs have printed
    Logs(logs::Args),
    /// Follow every run and lane on a dashboard
    Watch,
    /// Forget a project's name, and keep its files
    Delete(delete::Args),
    /// Have background runs go on after a reboot
    #[command(subcommand)]
    Service(service::Command),
    #[command(hide = true)]
    Supervise(Supervisor),
    #[command(hide = true)]
    Work {
        #[arg(long)]
        fresh: bool,
        #[arg(last = true, required = true)]
        arguments: Vec<String>,
    },
}

#[derive(clap::Args)]
pub struct Target {
    /// A project's name, or its folder
    #[arg(value_name = "NAME|PATH")]
    project: Option<String>,
    /// Print the facts as JSON
    #[arg(long)]
    json: bool,
}

/// Runs one of these commands, and returns its exit code.
pub async fn run(command: Command, host: &Host, console: &Console) -> Result<u8> {
    match command {
        Command::Start(args) => return start::run(args, false, host, console).await,
        Command::Restart(args) => return start::run(args, true, host, console).await,
        Command::Stop(args) => stop::run(&args, host, console).await?,
        Command::Status(target) => status::run(&target, host, console)?,
        Command::List(args) => status::list(&args, host, console)?,
        Command::Logs(args) => logs::run(&args, host, console).await?,
        Command::Watch => return watch::run(host).await,
        Command::Delete(args) => delete::run(&args, host, console)?,
        Command::Service(command) => service::run(&command, host, console).await?,
        Command::Supervise(supervisor) => return supervisor.serve(host).await,
        Command::Work { fresh, arguments } => {
            let run = async |host: &Host, console: &Console| {
                Box::pin(super::dispatch(arguments::command(arguments, fresh)?, host, console)).await
            };
            return background::work(host, run).await;
        }
    }
    Ok(0)
}

/// Returns the status of the project that `NAME|PATH` means, or of the current folder.
fn project_status(target: Option<&str>, host: &Host) -> Result<ProjectStatus> {
    let project_index = ProjectIndex::take(host)?;
    Ok(project_index.project_status(&project_index.locate(target)?, 1))
}
