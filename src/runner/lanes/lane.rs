//! What a run shares with the others in its process. A run that is alone has the default, and shares nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::{Mutex, OnceCell};

use super::shared_budget::SharedBudget;
use crate::engine::{Engine, Preference};
use crate::error::Result;
use crate::host::Host;
use crate::journal::{Counters, Ending, Finished, Mark};
use crate::runner::Halt;
use crate::runner::policy::Spend;
use crate::runner::sentinel::{Message, Sentinel};
use crate::ui::{Console, Tone};
use crate::workspace::{Project, ProjectPath};

/// What the lanes of one swarm or batch share.
pub(super) struct BatchContext {
    /// The halt that signals alone raise.
    pub halt: Halt,
    /// The halt that the deadline raises too.
    pub working_hours: Halt,
    /// The folder in which the command was given.
    pub parent: Project,
    /// That folder's sentinel, which stops every lane.
    pub sentinel: Sentinel,
    /// The console for progress. Each lane has one of its own for the rest.
    pub console: Console,
    pub shared_budget: SharedBudget,
    pub stopped: AtomicBool,
    engines: Mutex<Vec<(Preference, Engine)>>,
    /// The ending of a probe that failed.
    probe: OnceCell<Option<Ending>>,
}

impl BatchContext {
    pub fn new(host: &Host, parent: Project, shared_budget: SharedBudget, console: &Console) -> Result<Arc<Self>> {
        let halt = Halt::listen_for_lanes(console)?;
        Ok(Arc::new(Self {
            working_hours: halt.branch(),
            halt,
            sentinel: Sentinel::of(host, &parent)?,
            parent,
            console: console.clone(),
            shared_budget,
            stopped: AtomicBool::new(false),
            engines: Mutex::default(),
            probe: OnceCell::new(),
        }))
    }

    /// Whether the operator has asked for a stop, now or earlier.
    pub fn is_stopped(&self) -> bool {
        self.halt.stop_asked.is_cancelled() || self.has_seen_sentinel()
    }

    fn has_seen_sentinel(&self) -> bool {
        let asked = self.sentinel.read() == Some(Message::Stop);
        self.stopped.fetch_or(asked, Ordering::Relaxed) || asked
    }

    /// Returns why no further lane may start, if none may.
    pub fn closure(&self) -> Option<&'static str> {
        let reasons = [
            (self.halt.cause().is_some(), "wgm was interrupted"),
            (self.working_hours.cause().is_some(), "the time was up"),
            (self.is_stopped(), "a stop was asked for"),
            (self.shared_budget.reached().is_some(), "the ceiling was reached"),
            (self.probe.get().is_some_and(Option::is_some), "the probe failed"),
        ];
        reasons.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
    }

    /// Returns the engine for this preference, connecting only if no lane has yet.
    pub async fn engine(&self, host: &Host, preference: Preference) -> Result<Engine> {
        let mut engines = self.engines.lock().await;
        // One that wgm started itself comes back at another address.
        if let Some((_, engine)) = engines.iter().rfind(|(known, _)| *known == preference)
            && engine.check().await.is_ok()
        {
            return Ok(engine.clone());
        }
        let engine = Engine::connect(host, preference).await?;
        engines.push((preference, engine.clone()));
        Ok(engine)
    }
}

/// How much of a plan a lane answers for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum LaneRole {
    /// It answers for the whole of a plan of its own.
    #[default]
    Own,
    /// One of several that work through one plan with one agent.
    Twin,
    /// It has a request of its own, which is a part of such a plan.
    Share,
    /// It checks a merge, and calls no agent.
    Merge,
}

/// One run's place among the others in its process.
#[derive(Clone, Default)]
pub struct Lane {
    pub(super) batch_context: Option<Arc<BatchContext>>,
    /// Its place among the lanes that spend.
    pub(super) index: Option<usize>,
    pub(super) name: String,
    pub(super) role: LaneRole,
    /// Copies of the parent's files, which never enter a commit.
    pub(super) carried: Vec<ProjectPath>,
}

impl Lane {
    pub fn name(&self) -> Option<&str> {
        self.batch_context.as_ref().map(|_| &*self.name)
    }

    pub fn lane_count(&self) -> usize {
        self.batch_context.as_ref().map_or(0, |batch_context| batch_context.shared_budget.lanes())
    }

    pub fn carried(&self) -> &[ProjectPath] {
        &self.carried
    }

    /// Whether it works on only a part of the plan.
    pub fn has_a_share(&self) -> bool {
        self.role == LaneRole::Share
    }

    /// Whether the parent's sentinel has stopped every lane.
    pub fn is_stopped(&self) -> bool {
        self.batch_context.as_ref().is_some_and(|batch_context| batch_context.has_seen_sentinel())
    }

    pub(in crate::runner) fn halt(&self, console: &Console) -> Result<Halt> {
        match &self.batch_context {
            None => Halt::listen(console),
            Some(batch_context) if self.role == LaneRole::Merge => Ok(batch_context.halt.branch()),
            Some(batch_context) => Ok(batch_context.working_hours.branch()),
        }
    }

    pub(in crate::runner) async fn engine(&self, host: &Host, preference: Preference) -> Result<Engine> {
        match &self.batch_context {
            Some(batch_context) => batch_context.engine(host, preference).await,
            None => Engine::connect(host, preference).await,
        }
    }

    /// Tells the other lanes what this one has spent. Returns the budget that they share, if there is one.
    pub(in crate::runner) fn post(&self, counters: &Counters, unsettled: Spend) -> Option<&SharedBudget> {
        let shared_budget = &self.batch_context.as_ref()?.shared_budget;
        shared_budget.post(self.index?, counters, unsettled);
        Some(shared_budget)
    }

    /// Runs `probe`, unless another lane's has the answer.
    pub(in crate::runner) async fn probe_once(
        &self,
        probe: impl Future<Output = Result<Option<Ending>>>,
    ) -> Result<Option<Ending>> {
        match (&self.batch_context, self.role) {
            (_, LaneRole::Merge) => Ok(None),
            (Some(batch_context), LaneRole::Twin | LaneRole::Share) => {
                batch_context.probe.get_or_try_init(|| probe).await.cloned()
            }
            _ => probe.await,
        }
    }

    /// Tells the other lanes what a finished iteration has spent, and prints its result.
    pub fn settled(&self, Finished { row, counters, feedback, .. }: &Finished) {
        self.post(counters, Spend::default());
        let Some(batch_context) = &self.batch_context else { return };
        if self.role == LaneRole::Merge {
            return;
        }
        let why = feedback.as_ref().and_then(|it| it.headline.lines().next()).map(|why| format!(": {why:.200}"));
        let tone = if row.result == Mark::Ok { Tone::Quiet } else { Tone::Warning };
        let name = &self.name;
        let why = why.unwrap_or_default();
        batch_context.console.say(tone, &format!("[{name}] iteration {} {}{why}", row.iteration, row.result));
    }
}
