//! `wgm run GOAL.md`.

use super::run_file::Args;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::ui::Console;

pub async fn run(_: Args, _: &Host, _: &Console) -> Result<u8> {
    Err(Error::config("not built yet"))
}
