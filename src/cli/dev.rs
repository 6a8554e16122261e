//! `wgm dev`.

use serde_json::json;

use crate::config::{Flags, SandboxFlags, TrustFlags};
use crate::error::{Context, Result};
use crate::host::Host;
use crate::journal::Mode;
use crate::runner::dev::{Dev, State};
use crate::ui::Console;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start the dev server in the sandbox, with its port on this machine's loopback
    Up(Box<Up>),
    /// Stop it
    Down,
    /// Say whether it is running; exits 1 if it is not
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Args)]
struct Up {
    /// Run it on this machine, with all your access
    #[arg(long)]
    no_devcontainer: bool,
    /// This is the process that stays behind.
    #[arg(long, hide = true)]
    serve: bool,
    #[command(flatten)]
    sandbox: SandboxFlags,
    #[command(flatten)]
    trust: TrustFlags,
}

/// Starts, stops or describes the dev server. `status` returns 1 when it is not running.
pub async fn run(Args { action }: Args, host: &Host, console: &Console) -> Result<u8> {
    let dev = Dev::of(host);
    match action {
        Action::Up(args) => up(*args, &dev, host, console).await?,
        Action::Down if dev.stop().await? => console.line("The dev server has stopped."),
        Action::Down => console.line(&describe(None, &dev)),
        Action::Status { json } => {
            let state = dev.state();
            if json {
                console.json(&json!({ "running": state.is_some(), "server": state, "log": dev.log_path() }));
            } else {
                console.line(&describe(state.as_ref(), &dev));
            }
            return Ok(u8::from(state.is_none()));
        }
    }
    Ok(0)
}

/// Starts the server in a second wgm process, unless it is running. With `--serve`, this is that process.
async fn up(
    Up { no_devcontainer, serve, sandbox, trust }: Up,
    dev: &Dev,
    host: &Host,
    console: &Console,
) -> Result<()> {
    let mut flags = Flags { sandbox, trust, ..Flags::default() };
    flags.run.no_devcontainer = no_devcontainer;
    flags.graph.always = true;
    let settings = super::load(Mode::Build, &flags, host, console)?;
    if serve {
        rustix::process::setsid().context(|| "cannot leave the terminal")?;
        return dev.serve(&settings, host, console).await;
    }
    Dev::keys(&settings)?;
    if dev.state().is_none() {
        dev.start(std::env::args_os().skip(1).chain(["--serve".into()]), console).await?;
    }
    console.line(&describe(dev.state().as_ref(), dev));
    Ok(())
}

fn describe(state: Option<&State>, dev: &Dev) -> String {
    let Some(State { url, sandboxed, ready, .. }) = state else { return "The dev server is not running.".to_owned() };
    let verb = if *ready { "running" } else { "starting" };
    let place = if *sandboxed { "in the sandbox" } else { "on this machine" };
    format!("The dev server is {verb} {place}, at {url}\nIts log is {}", dev.log_path().display())
}
