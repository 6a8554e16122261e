//! Everything around the loop: checks, the lock, resuming, and leaving nothing behind.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::TryFutureExt;
use futures_util::future::try_join_all;

use super::conversation::Memory;
use super::course::Course;
use super::exam::Exam;
use super::halt::{Cause, aborted};
use super::hooks::Hooks;
use super::lanes::Lane;
use super::outage::{Aftermath, Outages};
use super::plan_file::current_plan;
use super::policy::Policy;
use super::recorder::Recorder;
use super::sentinel::{self, Message};
use super::workspace::{self, open_workspace};
use super::{Crew, Halt, Needs, Run, Site, course, holdouts, recovery, secrets, terms};
use crate::config::{Location, Settings};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::{
    Alert, Ending, Event, FORMAT, History, Journal, Ledger, Lock, Logs, Outcome, RunId, Store, Transcript,
};
use crate::prompt::Prompts;
use crate::relay::Relay;
use crate::sandbox::container::prune;
use crate::sandbox::egress::Refusal;
use crate::sandbox::{HostSandbox, Sandbox};
use crate::scenario::Suite;
use crate::ui::{Console, Narrator};
use crate::workspace::{Options, Project};

/// For containers to be removed, and notifications sent, after a signal.
pub(super) const HURRIED_CLOSE: Duration = Duration::from_millis(1400);

/// An error means that the run never began, so one that could be resumed still can be.
pub async fn run(settings: &Settings, crew: &Crew, host: &Host, console: &Console) -> Result<Ending> {
    run_lane(|project| course::of(settings, host, project), settings, crew, host, console, &Lane::default()).await
}

/// The same for one run among many. `course_of` is asked again each time that the run is taken up.
pub(super) async fn run_lane<'a>(
    course_of: impl Fn(&Project) -> Result<Box<dyn Course + 'a>>,
    settings: &Settings,
    crew: &Crew,
    host: &Host,
    console: &Console,
    lane: &Lane,
) -> Result<Ending> {
    let project = Project::open(&host.cwd)?.with_holdouts(workspace::holdouts(settings));
    let prompts = Prompts::load(&project)?.with_those_of(&settings.feed)?;
    let suite = holdouts::suite(settings, host)?;
    Crew::check_ceilings(Some(crew), settings)?;
    let mut course = course_of(&project)?;
    let store = Store::of(host);
    let lock = store.lock()?;
    let halt = lane.halt(console)?;
    let _presence = store.attend(&lock, host, lane.name(), lane.team_size())?;
    let console = &console.keeping(Transcript::of(&store));
    let relay = Arc::new(Relay::open(&settings.observers, secrets::redactor(settings, host), host, console)?);
    let narrator =
        Narrator { console: console.clone(), mode: settings.mode, max_iterations: settings.limits.max_iterations };
    let sitting = Sitting { settings, crew, host, lane, narrator, relay, project, prompts, suite, store, lock, halt };
    let (mut outages, mut fresh) = (Outages::default(), settings.fresh);
    loop {
        match sit(&sitting, &mut *course, fresh, &mut outages).await? {
            Aftermath::End(ending) | Aftermath::Leave(ending) => return Ok(sitting.announce(ending).await),
            Aftermath::Resume(engine) => prune::sweep(&engine, host).await?,
        }
        (course, fresh) = (course_of(&sitting.project)?, false);
    }
}

/// What lasts while a run is put down and taken up again in one process.
struct Sitting<'a> {
    settings: &'a Settings,
    crew: &'a Crew,
    host: &'a Host,
    lane: &'a Lane,
    narrator: Narrator,
    relay: Arc<Relay>,
    project: Project,
    prompts: Prompts,
    suite: Option<Suite>,
    store: Store,
    lock: Lock,
    halt: Halt,
}

impl Sitting<'_> {
    /// The outcome is the last line, so the report and the notifications come first.
    async fn announce(&self, ending: Ending) -> Ending {
        let ending = self.relay.conclude(ending);
        self.halt.hurry(HURRIED_CLOSE, self.relay.finish()).await;
        self.narrator.ending(&ending);
        ending
    }
}

/// Begins or resumes the run, and drives it until it ends or loses its engine.
async fn sit(sitting: &Sitting<'_>, course: &mut dyn Course, fresh: bool, outages: &mut Outages) -> Result<Aftermath> {
    let &Sitting {
        settings, crew, host, lane, ref project, ref prompts, ref suite, ref store, ref lock, ref halt, ..
    } = sitting;
    let resumable = if fresh { None } else { resumable(store, settings)? };
    let console = &sitting.narrator.console;

    let listener = Arc::new(OnceLock::<Recorder>::new());
    let opened = async {
        let site = open_site(settings, crew, host, console, lane, listener.clone()).await?;
        Ok::<_, Error>((site, holdouts::own_site(suite.as_ref(), settings, crew, host, console).await?))
    };
    let (site, exam_site) = match halt.or(opened).await {
        Ok(sites) => sites?,
        Err(Cause::Signal { name, number }) => return Ok(Aftermath::End(aborted(name, number))),
        Err(Cause::Deadline) => return Err(Error::failed("the run ended before it began")),
    };
    let sites: Vec<_> = exam_site.iter().chain([&site]).collect();
    let close_sites = || try_join_all(sites.iter().map(|site| site.sandbox.close())).map_ok(drop);
    let begun = open_ledger(settings, project).and_then(|ledger| {
        ledger.iter().try_for_each(|ledger| recovery::complete_ledger(store, lock, ledger, resumable.is_some()))?;
        Ok((ledger, begin(store, lock, resumable, settings, project)?))
    });
    let (ledger, (journal, history, first)) = match begun {
        Ok(begun) => begun,
        Err(error) => {
            let _ = close_sites().await;
            return Err(error);
        }
    };
    let (id, logs) = (journal.run, Logs::open(store, journal.run));
    let recorder =
        listener.get_or_init(|| Recorder::new(journal, history, sitting.narrator.clone(), sitting.relay.clone()));
    let on_host = Arc::new(HostSandbox::new(host));
    let hooks = Hooks::new(settings, on_host.clone(), console.clone(), recorder.redactor.clone());

    let exam_site = exam_site.as_ref().unwrap_or(&site);
    let started = (|| -> Result<_> {
        recorder.record(first)?;
        terms::declare(settings, course, crew, &site, host, recorder)?;
        settings.limits.max_runtime.inspect(|limit| halt.set_deadline(limit.saturating_sub(recorder.runtime())));
        hooks.notify("start", 0);
        let options = workspace::workspace_options(settings, store, id.to_string());
        let options = Options { carried: lane.carried().to_vec(), ..options };
        let workspace = open_workspace(options, course, crew, host, recorder)?;
        Ok(Run {
            settings,
            policy: policy(settings, crew),
            crew,
            prompts,
            site: &site,
            exam: suite.as_ref().map(|suite| Exam::new(suite, settings, exam_site, host)).transpose()?,
            host: on_host.clone(),
            halt,
            hooks: &hooks,
            recorder,
            logs: &logs,
            ledger,
            plan: current_plan(settings, workspace.project())?,
            workspace,
            counters: Default::default(),
            provisions: Default::default(),
            server: super::graph::Server::of(settings, host),
            residence: None,
            memory: Memory::open(settings, store, id, fresh),
            feedback: None,
            run_by_tools: Default::default(),
        })
    })();
    let (ending, run) = match started {
        Ok(mut run) => (run.drive(course).await.unwrap_or_else(|ending| ending), Some(Run { residence: None, ..run })),
        Err(error) => (error.into(), None),
    };
    // The last look at the project counts only once nothing can write to it.
    let removed = halt.hurry(HURRIED_CLOSE, close_sites()).await.unwrap_or(Ok(()));
    let close = |ending: Ending| match run.map_or(Ok(()), Run::close) {
        Err(error) if ending.outcome != Outcome::Error => error.into(),
        _ => ending,
    };
    let aftermath = match outages.weather(ending, &sites, settings, host, halt, recorder).await {
        Aftermath::End(ending) if halt.suspends(&ending) => {
            Aftermath::Leave(close(ending.hint("The run resumes, with its spend, when it is started again.")))
        }
        Aftermath::End(ending) => Aftermath::End(conclude(close(ending), removed, recorder, project, &hooks)),
        Aftermath::Leave(ending) => {
            let (title, message) = ("The run cannot go on".to_owned(), ending.reason.clone());
            let _ = recorder.record(Event::Alerted { alert: Alert::Halt, title, message });
            hooks.notify("error", recorder.history(|history| history.iterations.len() as u64));
            Aftermath::Leave(close(ending))
        }
        resume => resume,
    };
    halt.hurry(HURRIED_CLOSE, hooks.finish()).await;
    let _ = tokio::time::timeout(Duration::from_millis(100), on_host.close()).await;
    Ok(aftermath)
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

fn policy(settings: &Settings, crew: &Crew) -> Policy {
    let Settings { mode, limits, retry, escalation, require_done, .. } = *settings;
    Policy { mode, kind: settings.feed.kind(), seats: crew.seats, limits, retry, escalation, require_done }
}

async fn open_site(
    settings: &Settings,
    crew: &Crew,
    host: &Host,
    console: &Console,
    lane: &Lane,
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
    Site::open_in(lane, Needs { settings, agents: crew.agents().collect(), name: None }, host, console, on_refusal)
        .await
}

/// The last run, if it has no outcome and had the same plan and mode.
fn resumable(store: &Store, settings: &Settings) -> Result<Option<(RunId, History, u64)>> {
    let Some(run) = store.runs().pop() else { return Ok(None) };
    let (history, length) = History::read(store, run)?;
    let same = history.subject == Some(settings.subject());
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
        let started = Event::RunStarted { format: FORMAT, subject: settings.subject() };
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
