//! `wgm devcontainer df` and `prune`.

use indicatif::DecimalBytes;
use serde_json::json;

use super::Common;
use crate::engine::{Engine, ImageEntry};
use crate::error::Result;
use crate::host::Host;
use crate::sandbox::container::prune::Holdings;
use crate::ui::Console;

#[derive(clap::Args)]
pub struct Args {
    /// Print the facts as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    common: Common,
}

async fn list(args: &Args, host: &Host) -> Result<(Engine, Holdings)> {
    let engine = Engine::connect(host, args.common.settings(host)?.sandbox.engine).await?;
    Holdings::list(&engine, args.common.target.tag()).await.map(|holdings| (engine, holdings))
}

pub async fn df(args: &Args, host: &Host, console: &Console) -> Result<()> {
    let (engine, Holdings { live, orphans, images }) = list(args, host).await?;
    if args.json {
        let containers = json!({ "live": live.len(), "orphaned": orphans.len() });
        console.json(&json!({ "engine": engine.facts(), "images": images, "containers": containers }));
        return Ok(());
    }
    console.line(&format!("Images on {} (a layer's size includes the base, which is stored once):", engine.facts()));
    for held in &images {
        console.line(&format!("{}{}", describe(&held.image), if held.prunable { "  unused" } else { "" }));
    }
    console.line(&format!("Containers: {} live, {} orphaned.", live.len(), orphans.len()));
    Ok(())
}

pub async fn prune(args: &Args, host: &Host, console: &Console) -> Result<()> {
    let (engine, holdings) = list(args, host).await?;
    let (verb, images) = if args.common.target.dry_run {
        ("Would remove", holdings.images.iter().filter(|held| held.prunable).map(|held| &held.image).collect())
    } else {
        ("Removed", holdings.prune(&engine, host).await?)
    };
    if args.json {
        console.json(&json!({ "containers": holdings.orphans.len(), "images": images }));
        return Ok(());
    }
    images.iter().for_each(|image| console.line(&describe(image)));
    console.line(&format!("{verb} {} containers and {} images.", holdings.orphans.len(), images.len()));
    Ok(())
}

fn describe(image: &ImageEntry) -> String {
    let name = image.tags.first().cloned().unwrap_or_else(|| format!("{:.19}", image.id));
    format!("{:>12}  {name}", DecimalBytes(image.bytes).to_string())
}
