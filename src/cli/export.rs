//! `wgm export`.

use crate::error::{Error, Result};
use crate::host::Host;
use crate::ui::Console;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args, _: &Host, _: &Console) -> Result<u8> {
    Err(Error::config("not built yet"))
}
