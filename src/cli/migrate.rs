//! `wgm migrate`.

use crate::config::graph::migrate;
use crate::error::Result;
use crate::host::Host;
use crate::journal::Store;
use crate::ui::Console;
use crate::workspace::Project;

#[derive(clap::Args)]
pub struct Args {}

/// Converts the project's feature_list.json, under the project's lock, and prints each step that was taken.
pub async fn run(_: Args, host: &Host, console: &Console) -> Result<u8> {
    let _lock = Store::of(host).lock()?;
    let steps = migrate(&Project::open(&host.cwd)?, jiff::Timestamp::now())?;
    for step in &steps {
        console.line(step);
    }
    console.line("Check the gates in ralph.config.json, add `depends_on` where order matters, then run `wgm build`.");
    Ok(0)
}
