//! The loop, and the order of the steps in one pass through it.

use jiff::Timestamp;

use super::Run;
use super::checking::{afresh, baselines, claim, kept_tests, size, verifier};
use super::iteration::Iteration;
use super::lifecycle::outage::is_outage;
use super::policy::{Decision, Fault, Observed};
use super::sentinel::Message;
use super::strategy::{Next, PlanStrategy};
use super::turn::probe;
use super::workspace::make_notes_folder;
use crate::error::Result;
use crate::journal::{Ending, Event, Feedback, Finished, Mode, Row};
use crate::text::named;

/// Takes a run through its iterations, asking its plan's strategy wherever plans differ.
pub struct Driver<'r, 'a> {
    pub run: &'r mut Run<'a>,
    pub strategy: &'r mut dyn PlanStrategy,
}

impl Driver<'_, '_> {
    /// Runs iterations until something ends the run. An error is an ending too.
    pub async fn drive(mut self) -> Ending {
        let ending = self.iterate_until_ended().await.unwrap_or_else(Ending::from);
        tracing::debug!(outcome = %ending.outcome, exit_code = ending.exit_code, "the run ends");
        ending
    }

    async fn iterate_until_ended(&mut self) -> Result<Ending> {
        if let Some(ending) = self.start().await? {
            return Ok(ending);
        }
        let context = self.run.context;
        loop {
            if let Some(ending) = context.reason_not_to_start() {
                return Ok(ending);
            }
            let task = match self.strategy.next(self.run).await? {
                Next::Task(task) => task,
                Next::End(ending) => return Ok(ending),
            };
            let mut it = self.begin(task)?;
            if let Err(error) = self.work_and_check(&mut it).await {
                it.end(error.into());
            }
            if let Some(ending) = it.ending()
                && (is_outage(ending, context.environment) || context.halt.suspends(ending))
            {
                // It is not the agent's failure, so it is left unfinished, to be begun again.
                return Ok(ending.clone());
            }
            let finished = self.judge(it).await?;
            if let Some(ending) = self.finish(finished)? {
                return Ok(ending);
            }
        }
    }

    /// Does all that comes before the first iteration, or before the next one of a run that resumes.
    async fn start(&mut self) -> Result<Option<Ending>> {
        let context = self.run.context;
        context.spending().charge_lost_call()?;
        let committing = context.recorder.history(|history| history.committing.clone());
        if let Some(last) = context.recorder.history(|history| history.last.clone()) {
            self.run.prompter.set_feedback(last.feedback);
            if last.ending.is_some() {
                return Ok(last.ending);
            }
        }
        if let Some(ending) = self.strategy.open(self.run).await? {
            return Ok(Some(ending));
        }
        if let Some(finished) = committing
            && self.strategy.land(self.run, &finished)?.is_none()
            && let Some(ending) = self.finish(finished)?
        {
            return Ok(Some(ending));
        }
        if let Some(ending) = context.reason_not_to_start() {
            return Ok(Some(ending));
        }
        if self.strategy.makes_claims()
            && let Some(ending) = kept_tests::list_at_start(self.run).await?
        {
            return Ok(Some(ending));
        }
        if let Some(ending) = baselines::take(self.run).await? {
            return Ok(Some(ending));
        }
        probe::probe(self.run).await
    }

    fn begin(&mut self, task: Option<String>) -> Result<Iteration> {
        let context = self.run.context;
        let workspace = &self.run.project.workspace;
        let counters = context.counters();
        let number = counters.iterations + 1;
        // Only the run's first snapshot has the ignored files as they were, and undoing the run must undo the probe too.
        let before = if number == 1 { workspace.start() } else { workspace.latest() };
        let first_began_at =
            context.recorder.history(|history| history.iterations.get(&number).map(|span| span.before));
        let role = context.policy.role(&counters);
        context.recorder.record(Event::IterationStarted { iteration: number, role, before, task })?;
        make_notes_folder(context.project.root());
        let mut it = Iteration::new(number, first_began_at.unwrap_or(workspace.latest()));
        it.is_resumed = first_began_at.is_some();
        Ok(it)
    }

    async fn work_and_check(&mut self, it: &mut Iteration) -> Result<()> {
        let Self { run, strategy } = self;
        run.provisioner().before_turn(it).await?;
        if !it.is_sound() {
            return Ok(());
        }
        strategy.work(run, it).await?;
        size::check(run.context, &run.project.workspace, it)?;
        it.plan_has_checks = strategy.has_checks_in_sandbox();
        run.provisioner().before_checks(it).await?;
        run_checks(run, *strategy, it).await?;
        strategy.assess(run, it)?;
        kept_tests::guard_claim(run.checks(), it).await?;
        verifier::verify(run, it).await?;
        claim::assess(run, it).await?;
        afresh::confirm(run, *strategy, it).await?;
        if it.is_done() {
            strategy.uphold(run, it).await?;
            if !it.is_sound() {
                it.refuse_claim();
            }
        }
        Ok(())
    }

    /// Has the policy decide on the iteration, and commits or reverts its work.
    async fn judge(&mut self, mut it: Iteration) -> Result<Finished> {
        let context = self.run.context;
        if it.seen.is_cut_short() {
            let number = it.number;
            context.recorder.caveat(format!("The time ran out during iteration {number}, so its work is unchecked"))?;
        }
        if let Err(error) = self.strategy.conclude(self.run, &mut it) {
            it.end(error.into());
        }
        it.seen.spend = context.spending().of_iteration(it.number).await?;
        let finished = self.decide(&it);
        if !self.strategy.must_land(self.run, &it, &finished)? {
            return Ok(finished);
        }
        context.recorder.record(Event::Committing(Box::new(finished.clone())))?;
        match self.strategy.land(self.run, &finished) {
            Ok(None) => return Ok(finished),
            Ok(Some(refusal)) => it.fail(Fault::Other, refusal),
            Err(error) => it.end(error.into()),
        }
        Ok(self.decide(&it))
    }

    fn decide(&self, it: &Iteration) -> Finished {
        let context = self.run.context;
        let before = context.counters();
        let seen = Observed { duration: it.began.elapsed().saturating_sub(it.waited), ..it.seen.clone() };
        let Decision { counters, mark, ending } = context.policy.after_iteration(&before, &seen);
        // The names of gates and the reasons of endings are left out, since they may hold a secret.
        tracing::debug!(
            iteration = it.number,
            result = %mark,
            plan_changed = seen.plan_changed,
            closed_a_task = seen.closed_a_task,
            claim_upheld = it.is_done(),
            failures = counters.failures,
            without_progress = counters.unchanged,
            escalated = counters.escalated,
            outcome = ?ending.as_ref().map(|ending| ending.outcome),
            "the policy has decided"
        );
        let row = Row {
            started: it.started_at,
            ended: Timestamp::now(),
            iteration: it.number,
            mode: context.settings.mode,
            role: context.policy.role(&before),
            duration_ms: it.began.elapsed().as_millis() as u64,
            plan_changed: seen.plan_changed,
            result: mark,
            cost: if context.spending().is_cost_whole() { seen.spend.cost } else { None },
            parent: context.settings.parent_task.clone(),
        };
        let feedback = it.feedback.clone().map(|feedback| Feedback { changes: named(&it.changes, "\n"), ..feedback });
        Finished { row, after: self.run.project.workspace.latest(), feedback, counters, ending }
    }

    /// Makes the iteration final. The journal comes first, since all the rest can be redone from it.
    fn finish(&mut self, finished: Finished) -> Result<Option<Ending>> {
        let context = self.run.context;
        context.recorder.record(Event::IterationFinished(Box::new(finished.clone())))?;
        context.environment.lane.settled(&finished);
        let Finished { row, feedback, counters, ending, .. } = finished;
        self.run.prompter.set_feedback(feedback);
        self.run.project.append_to_ledger(&row)?;
        context.sentinel.clear(Message::Blocked)?;
        let next_role = context.policy.role(&counters);
        if next_role != row.role {
            context.recorder.record(Event::Switched { to: next_role })?;
        }
        Ok(ending)
    }
}

/// Runs the gates, unless the iteration has already failed, and then the plan's own checks.
pub async fn run_checks(run: &mut Run<'_>, strategy: &mut dyn PlanStrategy, it: &mut Iteration) -> Result<()> {
    if it.is_sound() && run.context.settings.mode == Mode::Build {
        run.checks().run_gates(it).await?;
    }
    strategy.check(run, it).await
}
