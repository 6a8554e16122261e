//! What the host's checks found.

use serde::{Deserialize, Serialize};

use super::{Event, Mark};
use crate::workspace::SnapshotId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckKind {
    #[default]
    Gate,
    /// The bound on an iteration's changes.
    Size,
    /// A spec's two kinds of evaluator.
    Command,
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
    /// Completes a sentence such as "The gate …". `None` when it passed.
    pub failure: Option<String>,
    pub duration_ms: u64,
    /// It ran before any agent did.
    pub baseline: bool,
    /// It gave no answer, as when it timed out or its output could not be read.
    pub broken: bool,
    pub score: Option<f64>,
    /// For a relative gate, how many tests fail, and the first of those that did not at the baseline.
    pub failing: Option<usize>,
    pub new_failures: Vec<String>,
    /// The head and tail of what a failing check printed.
    pub output: String,
}

impl Check {
    pub(super) fn texts_mut(&mut self) -> Vec<&mut String> {
        [&mut self.name, &mut self.output].into_iter().chain(&mut self.failure).chain(&mut self.new_failures).collect()
    }
}

/// A test that a gate ran at the start of the run, and no longer did at a claim.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DroppedTest {
    pub gate: String,
    pub name: String,
    /// In the agent's words.
    pub reason: String,
}

impl DroppedTest {
    pub(super) fn texts_mut(&mut self) -> [&mut String; 3] {
        [&mut self.gate, &mut self.name, &mut self.reason]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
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
    pub adapter: String,
    pub model: Option<String>,
    pub duration_ms: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepResult {
    pub step: String,
    pub ok: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<String>,
}

impl Verification {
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
    /// Of the iteration under way, and where it first began.
    begun: Option<(u64, SnapshotId)>,
}

impl History {
    pub(super) fn apply(&mut self, event: &Event) {
        match event {
            Event::IterationStarted { iteration, before, .. }
                if self.begun.is_none_or(|(known, _)| known != *iteration) =>
            {
                self.begun = Some((*iteration, *before));
            }
            Event::GateFinished(Check { kind: CheckKind::Size, failure, .. }) => {
                let since = self.oversized_since.or(self.begun.map(|(_, before)| before));
                self.oversized_since = since.filter(|_| failure.is_some());
            }
            Event::IterationFinished(finished) if finished.row.result != Mark::Fail => {
                self.accepted = finished.row.iteration
            }
            _ => {}
        }
    }
}
