//! `wgm devcontainer run`.

use std::ffi::OsString;

use futures_util::TryFutureExt;

use super::Target;
use crate::config::{Flags, SandboxFlags, TrustFlags};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::Mode;
use crate::runner::{Agents, EnvironmentSpec, Halt, Shell};
use crate::sandbox::{Status, describe};
use crate::ui::{Console, attach};

#[derive(clap::Args)]
pub struct Args {
    /// The container's name
    #[arg(long, value_name = "N")]
    name: Option<String>,
    #[command(flatten)]
    target: Target,
    /// The command, run with no shell
    #[arg(last = true, required = true, value_name = "CMD")]
    argv: Vec<OsString>,
    #[command(flatten)]
    sandbox: SandboxFlags,
    #[command(flatten)]
    trust: TrustFlags,
}

/// Runs a command in the sandbox, on the user's own streams. As a shell does, it returns the command's status, 127 if
/// the command is missing, 126 if it cannot be run, and 128 plus the number of a signal.
pub async fn run(Args { name, target, argv, sandbox, trust }: Args, host: &Host, console: &Console) -> Result<u8> {
    let mut flags = Flags { sandbox, trust, ..Flags::default() };
    flags.run.devcontainer = true;
    flags.run.dry_run = target.dry_run;
    let mut settings = crate::cli::load(Mode::Build, &flags, host, console)?;
    settings.sandbox.image = target.tag.clone().or(settings.sandbox.image);
    if target.dry_run {
        let image = settings.sandbox.image.as_deref().unwrap_or(target.tag());
        console.line(&format!("Would run {argv:?} in {image}, with {} mounted.", host.cwd.display()));
        for mount in &settings.sandbox.mounts {
            console.line(&format!("mount {mount}"));
        }
        for variable in &settings.sandbox.env {
            console.line(&format!("env {}", variable.name));
        }
        return Ok(0);
    }
    // The agent's program is there too, if there is one, but never its login.
    let agents = Agents::resolve(&settings, host).ok();
    let spec = EnvironmentSpec { settings: &settings, agents: agents.iter().flat_map(Agents::agents).collect(), name };
    let shell = Shell::open(spec, host, console).await?;
    let halt = Halt::listen(console)?;
    let attached = halt.or(shell.install().and_then(|()| attach(&shell.session, &argv, host))).await;
    shell.close().await?;
    let exit = match attached {
        Ok(exit) => exit?,
        Err(cause) => return Ok(cause.exit_code()),
    };
    let exit = match exit {
        Ok(exit) => exit,
        Err(cause) => {
            let code = if cause.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 };
            let error =
                Error::config(format!("cannot run {:?} in the sandbox", argv.first().cloned().unwrap_or_default()));
            console.error(
                &error.caused_by(cause).hint("Add it with `sandbox.packages` in wgm.yml, or mount it with --mount."),
            );
            return Ok(code);
        }
    };
    if exit.limit.is_some() {
        console.warn(&format!("the command {}", describe(exit)));
    }
    Ok(match exit.status {
        Status::Code(code) => code,
        Status::Signal(signal) => signal.saturating_add(128),
    })
}
