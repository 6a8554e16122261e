//! `wgm devcontainer init`.

use std::path::PathBuf;

use super::Common;
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::sandbox::container::image::BASE;
use crate::ui::Console;
use crate::workspace::{Project, ProjectPath};

const TEMPLATE: &str = include_str!("../../../devcontainer/devcontainer.json");

#[derive(clap::Args)]
pub struct Args {
    /// The project [default: the current directory]
    #[arg(long, value_name = "D")]
    dir: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

/// Writes a .devcontainer/devcontainer.json that names the base image, and never overwrites one.
pub fn run(args: &Args, host: &Host, console: &Console) -> Result<()> {
    let root = host.cwd.join(args.dir.clone().unwrap_or_default());
    let file = ProjectPath::fixed(".devcontainer/devcontainer.json");
    let path = root.join(&file);
    if path.symlink_metadata().is_ok() {
        return Err(Error::failed(format!("{} already exists", path.display()))
            .hint("Edit it, or delete it and run this again."));
    }
    let target = &args.common.target;
    let text = TEMPLATE.replace(&format!("\"{BASE}\""), &serde_json::Value::from(target.tag()).to_string());
    if target.dry_run {
        console.line(&format!("Would write {}:\n{}", path.display(), text.trim_end()));
        return Ok(());
    }
    std::fs::create_dir_all(&root).context(|| format!("cannot create {}", root.display()))?;
    Project::open(&root)?.write(&file, text)?;
    console.line(&format!("Wrote {}. `wgm devcontainer build-base` builds its image.", path.display()));
    Ok(())
}
