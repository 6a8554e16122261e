//! `wgm delete`.

use serde_json::json;

use crate::background::{ProjectIndex, delete};
use crate::error::Result;
use crate::host::Host;
use crate::ui::Console;

#[derive(clap::Args)]
pub struct Args {
    /// A project's name, or its folder
    #[arg(value_name = "NAME|PATH")]
    project: String,
    /// Also remove its folder, its journals and its snapshots; this cannot be undone
    #[arg(long)]
    rm: bool,
    /// With --rm, do not ask about a folder that wgm did not make
    #[arg(long, requires = "rm")]
    yes: bool,
    /// Print the facts as JSON
    #[arg(long)]
    json: bool,
}

/// Forgets a project, and with `--rm` removes its folder too.
pub fn run(args: &Args, host: &Host, console: &Console) -> Result<()> {
    let project_index = ProjectIndex::take(host)?;
    let project = project_index.project_status(&project_index.locate(Some(&args.project))?, 1);
    let name = &project.name;
    let path = &project.path;
    let question = format!("wgm did not make {}. Remove it, with all that it holds?", path.display());
    let remove = if args.rm { Some(|| args.yes || console.confirm(&question)) } else { None };
    let removed = delete(&project, &args.project, &project_index, remove, host)?;
    if args.json {
        console.json(&json!({ "name": name, "path": path, "removed": removed }));
    } else if removed {
        console.line(&format!("Forgot {name}, and removed {}.", path.display()));
    } else {
        console.line(&format!("Forgot {name}. No file of the project was removed."));
    }
    Ok(())
}
