//! `wgm report`, and the report of a run that could not begin.

use std::path::PathBuf;

use crate::background::{ProjectIndex, ProjectStatus};
use crate::config::{Flags, Location};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::{Ending, Store};
use crate::report::{Format, Outlet, ReportFile, RunReport, State};
use crate::sandbox::Redactor;
use crate::text::named;
use crate::ui::Console;

#[derive(clap::Args)]
pub struct Args {
    /// The project or the lane [default: this folder]
    #[arg(value_name = "NAME|PATH")]
    project: Option<String>,
    /// As JSON
    #[arg(long, group = "format")]
    json: bool,
    /// As Markdown (the default)
    #[arg(long, group = "format")]
    markdown: bool,
    /// As one HTML page, with charts and diffs
    #[arg(long, group = "format")]
    html: bool,
    /// The run, counted from 1 [default: the last]
    #[arg(long, value_name = "N")]
    run: Option<u64>,
    /// Write it to this file, by default in the format of its extension
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

/// Builds the report of a run from its journal and its snapshots, and prints it or writes it to `--out`.
pub async fn run(args: Args, host: &Host, console: &Console) -> Result<u8> {
    let project_index = ProjectIndex::take(host)?;
    let there =
        Host { cwd: project_index.workspace_of(&project_index.locate(args.project.as_deref())?), ..host.clone() };
    if args.run.is_none() {
        refuse_swarm_or_batch(&project_index.project_status(&there.cwd, 1))?;
    }
    let store = Store::of(&there);
    let runs = store.runs();
    let (first, last) = runs.first().zip(runs.last()).ok_or_else(|| {
        Error::failed(format!("no run has begun in {}", there.cwd.display()))
            .hint("Go to the folder in which wgm was started, or give a name that `wgm status` shows.")
    })?;
    let current = store.current_run().unwrap_or(*last);
    let run = match args.run {
        None => current,
        Some(wanted) => runs.iter().copied().find(|run| run.to_string() == wanted.to_string()).ok_or_else(|| {
            Error::config(format!("there is no run {wanted}")).hint(format!("Name one from {first} to {last}."))
        })?,
    };
    let is_going = run == current && store.attendant().is_some();
    let report = RunReport::read(&store, run, if is_going { State::Running } else { State::Interrupted })?;
    let format = if args.json {
        Format::Json
    } else if args.markdown {
        Format::Markdown
    } else if args.html {
        Format::Html
    } else {
        args.out.as_deref().map_or(Format::Markdown, Format::of)
    };
    let text = report.with_changes(&there, &store, &Redactor::of_host(host)).render(format)?;
    match &args.out {
        Some(path) => Outlet::open(&Location::new(&host.cwd, path), "the report", "", host)?.write(text.as_bytes())?,
        None => console.stdout(text.as_bytes()),
    }
    Ok(0)
}

/// Fails if the folder's last command was a swarm or a batch. The folder's own last run is then an older one, whose
/// `success` must not pass for theirs.
fn refuse_swarm_or_batch(ProjectStatus { path, run, lanes, .. }: &ProjectStatus) -> Result<()> {
    if run.is_some() || lanes.is_empty() || lanes.iter().any(|lane| lane.path == *path) {
        return Ok(());
    }
    let names: Vec<_> = lanes.iter().map(|lane| &lane.name).collect();
    Err(Error::failed(format!("the last command in {} was a swarm or a batch", path.display()))
        .hint(format!("For its summary, use `wgm logs`. For a report, name one of its lanes: {}.", named(&names, ", ")))
        .hint("For an older run of this folder, pass --run."))
}

/// Makes the paths of the report and the traces absolute, since a spec or a goal runs in another folder. Returns the
/// report's place, unless nothing is to be written.
pub fn resolve_output_paths(flags: &mut Flags, host: &Host) -> Option<Location> {
    for path in flags.run.report.iter_mut().chain(&mut flags.run.trace).chain(&mut flags.run.otlp.otlp_file) {
        *path = host.cwd.join(&*path);
    }
    if flags.run.dry_run {
        return None;
    }
    flags.run.report.as_ref().map(|path| Location::new(&host.cwd, path))
}

/// Writes the report of a run that failed with `error`. A failure to write it is ignored: the error is about to be
/// printed, and may be that this very file cannot be written.
pub fn write_error(place: &Location, error: &Error, host: &Host) {
    let ending = Ending { reason: Redactor::of_host(host).redact(&error.to_string()), ..error.duplicate().into() };
    let _ = ReportFile::open(place, host).and_then(|file| file.write(&RunReport::unbegun(&ending)));
}
