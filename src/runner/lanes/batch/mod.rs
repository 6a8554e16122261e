//! The items of a batch, as lanes.

mod limits;
mod report;

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

pub use limits::BatchLimits;
pub use report::{Counts, ItemReport, Report, Status};

use super::batch_state::BatchState;
use super::lane::{BatchContext, Lane};
use super::pool::{Member, Pool};
use super::schedule::Rules;
use super::shared_budget::{Ceilings, SharedBudget};
use crate::config::batch::{Batch, Item};
use crate::config::{Flags, Location, Settings};
use crate::digest::{self, Encode};
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::journal::Store;
use crate::report::Outlet;
use crate::runner::Agents;
use crate::runner::sentinel::Message;
use crate::ui::{Console, Tone};
use crate::workspace::{Project, ProjectPath};

/// Holds the settings and agents of an item, once they have been loaded.
pub struct Ready {
    /// This is the host as seen from the item's workspace.
    pub host: Host,
    pub settings: Settings,
    pub agents: Agents,
}

/// Starts or resumes the items of a batch, and returns its report. `ready` has one entry for each item. An error means
/// that no item has been started or resumed.
pub async fn run(
    batch: &Batch,
    mut ready: Vec<Result<Ready>>,
    flags: &Flags,
    host: &Host,
    console: &Console,
) -> Result<Report> {
    // An item may work in the folder that the command was given in, so the batch locks a store of its own.
    let apart = Host { cwd: batch.file.clone(), ..host.clone() };
    let store = Store::of(&apart);
    let parent = Project::open(&host.cwd)?;
    let _lock = store.lock()?;
    let report_at = flags.run.report.as_ref().map(|path| Location::new(&host.cwd, path));
    for ready in ready.iter_mut().flatten() {
        protect(ready, batch, report_at.as_ref().map(|it| it.absolute(&host.cwd)));
    }

    let whole = BatchLimits::of(flags);
    let ceilings = Ceilings { cost: whole.cost, tokens: whole.tokens };
    let max_runtime = whole.runtime;
    let batch_context = BatchContext::new(host, parent, SharedBudget::new(ceilings, ready.len()), console)?;
    for Ready { settings, .. } in ready.iter().flatten().filter(|ready| ready.settings.sandbox.enabled) {
        if let Ok(connected) = batch_context.halt.or(batch_context.engine(host, settings.sandbox.engine)).await {
            connected?;
        }
    }
    let member = |(at, item): (usize, &Item)| Member {
        lane: Lane {
            batch_context: Some(batch_context.clone()),
            index: Some(at),
            name: item.name.clone(),
            ..Lane::default()
        },
        host: ready[at].as_ref().map_or(&apart, |ready| &ready.host).clone(),
        work: ready[at].as_ref().map(|ready| (ready.settings.clone(), &ready.agents)),
        needs: item.needs.clone(),
    };
    let members: Vec<_> = batch.items.iter().enumerate().map(member).collect();

    let subject: Vec<_> = members.iter().map(|member| (&member.lane.name, &member.host.cwd, &member.needs)).collect();
    let subject = digest::short(subject.encode());
    let path = store.folder().join("batch.json");
    let mut batch_state = match BatchState::unfinished(&path, &subject) {
        Some(batch_state) if !flags.run.fresh => {
            console.say(Tone::Warning, "Resuming the batch that was cut off. --fresh starts it anew.");
            batch_state
        }
        _ => {
            batch_context.sentinel.clear(Message::Stop)?;
            BatchState::new(path, subject, (), members.len())
        }
    };
    let unended = "{\"success\": false}\n";
    let outlet = report_at.map(|location| Outlet::open(&location, "the report", unended, host)).transpose()?;
    let prepare = |at: usize, _| {
        check_workspace(&members[at].host)?;
        Ok(if batch.concurrency.get() == 1 { console.clone() } else { Console::to(io::sink) })
    };
    let rules = Rules { concurrency: batch.concurrency, continue_on_error: batch.continue_on_error };
    let drained = Pool { batch_context: &batch_context, members: &members, rules, max_runtime, prepare: &prepare }
        .drain(&mut batch_state)?;

    if drained.is_unfinished {
        console.warn("the batch is unfinished: repeat the command to resume it");
    } else if let Err(error) = batch_state.close() {
        console.warn(&error.to_string());
    } else if let Err(error) = batch_context.sentinel.clear(Message::Stop) {
        console.warn(&error.to_string());
    }
    let mut report = Report::new(batch, &members, drained, &batch_context);
    if let Some(outlet) = outlet
        && let Err(error) = report.write(&outlet)
    {
        console.error(&error);
        report.exit_code = report.exit_code.max(1);
    }
    Ok(report)
}

/// Guards the batch file, the report and the other items' specs from this item, since a resumed batch reads what is
/// asked again. Its own spec has its own guard.
fn protect(ready: &mut Ready, batch: &Batch, report: Option<PathBuf>) {
    let root = &ready.host.cwd;
    let own = ready.settings.plan.absolute(&ready.host.cwd);
    let specs = batch.items.iter().filter_map(|item| Some(&item.spec.as_ref().ok()?.settings.file));
    let files = specs.chain([&batch.file]).chain(&report).filter(|file| **file != own);
    let files: BTreeSet<_> = files.filter_map(|file| ProjectPath::new(file.strip_prefix(root).ok()?)).collect();
    ready.settings.config_files.extend(files);
}

/// Creates an item's workspace, and refuses a symlink that an earlier item, in a workspace around this one, has put in
/// its place.
fn check_workspace(Host { cwd, .. }: &Host) -> Result<()> {
    match cwd.canonicalize() {
        Ok(real) if real != *cwd => {
            Err(Error::config(format!("the workspace {} now leads to {}", cwd.display(), real.display()))
                .hint("An earlier item has put a symlink there. Review it."))
        }
        _ => std::fs::create_dir_all(cwd).context(|| format!("cannot create the workspace {}", cwd.display())),
    }
}
