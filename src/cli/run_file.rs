//! `wgm run FILE`.

use std::path::PathBuf;

use super::batch::BatchFlags;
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
    pub batch: BatchFlags,
    #[command(flatten)]
    pub goal: GoalFlags,
}

/// The kinds of file that `wgm run` takes: a GOAL.md, a batch of loop specs, or one loop spec.
pub enum FileKind {
    Goal,
    Batch,
    Spec,
}

/// Runs the file as a goal, a batch or a loop spec, according to its name.
pub async fn run(args: Args, host: &Host, console: &Console) -> Result<u8> {
    match kind(&args)? {
        FileKind::Goal => super::run_goal::run(args, host, console).await,
        FileKind::Batch => super::batch::run(args, host, console).await,
        FileKind::Spec => super::run_spec::run(args, host, console).await,
    }
}

/// Tells the kind of the file from its name, and refuses flags that belong to another kind.
pub fn kind(args: &Args) -> Result<FileKind> {
    let name = args.file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_goal = name == "goal.md";
    let misplaced_flags = [
        ("Goal", !is_goal && args.goal != GoalFlags::default()),
        ("Batch", !Batch::is_named(&args.file) && args.batch != BatchFlags::default()),
        ("Loop spec", is_goal && args.spec != Overrides::default()),
    ];
    if let Some((heading, _)) = misplaced_flags.iter().find(|(_, are_given)| *are_given) {
        let file = args.file.display();
        let kind = heading.to_lowercase();
        return Err(Error::config(format!("{file} is no {kind}, and a {kind}'s flags are given"))
            .hint(format!("Leave out those that `wgm run --help` lists under {heading}.")));
    }
    match name.rsplit_once('.') {
        Some(("goal", "md")) => Ok(FileKind::Goal),
        _ if Batch::is_named(&args.file) => Ok(FileKind::Batch),
        Some((stem, "yaml" | "yml" | "json")) if stem != "features" => Ok(FileKind::Spec),
        _ => Err(Error::config(format!("{} is not a file that `wgm run` takes", args.file.display())).hint(
            "Name a X.loop.yaml, a X.batch.yaml or a GOAL.md. A Markdown plan or a features.json goes to --plan.",
        )),
    }
}
