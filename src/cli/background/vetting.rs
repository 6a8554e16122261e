//! Checks a run's command before `wgm restart` stops the run that it is to replace.

use std::path::Path;

use super::arguments;
use crate::background::Launch;
use crate::cli::run_file::{self, FileKind};
use crate::cli::{Command, batch, load, run, run_goal, run_spec, swarm};
use crate::config::batch::Batch;
use crate::config::spec::Spec;
use crate::config::{Flags, Settings};
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::journal::Mode;
use crate::runner;
use crate::ui::Console;

/// Reads the settings as a worker in `project` would, and reports what would keep that from starting.
pub async fn check(launch: &Launch, project: &Path, invoked: &Host, console: &Console) -> Result<()> {
    let mut host = Host { cwd: project.to_owned(), ..invoked.clone() };
    project.clone_into(&mut host.invocation.folder);
    host.vars.extend(launch.variables.iter().map(|(name, value)| (name.into(), value.into())));
    let (flags, runs) = load_runs(arguments::command(launch.arguments.clone(), false)?, &host, console)?;
    for (host, settings) in &runs {
        run::check_named_engine(&flags, settings, host).await?;
        runner::vet(settings, host, console).await?;
    }
    Ok(())
}

/// Returns the command's flags, and the host and the settings of each run that it starts.
fn load_runs(command: Command, host: &Host, console: &Console) -> Result<(Flags, Vec<(Host, Settings)>)> {
    let (mode, flags) = match command {
        Command::Grill(flags) => (Mode::Grill, flags),
        Command::Analyze(flags) => (Mode::Analyze, flags),
        Command::Plan(flags) => (Mode::Plan, flags),
        Command::Preflight(flags) => (Mode::Preflight, flags),
        Command::Build(flags) => (Mode::Build, flags),
        Command::Review(flags) => (Mode::Review, flags),
        Command::Extract(flags) => (Mode::Extract, flags),
        Command::Swarm(args) => (Mode::Build, swarm::check(*args, host, console)?),
        Command::Run(args) => {
            let runs = load_file(&args, host, console)?;
            return Ok((args.flags, runs));
        }
        _ => return Err(Error::config("the command is not a run")),
    };
    let settings = load(mode, &flags, host, console)?;
    Ok((flags, vec![(host.clone(), settings)]))
}

fn load_file(args: &run_file::Args, host: &Host, console: &Console) -> Result<Vec<(Host, Settings)>> {
    match run_file::kind(args)? {
        FileKind::Goal => Ok(vec![run_goal::load(args, host, console)?]),
        FileKind::Spec => {
            Ok(vec![run_spec::load(&Spec::open(&args.file, host)?, &args.spec, &args.flags, host, console)?])
        }
        FileKind::Batch => {
            let mut runs = Vec::new();
            for (number, item) in (1..).zip(&Batch::open(&args.file, host)?.items) {
                let loaded = batch::load(number, item, args, host, console);
                // A spec that cannot be read fails only its own item.
                if let Ok(run) = loaded.context(|| format!("in the item {}", item.name))? {
                    runs.push(run);
                }
            }
            Ok(runs)
        }
    }
}
