//! `wgm service`.

use serde_json::json;

use crate::background::{self, Manager, Service};
use crate::error::Result;
use crate::host::Host;
use crate::ui::Console;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a systemd user unit, or on macOS a launchd agent, and enable it
    Install(Args),
    /// Remove that file; runs that are going go on
    Uninstall(Args),
    /// Resume the background runs that a shutdown cut off, and stay until they end; the service runs this
    Run,
}

#[derive(clap::Args)]
pub struct Args {
    /// Print the facts as JSON
    #[arg(long)]
    json: bool,
}

/// Installs or removes the service's file, or, as the service itself, resumes the runs that were cut off.
pub async fn run(command: &Command, host: &Host, console: &Console) -> Result<()> {
    let service = Service::of(host);
    let file = service.file.display();
    let (args, text) = match command {
        Command::Run => return background::resume_all(host, |it| console.line(&format!("Resuming {}", it.name))).await,
        Command::Install(args) => {
            service.install(host)?;
            let sooner = match service.manager {
                Manager::Systemd => " With `loginctl enable-linger` they go on at boot, and after you log out.",
                Manager::Launchd => "",
            };
            let keys = "The service has none of your shell's keys, so use a login or `key_command` for the agent.";
            (
                args,
                format!("Wrote {file}.\nBackground runs that a reboot cuts off go on when you log in.{sooner}\n{keys}"),
            )
        }
        Command::Uninstall(args) if service.uninstall()? => (args, format!("Removed {file}.")),
        Command::Uninstall(args) => (args, "The service is not installed.".to_owned()),
    };
    if args.json {
        console.json(&json!({ "manager": service.manager, "file": service.file, "installed": service.file.exists() }));
    } else {
        console.line(&text);
    }
    Ok(())
}
