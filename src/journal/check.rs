//! What the host's checks found.

use serde::{Deserialize, Serialize};

use super::{Event, Mark};
use crate::workspace::SnapshotId;

/// The kind of check that a [`Check`] records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckKind {
    #[default]
    Gate,
    /// The bound on an iteration's changes.
    Size,
    /// A spec's `command` evaluator.
    Command,
    /// A spec's `experiment` evaluator.
    Experiment,
    /// A command under a task's `validation:`.
    Validation,
}

/// One run of a gate or an evaluator. It belongs to the iteration that began last, unless it is a baseline.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Check {
    pub name: String,
    pub kind: CheckKind,
    /// Why it failed, in words that complete "The gate …". It is `None` when it passed.
    pub failure: Option<String>,
    pub duration_ms: u64,
    /// It ran before any agent did.
    pub baseline: bool,
    /// It gave no answer, as when it timed out or its output could not be read.
    pub broken: bool,
    pub score: Option<f64>,
    /// For a relative gate, how many tests fail.
    pub failing: Option<usize>,
    /// For a relative gate, the first few failures that the baseline did not have.
    pub new_failures: Vec<String>,
    /// The head and tail of what a failing check printed.
    pub output: String,
}

impl Check {
    /// Returns the free text, in which a secret could stand.
    pub(super) fn texts_mut(&mut self) -> Vec<&mut String> {
        [&mut self.name, &mut self.output].into_iter().chain(&mut self.failure).chain(&mut self.new_failures).collect()
    }
}

/// A test that a gate ran at the start of the run, and no longer did at a claim.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DroppedTest {
    pub gate: String,
    pub name: String,
    /// Why it no longer runs, in the agent's words.
    pub reason: String,
}

impl DroppedTest {
    /// Returns the free text, in which a secret could stand.
    pub(super) fn texts_mut(&mut self) -> [&mut String; 3] {
        [&mut self.gate, &mut self.name, &mut self.reason]
    }
}

/// The verifier's conclusion about a piece of work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
    /// The verifier could not tell, or its answer could not be read or trusted.
    #[default]
    Inconclusive,
}

/// What the verifier found, once the host has weighed it. Only `Pass` is accepted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Verification {
    /// The title of what it was asked about.
    pub task: String,
    pub verdict: Verdict,
    pub steps: Vec<StepResult>,
    pub concerns: Vec<String>,
    pub notes: Option<String>,
    /// The agent CLI that verified.
    pub adapter: String,
    pub model: Option<String>,
    pub duration_ms: u64,
}

/// What the verifier found for one step that it checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepResult {
    pub step: String,
    pub ok: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<String>,
}

impl Verification {
    /// Returns the free text, in which a secret could stand.
    pub(super) fn texts_mut(&mut self) -> Vec<&mut String> {
        let steps = self.steps.iter_mut().flat_map(|step| std::iter::once(&mut step.step).chain(&mut step.evidence));
        steps.chain([&mut self.task]).chain(&mut self.concerns).chain(&mut self.notes).collect()
    }
}

/// What the checks carry from one iteration to the next.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// The last iteration that did not fail, or 0.
    pub accepted: u64,
    /// Where a change began that is still too large.
    pub oversized_since: Option<SnapshotId>,
    /// The number of the iteration under way, and the snapshot where it first began.
    begun: Option<(u64, SnapshotId)>,
}

impl History {
    /// Updates the state with the journal's next event.
    pub(super) fn apply(&mut self, event: &Event) {
        match event {
            Event::IterationStarted { iteration, before, .. }
                if self.begun.is_none_or(|(known, _)| known != *iteration) =>
            {
                self.begun = Some((*iteration, *before));
            }
            Event::GateFinished(Check { kind: CheckKind::Size, failure, .. }) => {
                let since = self.oversized_since.or(self.begun.map(|(_, before)| before));
                self.oversized_since = if failure.is_some() { since } else { None };
            }
            Event::IterationFinished(finished) if finished.row.result != Mark::Fail => {
                self.accepted = finished.row.iteration
            }
            _ => {}
        }
    }
}
