//! The commands that start runs in the background, and look at every run.

use crate::error::{Error, Result};
use crate::host::Host;
use crate::ui::Console;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the projects that `wgm start` knows
    List,
}

pub async fn run(_: Command, _: &Host, _: &Console) -> Result<u8> {
    Err(Error::config("not built yet"))
}
