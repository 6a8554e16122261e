//! A run's journal, folded into where the run stands. No decision is taken again.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{
    Counters, Ending, Event, Finished, Record, Role, RunId, Scoring, Store, Subject, Usage, goal, graph, spec,
};
use crate::error::{Error, Result};
use crate::workspace::SnapshotId;

/// The state of a run, rebuilt by replaying its journal. A resumed run goes on from it.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// What the run is about. It is `None` when the run died before its first record.
    pub subject: Option<Subject>,
    pub runtime: Duration,
    /// The snapshots around each iteration that has begun, by its number.
    pub iterations: BTreeMap<u64, Span>,
    /// The last iteration that finished.
    pub last: Option<Finished>,
    /// Whether the run may have ended between recording `last` and writing its row to the ledger.
    pub row_in_doubt: bool,
    /// An iteration that lacks only its commit.
    pub committing: Option<Finished>,
    /// What the agent in each role has spent in the calls that finished.
    pub usage: BTreeMap<Role, Usage>,
    /// What agents have reported since `last`, whose counters therefore lack it.
    pub unsettled: Usage,
    /// The iteration, role and last known usage of a call that has not finished.
    pub in_flight: Option<(u64, Role, Usage)>,
    /// What the host last remembered of the plan's tasks, in the plan's own form.
    pub plan_memory: Option<serde_json::Value>,
    /// The latest scoring of the holdouts.
    pub scoring: Option<Scoring>,
    /// The highest score so far of each scenario, by its name.
    pub best_scores: BTreeMap<String, f64>,
    pub checks: super::check::History,
    pub graph: graph::History,
    pub spec: spec::History,
    pub goal: goal::History,
    /// The project as the run left it. It is `None` while the run is going, and after a crash.
    pub left: Option<SnapshotId>,
    pub ending: Option<Ending>,
}

/// The snapshots of the project on either side of an iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub before: SnapshotId,
    /// This is `None` until the iteration finishes.
    pub after: Option<SnapshotId>,
}

impl History {
    /// Returns the policy's counters, as the last finished iteration left them.
    pub fn counters(&self) -> Counters {
        self.last.as_ref().map(|last| last.counters.clone()).unwrap_or_default()
    }

    /// Replays a run's journal. It also returns the journal's length in bytes, for [`Store::reopen`].
    pub fn read(store: &Store, run: RunId) -> Result<(Self, u64)> {
        let mut history = Self::default();
        let length = store.read(run, |record| history.apply(&record))?;
        Ok((history, length))
    }

    /// Finds the run with this number, or by default the most recent, among those that have begun an iteration.
    pub fn find(store: &Store, run: Option<u64>) -> Result<(RunId, Self)> {
        for id in store.recent_runs().into_iter().filter(|id| run.is_none_or(|run| id.0 == run)) {
            let (history, _) = Self::read(store, id)?;
            if !history.iterations.is_empty() {
                return Ok((id, history));
            }
        }
        let which = run.map_or_else(|| "no run".to_owned(), |run| format!("no run {run}"));
        Err(Error::failed(format!("{which} has begun an iteration in this folder"))
            .hint("Go to the folder in which wgm was started."))
    }

    /// Finds the iteration with this number, or by default the last, among those that have begun.
    pub fn iteration(&self, run: RunId, number: Option<u64>) -> Result<(u64, Span)> {
        let last = self.iterations.last_key_value().map_or(0, |(last, _)| *last);
        let number = number.unwrap_or(last);
        self.iterations.get(&number).map(|span| (number, *span)).ok_or_else(|| {
            Error::config(format!("run {run} has no iteration {number}"))
                .hint(format!("Name one from 1 to {last}, or another run with --run."))
        })
    }

    /// Returns the snapshots from before the work that is not finished: an iteration, or a replanner's or gardener's
    /// turn.
    pub fn unfinished_from(&self) -> Vec<SnapshotId> {
        let iteration = self.iterations.values().next_back().filter(|span| span.after.is_none());
        iteration.map(|span| span.before).into_iter().chain(self.graph.untended).collect()
    }

    fn rebase(&mut self, from: SnapshotId, to: SnapshotId) {
        let iteration = self.iterations.values_mut().next_back().filter(|span| span.after.is_none());
        for snapshot in iteration.map(|span| &mut span.before).into_iter().chain(&mut self.graph.untended) {
            if *snapshot == from {
                *snapshot = to;
            }
        }
    }

    /// Updates the state with the journal's next record.
    pub fn apply(&mut self, record: &Record) {
        self.runtime = Duration::from_millis(record.runtime_ms);
        self.checks.apply(&record.event);
        match &record.event {
            Event::RunStarted { subject, .. } => self.subject = Some(subject.clone()),
            Event::IterationStarted { iteration, before, .. } => {
                self.committing = None;
                self.row_in_doubt = false;
                // An iteration that is begun again still starts where it first did.
                self.iterations.entry(*iteration).or_insert(Span { before: *before, after: None });
            }
            Event::Spending { iteration, role, usage } => self.in_flight = Some((*iteration, *role, *usage)),
            Event::AttemptFinished { role, usage, .. } => {
                self.in_flight = None;
                let total = self.usage.entry(*role).or_default();
                *total = total.and_call(*usage);
                self.unsettled = self.unsettled.and_call(*usage);
            }
            Event::PlanSeen { memory } => self.plan_memory = Some(memory.clone()),
            Event::Scored(scoring) => {
                for scenario in &scoring.scenarios {
                    let best = self.best_scores.entry(scenario.name.clone()).or_default();
                    *best = best.max(scenario.score);
                }
                self.scoring = Some(scoring.clone());
            }
            Event::Committing(finished) => self.committing = Some(Finished::clone(finished)),
            Event::IterationFinished(finished) => {
                self.committing = None;
                self.row_in_doubt = true;
                if let Some(span) = self.iterations.get_mut(&finished.row.iteration) {
                    span.after = Some(finished.after);
                }
                self.last = Some(Finished::clone(finished));
                self.unsettled = Usage::default();
            }
            Event::Graph(event) => self.graph.apply(event),
            Event::Spec(event) => self.spec.apply(event),
            Event::Goal(event) => self.goal.apply(event),
            Event::ChangedByOthers { rebased, plan } => {
                for (from, to) in rebased {
                    self.rebase(*from, *to);
                }
                if *plan {
                    self.plan_memory = None;
                }
            }
            Event::Left { snapshot } => self.left = Some(*snapshot),
            Event::RunResumed { .. } => self.left = None,
            Event::RunEnded(ending) => self.ending = Some(ending.clone()),
            _ => {}
        }
    }
}
