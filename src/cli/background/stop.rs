//! `wgm stop`.

use serde_json::json;

use super::Target;
use crate::background::{self, ControlSignal, ProjectIndex};
use crate::error::Result;
use crate::host::Host;
use crate::ui::{Console, Tone};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// End the agent or the gate that is at work, as Ctrl+C would
    #[arg(long)]
    now: bool,
}

/// Tells a project's run to stop, waits until it has, and prints how it ended.
pub async fn run(args: &Args, host: &Host, console: &Console) -> Result<()> {
    let before = super::project_status(args.target.project.as_deref(), host)?;
    let name = &before.name;
    before.tell(if args.now { ControlSignal::StopNow } else { ControlSignal::Stop }, host)?;
    if before.state.is_alive() && !args.now {
        let text =
            format!("{name} stops after its current iteration, even if you press Ctrl+C. --now ends it at once.");
        console.aside(Tone::Quiet, &text);
    }
    background::wait_until_ended(&before).await;
    let after = ProjectIndex::take(host)?.project_status(&before.path, 1);
    if args.target.json {
        console.json(&json!(after));
    } else if before.state.is_alive() {
        console.line(&format!("{name} has ended: {}", after.state));
    } else {
        console.line(&format!("{name} is not running."));
    }
    Ok(())
}
