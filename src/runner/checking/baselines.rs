//! What each relative gate is judged against. It is taken before any agent runs, and moves with each accepted iteration.

use serde::{Deserialize, Serialize};

use crate::checks::relative::Results;
use crate::config::Gate;
use crate::digest::{self, Encode};
use crate::error::Result;
use crate::journal::{Check, Ending, Mode};
use crate::runner::Run;
use crate::runner::context::RunContext;
use crate::text::first_of;
use crate::workspace::Workspace;

/// How many regressions a sentence names.
const MAX_SAID: usize = 3;
/// How many regressions the journal keeps.
const MAX_RECORDED: usize = 100;

/// The stored results of one relative gate.
#[derive(Default, Serialize, Deserialize)]
struct Baseline {
    results: Results,
    /// An iteration's results, which count once the journal says that it was accepted.
    proposed: Option<(u64, Results)>,
}

/// Why a relative gate is run.
#[derive(Clone, Copy)]
pub enum Purpose {
    /// Its results become its baseline.
    TakeBaseline,
    /// Its results are compared with its baseline.
    Judge,
}

/// Reads and writes the baselines of a run.
pub struct Baselines<'a> {
    pub context: &'a RunContext<'a>,
    pub workspace: &'a Workspace,
}

/// Runs each relative gate that has no baseline yet, before the first turn. Returns the run's ending if that ends it.
pub async fn take(run: &mut Run<'_>) -> Result<Option<Ending>> {
    let RunContext { settings, recorder, .. } = run.context;
    if settings.mode != Mode::Build {
        return Ok(None);
    }
    let mut due = Vec::new();
    for (number, gate) in (1..).zip(&settings.gates) {
        if gate.relative && run.project.workspace.memo::<Baseline>(&memo(gate))?.is_none() {
            due.push((number, gate));
        }
    }
    if due.is_empty() {
        return Ok(None);
    }
    if recorder.history(|history| !history.iterations.is_empty()) {
        recorder.caveat("A gate has changed, so its baseline is taken after the agent has been at work")?;
    }
    let mut it = run.step_outside_iterations(0);
    run.provisioner().before_turn(&mut it).await?;
    if it.ending().is_none() {
        run.checks().run_these_gates(&mut it, &due, Purpose::TakeBaseline).await?;
    }
    Ok(it.ending().cloned())
}

impl Baselines<'_> {
    /// Decides from its tests how a relative gate has done, and writes that into its check.
    pub fn assess(&self, purpose: Purpose, gate: &Gate, check: &mut Check, results: Results) -> Result<()> {
        check.broken = results.fault.is_some();
        check.failing = Some(results.failing() as usize);
        match purpose {
            Purpose::TakeBaseline => self.begin(gate, check, results),
            Purpose::Judge => self.compare(gate, check, results),
        }
    }

    /// Makes the latest results the baselines, for work between iterations that has passed the gates and is kept.
    pub fn advance(&self) -> Result<()> {
        for gate in self.context.settings.gates.iter().filter(|gate| gate.relative) {
            if let Some(Baseline { proposed: Some((_, results)), .. }) = self.workspace.memo(&memo(gate))? {
                self.workspace.write_memo(&memo(gate), &Baseline { results, proposed: None })?;
            }
        }
        Ok(())
    }

    fn begin(&self, gate: &Gate, check: &mut Check, results: Results) -> Result<()> {
        let recorder = self.context.recorder;
        let name = &gate.name;
        let failing = results.failing();
        check.baseline = true;
        check.failure = match (&results.fault, failing) {
            (Some(fault), _) => Some(fault.clone()),
            (None, 0) => None,
            (None, 1) => Some("has 1 failure".to_owned()),
            (None, _) => Some(format!("has {failing} failures")),
        };
        if let Some(fault) = &results.fault {
            recorder.caveat(format!(
                "The baseline of `{name}` may lack tests, whose loss would go unseen: the gate {fault}"
            ))?;
        } else if results.has_unnamed() {
            recorder.caveat(format!(
                "`{name}` counts its passing tests without naming them, so a new test can hide the loss of an old one"
            ))?;
        } else if failing == 0 && results.passing() == 0 && !gate.run.contains("tsc") {
            recorder.caveat(format!(
                "wgm can read no test in the output of `{name}`, so it would not see one vanish. `junit:` can name a report"
            ))?;
        }
        self.workspace.write_memo(&memo(gate), &Baseline { results, proposed: None })
    }

    fn compare(&self, gate: &Gate, check: &mut Check, results: Results) -> Result<()> {
        let mut baseline: Baseline = self.workspace.memo(&memo(gate))?.unwrap_or_default();
        let accepted = self.context.recorder.history(|history| history.checks.accepted);
        let had_proposal = baseline.proposed.is_some();
        if let Some((iteration, proposed)) = baseline.proposed.take()
            && iteration == accepted
        {
            baseline.results = proposed;
        }
        // After a fault nearly every test would seem to be gone.
        let found = if results.fault.is_none() { results.regressions(&baseline.results) } else { Vec::new() };
        check.new_failures = found.iter().take(MAX_RECORDED).map(ToString::to_string).collect();
        check.failure = if found.is_empty() {
            results.fault.clone()
        } else {
            Some(format!("is worse than its baseline: {}", first_of(&found, MAX_SAID, "; ")))
        };
        if found.len() > MAX_SAID {
            check.output = format!("{}\n\n{}", first_of(&found, MAX_RECORDED, "\n"), check.output);
        }
        if check.failure.is_none() && results != baseline.results {
            baseline.proposed = Some((self.context.counters().iterations + 1, results));
        }
        if had_proposal || baseline.proposed.is_some() {
            self.workspace.write_memo(&memo(gate), &baseline)?;
        }
        Ok(())
    }
}

/// Names a gate's stored baseline. A gate whose command the operator changes before a resumption starts afresh.
fn memo(gate: &Gate) -> String {
    format!("baseline-{}", digest::short((&gate.name, &gate.run, &gate.junit).encode()))
}
