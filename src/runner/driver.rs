//! The loop, and one pass through it.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::checking::claim::Claim;
use super::checking::kept_tests::ShownTests;
use super::checking::verifier::Assignment;
use super::lifecycle::outage::is_outage;
use super::policy::{Closing, Decision, Fault, Observed};
use super::strategy::{Next, PlanStrategy};
use super::{Run, sentinel};
use crate::error::Result;
use crate::journal::{Ending, Event, Feedback, Finished, Mode, Row, Verification};
use crate::text::named;
use crate::workspace::{Change, ProjectPath, SnapshotId};

/// One iteration, as far as it has got.
pub struct Iteration {
    pub number: u64,
    started: Timestamp,
    began: Instant,
    /// The project when the iteration first began.
    pub before: SnapshotId,
    /// It was begun before, and cut off.
    pub is_resumed: bool,
    /// For usage limits, and for toolchains and dependencies.
    pub waited: Duration,
    /// The agent's.
    pub changes: Vec<Change>,
    /// What the guards have put back, each time with the snapshot that still has it.
    pub restored: Vec<(Vec<ProjectPath>, SnapshotId)>,
    /// The plan has checks of its own that run in the sandbox, and so need the dependencies.
    pub plan_has_checks: bool,
    pub shown_tests: ShownTests,
    pub to_verify: Option<Assignment>,
    pub verification: Option<Verification>,
    /// That the whole of the work is done.
    pub claim: Option<Claim>,
    pub seen: Observed,
    pub feedback: Option<Feedback>,
}

impl Iteration {
    /// Whether a claim has been made and upheld.
    pub fn is_done(&self) -> bool {
        self.seen.closing == Some(Closing::Claim { upheld: true })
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

    /// Takes back the upholding of a claim, if a later check has failed.
    fn refuse_claim_if_failed(&mut self) {
        if !self.is_sound() {
            self.seen.closing = Some(Closing::Claim { upheld: false });
        }
    }

    /// Fails the iteration, and ends the run with it.
    pub fn end(&mut self, ending: Ending) {
        self.seen.fault = Some(Fault::Final(ending));
    }
}

impl Run<'_> {
    pub(super) async fn drive(&mut self, strategy: &mut dyn PlanStrategy) -> Result<Ending, Ending> {
        if let Some(ending) = self.start(strategy).await? {
            return Ok(ending);
        }
        loop {
            if let Some(ending) = self.reason_not_to_start() {
                return Ok(ending);
            }
            let task = match strategy.next(self).await? {
                Next::Task(task) => task,
                Next::End(ending) => return Ok(ending),
            };
            let finished = self.iterate(strategy, task).await?;
            if let Some(ending) = self.finish_iteration(finished)? {
                return Ok(ending);
            }
        }
    }

    async fn iterate(&mut self, strategy: &mut dyn PlanStrategy, task: Option<String>) -> Result<Finished, Ending> {
        let mut it = self.begin(task)?;
        if let Err(error) = self.work_and_check(strategy, &mut it).await {
            it.end(error.into());
        }
        if let Some(Fault::Final(ending)) = &it.seen.fault
            && (is_outage(ending, self.environment) || self.halt.suspends(ending))
        {
            // It is not the agent's failure, so it is left unfinished, to be begun again.
            return Err(ending.clone());
        }
        if it.seen.is_cut_short() {
            self.recorder
                .caveat(format!("The time ran out during iteration {}, so its work is unchecked", it.number))?;
        }
        if let Err(error) = strategy.conclude(self, &mut it) {
            it.end(error.into());
        }
        self.price(&mut it).await?;
        let finished = self.decide(&it);
        if !strategy.must_land(self, &it, &finished)? {
            return Ok(finished);
        }
        self.recorder.record(Event::Committing(Box::new(finished.clone())))?;
        match strategy.land(self, &finished) {
            Ok(None) => return Ok(finished),
            Ok(Some(refusal)) => it.fail(Fault::Other, refusal),
            Err(error) => it.end(error.into()),
        }
        Ok(self.decide(&it))
    }

    async fn work_and_check(&mut self, strategy: &mut dyn PlanStrategy, it: &mut Iteration) -> Result<()> {
        self.provision_turn(it).await?;
        if !it.is_sound() {
            return Ok(());
        }
        strategy.work(self, it).await?;
        self.bound_changes(it)?;
        it.plan_has_checks = strategy.has_checks_in_sandbox();
        self.provision_gates(it).await?;
        self.run_checks(strategy, it).await?;
        strategy.assess(self, it)?;
        self.guard_claim_against_lost_tests(it).await?;
        self.verify(it).await?;
        self.assess_claim(it).await?;
        self.confirm_afresh(strategy, it).await?;
        if it.is_done() {
            strategy.uphold(self, it).await?;
            it.refuse_claim_if_failed();
        }
        Ok(())
    }

    pub(super) async fn run_checks(&mut self, strategy: &mut dyn PlanStrategy, it: &mut Iteration) -> Result<()> {
        if it.is_sound() && self.settings.mode == Mode::Build {
            self.run_gates(it).await?;
        }
        strategy.check(self, it).await
    }

    /// All that comes before the first iteration, or before the next one of a run that resumes.
    async fn start(&mut self, strategy: &mut dyn PlanStrategy) -> Result<Option<Ending>> {
        self.charge_lost_call()?;
        let (last, committing) = self.recorder.history(|history| (history.last.clone(), history.committing.clone()));
        let mut ending = None;
        if let Some(last) = last {
            (self.counters, self.feedback, ending) = (last.counters, last.feedback, last.ending);
        }
        if ending.is_none() {
            ending = strategy.open(self).await?;
        }
        if ending.is_none()
            && let Some(finished) = committing
            && strategy.land(self, &finished)?.is_none()
        {
            ending = self.finish_iteration(finished)?;
        }
        if let Some(ending) = ending.or_else(|| self.reason_not_to_start()) {
            return Ok(Some(ending));
        }
        if strategy.makes_claims()
            && let Some(ending) = self.list_tests_at_start().await?
        {
            return Ok(Some(ending));
        }
        match self.take_baselines().await? {
            None => self.probe().await,
            ending => Ok(ending),
        }
    }

    fn begin(&mut self, task: Option<String>) -> Result<Iteration> {
        let iteration = self.counters.iterations + 1;
        // Only the run's first snapshot has the ignored files as they were, and undoing the run must undo the probe too.
        let before = if iteration == 1 { self.workspace.start() } else { self.workspace.latest() };
        let first = self.recorder.history(|history| history.iterations.get(&iteration).map(|span| span.before));
        let role = self.policy.role(&self.counters);
        self.recorder.record(Event::IterationStarted { iteration, role, before, task })?;
        super::workspace::make_notes_folder(self.workspace.project().root());
        let it = self.step_outside_iterations(iteration);
        Ok(Iteration { before: first.unwrap_or(it.before), is_resumed: first.is_some(), ..it })
    }

    /// For work that is no iteration, such as the probe or a baseline. What it spends counts toward the next one.
    pub(super) fn step_outside_iterations(&self, number: u64) -> Iteration {
        Iteration {
            number,
            started: Timestamp::now(),
            began: Instant::now(),
            before: self.workspace.latest(),
            is_resumed: false,
            waited: Duration::ZERO,
            changes: Vec::new(),
            restored: Vec::new(),
            plan_has_checks: false,
            shown_tests: ShownTests::new(),
            to_verify: None,
            verification: None,
            claim: None,
            seen: Observed::default(),
            feedback: None,
        }
    }

    fn decide(&self, it: &Iteration) -> Finished {
        let seen = Observed { duration: it.began.elapsed().saturating_sub(it.waited), ..it.seen.clone() };
        let Decision { counters, mark, ending } = self.policy.after_iteration(&self.counters, &seen);
        let row = Row {
            started: it.started,
            ended: Timestamp::now(),
            iteration: it.number,
            mode: self.settings.mode,
            role: self.policy.role(&self.counters),
            duration_ms: it.began.elapsed().as_millis() as u64,
            plan_changed: seen.plan_changed,
            result: mark,
            cost: seen.spend.cost.filter(|_| self.cost_is_whole()),
            parent: self.settings.parent_task.clone(),
        };
        let feedback = it.feedback.clone().map(|feedback| Feedback { changes: named(&it.changes, "\n"), ..feedback });
        Finished { row, after: self.workspace.latest(), feedback, counters, ending }
    }

    /// Makes the iteration final. The journal comes first, since all the rest can be redone from it.
    fn finish_iteration(&mut self, finished: Finished) -> Result<Option<Ending>> {
        self.recorder.record(Event::IterationFinished(Box::new(finished.clone())))?;
        self.environment.lane.settled(&finished);
        let Finished { row, feedback, counters, ending, .. } = finished;
        (self.counters, self.feedback) = (counters, feedback);
        self.ledger.iter().try_for_each(|ledger| ledger.append(&row))?;
        self.sentinel.clear(sentinel::Message::Blocked)?;
        let next = self.policy.role(&self.counters);
        if next != row.role {
            self.recorder.record(Event::Switched { to: next })?;
        }
        Ok(ending)
    }
}
