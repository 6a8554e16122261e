//! `wgm logs`.

use std::time::Duration;

use crate::error::{Error, Result};
use crate::host::Host;
use crate::ui::Console;

const POLL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    /// A project's or a lane's name, or its folder
    #[arg(value_name = "NAME|PATH")]
    project: Option<String>,
    /// Go on printing until the run ends
    #[arg(short, long)]
    follow: bool,
    /// How many of the last lines to print
    #[arg(short = 'n', long, value_name = "N", default_value_t = 100)]
    lines: usize,
}

/// Prints the end of a project's transcript, and with `--follow` goes on until the run ends.
pub async fn run(args: &Args, host: &Host, console: &Console) -> Result<()> {
    let project_status = super::project_status(args.project.as_deref(), host)?;
    let transcript = project_status.transcript();
    if !transcript.folder().exists() && !project_status.state.is_alive() {
        return Err(Error::failed(format!("no run has printed anything in {}", project_status.path.display()))
            .hint("Name one of the projects or lanes that `wgm status` shows."));
    }
    let mut mark = transcript.last(args.lines, u64::MAX);
    while !console.closed.is_cancelled() {
        // Asked first, so that the run's last lines are not missed.
        let is_going = args.follow && project_status.processes().next().is_some();
        match &mark.read()[..] {
            [] if is_going => tokio::time::sleep(POLL).await,
            [] => break,
            printed => console.stdout(printed),
        }
    }
    Ok(())
}
