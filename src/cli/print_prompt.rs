//! `wgm print-prompt`.

use crate::config::Flags;
use crate::error::Result;
use crate::host::Host;
use crate::journal::Mode;
use crate::runner::dry_run;
use crate::ui::Console;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[arg(value_enum, default_value_t)]
    mode: Mode,
    #[command(flatten)]
    flags: Flags,
}

pub fn run(Args { mode, mut flags }: Args, host: &Host, console: &Console) -> Result<u8> {
    flags.run.dry_run = true;
    console.line(&dry_run::prompt(&super::load(mode, &flags, host, console)?, host)?);
    Ok(0)
}
