//! One stretch of a run: from opening its sandbox and its records until nothing of the sandbox is left.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::TryFutureExt;
use futures_util::future::try_join_all;

use super::opening::{Records, Resumable};
use super::outage::{Outages, RunExit};
use super::terms;
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::{Alert, Ending, Event, Lock, Logs, Mode, Outcome, Store};
use crate::prompt::Prompts;
use crate::runner::halt::{Cause, aborted};
use crate::runner::holdouts::scenario_runner::ScenarioRunner;
use crate::runner::hooks::Hooks;
use crate::runner::lanes::Lane;
use crate::runner::markdown::plan_file::current_plan;
use crate::runner::policy::Policy;
use crate::runner::recorder::Recorder;
use crate::runner::sentinel::{Message, Sentinel};
use crate::runner::strategy::PlanStrategy;
use crate::runner::turn::conversation::Memory;
use crate::runner::workspace::{self, open_workspace};
use crate::runner::{Agents, Environment, EnvironmentSpec, Halt, Run, holdouts};
use crate::sandbox::egress::Refusal;
use crate::sandbox::{HostSandbox, Sandbox};
use crate::scenario::Suite;
use crate::telemetry::Telemetry;
use crate::ui::{Narrator, Tone};
use crate::workspace::{Options, Project};

/// What lasts while a run is put down and taken up again in one process.
pub struct RunAttempt<'a> {
    pub settings: &'a Settings,
    pub agents: &'a Agents,
    pub host: &'a Host,
    pub lane: &'a Lane,
    pub narrator: Narrator,
    pub telemetry: Arc<Telemetry>,
    pub project: Project,
    pub sentinel: Sentinel,
    pub prompts: Prompts,
    pub suite: Option<Suite>,
    pub store: Store,
    pub lock: Lock,
    pub halt: Halt,
}

impl RunAttempt<'_> {
    /// Begins or resumes the run, and drives it until it ends or loses its engine.
    pub async fn run(&self, strategy: &mut dyn PlanStrategy, fresh: bool, outages: &mut Outages) -> Result<RunExit> {
        let &RunAttempt {
            settings,
            agents,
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
            let environment = self.open_environment(listener.clone()).await?;
            Ok::<_, Error>((
                environment,
                holdouts::own_environment(suite.as_ref(), settings, agents, host, console).await?,
            ))
        };
        let (environment, scenario_environment) = match halt.or(opened).await {
            Ok(environments) => environments?,
            Err(Cause::Signal { name, number }) => return Ok(RunExit::End(aborted(name, number))),
            Err(Cause::Deadline) => return Err(Error::failed("the run ended before it began")),
        };
        let environments: Vec<_> = scenario_environment.iter().chain([&environment]).collect();
        let close_environments =
            || try_join_all(environments.iter().map(|environment| environment.sandbox.close())).map_ok(drop);
        let Records { journal, history, ledger, first } =
            match Records::open(store, lock, resumable, settings, project, &self.sentinel) {
                Ok(records) => records,
                Err(error) => {
                    let _ = close_environments().await;
                    return Err(error);
                }
            };
        let (id, logs) = (journal.run, Logs::open(store, journal.run));
        let recorder =
            listener.get_or_init(|| Recorder::new(journal, history, self.narrator.clone(), self.telemetry.clone()));
        let on_host = Arc::new(HostSandbox::new(host));
        let hooks = Hooks::new(settings, on_host.clone(), console.clone(), recorder.redactor.clone());

        let scenario_environment = scenario_environment.as_ref().unwrap_or(&environment);
        let started = (|| -> Result<_> {
            recorder.record(first)?;
            terms::declare(settings, strategy, agents, &environment, host, recorder)?;
            settings.limits.max_runtime.inspect(|limit| halt.set_deadline(limit.saturating_sub(recorder.runtime())));
            hooks.notify("start", 0);
            let options = workspace::workspace_options(settings, store, id.to_string());
            let options = Options { carried: lane.carried().to_vec(), ..options };
            let workspace = open_workspace(options, strategy, agents, host, recorder)?;
            Ok(Run {
                settings,
                policy: policy(settings, agents),
                agents,
                prompts,
                environment: &environment,
                scenario_runner: suite
                    .as_ref()
                    .map(|suite| ScenarioRunner::new(suite, settings, scenario_environment, host))
                    .transpose()?,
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
                persistent_session: None,
                memory: Memory::open(settings, store, id, fresh),
                feedback: None,
                run_by_tools: Default::default(),
            })
        })();
        let (ending, run) = match started {
            Ok(mut run) => {
                self.show_task_count(&run);
                (
                    run.drive(strategy).await.unwrap_or_else(|ending| ending),
                    Some(Run { persistent_session: None, ..run }),
                )
            }
            Err(error) => (error.into(), None),
        };
        // The last look at the project counts only once nothing can write to it.
        let removed = halt.hurry(close_environments()).await.unwrap_or(Ok(()));
        let close = |ending: Ending| match run.map_or(Ok(()), Run::close) {
            Err(error) if ending.outcome != Outcome::Error => error.into(),
            _ => ending,
        };
        let run_exit = match outages.wait_for_engine(ending, &environments, settings, host, halt, recorder).await {
            RunExit::End(ending) if halt.suspends(&ending) => {
                RunExit::Leave(close(ending.hint("The run resumes, with its spend, when it is started again.")))
            }
            RunExit::End(ending) => RunExit::End(conclude(close(ending), removed, recorder, &self.sentinel, &hooks)),
            RunExit::Leave(ending) => {
                let (title, message) = ("The run cannot go on".to_owned(), ending.reason.clone());
                let _ = recorder.record(Event::Alerted { alert: Alert::Halt, title, message });
                hooks.notify("error", recorder.history(|history| history.iterations.len() as u64));
                RunExit::Leave(close(ending))
            }
            resume => resume,
        };
        halt.hurry(hooks.finish()).await;
        let _ = tokio::time::timeout(Duration::from_millis(100), on_host.close()).await;
        Ok(run_exit)
    }

    /// The outcome is the last line, so the report and the notifications come first.
    pub async fn announce(&self, ending: Ending) -> Ending {
        let ending = self.telemetry.conclude(ending);
        self.halt.hurry(self.telemetry.finish()).await;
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

    async fn open_environment(&self, listener: Arc<OnceLock<Recorder>>) -> Result<Environment> {
        let (&Self { settings, agents, host, lane, .. }, console) = (self, &self.narrator.console);
        agents.check(settings).await?;
        for agent in agents.agents().filter(|agent| agent.is_untested()) {
            console.warn(&format!("the {} adapter follows that CLI's documentation, and is untested", agent.name()));
        }
        let on_refusal = move |refusal: Refusal| {
            let event = Event::HostRefused { host: refusal.host.to_string(), explanation: refusal.to_string() };
            // The loop's own next record reports a journal that cannot be written.
            let _ = listener.get().map(|recorder| recorder.record(event));
        };
        Environment::open_in(lane, EnvironmentSpec::new(settings, agents.agents()), host, console, on_refusal).await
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

fn policy(settings: &Settings, agents: &Agents) -> Policy {
    let Settings { mode, limits, retry, escalation, require_done, .. } = *settings;
    Policy {
        mode,
        kind: settings.plan_config.kind(),
        builders: agents.builders,
        limits,
        retry,
        escalation,
        require_done,
    }
}
