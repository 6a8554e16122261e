//! `wgm diff`.

use std::io::{self, IsTerminal, Write};

use serde_json::json;

use crate::background::ProjectIndex;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::{History, Store};
use crate::ui::Console;
use crate::workspace::{DiffFormat, Snapshots};

#[derive(clap::Args)]
pub struct Args {
    /// The iteration [default: the last]
    #[arg(value_name = "N")]
    iteration: Option<u64>,
    /// All that the run changed
    #[arg(long, conflicts_with = "iteration")]
    all: bool,
    /// The run, counted from 1 [default: the last that began an iteration]
    #[arg(long, value_name = "R")]
    run: Option<u64>,
    /// Print only how much each file changed
    #[arg(long)]
    stat: bool,
    /// Print the changed paths as JSON
    #[arg(long, conflicts_with = "stat")]
    json: bool,
}

/// Prints the difference between the snapshots before and after an iteration, or a whole run.
pub fn run(args: &Args, host: &Host, console: &Console) -> Result<u8> {
    let store = store_here(args.run.is_some(), host)?;
    let (run, history) = History::find(&store, args.run)?;
    let (iteration, span) = history.iteration(run, args.iteration)?;
    let snapshots = Snapshots::open(host, store.folder())?;
    // An iteration's own last snapshot comes before its revert.
    let (before, after) =
        if args.all { (history.iteration(run, Some(1))?.1.before, history.left) } else { (span.before, span.after) };
    let differs = |latest: &_| snapshots.changes(before, *latest).is_ok_and(|changes| !changes.is_empty());
    let so_far = || snapshots.latest_of(&run.to_string()).filter(differs);
    let after = after.or_else(so_far).or(span.after).ok_or_else(|| {
        Error::failed(format!("iteration {iteration} of run {run} has not finished"))
            .hint("Name an earlier one, or wait for it.")
    })?;
    if args.json {
        console.json(&json!({ "run": run, "iteration": iteration, "changes": snapshots.changes(before, after)? }));
        return Ok(0);
    }
    let mut out = DiffWriter { console, on_terminal: io::stdout().is_terminal(), closed: false };
    let format = if args.stat {
        DiffFormat::Stat
    } else if out.on_terminal {
        DiffFormat::Patch
    } else {
        DiffFormat::Whole
    };
    let written = snapshots.diff(before, after, format, u64::MAX, &mut out);
    if !out.closed {
        written?;
    }
    Ok(0)
}

/// Returns the store of the current folder. A spec or a goal that was started here may have worked elsewhere. This
/// folder's own last run is then an older one, which must not pass for it, so that is an error unless the user names a
/// run.
pub fn store_here(names_a_run: bool, host: &Host) -> Result<Store> {
    let store = Store::of(host);
    let elsewhere = ProjectIndex::take(host)
        .ok()
        .map(|project_index| project_index.workspace_of(&host.cwd))
        .filter(|it| *it != host.cwd);
    let has_runs = !store.runs().is_empty();
    let Some(workspace) = elsewhere else { return Ok(store) };
    if names_a_run && has_runs {
        return Ok(store);
    }
    let older = if has_runs { " For an older run of this folder, pass --run." } else { "" };
    Err(Error::failed(format!("the last run that was started here worked in {}", workspace.display()))
        .hint(format!("Give the command in that folder.{older}")))
}

/// Standard output, for a diff. A terminal gets it through the console. A pipe gets the exact bytes, so that `git
/// apply` can read them.
struct DiffWriter<'a> {
    console: &'a Console,
    on_terminal: bool,
    /// Whether the reader of the pipe has gone, which is no error.
    closed: bool,
}

impl Write for DiffWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.on_terminal {
            self.console.stdout(bytes);
            return Ok(bytes.len());
        }
        let written = io::stdout().write(bytes);
        if let Err(error) = &written {
            self.closed = error.kind() == io::ErrorKind::BrokenPipe;
        }
        written
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}
