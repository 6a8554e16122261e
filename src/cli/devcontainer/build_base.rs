//! `wgm devcontainer build-base`.

use super::Common;
use crate::engine::Engine;
use crate::error::Result;
use crate::host::Host;
use crate::sandbox::container::image::{Images, Progress};
use crate::ui::Console;

#[derive(clap::Args)]
pub struct Args {
    /// Build it anew even when it is current, with today's packages
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    common: Common,
}

/// Builds the base image if it is missing or out of date, or if `--force` is given.
pub async fn run(args: &Args, host: &Host, console: &Console) -> Result<()> {
    let sandbox = args.common.settings(host)?.sandbox;
    let tag = args.common.target.tag();
    if args.common.target.dry_run {
        console.line(&format!("Would build {tag}{}.", if args.force { "" } else { ", unless it is current" }));
        return Ok(());
    }
    let engine = Engine::connect(host, sandbox.engine).await?;
    let progress = |progress: Progress<'_>| console.progress(progress);
    let images = Images { engine: &engine, host, network: sandbox.build_network.as_deref(), progress: &progress };
    if args.force || images.current_base(tag).await?.is_none() {
        images.base(tag, args.force).await?;
    }
    console.line(&format!("{tag} is up to date on {}.", engine.facts()));
    Ok(())
}
