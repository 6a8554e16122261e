//! `wgm undo`.

use serde_json::json;

use crate::error::Result;
use crate::host::Host;
use crate::journal::History;
use crate::runner::goal::with_state;
use crate::ui::Console;
use crate::workspace::{Restored, SnapshotId, Snapshots};

#[derive(clap::Args)]
pub struct Args {
    /// Go back to before this iteration [default: the last]
    #[arg(value_name = "N")]
    iteration: Option<u64>,
    /// The run, counted from 1 [default: the last that began an iteration]
    #[arg(long, value_name = "R")]
    run: Option<u64>,
    /// Go to a snapshot that wgm has printed, as when taking an undo back
    #[arg(long, value_name = "SNAPSHOT", conflicts_with_all = ["iteration", "run"])]
    to: Option<SnapshotId>,
    /// Print what was done as JSON
    #[arg(long)]
    json: bool,
}

/// Restores the project's files to a snapshot, under the project's lock, and prints what changed and how to take that
/// back.
pub fn run(args: &Args, host: &Host, console: &Console) -> Result<u8> {
    let store = super::diff::store_here(args.run.is_some() || args.to.is_some(), host)?;
    let _lock = store.lock()?;
    let (target, when) = match args.to {
        Some(snapshot) => (snapshot, format!("in snapshot {snapshot}")),
        None => {
            let (run, history) = History::find(&store, args.run)?;
            let (iteration, span) = history.iteration(run, args.iteration)?;
            (span.before, format!("before iteration {iteration} of run {run}"))
        }
    };
    let Restored { discarded, changes, set_aside } =
        with_state(host, || Snapshots::open(host, store.folder())?.restore(target))?;
    if args.json {
        console
            .json(&json!({ "restored": target, "discarded": discarded, "changes": changes, "set_aside": set_aside }));
    } else if changes.is_empty() && set_aside.is_empty() {
        console.line(&format!("The files are already as they were {when}."));
    } else {
        for change in &changes {
            console.line(&change.to_string());
        }
        for moved in &set_aside {
            console.line(&format!("{} was in the way, and is now {}", moved.from, moved.to));
        }
        console.line(&format!("The files are as they were {when}. To take this back: wgm undo --to {discarded}"));
    }
    Ok(0)
}
