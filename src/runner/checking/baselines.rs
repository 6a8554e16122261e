//! What each relative gate is judged against. It is taken before any agent runs, and moves with each accepted iteration.

use serde::{Deserialize, Serialize};

use crate::checks::relative::Results;
use crate::config::Gate;
use crate::digest::{self, Encode};
use crate::error::Result;
use crate::journal::{Check, Ending, Mode};
use crate::runner::Run;
use crate::runner::policy::Fault;
use crate::text::first_of;

/// In a sentence, and in the journal.
const MAX_SAID: usize = 3;
const MAX_RECORDED: usize = 100;

#[derive(Default, Serialize, Deserialize)]
struct Baseline {
    results: Results,
    /// An iteration's results, which count once the journal says that it was accepted.
    proposed: Option<(u64, Results)>,
}

/// A gate whose command the operator changes before a resumption starts afresh.
fn memo(gate: &Gate) -> String {
    format!("baseline-{}", digest::short((&gate.name, &gate.run, &gate.junit).encode()))
}

impl Run<'_> {
    /// Before the first turn, for the gates that are judged against a baseline.
    pub async fn take_baselines(&mut self) -> Result<Option<Ending>> {
        let mut due = Vec::new();
        for (number, gate) in (1..).zip(&self.settings.gates).filter(|_| self.settings.mode == Mode::Build) {
            if gate.relative && self.workspace.memo::<Baseline>(&memo(gate))?.is_none() {
                due.push((number, gate));
            }
        }
        if due.is_empty() {
            return Ok(None);
        }
        if self.recorder.history(|history| !history.iterations.is_empty()) {
            self.recorder.caveat("A gate has changed, so its baseline is taken after the agent has been at work")?;
        }
        let mut it = self.step_outside_iterations(0);
        self.provision_turn(&mut it).await?;
        if !matches!(it.seen.fault, Some(Fault::Final(_))) {
            self.run_these_gates(&mut it, &due, Self::begin_baseline).await?;
        }
        Ok(if let Some(Fault::Final(ending)) = it.seen.fault { Some(ending) } else { None })
    }

    fn begin_baseline(&self, gate: &Gate, check: &mut Check, results: Results) -> Result<()> {
        let (name, failing) = (&gate.name, results.failing());
        check.baseline = true;
        check.failure = results.fault.clone().or_else(|| (failing > 0).then(|| format!("has {}", failures(failing))));
        if let Some(fault) = &results.fault {
            self.recorder.caveat(format!(
                "The baseline of `{name}` may lack tests, whose loss would go unseen: the gate {fault}"
            ))?;
        } else if results.has_unnamed() {
            self.recorder.caveat(format!(
                "`{name}` counts its passing tests without naming them, so a new test can hide the loss of an old one"
            ))?;
        } else if failing == 0 && results.passing() == 0 && !gate.run.contains("tsc") {
            self.recorder.caveat(format!(
                "wgm can read no test in the output of `{name}`, so it would not see one vanish. `junit:` can name a report"
            ))?;
        }
        self.workspace.write_memo(&memo(gate), &Baseline { results, proposed: None })
    }

    /// For work between iterations that has passed the gates and is kept.
    pub fn advance_baselines(&self) -> Result<()> {
        for gate in self.settings.gates.iter().filter(|gate| gate.relative) {
            if let Some(Baseline { proposed: Some((_, results)), .. }) = self.workspace.memo(&memo(gate))? {
                self.workspace.write_memo(&memo(gate), &Baseline { results, proposed: None })?;
            }
        }
        Ok(())
    }

    pub fn hold_to_baseline(&self, gate: &Gate, check: &mut Check, results: Results) -> Result<()> {
        let mut baseline: Baseline = self.workspace.memo(&memo(gate))?.unwrap_or_default();
        let (accepted, had_proposal) =
            (self.recorder.history(|history| history.checks.accepted), baseline.proposed.is_some());
        if let Some((_, results)) = baseline.proposed.take().filter(|(iteration, _)| *iteration == accepted) {
            baseline.results = results;
        }
        // After a fault nearly every test would seem to be gone.
        let found = if results.fault.is_none() { results.regressions(&baseline.results) } else { Vec::new() };
        check.new_failures = found.iter().take(MAX_RECORDED).map(ToString::to_string).collect();
        check.failure = results.fault.clone().or_else(|| {
            (!found.is_empty()).then(|| format!("is worse than its baseline: {}", first_of(&found, MAX_SAID, "; ")))
        });
        if found.len() > MAX_SAID {
            check.output = format!("{}\n\n{}", first_of(&found, MAX_RECORDED, "\n"), check.output);
        }
        if check.failure.is_none() && results != baseline.results {
            baseline.proposed = Some((self.counters.iterations + 1, results));
        }
        let has_moved = had_proposal || baseline.proposed.is_some();
        if has_moved { self.workspace.write_memo(&memo(gate), &baseline) } else { Ok(()) }
    }
}

fn failures(count: u64) -> String {
    format!("{count} failure{}", if count == 1 { "" } else { "s" })
}
