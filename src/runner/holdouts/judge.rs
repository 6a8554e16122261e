//! The agent that carries out prose steps, in a session of its own.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use tokio::sync::OnceCell;

use crate::agent::{Agent, FailureKind, Tier, Turn};
use crate::error::{Error, Result};
use crate::journal::{Ending, Event, Logs, Role, Usage};
use crate::prompt::Prompts;
use crate::runner::spending::{Budget, Meter, limit_wait, lost_call};
use crate::runner::turn::attempt::{Attempt, KillReason, Watcher, access};
use crate::runner::turn::outcome::refused;
use crate::runner::{Environment, Halt};
use crate::sandbox::{Apart, Env, Mount, Original, Redactor, Scratch, Status, describe};
use crate::scenario::{Interruption, Judge, JudgeRequest};

/// Has an agent judge the prose steps of one scoring, within the run's budget.
pub struct AgentJudge<'a> {
    /// This is `None` if no scenario needs a judge.
    pub agent: Option<&'a Agent>,
    pub environment: &'a Environment,
    pub prompts: &'a Prompts,
    pub halt: &'a Halt,
    pub redactor: &'a Redactor,
    pub logs: &'a Logs,
    pub iteration: u64,
    /// This is the budget as it was when the scoring began.
    pub budget: Budget<'a>,
    pub judge_usage: JudgeUsage,
    /// This is called with each event for the journal.
    pub record: &'a (dyn Fn(Event) -> Result<()> + Sync),
    pub original: &'a Arc<Original>,
    pub scratch: &'a Scratch,
    /// The judge sees this folder in place of the project. It is made for the first call.
    pub folder: OnceCell<PathBuf>,
}

/// Adds up what the calls of one scoring have spent. Several run at once, and each must hear of the others.
#[derive(Default)]
pub struct JudgeUsage {
    calls: Mutex<Calls>,
    meter: Meter,
}

#[derive(Default)]
struct Calls {
    begun: usize,
    under_way: BTreeMap<usize, Usage>,
    finished: Usage,
}

impl JudgeUsage {
    /// Returns what has been spent so far, including the calls that are under way.
    pub fn total(&self) -> Usage {
        let finished = self.calls().finished;
        finished + self.under_way()
    }

    fn under_way(&self) -> Usage {
        self.calls().under_way.values().fold(Usage::default(), |sum, usage| sum + *usage)
    }

    fn begin(&self) -> usize {
        let mut calls = self.calls();
        calls.begun += 1;
        calls.begun
    }

    fn finish(&self, call: usize, usage: Usage) {
        let mut calls = self.calls();
        calls.under_way.remove(&call);
        calls.finished = calls.finished + usage;
    }

    fn calls(&self) -> MutexGuard<'_, Calls> {
        self.calls.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait(?Send)]
impl Judge for AgentJudge<'_> {
    async fn ask(&self, judge_request: &JudgeRequest<'_>) -> Result<String, Interruption> {
        let agent = self.agent.ok_or_else(|| Error::failed("there is no judge"))?;
        let mut waits = 0;
        loop {
            let call = self.judge_usage.begin();
            let Attempt { exit, kill_reason, report } = self.attempt(call, agent, judge_request).await?;
            self.judge_usage.finish(call, report.usage);
            // Its words could quote the scenario, and the journal's views are not hidden from the agent.
            let failure = report.failure.as_ref().map(|_| "the judge failed".to_owned());
            (self.record)(Event::unquoted_attempt(self.iteration, Role::Judge, report.usage, failure))?;
            let failure = match (kill_reason, report.failure) {
                (Some(KillReason::TimedOut(limit) | KillReason::Silent(limit)), _) => {
                    return Err(Interruption::JudgeFailed(format!("had not answered after {limit:?}")));
                }
                (Some(KillReason::OverBudget(ending)), _) => return Err(ending.into()),
                (_, None) => return Ok(self.redactor.redact(&report.final_text)),
                (_, Some(failure)) => failure,
            };
            if let Some(ending) = refused("judge", &failure) {
                return Err(ending.into());
            }
            if let Some(ending) = self.budget_now().exceeded() {
                return Err(ending.into());
            }
            let FailureKind::UsageLimit { resets_at } = failure.kind else {
                let why = if exit.status == Status::Code(0) { "reported a failure".to_owned() } else { describe(exit) };
                return Err(Interruption::JudgeFailed(why));
            };
            let (wait, until) = limit_wait(self.budget.policy, resets_at, waits);
            (self.record)(Event::WaitingForUsageLimit { until, message: "the judge's".to_owned() })?;
            tokio::time::sleep(wait).await;
            waits += 1;
        }
    }

    async fn wait_to_retry(&self, failures: u64, why: &str) -> Result<(), Ending> {
        let Some(delay) = self.budget.policy.retry_delay(failures, fastrand::f64()) else {
            let log = self.logs.path(self.iteration, "judge");
            let error = Error::failed(format!("{why}, so the holdouts have no score (attempts: {failures})"))
                .hint(format!("See what it printed in {}, or name another agent as `roles.judge`.", log.display()));
            return Err(error.into());
        };
        let of = self.budget.settings.retry.max_retries;
        let delay_ms = delay.as_millis() as u64;
        (self.record)(Event::Retrying { retry: failures, of, delay_ms, after: why.to_owned() })?;
        tokio::time::sleep(delay).await;
        Ok(())
    }
}

impl AgentJudge<'_> {
    /// Records the calls that the end of the scoring has cut off. Call it once the scoring is over.
    pub fn charge_lost_calls(&self) -> Result<()> {
        let lost = self.judge_usage.under_way();
        if lost.is_nothing() { Ok(()) } else { (self.record)(lost_call(self.iteration, Role::Judge, lost)) }
    }

    fn budget_now(&self) -> Budget<'_> {
        self.budget.after(self.judge_usage.total())
    }

    async fn attempt(&self, call: usize, agent: &Agent, judge_request: &JudgeRequest<'_>) -> Result<Attempt, Ending> {
        if let Some(ending) = self.budget_now().exceeded() {
            return Err(ending);
        }

        let folder = self.folder.get_or_try_init(|| self.working_folder(agent)).await?;
        let outside = self.original.mounts.iter().filter(|mount| !mount.target.starts_with(&self.original.root));
        let mounts = outside.map(|mount| Mount::read_only(&mount.source, &mount.target));
        let mounts = mounts.chain([Mount::read_only(folder, &self.original.root)]).collect();
        let mut session =
            self.environment.sandbox.open_apart(Apart::Copy { image: None, mounts, env: Env::new() }, false).await?;

        let prompt = self.prompts.judge(judge_request.open_to(&session).await?)?;
        let place = self.environment.place;
        let limits = &self.budget.settings.limits;
        let budget = self.budget_now().left();
        let launch = agent.launch(&Turn { tier: Tier::Full, place, prompt: &prompt, budget }).await?;
        self.environment.connect(&mut session, access(&launch)).await?;
        let &Self { halt, redactor, iteration, budget, ref judge_usage, record, .. } = self;
        let over_budget = &|usage| {
            judge_usage.calls().under_way.insert(call, usage);
            if let Some(event) = judge_usage.meter.read(iteration, Role::Judge, judge_usage.under_way()) {
                // The record at the call's end reports a journal that cannot be written.
                let _ = record(event);
            }
            budget.after(judge_usage.total()).exceeded()
        };
        // It is not shown, since the run's output may be going to a file in the project.
        let watcher = Watcher { session: &session, place, limits, halt, narrator: None, redactor, over_budget };
        let env = Env::from([("WGM_ROLE".into(), "judge".into())]);
        Ok(watcher.run(launch, env, &mut self.logs.log(iteration, "judge")).await?)
    }

    /// Makes the folder that the judge starts in. An agent CLI would take orders from the project's AGENTS.md and
    /// hooks, which the builder wrote, so it gets an empty one. A custom command may itself be a file of the project,
    /// so it gets a copy.
    async fn working_folder(&self, agent: &Agent) -> Result<PathBuf> {
        let replica = self.scratch.replica("judge")?;
        if agent.is_custom() {
            replica.renew(self.original).await?;
        }
        Ok(replica.folder().to_owned())
    }
}
