//! `wgm run X.loop.yaml`.

use super::run_file::Args;
use crate::config::spec::Spec;
use crate::error::Result;
use crate::host::Host;
use crate::ui::Console;

pub type SpecFlags = crate::config::spec::Overrides;

pub async fn run(args: Args, host: &Host, console: &Console) -> Result<u8> {
    let (host, loaded) = Spec::open(&args.file, host)?.load(&args.spec, &args.flags, host, super::approval(console))?;
    super::run::start(&super::warned(loaded, console), &args.flags, &host, console).await
}
