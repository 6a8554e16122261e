//! The agent that carries out prose steps, in a session of its own.

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use tokio::sync::OnceCell;

use super::attempt::{Attempt, Cut, Supervisor};
use super::lanes::Lane;
use super::policy::Policy;
use super::spending::{budget_guard, spend};
use super::turn::refused;
use super::{Halt, Site};
use crate::agent::{Agent, FailureKind, Tier, Turn};
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::journal::{Counters, Ending, Event, Logs, Seat, Usage};
use crate::prompt::Prompts;
use crate::sandbox::egress::Access;
use crate::sandbox::{Apart, Env, Mount, Original, Redactor, Replicas};
use crate::scenario::{Hearing, Judge};

/// The judge of one scoring.
pub struct Bench<'a> {
    /// `None` where no scenario needs one.
    pub agent: Option<&'a Agent>,
    pub settings: &'a Settings,
    pub site: &'a Site,
    pub prompts: &'a Prompts,
    pub halt: &'a Halt,
    pub lane: &'a Lane,
    pub redactor: &'a Redactor,
    pub logs: &'a Logs,
    pub iteration: u64,
    pub policy: Policy,
    pub counters: &'a Counters,
    /// By any agent, since `counters`.
    pub spent: Cell<Usage>,
    pub record: &'a dyn Fn(Event) -> Result<()>,
    pub original: &'a Arc<Original>,
    pub replicas: &'a Replicas,
    pub folder: OnceCell<PathBuf>,
}

#[async_trait(?Send)]
impl Judge for Bench<'_> {
    async fn ask(&self, hearing: &Hearing<'_>) -> Result<Result<String, String>, Ending> {
        let agent = self.agent.ok_or_else(|| Error::failed("there is no judge"))?;
        let mut waits = 0;
        loop {
            let Attempt { cut, report, .. } = self.attempt(agent, hearing).await?;
            self.spent.set(self.spent.get() + report.usage);
            // Its words could quote the scenario, and the journal's views are not hidden from the agent.
            let failure = report.failure.as_ref().map(|_| "the judge failed".to_owned());
            let (iteration, usage) = (self.iteration, report.usage);
            (self.record)(Event::unquoted_attempt(iteration, Seat::Judge, usage, failure))?;
            let failure = match (cut, report.failure) {
                (Some(Cut::TimedOut(limit) | Cut::Silent(limit)), _) => {
                    return Ok(Err(format!("the judge had not answered after {limit:?}")));
                }
                (Some(Cut::OverBudget(ending)), _) => return Err(ending),
                (_, None) => return Ok(Ok(self.redactor.redact(&report.final_text))),
                (_, Some(failure)) => failure,
            };
            refused("judge", &failure).or_else(|| self.budget_guard()(Usage::default())).map_or(Ok(()), Err)?;
            let FailureKind::UsageLimit { resets_at } = failure.kind else {
                return Ok(Err(format!("the judge failed: {}", failure.message)));
            };
            let left = resets_at.map(|time| time.duration_since(Timestamp::now()).try_into().unwrap_or_default());
            let wait = self.policy.limit_wait(left, waits);
            let until = Timestamp::now().checked_add(wait).unwrap_or(Timestamp::MAX);
            (self.record)(Event::WaitingForUsageLimit { until, message: "the judge's".to_owned() })?;
            tokio::time::sleep(wait).await;
            waits += 1;
        }
    }
}

impl Bench<'_> {
    fn budget_guard(&self) -> impl Fn(Usage) -> Option<Ending> + Sync {
        budget_guard(&self.policy, self.counters, self.settings, self.lane, self.spent.get())
    }

    async fn attempt(&self, agent: &Agent, hearing: &Hearing<'_>) -> Result<Attempt, Ending> {
        let over_budget = &self.budget_guard();
        over_budget(Usage::default()).map_or(Ok(()), Err)?;

        let folder = self.folder.get_or_try_init(|| self.workplace(agent)).await?;
        let outside = self.original.mounts.iter().filter(|mount| !mount.target.starts_with(&self.original.root));
        let mounts = outside.map(|mount| Mount::read_only(&mount.source, &mount.target));
        let mounts = mounts.chain([Mount::read_only(folder, &self.original.root)]).collect();
        let mut session =
            self.site.sandbox.open_apart(Apart::Copy { image: None, mounts, env: Env::new() }, false).await?;

        let prompt = self.prompts.judge(hearing.open_to(&session).await?)?;
        let budget = self
            .policy
            .budget(self.counters, self.lane.pooled(self.counters, spend(self.spent.get(), self.settings)))
            .filter(|_| self.settings.cost_cmd.is_none());
        let (place, limits) = (self.site.place, &self.settings.limits);
        let launch = agent.launch(&Turn { tier: Tier::Full, place, prompt: &prompt, budget }).await?;
        let access = Access { hosts: launch.hosts.clone(), credentials: launch.credentials.clone() };
        self.site.connect(&mut session, access).await?;
        // It is not shown, since the run's output may be going to a file in the project.
        let (halt, redactor) = (self.halt, self.redactor);
        let supervisor = Supervisor { session: &session, place, limits, halt, narrator: None, redactor, over_budget };
        let env = Env::from([("WGM_ROLE".into(), "judge".into())]);
        Ok(supervisor.run(launch, env, &mut self.logs.log(self.iteration, "judge")).await?)
    }

    /// An agent CLI would take orders from the project's AGENTS.md and hooks, which the builder wrote, so it starts in an
    /// empty folder. A custom command may itself be a file of the project.
    async fn workplace(&self, agent: &Agent) -> Result<PathBuf> {
        let folder = self.replicas.folder("judge")?;
        if agent.is_custom() {
            self.original.copy_to(&folder).await?;
        }
        Ok(folder)
    }
}
