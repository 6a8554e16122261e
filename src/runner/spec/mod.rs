//! A loop spec on the loop: one task, done when the success rule holds, having been false at the start.

mod evaluate;
mod prompt;
mod start;
mod trial;
mod validation;
mod watch;

use std::time::{Duration, Instant};

use async_trait::async_trait;
pub use trial::try_once;
pub use validation::validate_checks;

use super::Run;
use super::checking::claim::Claim;
use super::checking::verifier::Assignment;
use super::iteration::Iteration;
use super::policy::Fault;
use super::strategy::PlanStrategy;
use crate::checks::evaluator::{guard, rule};
use crate::config::Settings;
use crate::config::spec::{Baseline, Manifest, SpecSettings};
use crate::error::Result;
use crate::host::Host;
use crate::journal::{Check, Ending, Event, Feedback, Outcome, spec};
use crate::prompt::{Context, Prompts};
use crate::workspace::{Options, Project};

/// Seals what the spec guards, and returns its strategy.
pub(super) fn strategy(
    spec: &SpecSettings,
    _: &Settings,
    host: &Host,
    project: &Project,
) -> Result<Box<dyn PlanStrategy>> {
    let manifest = spec.checks.as_ref().map(|path| Manifest::open(path, host));
    let validated = manifest.iter().flatten().flat_map(|manifest| manifest.fixtures().chain([&manifest.file]));
    let watch = watch::Watch::new(guard::seal(spec, &Vec::from_iter(validated.cloned()), project), project);
    let spec = spec.clone();
    let host = host.clone();
    Ok(Box::new(Spec { spec, host, manifest, watch, checks: Vec::new(), diff: String::new(), turn: Turn::default() }))
}

/// The strategy for a loop spec.
struct Spec {
    spec: SpecSettings,
    host: Host,
    /// The check manifest, if the spec names one. A fault in it is for the preflight to report.
    manifest: Option<Result<Manifest>>,
    watch: watch::Watch,
    /// The evaluators' latest results.
    checks: Vec<Check>,
    /// What the last iteration changed, for the prompt.
    diff: String,
    turn: Turn,
}

/// What the steps of one iteration pass on.
#[derive(Default)]
struct Turn {
    /// What is left of the iteration's timeout.
    time_left: Option<Duration>,
    /// Why the agent did not finish. It counts only if the checks are red.
    setback: Option<(Fault, Option<Feedback>)>,
    is_green: bool,
    has_advanced: bool,
}

#[async_trait(?Send)]
impl PlanStrategy for Spec {
    fn prompt(&self, prompts: &Prompts, context: &Context) -> Result<String> {
        prompt::render(self, prompts, context)
    }

    fn arm(&self, options: &mut Options) {
        self.watch.arm(options);
    }

    fn guards(&self) -> Vec<String> {
        let baseline =
            (self.spec.baseline == Baseline::Strict).then_some("The success rule must be false at the start");
        baseline.map(String::from).into_iter().chain(self.watch.describe()).collect()
    }

    fn makes_claims(&self) -> bool {
        true
    }

    async fn open(&mut self, run: &mut Run<'_>) -> Result<Option<Ending>> {
        match run.context.recorder.history(|history| history.spec.sealed.clone()) {
            Some((seals, checks)) => self.resume(run, seals, &checks),
            None => self.start(run).await,
        }
    }

    async fn work(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        self.diff = prompt::last_diff(run, it);
        self.watch.begin(run, &self.spec);
        let request = run.prompter.request_for(self, it.number)?;
        let began = Instant::now();
        let waited = it.waited;
        let answer = run.turns().take(it, request).await?;
        let took = began.elapsed().saturating_sub(it.waited - waited);
        self.turn =
            Turn { time_left: self.spec.iteration_timeout.map(|limit| limit.saturating_sub(took)), ..Turn::default() };

        let may_be_done = match &it.seen.fault {
            Some(Fault::Final(ending)) => ending.outcome == Outcome::BudgetExceeded,
            _ => answer.is_none(),
        };
        if may_be_done && it.restored.is_empty() {
            self.turn.setback = it.seen.fault.take().map(|fault| (fault, it.feedback.take()));
        }
        Ok(())
    }

    async fn check(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        let mut applied = Ok(());
        self.turn.is_green = false;
        if it.ending().is_none() {
            self.watch.show_tampering(run, it)?;
            applied = self.apply_rule(run, it).await;
        }
        self.watch.inspect(run, it)?;
        if self.turn.is_green
            && let Some(ending) = watch::ending(run)
        {
            it.end(ending);
        }
        applied
    }

    fn assess(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        let unimportant = guard::unimportant(&self.spec);
        let changed = it.changes.iter().any(|it| !unimportant.matched_path_or_any_parents(&it.path, false).is_ignore());
        it.seen.plan_changed = changed || self.turn.has_advanced;
        it.seen.closed_a_task = self.turn.has_advanced;
        let setback = self.turn.setback.take();
        if !(self.turn.is_green && it.is_sound()) {
            match setback {
                _ if it.ending().is_some() => {}
                Some((Fault::Final(ending), _)) => it.end(ending),
                Some((fault, feedback)) => it.fail(fault, feedback.unwrap_or_default()),
                None => {}
            }
            return Ok(());
        }
        if setback.is_some() {
            run.context.recorder.caveat("The checks pass, but the agent did not finish its turn")?;
        }
        if !changed {
            run.context
                .recorder
                .caveat("The checks pass, but this iteration changed no file, so they may be flaky or prove nothing")?;
        }
        it.claim = Some(Claim::Made { objections: Vec::new() });
        it.to_verify = run.context.settings.verify.then(|| Assignment {
            title: self.spec.name.clone(),
            description: self.spec.description.clone().unwrap_or_default(),
            steps: vec![self.spec.requirements.clone()],
            since: run.project.workspace.start(),
        });
        Ok(())
    }
}

impl Spec {
    /// Runs the evaluators and records what the success rule makes of them. Iteration 0 is the baseline.
    async fn apply_rule(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        // The baseline, and the repeat on a fresh install, have the whole of the timeout.
        let time = self.turn.time_left.take().or(self.spec.iteration_timeout);
        let Some(checks) = evaluate::evaluate(run.checks(), &self.spec, it, time).await? else { return Ok(()) };
        let (satisfied, reason) = rule::assess(&self.spec.success, &checks);
        if !satisfied {
            it.fail(Fault::Gate("the success rule".to_owned()), prompt::feedback(&checks));
            // Where a gate has failed first, the agent must still hear of the evaluators.
            if let Some(feedback) = &mut it.feedback {
                feedback.output += &prompt::outputs(&checks);
            }
        }
        let has_moved = |(was, now): (&Check, &Check)| {
            (was.failure.is_some() && now.failure.is_none()) || (now.score.is_some() && was.score != now.score)
        };
        self.turn.is_green = satisfied;
        self.turn.has_advanced = self.checks.iter().zip(&checks).any(has_moved);
        self.checks = checks;
        run.context.recorder.record(Event::Spec(spec::Event::Ruled { iteration: it.number, satisfied, reason }))
    }
}
