//! The project's gates, in order, each in a clean session with no credentials.

use std::time::Instant;

use super::kept_tests::Listed;
use crate::checks::gate::{self, Ran};
use crate::checks::relative::{self, Reader, Results, Trial};
use crate::checks::size::Bound;
use crate::config::{Gate, Limits};
use crate::error::Result;
use crate::journal::{Check, CheckKind, Event, Feedback, Mode};
use crate::runner::Run;
use crate::runner::driver::Iteration;
use crate::runner::policy::Fault;
use crate::runner::turn::MAX_REPEATS;
use crate::sandbox::egress::Access;
use crate::sandbox::{Command, View};
use crate::workspace::Author;

const SIZE: &str = "diff size";

/// Decides how a relative gate has done, from its tests.
type Assess<'a> = fn(&Run<'a>, &Gate, &mut Check, Results) -> Result<()>;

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

impl<'a> Run<'a> {
    pub fn bound_changes(&mut self, it: &mut Iteration) -> Result<()> {
        let Limits { max_changed_files: files, max_changed_lines: lines, .. } = self.settings.limits;
        if files.or(lines).is_none() || self.settings.mode != Mode::Build {
            return Ok(());
        }
        let (began, snapshots, now) = (Instant::now(), self.workspace.snapshots(), self.workspace.latest());
        // Where a failed iteration is kept, the next one answers for it, or doing nothing would get any change through.
        let kept = self
            .recorder
            .history(|history| history.checks.oversized_since)
            .filter(|_| !self.settings.plan_config.reverts_failures());
        let kept = kept.or(it.is_resumed.then_some(it.before));
        let carried = kept.map(|since| snapshots.changes(since, now)).transpose()?;
        let span = [kept.unwrap_or(it.before), now];
        let failure = Bound { files, lines }.excess(snapshots, span, carried.as_ref().unwrap_or(&it.changes))?;
        if let Some(failure) = &failure {
            let advice = if self.settings.plan_config.reverts_failures() {
                "Do less at once"
            } else {
                "It counts until it is made smaller"
            };
            it.fail(Fault::Other, Feedback::new(format!("The change is too large: it {failure}. {advice}.")));
        }
        let (name, duration_ms) = (SIZE.to_owned(), began.elapsed().as_millis() as u64);
        let check = Check { name, kind: CheckKind::Size, failure, duration_ms, ..Check::default() };
        self.recorder.record(Event::GateFinished(check))
    }

    /// Stops at the first failure, except where a task has few attempts and must hear of every one.
    pub async fn run_gates(&mut self, it: &mut Iteration) -> Result<()> {
        let gates: Vec<_> = (1..).zip(&self.settings.gates).collect();
        if gates.is_empty() { Ok(()) } else { self.run_these_gates(it, &gates, Self::hold_to_baseline).await }
    }

    pub async fn run_these_gates(
        &mut self,
        it: &mut Iteration,
        gates: &[(usize, &Gate)],
        assess: Assess<'a>,
    ) -> Result<()> {
        let of = self.settings.gates.len();
        let mut view = self.view();
        let fenced = self.settings.sandbox.enabled && gates.iter().all(|(_, gate)| !gate.on_host);
        let ledger = self.exposed_ledger(fenced);
        for &(number, gate) in gates {
            self.recorder.record(Event::GateStarted {
                number,
                of,
                name: gate.name.clone(),
                evaluator: false,
                task: None,
            })?;
            let step = Step {
                log_name: &format!("gate-{number}"),
                sessions_ahead: self.sessions_after(it.number, number),
                reading: if self.tests_at_start(gate)?.is_some() { Reading::Listen } else { Reading::Nothing },
            };
            let Some((mut check, results)) = self.run_to_check(it, gate, step, &mut view).await? else { break };
            match results {
                Some(results) if gate.relative => {
                    check.broken = results.fault.is_some();
                    check.failing = Some(results.failing() as usize);
                    assess(self, gate, &mut check, results)?;
                }
                Some(results) => _ = it.shown_tests.insert(number, results),
                None => {}
            }
            if check.failure.is_none() {
                check.output.clear();
            }
            self.recorder.record(Event::GateFinished(check.clone()))?;
            match check.failure {
                _ if check.baseline => {}
                None => it.seen.passed_gates.push(check.name),
                Some(failure) => {
                    let headline = format!("Project gate failed ({number}/{of}): `{}` {failure}", check.name);
                    if let Some(earlier) = &mut it.feedback {
                        earlier.output += &check.output;
                    }
                    it.fail(Fault::Gate(check.name), Feedback::new(headline).with_output(check.output));
                    if !self.settings.plan_config.reverts_failures() {
                        break;
                    }
                }
            }
        }
        self.guard_ledger(it, ledger)?;
        self.snapshot_and_guard(it, Author::Gates, fenced.then_some(&view))
    }

    /// Runs a command that is none of the project's gates, in the way that they run. The caller records the check.
    /// Returns `None` if the run was halted, which has then ended the iteration.
    pub async fn run_like_a_gate(&mut self, it: &mut Iteration, gate: &Gate, log_name: &str) -> Result<Option<Check>> {
        let mut view = self.view();
        let fenced = self.settings.sandbox.enabled && !gate.on_host;
        let ledger = self.exposed_ledger(fenced);
        let step = Step { log_name, sessions_ahead: 1, reading: Reading::Nothing };
        let ran = self.run_to_check(it, gate, step, &mut view).await?;
        self.guard_ledger(it, ledger)?;
        self.snapshot_and_guard(it, Author::Gates, fenced.then_some(&view))?;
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
        let Some((ran, results)) = self.run_until_halted(it, gate, step, view).await? else { return Ok(None) };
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
        let Some((ran, results)) = self.run_until_halted(it, gate, step, view).await? else { return Ok(None) };
        if ran.lacked_a_tool() && !gate.on_host {
            self.recorder.notice(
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
    ) -> Result<Option<(Ran, Option<Results>)>> {
        let halt = self.halt;
        match halt.or(self.run_guarded_gate(gate, step, it, view)).await {
            Ok(ran) => ran.map(Some),
            Err(cause) => {
                it.end(self.halted(cause));
                Ok(None)
            }
        }
    }

    /// Starts the gate again whenever the host takes one of its guards away.
    async fn run_guarded_gate(
        &mut self,
        gate: &Gate,
        step: Step<'_>,
        it: &mut Iteration,
        view: &mut View,
    ) -> Result<(Ran, Option<Results>)> {
        let mut repeats = 0;
        loop {
            let ran = self.run_gate(gate, step, it.number, view).await?;
            let Some(path) = ran.0.unguarded.as_ref().filter(|_| repeats < MAX_REPEATS) else { return Ok(ran) };
            repeats += 1;
            let path = path.display();
            self.recorder
                .notice(format!("{path} was replaced on the host, so the gate starts again in a new container"))?;
            self.renew_fences(it, Author::Gates, view)?;
        }
    }

    async fn run_gate(
        &mut self,
        gate: &Gate,
        step: Step<'_>,
        iteration: u64,
        view: &View,
    ) -> Result<(Ran, Option<Results>)> {
        let session = if gate.on_host {
            self.host.session()?
        } else {
            self.session(view, step.sessions_ahead, Access::default()).await?
        };
        let (env, timeout, redactor) = (self.env(iteration), gate.timeout, &self.recorder.redactor);
        let mut log = self.logs.log(iteration, step.log_name);
        let mut show = |bytes: &[u8]| {
            log.write(bytes);
            if step.reading != Reading::Ask {
                self.recorder.narrator.console.stdout(bytes);
            }
        };
        if gate.relative || step.reading == Reading::Ask {
            let trial = Trial { run: &gate.run, junit: gate.junit.as_deref(), env, timeout };
            return relative::run(&session, trial, redactor, show).await.map(|(ran, results)| (ran, Some(results)));
        }
        let command = Command { env, ..Command::check(&gate.run).merged() };
        let mut reader = (step.reading == Reading::Listen).then(Reader::default);
        let ran = gate::run(&session, command, timeout, redactor, |bytes, _| {
            reader.iter_mut().for_each(|reader| reader.push(bytes));
            show(bytes);
        })
        .await?;
        Ok((ran, reader.map(|reader| reader.finish().0)))
    }
}
