//! The project's gates, in order, each in a clean session with no credentials.

use std::time::Instant;

use super::Run;
use super::driver::Iteration;
use super::policy::Fault;
use super::turn::MAX_REPEATS;
use crate::checks::gate::{self, Ran};
use crate::config::Gate;
use crate::error::Result;
use crate::journal::{Check, Event, Feedback};
use crate::sandbox::egress::Access;
use crate::sandbox::{Command, View};
use crate::workspace::Author;

impl Run<'_> {
    /// Before the first turn, for the gates that are judged against a baseline.
    pub(super) async fn take_baselines(&mut self) -> Result<Option<crate::journal::Ending>> {
        Ok(None)
    }

    pub(super) fn bound_changes(&mut self, _: &mut Iteration) -> Result<()> {
        Ok(())
    }

    /// Stops at the first failure.
    pub(super) async fn run_gates(&mut self, it: &mut Iteration) -> Result<()> {
        let (gates, halt) = (&self.settings.gates, self.halt);
        if gates.is_empty() {
            return Ok(());
        }
        let mut view = self.view();
        let fenced = self.settings.sandbox.enabled && gates.iter().all(|gate| !gate.on_host);
        let ledger = self.exposed_ledger(fenced);
        for (number, gate) in (1..).zip(gates) {
            self.recorder.record(Event::GateStarted { number, of: gates.len(), name: gate.name.clone() })?;
            let began = Instant::now();
            let ran = match halt.or(self.run_guarded_gate(gate, number, it, &mut view)).await {
                Ok(ran) => ran?,
                Err(cause) => {
                    it.end(self.halted(cause));
                    break;
                }
            };
            let (name, failure) = (gate.name.clone(), ran.failure());
            let duration_ms = began.elapsed().as_millis() as u64;
            self.recorder.record(Event::GateFinished(Check {
                name: name.clone(),
                failure: failure.clone(),
                duration_ms,
                ..Check::default()
            }))?;
            let Some(failure) = failure else {
                it.seen.passed_gates.push(name);
                continue;
            };
            if ran.lacked_a_tool() && !gate.on_host {
                self.recorder.notice(
                    "The sandbox lacks a tool that this gate needs. Add it with `sandbox.packages` in wgm.yml, or pass --gates-on-host",
                )?;
            }
            let headline = format!("Project gate failed ({number}/{}): `{name}` {failure}", gates.len());
            it.fail(Fault::Gate(name), Feedback::new(headline).with_output(ran.output));
            break;
        }
        self.guard_ledger(it, ledger)?;
        self.survey(it, Author::Gates, fenced.then_some(&view))
    }

    /// Starts the gate again whenever the host takes one of its guards away.
    async fn run_guarded_gate(
        &mut self,
        gate: &Gate,
        number: usize,
        it: &mut Iteration,
        view: &mut View,
    ) -> Result<Ran> {
        let mut repeats = 0;
        loop {
            let ran = self.run_gate(gate, number, it.number, view).await?;
            let Some(path) = ran.unguarded.as_ref().filter(|_| repeats < MAX_REPEATS) else { return Ok(ran) };
            repeats += 1;
            let path = path.display();
            self.recorder
                .notice(format!("{path} was replaced on the host, so the gate starts again in a new container"))?;
            self.renew_fences(it, Author::Gates, view)?;
        }
    }

    async fn run_gate(&mut self, gate: &Gate, number: usize, iteration: u64, view: &View) -> Result<Ran> {
        let session = if gate.on_host {
            self.host.session()?
        } else {
            self.session(view, self.sessions_after(iteration, number), Access::default()).await?
        };
        let command = Command { env: self.env(iteration), ..Command::bash(&gate.run).merged() };
        let mut log = self.logs.log(iteration, &format!("gate-{number}"));
        let show = |bytes: &[u8], _| {
            log.write(bytes);
            self.recorder.narrator.console.stdout(bytes);
        };
        gate::run(&session, command, gate.timeout, &self.recorder.redactor, show).await
    }
}
