//! The project's gates, in order, each in a clean session with no credentials.

use std::time::Instant;

use super::baselines::{Baselines, Purpose};
use super::kept_tests::{self, Listed};
use crate::checks::gate::{self, Ran};
use crate::checks::relative::{self, Reader, Results, Trial};
use crate::config::Gate;
use crate::error::Result;
use crate::journal::{Check, Event};
use crate::runner::context::RunContext;
use crate::runner::guards::{GuardedProject, LedgerCopy};
use crate::runner::iteration::Iteration;
use crate::runner::sessions::Sessions;
use crate::runner::turn::MAX_REPEATS;
use crate::sandbox::{Command, View};
use crate::workspace::Author;

/// Runs the commands that judge the work: gates, validations and evaluators.
pub struct CheckRunner<'r, 'a> {
    pub context: &'a RunContext<'a>,
    pub project: &'r mut GuardedProject<'a>,
    pub sessions: &'r mut Sessions<'a>,
}

/// One or more checks in a row, from [`CheckRunner::begin_round`] until the guards have looked at what they changed.
#[must_use]
pub struct Round {
    pub view: View,
    /// Whether every check of the round runs behind the sandbox's mounts.
    is_fenced: bool,
    ledger: LedgerCopy,
}

/// Where one run of a command stands among the checks of an iteration.
#[derive(Clone, Copy)]
struct Step<'a> {
    log_name: &'a str,
    /// How many sandboxed sessions to have ready for what follows it.
    sessions_ahead: usize,
    reading: Reading,
}

/// What wgm does to learn of the tests of a gate that is not relative.
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Nothing,
    /// It reads what the gate prints anyway.
    Listen,
    /// It asks the test runners to name their tests, and keeps their output off the console.
    Ask,
}

/// How a command ended, and the tests that it showed, if they were read.
struct GateRun {
    ran: Ran,
    results: Option<Results>,
}

impl CheckRunner<'_, '_> {
    /// Gets ready for some checks, of which any or none may run on the host.
    pub fn begin_round(&self, any_on_host: bool) -> Round {
        let is_fenced = self.context.settings.sandbox.enabled && !any_on_host;
        Round { view: self.sessions.view(self.project), is_fenced, ledger: self.project.copy_ledger(is_fenced) }
    }

    /// Applies the guards to what the checks have changed, since they ran the agent's code.
    pub fn end_round(&mut self, it: &mut Iteration, round: Round) -> Result<()> {
        self.project.guard_ledger(it, round.ledger)?;
        self.project.snapshot_and_guard(it, Author::Gates, round.is_fenced.then_some(&round.view))
    }

    /// Runs all the project's gates after a turn.
    pub async fn run_gates(&mut self, it: &mut Iteration) -> Result<()> {
        let gates: Vec<_> = (1..).zip(&self.context.settings.gates).collect();
        if gates.is_empty() {
            return Ok(());
        }
        self.run_these_gates(it, &gates, Purpose::Judge).await
    }

    /// Runs these gates, each given with its number. It stops at the first failure, except where a task has few
    /// attempts and must hear of every one.
    pub async fn run_these_gates(
        &mut self,
        it: &mut Iteration,
        gates: &[(usize, &Gate)],
        purpose: Purpose,
    ) -> Result<()> {
        let context = self.context;
        let of = context.settings.gates.len();
        let mut round = self.begin_round(gates.iter().any(|(_, gate)| gate.on_host));
        for &(number, gate) in gates {
            let name = gate.name.clone();
            context.recorder.record(Event::GateStarted { number, of, name, evaluator: false, task: None })?;
            let has_tests = kept_tests::tests_at_start(&self.project.workspace, gate)?.is_some();
            let step = Step {
                log_name: &format!("gate-{number}"),
                sessions_ahead: context.sessions_after(it.number, number),
                reading: if has_tests { Reading::Listen } else { Reading::Nothing },
            };
            let Some((mut check, results)) = self.run_to_check(it, gate, step, &mut round.view).await? else { break };
            match results {
                Some(results) if gate.relative => {
                    let baselines = Baselines { context, workspace: &self.project.workspace };
                    baselines.assess(purpose, gate, &mut check, results)?;
                }
                Some(results) => _ = it.shown_tests.insert(number, results),
                None => {}
            }
            if check.failure.is_none() {
                check.output.clear();
            }
            context.recorder.record(Event::GateFinished(check.clone()))?;
            if check.baseline {
                continue;
            }
            let Some(failure) = check.failure else {
                it.seen.passed_gates.push(check.name);
                continue;
            };
            let headline = format!("Project gate failed ({number}/{of}): `{}` {failure}", check.name);
            it.fail_check(check.name, headline, check.output);
            if !context.settings.plan_config.rules().reverts_failures {
                break;
            }
        }
        self.end_round(it, round)
    }

    /// Runs a command that is none of the project's gates, in the way that they run. The caller records the check.
    /// Returns `None` if the run was halted, which has then ended the iteration.
    pub async fn run_like_a_gate(&mut self, it: &mut Iteration, gate: &Gate, log_name: &str) -> Result<Option<Check>> {
        let mut round = self.begin_round(gate.on_host);
        let step = Step { log_name, sessions_ahead: 1, reading: Reading::Nothing };
        let ran = self.run_to_check(it, gate, step, &mut round.view).await?;
        self.end_round(it, round)?;
        let Some((mut check, _)) = ran else { return Ok(None) };
        if check.failure.is_none() {
            check.output.clear();
        }
        Ok(Some(check))
    }

    /// Runs a gate only to learn its tests, and records nothing. Returns `None` if the run was halted.
    pub(super) async fn list_tests(
        &mut self,
        it: &mut Iteration,
        gate: &Gate,
        number: usize,
        view: &mut View,
    ) -> Result<Option<Listed>> {
        let step = Step { log_name: &format!("tests-{number}"), sessions_ahead: 1, reading: Reading::Ask };
        let Some(GateRun { ran, results }) = self.run_until_halted(it, gate, step, view).await? else {
            return Ok(None);
        };
        Ok(results.map(|results| Listed { results, passed: ran.failure().is_none(), timed_out: ran.timed_out() }))
    }

    /// Runs one gate, and judges it by how it ended. Returns `None` if the run was halted.
    async fn run_to_check(
        &mut self,
        it: &mut Iteration,
        gate: &Gate,
        step: Step<'_>,
        view: &mut View,
    ) -> Result<Option<(Check, Option<Results>)>> {
        let began = Instant::now();
        let Some(GateRun { ran, results }) = self.run_until_halted(it, gate, step, view).await? else {
            return Ok(None);
        };
        if ran.lacked_a_tool() && !gate.on_host {
            self.context.recorder.notice(
                "The sandbox lacks a tool that this gate needs. Add it with `sandbox.packages` in wgm.yml, or pass --gates-on-host",
            )?;
        }
        let check = Check {
            name: gate.name.clone(),
            failure: ran.failure(),
            broken: ran.breakdown().is_some(),
            duration_ms: began.elapsed().as_millis() as u64,
            output: ran.output,
            ..Check::default()
        };
        Ok(Some((check, results)))
    }

    /// Returns `None` if the run was halted, which has then ended the iteration.
    async fn run_until_halted(
        &mut self,
        it: &mut Iteration,
        gate: &Gate,
        step: Step<'_>,
        view: &mut View,
    ) -> Result<Option<GateRun>> {
        let context = self.context;
        match context.halt.or(self.run_guarded(it, gate, step, view)).await {
            Ok(gate_run) => Ok(Some(gate_run?)),
            Err(cause) => {
                it.end(context.halted(cause));
                Ok(None)
            }
        }
    }

    /// Starts the gate again whenever the host takes one of its guards away.
    async fn run_guarded(
        &mut self,
        it: &mut Iteration,
        gate: &Gate,
        step: Step<'_>,
        view: &mut View,
    ) -> Result<GateRun> {
        let mut repeats = 0;
        loop {
            let gate_run = self.run_once(gate, step, it.number, view).await?;
            let path = match &gate_run.ran.unguarded {
                Some(path) if repeats < MAX_REPEATS => path.display(),
                _ => return Ok(gate_run),
            };
            repeats += 1;
            let text = format!("{path} was replaced on the host, so the gate starts again in a new container");
            self.context.recorder.notice(text)?;
            self.project.renew_fences(it, Author::Gates, view)?;
        }
    }

    async fn run_once(&mut self, gate: &Gate, step: Step<'_>, iteration: u64, view: &View) -> Result<GateRun> {
        let RunContext { recorder, logs, .. } = self.context;
        let session = self.sessions.open_for_check(self.project, gate.on_host, view, step.sessions_ahead).await?;
        let env = self.context.variables(iteration);
        let mut log = logs.log(iteration, step.log_name);
        let mut show = |bytes: &[u8]| {
            log.write(bytes);
            if step.reading != Reading::Ask {
                recorder.narrator.console.stdout(bytes);
            }
        };
        if gate.relative || step.reading == Reading::Ask {
            let trial = Trial { run: &gate.run, junit: gate.junit.as_deref(), env, timeout: gate.timeout };
            let (ran, results) = relative::run(&session, trial, &recorder.redactor, show).await?;
            return Ok(GateRun { ran, results: Some(results) });
        }
        let command = Command { env, ..Command::check(&gate.run).merged() };
        let mut reader = (step.reading == Reading::Listen).then(Reader::default);
        let read_and_show = |bytes: &[u8], _| {
            if let Some(reader) = &mut reader {
                reader.push(bytes);
            }
            show(bytes);
        };
        let ran = gate::run(&session, command, gate.timeout, &recorder.redactor, read_and_show).await?;
        Ok(GateRun { ran, results: reader.map(|reader| reader.finish().0) })
    }
}
