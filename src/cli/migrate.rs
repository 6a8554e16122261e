//! `wgm migrate`.

use crate::config::graph::migrate;
use crate::error::Result;
use crate::host::Host;
use crate::journal::Store;
use crate::ui::Console;
use crate::workspace::Project;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args, host: &Host, console: &Console) -> Result<u8> {
    let _lock = Store::of(host).lock()?;
    migrate(&Project::open(&host.cwd)?, jiff::Timestamp::now())?.iter().for_each(|step| console.line(step));
    console.line("Check the gates in ralph.config.json, add `depends_on` where order matters, then run `wgm build`.");
    Ok(0)
}
