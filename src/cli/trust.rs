//! `wgm trust`.

use std::path::PathBuf;

use crate::config::batch::Batch;
use crate::config::spec::{Overrides, Spec};
use crate::config::{self, Flags};
use crate::error::Result;
use crate::host::Host;
use crate::ui::Console;
use crate::workspace::Project;

const APPROVED: &str = "Approved. A change to any of them needs approval again.";
const NOTHING: &str = "Nothing in this project needs approval.";

#[derive(clap::Args)]
pub struct Args {
    /// A loop spec or a batch to approve, with the settings of its workspaces
    #[arg(value_name = "X.loop.yaml|X.batch.yaml")]
    spec: Option<PathBuf>,
    /// The gate file that your runs name, if they name one
    #[arg(long, value_name = "FILE")]
    gates: Option<PathBuf>,
    /// Also approve what reaches out only with the sandbox off, such as an agent's command
    #[arg(long)]
    no_devcontainer: bool,
    /// List what needs approval, and approve nothing
    #[arg(long)]
    dry_run: bool,
}

/// Lists the settings that need approval, of the project or of a spec or a batch, and approves them unless this is a
/// dry run.
pub fn run(args: Args, host: &Host, console: &Console) -> Result<u8> {
    let mut flags = Flags::default();
    flags.run.gates = args.gates;
    flags.run.no_devcontainer = args.no_devcontainer;
    if let Some(file) = &args.spec {
        flags.run.dry_run = args.dry_run;
        let mut message = NOTHING;
        let mut approve = |pending: &config::Pending| {
            message = APPROVED;
            console.line(&pending.to_string());
            true
        };
        let specs = if Batch::is_named(file) {
            Batch::open(file, host)?.items.into_iter().map(|item| (item.spec, item.overrides)).collect()
        } else {
            vec![(Spec::open(file, host), Overrides::default())]
        };
        for (spec, overrides) in specs {
            let (_, loaded) = spec?.load(&overrides, &flags, host, &mut approve)?;
            super::print_warnings(loaded, console);
        }
        if !args.dry_run {
            console.line(message);
        }
        return Ok(0);
    }
    let pending = config::pending(&flags, host, &Project::open(&host.cwd)?)?;
    if pending.is_empty() {
        console.line(NOTHING);
        return Ok(0);
    }
    console.line(&pending.to_string());
    if !args.dry_run {
        pending.approve()?;
        console.line(APPROVED);
    }
    Ok(0)
}
