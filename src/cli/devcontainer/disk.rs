//! `wgm devcontainer df` and `prune`.

use indicatif::DecimalBytes;
use serde_json::json;

use super::Common;
use crate::engine::{Engine, ImageEntry};
use crate::error::Result;
use crate::host::Host;
use crate::sandbox::container::prune::Holdings;
use crate::toolchain::Stored;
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
    let holdings = Holdings::list(&engine, args.common.target.tag()).await?;
    Ok((engine, holdings))
}

/// Prints wgm's images and caches with their sizes, and counts its containers.
pub async fn df(args: &Args, host: &Host, console: &Console) -> Result<()> {
    let (engine, Holdings { live, orphans, images }) = list(args, host).await?;
    let caches = Stored::list(host);
    if args.json {
        let containers = json!({ "live": live.len(), "orphaned": orphans.len() });
        console
            .json(&json!({ "engine": engine.facts(), "images": images, "containers": containers, "caches": caches }));
        return Ok(());
    }
    console.line(&format!("Images on {} (a layer's size includes the base, which is stored once):", engine.facts()));
    for held in &images {
        console.line(&format!("{}{}", describe(&held.image), if held.prunable { "  unused" } else { "" }));
    }
    console.line(&format!("Containers: {} live, {} orphaned.", live.len(), orphans.len()));
    console.line(if caches.is_empty() { "Caches: none." } else { "Package caches and dependency folders:" });
    for stored in &caches {
        console.line(&describe_caches(stored));
    }
    Ok(())
}

/// Removes orphaned containers, unused images and the caches that are not in use. A dry run only lists them.
pub async fn prune(args: &Args, host: &Host, console: &Console) -> Result<()> {
    let (engine, holdings) = list(args, host).await?;
    let (verb, images) = if args.common.target.dry_run {
        ("Would remove", holdings.images.iter().filter(|held| held.prunable).map(|held| &held.image).collect())
    } else {
        ("Removed", holdings.prune(&engine, host).await?)
    };
    let mut caches = Vec::new();
    for stored in Stored::list(host).into_iter().filter(|stored| !stored.in_use) {
        if args.common.target.dry_run || stored.remove()? {
            caches.push(stored);
        }
    }
    if args.json {
        console.json(&json!({ "containers": holdings.orphans.len(), "images": images, "caches": caches }));
        return Ok(());
    }
    for image in &images {
        console.line(&describe(image));
    }
    for stored in &caches {
        console.line(&describe_caches(stored));
    }
    console.line(&format!("{verb} {} containers and {} images.", holdings.orphans.len(), images.len()));
    if !caches.is_empty() {
        console.line(&format!("{verb} the caches of {} projects.", caches.len()));
    }
    Ok(())
}

fn describe_caches(stored: &Stored) -> String {
    let state = match stored {
        Stored { in_use: true, .. } => "  in use",
        Stored { gone: true, .. } => "  gone",
        _ => "",
    };
    format!("{:>12}  {}{state}", DecimalBytes(stored.bytes).to_string(), stored.project)
}

fn describe(image: &ImageEntry) -> String {
    let name = image.tags.first().cloned().unwrap_or_else(|| format!("{:.19}", image.id));
    format!("{:>12}  {name}", DecimalBytes(image.bytes).to_string())
}
