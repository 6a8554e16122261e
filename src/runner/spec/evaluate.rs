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
use crate::runner::checking::gates::CheckRunner;
use crate::runner::context::RunContext;
use crate::runner::iteration::Iteration;
use crate::sandbox::{Env, Redactor, Session, View};

/// Runs one evaluator's script. `show` gets the redacted output as it comes.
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

/// Runs the evaluators, all within `time`. Returns their results in the spec's order, or `None` if the run was halted.
pub(super) async fn evaluate(
    mut checks: CheckRunner<'_, '_>,
    spec: &SpecSettings,
    it: &mut Iteration,
    time: Option<Duration>,
) -> Result<Option<Vec<Check>>> {
    let context = checks.context;
    let round = checks.begin_round(spec.evaluators_on_host);
    let deadline = time.map(|time| Instant::now() + time);
    let results = context.halt.or(evaluate_in(&mut checks, &round.view, spec, it.number, deadline)).await;
    checks.end_round(it, round)?;
    match results {
        Ok(results) => Ok(Some(results?)),
        Err(cause) => {
            it.end(context.halted(cause));
            Ok(None)
        }
    }
}

async fn evaluate_in(
    runner: &mut CheckRunner<'_, '_>,
    view: &View,
    spec: &SpecSettings,
    iteration: u64,
    deadline: Option<Instant>,
) -> Result<Vec<Check>> {
    let RunContext { recorder, logs, .. } = runner.context;
    let of = spec.evaluators.len();
    let env = &runner.context.variables(iteration);
    let project = &runner.project.workspace.project().clone();
    let afterwards = runner.context.sessions_after(iteration, usize::MAX);
    // Both serve those who wait in order.
    let runner = &Mutex::new(runner);
    let places = &Semaphore::new(spec.concurrency.min(of));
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
                let session = {
                    let CheckRunner { sessions, project, .. } = &mut **runner.lock().await;
                    sessions.open_for_check(project, spec.evaluators_on_host, view, ahead).await?
                };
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
