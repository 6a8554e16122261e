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
use crate::journal::{Alert, Ending, Event, Ledger, Lock, Logs, Mode, Outcome, RunId, Store};
use crate::plan::Plan;
use crate::prompt::Prompts;
use crate::runner::context::RunContext;
use crate::runner::driver::Driver;
use crate::runner::environment::provision::Provisions;
use crate::runner::graph::Server;
use crate::runner::guards::GuardedProject;
use crate::runner::halt::{Cause, aborted};
use crate::runner::holdouts::HoldoutScorer;
use crate::runner::holdouts::scenario_runner::ScenarioRunner;
use crate::runner::hooks::Hooks;
use crate::runner::lanes::Lane;
use crate::runner::policy::Policy;
use crate::runner::recorder::Recorder;
use crate::runner::sentinel::{Message, Sentinel};
use crate::runner::sessions::Sessions;
use crate::runner::strategy::PlanStrategy;
use crate::runner::turn::conversation::ConversationState;
use crate::runner::turn::request::Prompter;
use crate::runner::workspace::{self, open_workspace};
use crate::runner::{Agents, Environment, EnvironmentSpec, Halt, Run, holdouts};
use crate::sandbox::egress::Refusal;
use crate::sandbox::{HostSandbox, Sandbox};
use crate::scenario::Suite;
use crate::telemetry::Telemetry;
use crate::ui::{Narrator, Tone};
use crate::workspace::{Options, Project};

/// What lasts from one attempt at a run to the next, when it resumes in the same process.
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

/// What a run's parts are made from, besides its context.
struct Opening<'a> {
    id: RunId,
    /// The event that begins or resumes the run.
    first: Event,
    ledger: Option<Ledger>,
    scenario_environment: &'a Environment,
    fresh: bool,
}

impl RunAttempt<'_> {
    /// Begins or resumes the run, and drives it until it ends or loses its engine.
    pub async fn run(&self, strategy: &mut dyn PlanStrategy, fresh: bool, outages: &mut Outages) -> Result<RunExit> {
        let &RunAttempt {
            settings,
            agents,
            host,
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
        let id = journal.run;
        let logs = Logs::open(store, id);
        let recorder =
            listener.get_or_init(|| Recorder::new(journal, history, self.narrator.clone(), self.telemetry.clone()));
        let on_host = Arc::new(HostSandbox::new(host));
        let hooks = Hooks::new(settings, on_host.clone(), console.clone(), recorder.redactor.clone());

        let scenario_environment = scenario_environment.as_ref().unwrap_or(&environment);
        let context = RunContext {
            settings,
            policy: policy(settings, agents),
            agents,
            prompts,
            project,
            environment: &environment,
            host_sandbox: on_host.clone(),
            halt,
            hooks: &hooks,
            sentinel: &self.sentinel,
            recorder,
            logs: &logs,
            has_holdouts: suite.is_some(),
        };
        let opening = Opening { id, first, ledger, scenario_environment, fresh };
        // Only the project outlives the run's other parts, so that its sessions end before the sandbox is closed.
        let (ending, guarded_project) = match self.assemble(&context, strategy, opening) {
            Ok(mut run) => {
                self.show_task_count(run.project.plan());
                let ending = Box::pin(Driver { run: &mut run, strategy }.drive()).await;
                (ending, Some(run.project))
            }
            Err(error) => (error.into(), None),
        };
        // The last look at the project counts only once nothing can write to it.
        let removed = halt.hurry(close_environments()).await.unwrap_or(Ok(()));
        let close = |ending: Ending| match guarded_project.map_or(Ok(()), GuardedProject::close) {
            Err(error) if ending.outcome != Outcome::Error => error.into(),
            _ => ending,
        };
        let run_exit = match outages.wait_for_engine(ending, &environments, settings, host, halt, recorder).await {
            RunExit::End(ending) if halt.suspends(&ending) => {
                RunExit::Leave(close(ending.hint("The run resumes, with its spend, when it is started again.")))
            }
            RunExit::End(ending) => RunExit::End(conclude(close(ending), removed, recorder, &self.sentinel, &hooks)),
            RunExit::Leave(ending) => {
                let _ = recorder.alert(Alert::Halt, "The run cannot go on".to_owned(), ending.reason.clone());
                hooks.notify("error", recorder.history(|history| history.iterations.len() as u64));
                RunExit::Leave(close(ending))
            }
            resume => resume,
        };
        halt.hurry(hooks.finish()).await;
        let _ = tokio::time::timeout(Duration::from_millis(100), on_host.close()).await;
        Ok(run_exit)
    }

    /// Writes the report, sends the notifications, and then prints the outcome as the last line.
    pub async fn announce(&self, ending: Ending) -> Ending {
        let ending = self.telemetry.conclude(ending);
        self.halt.hurry(self.telemetry.finish()).await;
        self.narrator.ending(&ending);
        ending
    }

    /// Records the start of the run, opens the project, and puts the run's parts together.
    fn assemble<'r>(
        &'r self,
        context: &'r RunContext<'r>,
        strategy: &dyn PlanStrategy,
        opening: Opening<'r>,
    ) -> Result<Run<'r>> {
        let Opening { id, first, ledger, scenario_environment, fresh } = opening;
        let &RunContext { settings, agents, environment, recorder, .. } = context;
        recorder.record(first)?;
        terms::declare(settings, strategy, agents, environment, self.host, recorder)?;
        if let Some(limit) = settings.limits.max_runtime {
            context.halt.set_deadline(limit.saturating_sub(recorder.runtime()));
        }
        context.hooks.notify("start", 0);
        let options = workspace::workspace_options(settings, &self.store, id.to_string());
        let options = Options { carried: self.lane.carried().to_vec(), ..options };
        let workspace = open_workspace(options, strategy, agents, self.host, recorder)?;
        let holdouts = match &self.suite {
            Some(suite) => {
                let runner = ScenarioRunner::new(suite, settings, scenario_environment, self.host)?;
                Some(HoldoutScorer { context, runner })
            }
            None => None,
        };
        Ok(Run {
            context,
            project: GuardedProject::new(context, workspace, ledger)?,
            sessions: Sessions::new(context),
            prompter: Prompter::new(context),
            conversation: ConversationState::open(context, &self.store, id, fresh),
            provisions: Provisions::default(),
            holdouts,
            server: Server::of(settings, self.host),
        })
    }

    /// Tells the user early if a build's plan does not read as they meant it.
    fn show_task_count(&self, plan: Option<&Plan>) {
        let Some(plan) = plan else { return };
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
        let &Self { settings, agents, host, lane, .. } = self;
        let console = &self.narrator.console;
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
    if ending.outcome != Outcome::Error {
        for error in [removed, recorded].into_iter().filter_map(Result::err) {
            recorder.narrator.console.warn(&error.to_string());
        }
    }
    let counters = recorder.history(|history| history.counters());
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
