//! `wgm export`.

use std::path::PathBuf;

use crate::config::Location;
use crate::config::graph::GraphSettings;
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::plan::graph::Graph;
use crate::ui::Console;
use crate::workspace::Project;

#[derive(clap::Args)]
pub struct Args {
    /// One JSON object for each feature, with its verdict
    #[arg(long, value_enum, ignore_case = true, default_value = "eval-jsonl")]
    format: Format,
    /// Write there, instead of to standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The feature graph [default: features.json in the specDir]
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    EvalJsonl,
}

/// Writes one JSON line for each feature of the graph, to standard output or to `--out`, which may not be the graph
/// itself.
pub async fn run(Args { format: Format::EvalJsonl, out, plan }: Args, host: &Host, console: &Console) -> Result<u8> {
    let project = Project::open(&host.cwd)?;
    let file = GraphSettings::file(&project, plan.as_deref())?;
    let rows = Graph::read(&project, &file)?.eval_rows()?;
    match out.map(|out| Location::new(project.root(), &out)) {
        None => console.stdout(rows.as_bytes()),
        Some(Location::Project(path)) if path == file => {
            return Err(Error::config(format!("--out would replace {file}")).hint("Name another file."));
        }
        Some(Location::Project(path)) => project.write(&path, rows)?,
        Some(Location::Outside(path)) => {
            std::fs::write(&path, rows).context(|| format!("cannot write {}", path.display()))?
        }
    }
    Ok(0)
}
