//! Runs a spec's evaluators, each in a clean session with no credentials.

use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use futures_util::stream::FuturesOrdered;
use tokio::sync::{Mutex, Semaphore};

use crate::checks::evaluator::{self, Outcome, Printed};
use crate::checks::gate;
use crate::config::spec::{Script, SpecSettings};
use crate::error::Result;
use crate::journal::{Check, Event};
use crate::runner::Run;
use crate::runner::driver::Iteration;
use crate::sandbox::egress::Access;
use crate::sandbox::{Env, Redactor, Session, View};
use crate::workspace::Author;

/// `show` gets the redacted output as it comes.
pub(super) async fn run_script(
    session: &Session,
    script: &Script,
    env: Env,
    redactor: &Redactor,
    mut show: impl FnMut(&[u8]),
) -> Result<Outcome> {
    let mut printed = Printed::default();
    let keep = |bytes: &[u8], on_stderr| {
        printed.push(bytes, on_stderr);
        show(bytes);
    };
    let ran = gate::run(session, evaluator::command(script, env), script.timeout, redactor, keep).await?;
    Ok(Outcome::new(&ran, printed))
}

impl Run<'_> {
    /// The results in the spec's order, unless the run was halted. All of it must be over within `time`.
    pub(super) async fn evaluate(
        &mut self,
        spec: &SpecSettings,
        it: &mut Iteration,
        time: Option<Duration>,
    ) -> Result<Option<Vec<Check>>> {
        let (view, halt, fenced) = (self.view(), self.halt, self.settings.sandbox.enabled && !spec.evaluators_on_host);
        let ledger = self.exposed_ledger(fenced);
        let checks = halt.or(self.evaluate_in(&view, spec, it.number, time.map(|time| Instant::now() + time))).await;
        self.guard_ledger(it, ledger)?;
        self.snapshot_and_guard(it, Author::Gates, fenced.then_some(&view))?;
        checks.map_err(|cause| it.end(self.halted(cause))).ok().transpose()
    }

    pub(super) async fn evaluator_session(
        &mut self,
        spec: &SpecSettings,
        view: &View,
        ahead: usize,
    ) -> Result<Session> {
        if spec.evaluators_on_host { self.host.session() } else { self.session(view, ahead, Access::default()).await }
    }

    async fn evaluate_in(
        &mut self,
        view: &View,
        spec: &SpecSettings,
        iteration: u64,
        deadline: Option<Instant>,
    ) -> Result<Vec<Check>> {
        let (recorder, logs, of) = (self.recorder, self.logs, spec.evaluators.len());
        let (env, project) = (&self.env(iteration), &self.workspace.project().clone());
        let afterwards = self.sessions_after(iteration, usize::MAX);
        // Both serve those who wait in order.
        let (run, places) = (&Mutex::new(self), &Semaphore::new(spec.concurrency.min(of)));
        let one = async |number: usize, evaluator: &crate::config::spec::Evaluator| -> Result<Check> {
            let _place = places.acquire().await;
            recorder.record(Event::GateStarted {
                number,
                of,
                name: evaluator.name.clone(),
                evaluator: true,
                task: None,
            })?;
            let began = Instant::now();
            let left = deadline
                .map(|deadline| Duration::from_millis(deadline.saturating_duration_since(began).as_millis() as u64));
            let outcome = match &evaluator.script {
                None => None,
                Some(_) if left.is_some_and(|left| left.is_zero()) => {
                    Some(Outcome::skipped("was not run, since `iterationTimeoutMs` had passed"))
                }
                Some(script) => {
                    let ahead = (of - number).min(spec.concurrency) + afterwards;
                    let session = run.lock().await.evaluator_session(spec, view, ahead).await?;
                    let script = Script { timeout: script.timeout.into_iter().chain(left).min(), ..script.clone() };
                    let mut log = logs.log(iteration, &format!("evaluator-{number}"));
                    let show = |bytes: &[u8]| {
                        log.write(bytes);
                        // Several at once would be unreadable.
                        if spec.concurrency == 1 {
                            recorder.narrator.console.stdout(bytes);
                        }
                    };
                    Some(run_script(&session, &script, env.clone(), &recorder.redactor, show).await?)
                }
            };
            let check = evaluator::judge(evaluator, outcome.as_ref(), project);
            Ok(Check { duration_ms: began.elapsed().as_millis() as u64, baseline: iteration == 0, ..check })
        };
        let mut results = FuturesOrdered::from_iter((1..).zip(&spec.evaluators).map(|(number, it)| one(number, it)));
        let mut checks = Vec::new();
        while let Some(check) = results.try_next().await? {
            recorder.record(Event::GateFinished(check.clone()))?;
            checks.push(check);
        }
        Ok(checks)
    }
}
