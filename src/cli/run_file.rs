//! `wgm run FILE`.

use std::path::PathBuf;

use crate::config::Flags;
use crate::config::batch::Batch;
use crate::config::goal::GoalFlags;
use crate::config::spec::Overrides;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::ui::Console;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// X.loop.yaml, X.batch.yaml or GOAL.md
    pub file: PathBuf,
    #[command(flatten)]
    pub flags: Flags,
    #[command(flatten)]
    pub spec: Overrides,
    #[command(flatten)]
    pub batch: super::batch::BatchFlags,
    #[command(flatten)]
    pub goal: GoalFlags,
}

pub async fn run(args: Args, host: &Host, console: &Console) -> Result<u8> {
    let name = args.file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    if name != "goal.md" && args.goal != GoalFlags::default() {
        return Err(Error::config(format!("{} is no GOAL.md, and a goal's flags are given", args.file.display()))
            .hint("Leave out those that `wgm run --help` lists under Goal."));
    }
    match name.rsplit_once('.') {
        Some(("goal", "md")) => super::run_goal::run(args, host, console).await,
        _ if Batch::is_named(&args.file) => super::batch::run(args, host, console).await,
        Some((stem, "yaml" | "yml" | "json")) if stem != "features" => super::run_spec::run(args, host, console).await,
        _ => Err(Error::config(format!("{} is not a file that `wgm run` takes", args.file.display())).hint(
            "Name a X.loop.yaml, a X.batch.yaml or a GOAL.md. A Markdown plan or a features.json goes to --plan.",
        )),
    }
}
