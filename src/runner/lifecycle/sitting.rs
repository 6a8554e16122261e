//! One stretch of a run: from opening its sandbox and its records until nothing of the sandbox is left.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::TryFutureExt;
use futures_util::future::try_join_all;

use super::opening::{Records, Resumable};
use super::outage::{Aftermath, Outages};
use super::terms;
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::{Alert, Ending, Event, Lock, Logs, Mode, Outcome, Store};
use crate::prompt::Prompts;
use crate::relay::Relay;
use crate::runner::course::Course;
use crate::runner::halt::{Cause, aborted};
use crate::runner::holdouts::exam::Exam;
use crate::runner::hooks::Hooks;
use crate::runner::lanes::Lane;
use crate::runner::markdown::plan_file::current_plan;
use crate::runner::policy::Policy;
use crate::runner::recorder::Recorder;
use crate::runner::sentinel::{Message, Sentinel};
use crate::runner::turn::conversation::Memory;
use crate::runner::workspace::{self, open_workspace};
use crate::runner::{Crew, Halt, Needs, Run, Site, holdouts};
use crate::sandbox::egress::Refusal;
use crate::sandbox::{HostSandbox, Sandbox};
use crate::scenario::Suite;
use crate::ui::{Narrator, Tone};
use crate::workspace::{Options, Project};

/// What lasts while a run is put down and taken up again in one process.
pub struct Sitting<'a> {
    pub settings: &'a Settings,
    pub crew: &'a Crew,
    pub host: &'a Host,
    pub lane: &'a Lane,
    pub narrator: Narrator,
    pub relay: Arc<Relay>,
    pub project: Project,
    pub sentinel: Sentinel,
    pub prompts: Prompts,
    pub suite: Option<Suite>,
    pub store: Store,
    pub lock: Lock,
    pub halt: Halt,
}

impl Sitting<'_> {
    /// Begins or resumes the run, and drives it until it ends or loses its engine.
    pub async fn sit(&self, course: &mut dyn Course, fresh: bool, outages: &mut Outages) -> Result<Aftermath> {
        let &Sitting {
            settings,
            crew,
            host,
            lane,
            ref project,
            ref prompts,
            ref suite,
            ref store,
            ref lock,
            ref halt,
            ..
        } = self;
        let resumable = if fresh { None } else { Resumable::find(store, settings)? };
        let console = &self.narrator.console;

        let listener = Arc::new(OnceLock::<Recorder>::new());
        let opened = async {
            let site = self.open_site(listener.clone()).await?;
            Ok::<_, Error>((site, holdouts::own_site(suite.as_ref(), settings, crew, host, console).await?))
        };
        let (site, exam_site) = match halt.or(opened).await {
            Ok(sites) => sites?,
            Err(Cause::Signal { name, number }) => return Ok(Aftermath::End(aborted(name, number))),
            Err(Cause::Deadline) => return Err(Error::failed("the run ended before it began")),
        };
        let sites: Vec<_> = exam_site.iter().chain([&site]).collect();
        let close_sites = || try_join_all(sites.iter().map(|site| site.sandbox.close())).map_ok(drop);
        let Records { journal, history, ledger, first } =
            match Records::open(store, lock, resumable, settings, project, &self.sentinel) {
                Ok(records) => records,
                Err(error) => {
                    let _ = close_sites().await;
                    return Err(error);
                }
            };
        let (id, logs) = (journal.run, Logs::open(store, journal.run));
        let recorder =
            listener.get_or_init(|| Recorder::new(journal, history, self.narrator.clone(), self.relay.clone()));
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
                sentinel: &self.sentinel,
                recorder,
                logs: &logs,
                ledger,
                plan: current_plan(settings, workspace.project())?,
                workspace,
                counters: Default::default(),
                provisions: Default::default(),
                server: crate::runner::graph::Server::of(settings, host),
                residence: None,
                memory: Memory::open(settings, store, id, fresh),
                feedback: None,
                run_by_tools: Default::default(),
            })
        })();
        let (ending, run) = match started {
            Ok(mut run) => {
                self.show_task_count(&run);
                (run.drive(course).await.unwrap_or_else(|ending| ending), Some(Run { residence: None, ..run }))
            }
            Err(error) => (error.into(), None),
        };
        // The last look at the project counts only once nothing can write to it.
        let removed = halt.hurry(close_sites()).await.unwrap_or(Ok(()));
        let close = |ending: Ending| match run.map_or(Ok(()), Run::close) {
            Err(error) if ending.outcome != Outcome::Error => error.into(),
            _ => ending,
        };
        let aftermath = match outages.weather(ending, &sites, settings, host, halt, recorder).await {
            Aftermath::End(ending) if halt.suspends(&ending) => {
                Aftermath::Leave(close(ending.hint("The run resumes, with its spend, when it is started again.")))
            }
            Aftermath::End(ending) => {
                Aftermath::End(conclude(close(ending), removed, recorder, &self.sentinel, &hooks))
            }
            Aftermath::Leave(ending) => {
                let (title, message) = ("The run cannot go on".to_owned(), ending.reason.clone());
                let _ = recorder.record(Event::Alerted { alert: Alert::Halt, title, message });
                hooks.notify("error", recorder.history(|history| history.iterations.len() as u64));
                Aftermath::Leave(close(ending))
            }
            resume => resume,
        };
        halt.hurry(hooks.finish()).await;
        let _ = tokio::time::timeout(Duration::from_millis(100), on_host.close()).await;
        Ok(aftermath)
    }

    /// The outcome is the last line, so the report and the notifications come first.
    pub async fn announce(&self, ending: Ending) -> Ending {
        let ending = self.relay.conclude(ending);
        self.halt.hurry(self.relay.finish()).await;
        self.narrator.ending(&ending);
        ending
    }

    /// Tells the user early if a build's plan does not read as they meant it.
    fn show_task_count(&self, run: &Run) {
        let Some(plan) = &run.plan else { return };
        if self.settings.mode != Mode::Build {
            return;
        }
        let summary = format!("{}: {}", self.settings.plan, plan.summary());
        let console = &self.narrator.console;
        if plan.must_haves().next().is_some() {
            console.line(&summary);
        } else {
            console.say(Tone::Warning, &format!("{summary}, so none can hold back a claim. See `wgm tasks`."));
        }
    }

    async fn open_site(&self, listener: Arc<OnceLock<Recorder>>) -> Result<Site> {
        let (&Self { settings, crew, host, lane, .. }, console) = (self, &self.narrator.console);
        crew.check(settings).await?;
        for agent in crew.agents().filter(|agent| agent.is_untested()) {
            console.warn(&format!("the {} adapter follows that CLI's documentation, and is untested", agent.name()));
        }
        let on_refusal = move |refusal: Refusal| {
            let event = Event::HostRefused { host: refusal.host.to_string(), explanation: refusal.to_string() };
            // The loop's own next record reports a journal that cannot be written.
            let _ = listener.get().map(|recorder| recorder.record(event));
        };
        Site::open_in(lane, Needs::new(settings, crew.agents()), host, console, on_refusal).await
    }
}

/// Records the outcome and sends the last notification. Returns the ending as recorded, with secrets taken out.
fn conclude(ending: Ending, removed: Result<()>, recorder: &Recorder, sentinel: &Sentinel, hooks: &Hooks) -> Ending {
    let recorded = recorder.record(Event::RunEnded(ending.clone())).and_then(|()| recorder.sync());
    let recorded = recorded.and_then(|()| sentinel.clear(Message::Stop));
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
