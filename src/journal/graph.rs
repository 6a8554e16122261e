//! What the journal records of a feature graph.

use std::collections::VecDeque;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Role, StepResult, Verification};
use crate::workspace::SnapshotId;

const RECENT: usize = 20;

/// An event that belongs to a run of a feature graph.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// The features were counted. This is recorded at the start, and whenever a count changes.
    Tally { verified: usize, passed: usize, blocked: usize, total: usize },
    /// An iteration was decided on. This is recorded before anything is written, so that a resumed run can carry it
    /// out.
    Decided(Box<Decision>),
    /// A feature went from one status to another, or kept its status for this reason.
    Transition { feature: String, from: String, to: String, reason: String },
    /// The replanner's operations were applied. Each is given in words.
    Replanned { operations: Vec<String>, summary: Option<String> },
    /// The replanner or the gardener begins its turn after this iteration.
    Tending {
        iteration: u64,
        #[serde(rename = "seat")]
        role: Role,
        before: SnapshotId,
    },
    /// What that turn has left in the project may stay.
    Tended,
}

/// The decision on an iteration: whether its work stays, and what becomes of its feature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub iteration: u64,
    pub feature: String,
    /// Whether the work stays.
    pub accepted: bool,
    pub from: Status,
    /// The feature's new state. It is `None` when the attempt does not count, as when the run was stopped.
    pub to: Option<FeatureState>,
    /// One line: the agent's summary, or the fault.
    pub reason: String,
}

/// The fields of a feature that a run changes, as features.json has them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FeatureState {
    pub status: Status,
    pub attempts: u64,
    pub blocked_reason: Option<String>,
    pub verification: Option<Proof>,
}

/// The status of a feature, as features.json spells it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Pending,
    /// Only a person sets it, to keep a feature for themselves.
    InProgress,
    Blocked,
    /// The gates accepted it, with no verifier.
    Passed,
    /// The verifier accepted it, or it was migrated as passing.
    Verified,
}

/// The record in features.json of when and how a feature was accepted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Proof {
    pub verdict: String,
    /// The time of the verdict. wgm writes it in UTC, to the second.
    pub at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verifier: Option<Verifier>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub step_results: Vec<StepResult>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub concerns: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notes: Option<String>,
    /// It was taken on trust from a feature_list.json.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub migrated: bool,
}

/// The agent CLI and the model that verified a feature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verifier {
    pub adapter: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
}

impl Status {
    /// Returns whether the feature needs no more work: it is passed or verified.
    pub fn is_done(self) -> bool {
        matches!(self, Self::Passed | Self::Verified)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Proof {
    /// Makes the record of a pass that names no verifier.
    pub fn passed(at: Timestamp) -> Self {
        Self { verdict: "pass".to_owned(), at: at.strftime("%FT%TZ").to_string(), ..Self::default() }
    }

    /// Makes the record of a verification, which must be a pass.
    pub fn of(verification: Verification, at: Timestamp) -> Self {
        let Verification { steps, concerns, notes, adapter, model, .. } = verification;
        Self { verifier: Some(Verifier { adapter, model }), step_results: steps, concerns, notes, ..Self::passed(at) }
    }

    fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let steps =
            self.step_results.iter_mut().flat_map(|step| std::iter::once(&mut step.step).chain(&mut step.evidence));
        steps.chain(&mut self.concerns).chain(&mut self.notes)
    }
}

impl Event {
    /// Returns the free text, in which a secret could stand.
    pub(super) fn texts_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Tally { .. } | Self::Tending { .. } | Self::Tended => Vec::new(),
            Self::Decided(decision) => {
                let state = decision.to.iter_mut().flat_map(|FeatureState { blocked_reason, verification, .. }| {
                    verification.iter_mut().flat_map(Proof::texts_mut).chain(blocked_reason)
                });
                state.chain([&mut decision.reason]).collect()
            }
            Self::Transition { reason, .. } => vec![reason],
            Self::Replanned { operations, summary } => operations.iter_mut().chain(summary).collect(),
        }
    }

    /// Describes the event for the terminal and the report's timeline, unless it is not worth showing.
    pub fn line(&self) -> Option<String> {
        match self {
            Self::Tally { verified, passed, blocked, total } => {
                let others = [(passed, "passed"), (blocked, "blocked")].into_iter().filter(|(count, _)| **count > 0);
                let others: String = others.map(|(count, what)| format!(", {count} {what}")).collect();
                Some(format!("Features: {verified} of {total} verified{others}"))
            }
            Self::Transition { feature, from, to, reason } if from == to => {
                Some(format!("{feature} stays {to}: {reason}"))
            }
            Self::Transition { feature, to, reason, .. } => Some(format!("{feature} is {to}: {reason}")),
            Self::Replanned { operations, .. } if operations.is_empty() => Some("The replanner changed nothing".into()),
            Self::Replanned { operations, .. } => Some(format!("The replanner {}", operations.join("; "))),
            Self::Tending { role, .. } => Some(format!("It is the {role}'s turn")),
            Self::Decided(_) | Self::Tended => None,
        }
    }
}

/// The state that a resumed run rebuilds from a graph's events.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// The latest decision on an iteration.
    pub decision: Option<Decision>,
    /// The last iteration whose work was accepted.
    pub progressed: u64,
    /// The latest turn of the replanner or the gardener: the iteration that it followed, and whose it was.
    pub tending: Option<(u64, Role)>,
    /// The project before that turn, until its work has been judged.
    pub untended: Option<SnapshotId>,
    /// The latest transitions and replans, in words and oldest first.
    pub recent: VecDeque<String>,
}

impl History {
    /// Updates the state with the journal's next event.
    pub(super) fn apply(&mut self, event: &Event) {
        match event {
            Event::Decided(decision) => {
                if decision.accepted {
                    self.progressed = decision.iteration;
                }
                self.decision = Some(Decision::clone(decision));
            }
            Event::Transition { .. } | Event::Replanned { .. } => {
                if let Some(line) = event.line() {
                    self.recent.push_back(line);
                }
                self.recent.drain(..self.recent.len().saturating_sub(RECENT));
            }
            Event::Tending { iteration, role, before } => {
                self.tending = Some((*iteration, *role));
                self.untended = Some(*before);
            }
            Event::Tended => self.untended = None,
            Event::Tally { .. } => {}
        }
    }
}
