//! Everything around the loop: checks, the lock, resuming, and leaving nothing behind.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::TryFutureExt;
use futures_util::future::try_join_all;

use super::exam::Exam;
use super::halt::{Cause, aborted};
use super::hooks::Hooks;
use super::policy::Policy;
use super::recorder::Recorder;
use super::sentinel::{self, Message};
use super::survey::{named, read_plan};
use super::{Crew, Halt, Needs, Run, Site, holdouts, recovery, secrets};
use crate::config::{Location, Settings};
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::journal::{Ending, Event, FORMAT, History, Journal, Ledger, Lock, Logs, Mode, Outcome, RunId, Store};
use crate::prompt::Prompts;
use crate::sandbox::egress::Refusal;
use crate::sandbox::{HostSandbox, Sandbox};
use crate::ui::{Console, Narrator, spent};
use crate::workspace::{self, Project, ProjectPath, SetAside, Workspace};

/// For containers to be removed, and notifications sent, after a signal.
pub(super) const HURRIED_CLOSE: Duration = Duration::from_millis(1400);

/// An error means that the run never began, so one that could be resumed still can be.
pub async fn run(settings: &Settings, crew: &Crew, host: &Host, console: &Console) -> Result<Ending> {
    let project = Project::open(&host.cwd)?.with_holdouts(holdouts(settings));
    let prompts = Prompts::load(&project)?;
    let suite = holdouts::suite(settings, host)?;
    Crew::check_ceilings(Some(crew), settings)?;
    if settings.mode.needs_plan() && read_plan(&project, &settings.plan)?.is_none_or(|plan| plan.is_blank()) {
        return Err(Error::failed(format!("there is no plan: {} is missing or empty", settings.plan))
            .hint("Write one, or have the agent write it: wgm plan --request \"what you want\""));
    }
    let store = Store::of(host);
    let lock = store.lock()?;
    let resumable = if settings.fresh { None } else { resumable(&store, settings)? };
    let halt = Halt::listen(console)?;
    let narrator =
        Narrator { console: console.clone(), mode: settings.mode, max_iterations: settings.limits.max_iterations };

    let listener = Arc::new(OnceLock::<Recorder>::new());
    let opened = async {
        let site = open_site(settings, crew, host, console, listener.clone()).await?;
        Ok::<_, Error>((site, holdouts::own_site(suite.as_ref(), settings, crew, host, console).await?))
    };
    let (site, exam_site) = match halt.or(opened).await {
        Ok(sites) => sites?,
        Err(Cause::Signal { name, number }) => return Ok(announce(&narrator, aborted(name, number))),
        Err(Cause::Deadline) => return Err(Error::failed("the run ended before it began")),
    };
    let close_sites = || try_join_all(exam_site.iter().chain([&site]).map(|site| site.sandbox.close())).map_ok(drop);
    let begun = open_ledger(settings, &project).and_then(|ledger| {
        ledger.iter().try_for_each(|ledger| recovery::complete_ledger(&store, &lock, ledger, resumable.is_some()))?;
        Ok((ledger, begin(&store, &lock, resumable, settings, &project)?))
    });
    let (ledger, (journal, history, first)) = match begun {
        Ok(begun) => begun,
        Err(error) => return Err((close_sites().await, error).1),
    };
    let (id, logs) = (journal.run, Logs::open(&store, journal.run));
    let recorder =
        listener.get_or_init(|| Recorder::new(journal, history, narrator, secrets::redactor(settings, host)));
    let on_host = Arc::new(HostSandbox::new(host));
    let hooks = Hooks::new(settings, on_host.clone(), console.clone(), recorder.redactor.clone());

    let exam_site = exam_site.as_ref().unwrap_or(&site);
    let started = (|| {
        recorder.record(first)?;
        describe(settings, crew, &site, suite.is_some(), recorder)?;
        settings.limits.max_runtime.inspect(|limit| halt.set_deadline(limit.saturating_sub(recorder.runtime())));
        hooks.notify("start", 0);
        let workspace = open_workspace(settings, crew, host, &store, id, recorder)?;
        let tasks = recorder.history(|history| history.plan_memory.clone()).map(serde_json::from_value).transpose();
        Ok(Run {
            settings,
            policy: policy(settings, crew),
            crew,
            prompts: &prompts,
            site: &site,
            exam: suite.as_ref().map(|suite| Exam::new(suite, settings, exam_site, host)).transpose()?,
            host: on_host.clone(),
            halt: &halt,
            hooks: &hooks,
            recorder,
            logs: &logs,
            ledger,
            plan: read_plan(workspace.project(), &settings.plan)?,
            workspace,
            tasks: tasks.context(|| "cannot read what the journal holds of the plan")?.unwrap_or_default(),
            counters: Default::default(),
            provisions: Default::default(),
            feedback: None,
            run_by_tools: Default::default(),
        })
    })();
    let (ending, run) = match started {
        Ok(mut run) => (run.drive().await, Some(run)),
        Err(error) => (Err(error), None),
    };
    // The last look at the project counts only once nothing can write to it.
    let removed = halt.hurry(HURRIED_CLOSE, close_sites()).await.unwrap_or(Ok(()));
    let closed = run.map_or(Ok(()), Run::close);
    let ending = ending.and_then(|ending| closed.map(|()| ending)).unwrap_or_else(Ending::from);
    let ending = conclude(ending, removed, recorder, &project, &hooks);
    halt.hurry(HURRIED_CLOSE, hooks.finish()).await;
    let _ = tokio::time::timeout(Duration::from_millis(100), on_host.close()).await;
    Ok(announce(&recorder.narrator, ending))
}

fn describe(settings: &Settings, crew: &Crew, site: &Site, has_holdouts: bool, recorder: &Recorder) -> Result<()> {
    let description = format!("Agent: {}. Sandbox: {}.", crew.describe(), site.description);
    recorder.record(Event::SandboxReady { description })?;
    if has_holdouts && !settings.sandbox.enabled {
        recorder
            .notice("With the sandbox off the holdouts cannot be hidden from the agent, so their score proves less")?;
    }
    Ok(())
}

/// Records the outcome and sends the last notification. Returns the ending as recorded, with secrets taken out.
fn conclude(ending: Ending, removed: Result<()>, recorder: &Recorder, project: &Project, hooks: &Hooks) -> Ending {
    let recorded = recorder.record(Event::RunEnded(ending.clone())).and_then(|()| recorder.sync());
    let recorded = recorded.and_then(|()| sentinel::clear(project, Message::Stop));
    // A fault that ended the run has most likely caused these too, and is reported once.
    for error in [removed, recorded]
        .iter()
        .filter_map(|result| result.as_ref().err())
        .filter(|_| ending.outcome != Outcome::Error)
    {
        recorder.narrator.console.warn(&error.to_string());
    }
    let counters =
        recorder.history(|history| history.last.as_ref().map(|last| last.counters.clone())).unwrap_or_default();
    hooks.notify(
        if ending.outcome.is_orderly() && !counters.last_failed { "complete" } else { "error" },
        counters.iterations,
    );
    recorder.history(|history| history.ending.clone()).unwrap_or(ending)
}

impl Run<'_> {
    fn close(self) -> Result<()> {
        let recorder = self.recorder;
        let uncommitted = self.workspace.uncommitted();
        report_set_aside(recorder, &self.workspace.close()?)?;
        if !uncommitted.is_empty() {
            recorder.notice(format!(
                "Left uncommitted: {}\nThe next run that commits needs a clean worktree, so commit, discard or ignore them first.",
                named(&uncommitted, ", ")
            ))?;
        }
        if !self.run_by_tools.is_empty() {
            let files = named(&Vec::from_iter(self.run_by_tools), ", ");
            recorder.notice(format!(
                "Review these before you use the project, since tools run them by themselves: {files}"
            ))?;
        }
        let usage = recorder.history(|history| history.usage.clone());
        for (seat, usage) in usage.into_iter().filter(|(_, usage)| !usage.is_nothing()) {
            recorder.narrator.console.line(&format!("Spent by the {seat} agent: {}", spent(usage)));
        }
        Ok(())
    }
}

fn announce(narrator: &Narrator, ending: Ending) -> Ending {
    narrator.ending(&ending);
    ending
}

fn policy(settings: &Settings, crew: &Crew) -> Policy {
    let Settings { mode, limits, retry, escalation, require_done, .. } = *settings;
    Policy { mode, seats: crew.seats, limits, retry, escalation, require_done }
}

async fn open_site(
    settings: &Settings,
    crew: &Crew,
    host: &Host,
    console: &Console,
    listener: Arc<OnceLock<Recorder>>,
) -> Result<Site> {
    crew.check(settings).await?;
    for agent in crew.agents().filter(|agent| agent.is_untested()) {
        console.warn(&format!("the {} adapter follows that CLI's documentation, and is untested", agent.name()));
    }
    let on_refusal = move |refusal: Refusal| {
        let event = Event::HostRefused { host: refusal.host.to_string(), explanation: refusal.to_string() };
        // The loop's own next record reports a journal that cannot be written.
        let _ = listener.get().map(|recorder| recorder.record(event));
    };
    Site::open(Needs { settings, agents: crew.agents().collect(), name: None }, host, console, on_refusal).await
}

/// The last run, if it has no outcome and had the same plan and mode.
fn resumable(store: &Store, settings: &Settings) -> Result<Option<(RunId, History, u64)>> {
    let Some(run) = store.runs().pop() else { return Ok(None) };
    let (history, length) = History::read(store, run)?;
    let same = history.subject == Some((settings.mode, settings.plan.clone()));
    Ok((same && history.ending.is_none()).then_some((run, history, length)))
}

/// Also returns the first event to record.
fn begin(
    store: &Store,
    lock: &Lock,
    resumable: Option<(RunId, History, u64)>,
    settings: &Settings,
    project: &Project,
) -> Result<(Journal, History, Event)> {
    let Some((run, history, length)) = resumable else {
        sentinel::clear(project, Message::Stop)?;
        let started = Event::RunStarted { format: FORMAT, mode: settings.mode, plan: settings.plan.clone() };
        return Ok((store.create(lock)?, History::default(), started));
    };
    let iteration = history.last.as_ref().map_or(0, |last| last.row.iteration) + 1;
    Ok((store.reopen(lock, run, length)?, history, Event::RunResumed { iteration }))
}

fn open_ledger(settings: &Settings, project: &Project) -> Result<Option<Ledger>> {
    let open = |location: &Location| match location {
        Location::Project(path) => Ledger::open(project.clone(), path.clone()),
        Location::Outside(path) => Ledger::open_outside(path),
    };
    settings.metrics.as_ref().map(open).transpose()
}

/// The holdout folder, where the mode must not see it.
fn holdouts(settings: &Settings) -> Option<ProjectPath> {
    let hidden = matches!(settings.mode, Mode::Build | Mode::Analyze | Mode::Extract);
    settings.scenarios.as_ref().and_then(Location::in_project).filter(|_| hidden).cloned()
}

pub(super) fn workspace_options(settings: &Settings, store: &Store, run: String) -> workspace::Options {
    let ledger = Vec::from_iter(settings.metrics.as_ref().and_then(Location::in_project).cloned());
    workspace::Options {
        sandboxed: settings.sandbox.enabled,
        commit: settings.commits(),
        plan: Some(settings.plan.clone()),
        protected: [&settings.config_files[..], &ledger].concat(),
        protected_globs: settings.protect.clone(),
        holdouts: holdouts(settings),
        reveal: settings.sandbox.reveal.clone(),
        runner_files: ledger,
        ..workspace::Options::new(store.folder(), run)
    }
}

fn open_workspace(
    settings: &Settings,
    crew: &Crew,
    host: &Host,
    store: &Store,
    id: RunId,
    recorder: &Recorder,
) -> Result<Workspace> {
    make_notes_folder(&host.cwd);
    let mut options = workspace_options(settings, store, id.to_string());
    options.runner_files.extend(crew.litter());
    let (workspace, opened) = Workspace::open(host, &options)?;
    if !opened.unsaved.is_empty() {
        recorder.notice(format!(
            "Too large or unreadable, so `wgm undo` cannot bring these back: {}",
            named(&opened.unsaved, ", ")
        ))?;
    }
    report_set_aside(recorder, &opened.set_aside)?;
    if let Some(turn) = opened.interrupted {
        report_set_aside(recorder, &turn.set_aside)?;
        let paths = turn.tampered.into_iter().map(|change| change.path).collect();
        turn.discarded.map_or(Ok(()), |discarded| recorder.record(Event::PathsRestored { paths, discarded }))?;
    }
    Ok(workspace)
}

/// Agents are told to write there. Where it cannot be made, the probe says what is wrong.
pub(super) fn make_notes_folder(project: &std::path::Path) {
    let _ = std::fs::create_dir(project.join(".wgm"));
}

pub(super) fn report_set_aside(recorder: &Recorder, set_aside: &[SetAside]) -> Result<()> {
    let moves: Vec<_> = set_aside.iter().map(|SetAside { from, to }| format!("{from} to {to}")).collect();
    if moves.is_empty() {
        return Ok(());
    }
    recorder.notice(format!("Renamed, so that nothing on this machine runs code from it: {}", named(&moves, ", ")))
}
