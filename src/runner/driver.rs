//! The loop, and one pass through it.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::policy::{Decision, Fault, Observed};
use super::{Run, sentinel};
use crate::error::Result;
use crate::journal::{Ending, Event, Feedback, Finished, Mode, Row};
use crate::plan::Plan;
use crate::workspace::{Author, Change, Commit};

/// One iteration, as far as it has got.
pub struct Iteration {
    pub number: u64,
    started: Timestamp,
    began: Instant,
    pub plan_before: Option<Plan>,
    /// For usage limits, and for toolchains and dependencies.
    pub waited: Duration,
    pub changes: Vec<Change>,
    pub seen: Observed,
    pub feedback: Option<Feedback>,
}

impl Iteration {
    pub fn new(number: u64, plan_before: Option<Plan>) -> Self {
        let (started, began, seen) = (Timestamp::now(), Instant::now(), Observed::default());
        Self { number, started, began, plan_before, waited: Duration::ZERO, changes: Vec::new(), seen, feedback: None }
    }

    pub fn is_sound(&self) -> bool {
        self.seen.fault.is_none()
    }

    /// The first fault stands, and the next prompt hears of all.
    pub fn fail(&mut self, fault: Fault, feedback: Feedback) {
        self.seen.fault.get_or_insert(fault);
        match &mut self.feedback {
            Some(first) => first.headline = format!("{}\n{}", first.headline, feedback.headline),
            None => self.feedback = Some(feedback),
        }
    }

    /// Fails the iteration, and ends the run with it.
    pub fn end(&mut self, ending: Ending) {
        self.seen.fault = Some(Fault::Final(ending));
    }
}

impl Run<'_> {
    pub(super) async fn drive(&mut self) -> Result<Ending> {
        self.remember_tasks()?;
        if let Some(ending) = self.catch_up()?.or_else(|| self.reason_not_to_start()) {
            return Ok(ending);
        }
        if let Some(ending) = self.probe().await? {
            return Ok(ending);
        }
        loop {
            if let Some(ending) = self.reason_not_to_start() {
                return Ok(ending);
            }
            let finished = self.iterate().await?;
            if let Some(ending) = self.settle(finished)? {
                return Ok(ending);
            }
        }
    }

    async fn iterate(&mut self) -> Result<Finished> {
        let mut it = self.begin()?;
        if let Err(error) = self.work_and_check(&mut it).await {
            it.end(error.into());
        }
        self.price(&mut it).await?;
        let finished = self.decide(&it);
        if !it.is_sound() || !self.commit_is_due(&finished) {
            return Ok(finished);
        }
        self.recorder.record(Event::Committing(Box::new(finished.clone())))?;
        match self.commit(it.number) {
            Ok(None) => return Ok(finished),
            Ok(Some(refusal)) => it.fail(Fault::Other, refusal),
            Err(error) => it.end(error.into()),
        }
        Ok(self.decide(&it))
    }

    async fn work_and_check(&mut self, it: &mut Iteration) -> Result<()> {
        let patterns = self.patterns()?;
        self.provision_turn(it).await?;
        if !it.is_sound() {
            return Ok(());
        }
        let mut view = self.view();
        let answer = self.work(it, &mut view).await;
        self.survey(it, Author::Agent, Some(&view))?;
        let answer = answer?;
        self.provision_gates(it).await?;
        match self.settings.mode {
            _ if !it.is_sound() => {}
            Mode::Build => self.run_gates(it).await?,
            _ => self.check_artifact(it, patterns, answer)?,
        }
        self.weigh_progress(it)?;
        self.weigh_sentinel(it).await?;
        self.confirm_afresh(it).await
    }

    fn begin(&mut self) -> Result<Iteration> {
        let iteration = self.counters.iterations + 1;
        // Only the run's first snapshot has the ignored files as they were, and undoing the run must undo the probe too.
        let before = if iteration == 1 { self.workspace.start() } else { self.workspace.latest() };
        // An iteration that a crash cut off is judged against where it first began.
        let first = self.recorder.history(|history| history.iterations.get(&iteration).map(|span| span.before));
        let plan_then = first.map(|first| self.plan_in(first));
        self.recorder.record(Event::IterationStarted { iteration, seat: self.policy.seat(&self.counters), before })?;
        super::lifecycle::make_notes_folder(self.workspace.project().root());
        Ok(Iteration::new(iteration, plan_then.unwrap_or_else(|| self.plan.clone())))
    }

    fn decide(&self, it: &Iteration) -> Finished {
        let seen = Observed { duration: it.began.elapsed().saturating_sub(it.waited), ..it.seen.clone() };
        let Decision { counters, mark, ending } = self.policy.after_iteration(&self.counters, &seen);
        let row = Row {
            started: it.started,
            ended: Timestamp::now(),
            iteration: it.number,
            mode: self.settings.mode,
            seat: self.policy.seat(&self.counters),
            duration_ms: it.began.elapsed().as_millis() as u64,
            plan_changed: seen.plan_changed,
            result: mark,
            cost: seen.spend.cost.filter(|_| self.cost_is_whole()),
            parent: self.settings.parent_task.clone(),
        };
        let feedback = it
            .feedback
            .clone()
            .map(|feedback| Feedback { changes: super::survey::named(&it.changes, "\n"), ..feedback });
        Finished { row, after: self.workspace.latest(), feedback, counters, ending }
    }

    /// The last iteration of a run is a checkpoint too.
    fn commit_is_due(&self, finished: &Finished) -> bool {
        let checkpoint =
            self.settings.checkpoint_interval.is_some_and(|interval| finished.row.iteration % interval == 0);
        let next_is_forbidden =
            self.policy.forbids_turn(&finished.counters, Default::default(), self.recorder.runtime());
        let last = finished.ending.is_some() || next_is_forbidden.is_some() || self.halt.cause().is_some();
        self.settings.commits() && (self.settings.commit || checkpoint || last)
    }

    /// Returns why nothing could be committed.
    fn commit(&mut self, iteration: u64) -> Result<Option<Feedback>> {
        match self.workspace.commit(iteration)? {
            Commit::Made { id, .. } => self.recorder.record(Event::Committed { iteration, commit: id }).map(|()| None),
            Commit::Nothing => Ok(None),
            Commit::Refused(refusal) => Ok(Some(Feedback::new(format!("Nothing was committed: {refusal}")))),
        }
    }

    /// Makes the iteration final. The journal comes first, since all the rest can be redone from it.
    fn settle(&mut self, finished: Finished) -> Result<Option<Ending>> {
        self.recorder.record(Event::IterationFinished(Box::new(finished.clone())))?;
        let Finished { row, feedback, counters, ending, .. } = finished;
        (self.counters, self.feedback) = (counters, feedback);
        self.ledger.iter().try_for_each(|ledger| ledger.append(&row))?;
        sentinel::clear(self.workspace.project(), sentinel::Message::Done)?;
        let next = self.policy.seat(&self.counters);
        if next != row.seat {
            self.recorder.record(Event::Switched { to: next })?;
        }
        Ok(ending)
    }

    /// Finishes what a crash left half done. For a new run there is nothing.
    fn catch_up(&mut self) -> Result<Option<Ending>> {
        let (last, committing) = self.recorder.history(|history| (history.last.clone(), history.committing.clone()));
        if let Some(Finished { feedback, counters, ending, .. }) = last {
            (self.counters, self.feedback) = (counters, feedback);
            if ending.is_some() {
                return Ok(ending);
            }
        }
        match committing {
            Some(finished) if self.settings.commits() && self.commit(finished.row.iteration)?.is_none() => {
                self.settle(finished)
            }
            _ => Ok(None),
        }
    }
}
