//! `wgm run X.loop.yaml`.

use super::run_file::Args;
use crate::checks::evaluator::add_toolchains;
use crate::config::spec::{Overrides, Spec};
use crate::config::{Flags, Settings};
use crate::error::Result;
use crate::host::Host;
use crate::ui::Console;
use crate::workspace::Project;

/// Opens a loop spec, and runs it in its workspace.
pub async fn run(args: Args, host: &Host, console: &Console) -> Result<u8> {
    let (host, settings) = load(&Spec::open(&args.file, host)?, &args.spec, &args.flags, host, console)?;
    super::run::start(&settings, &args.flags, &host, console).await
}

/// Loads a spec's settings, with the toolchains that its scripts need. Also returns the host as the run sees it, from
/// the spec's workspace.
pub fn load(
    spec: &Spec,
    overrides: &Overrides,
    flags: &Flags,
    host: &Host,
    console: &Console,
) -> Result<(Host, Settings)> {
    let (host, loaded) = spec.load(overrides, flags, host, super::approval(console))?;
    let mut settings = super::print_warnings(loaded, console);
    add_toolchains(spec.settings.scripts(), &mut settings.sandbox, &Project::open(&host.cwd)?)?;
    Ok((host, settings))
}
