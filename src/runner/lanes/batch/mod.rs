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

/// An item whose settings have been loaded.
pub struct Ready {
    /// As seen from its workspace.
    pub host: Host,
    pub settings: Settings,
    pub agents: Agents,
}

/// `ready` has one for each item. An error means that no item has been started, or resumed.
pub async fn run(
    batch: &Batch,
    mut ready: Vec<Result<Ready>>,
    flags: &Flags,
    host: &Host,
    console: &Console,
) -> Result<Report> {
    // An item may work in the folder that the command was given in, so the batch locks a store of its own.
    let apart = Host { cwd: batch.file.clone(), ..host.clone() };
    let (store, parent) = (Store::of(&apart), Project::open(&host.cwd)?);
    let _lock = store.lock()?;
    let report_at = flags.run.report.as_ref().map(|path| Location::new(&host.cwd, path));
    ready
        .iter_mut()
        .flatten()
        .for_each(|ready| protect(ready, batch, report_at.as_ref().map(|it| it.absolute(&host.cwd))));

    let whole = BatchLimits::of(flags);
    let ceilings = Ceilings { cost: whole.cost, tokens: whole.tokens };
    let max_runtime = whole.runtime;
    let batch_context = BatchContext::new(host, parent, SharedBudget::new(ceilings, ready.len()), console)?;
    for Ready { settings, .. } in ready.iter().flatten().filter(|ready| ready.settings.sandbox.enabled) {
        batch_context.halt.or(batch_context.engine(host, settings.sandbox.engine)).await.ok().transpose()?;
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
    let mut batch_state = match BatchState::unfinished(&path, &subject).filter(|_| !flags.run.fresh) {
        Some(batch_state) => {
            console.say(Tone::Warning, "Resuming the batch that was cut off. --fresh starts it anew.");
            batch_state
        }
        None => {
            batch_context.sentinel.clear(Message::Stop).map(|()| BatchState::new(path, subject, (), members.len()))?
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

    let closed = match drained.is_unfinished {
        true => Err(Error::failed("the batch is unfinished: repeat the command to resume it")),
        false => batch_state.close().and_then(|()| batch_context.sentinel.clear(Message::Stop)),
    };
    closed.unwrap_or_else(|error| console.warn(&error.to_string()));
    let mut report = Report::new(batch, &members, drained, &batch_context);
    if let Some(Err(error)) = outlet.map(|outlet| report.write(&outlet)) {
        console.error(&error);
        report.exit_code = report.exit_code.max(1);
    }
    Ok(report)
}

/// No item may rewrite what is asked of the others, which a resumed batch reads again. Its own spec has its own guard.
fn protect(ready: &mut Ready, batch: &Batch, report: Option<PathBuf>) {
    let (root, own) = (&ready.host.cwd, ready.settings.plan.absolute(&ready.host.cwd));
    let specs = batch.items.iter().filter_map(|item| Some(&item.spec.as_ref().ok()?.settings.file));
    let files = specs.chain([&batch.file]).chain(&report).filter(|file| **file != own);
    let files: BTreeSet<_> = files.filter_map(|file| ProjectPath::new(file.strip_prefix(root).ok()?)).collect();
    ready.settings.config_files.extend(files);
}

/// An earlier item, in a workspace around this one, may have put a symlink in its place.
fn check_workspace(Host { cwd, .. }: &Host) -> Result<()> {
    match cwd.canonicalize() {
        Ok(real) if real != *cwd => {
            Err(Error::config(format!("the workspace {} now leads to {}", cwd.display(), real.display()))
                .hint("An earlier item has put a symlink there. Review it."))
        }
        _ => std::fs::create_dir_all(cwd).context(|| format!("cannot create the workspace {}", cwd.display())),
    }
}
