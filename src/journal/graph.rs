//! What the journal records of a feature graph.

use std::collections::VecDeque;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Role, StepResult, Verification};
use crate::workspace::SnapshotId;

const RECENT: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// At the start, and whenever a count changes.
    Tally {
        verified: usize,
        passed: usize,
        blocked: usize,
        total: usize,
    },
    /// Before anything is written, so that a resumed run can carry it out.
    Decided(Box<Decision>),
    Transition {
        feature: String,
        from: String,
        to: String,
        reason: String,
    },
    Replanned {
        operations: Vec<String>,
        summary: Option<String>,
    },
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

/// What becomes of an iteration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub iteration: u64,
    pub feature: String,
    /// Whether the work stays.
    pub accepted: bool,
    pub from: Status,
    /// `None` when the attempt does not count, as when the run was stopped.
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Pending,
    /// Only a person sets it, to keep a feature for themselves.
    InProgress,
    Blocked,
    /// By the gates, with no verifier.
    Passed,
    Verified,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Proof {
    pub verdict: String,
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verifier {
    pub adapter: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
}

impl Status {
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
    pub fn passed(at: Timestamp) -> Self {
        Self { verdict: "pass".to_owned(), at: at.strftime("%FT%TZ").to_string(), ..Self::default() }
    }

    /// `verification` is a pass.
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

    /// For the terminal, and for the report's timeline.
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

/// What a resumed run needs of those events.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub decision: Option<Decision>,
    /// The last iteration whose work was accepted.
    pub progressed: u64,
    /// The latest turn between iterations.
    pub tending: Option<(u64, Role)>,
    /// The project before that turn, until its work has been judged.
    pub untended: Option<SnapshotId>,
    /// The latest transitions and replans, in words and oldest first.
    pub recent: VecDeque<String>,
}

impl History {
    pub(super) fn apply(&mut self, event: &Event) {
        match event {
            Event::Decided(decision) => {
                self.progressed = if decision.accepted { decision.iteration } else { self.progressed };
                self.decision = Some(Decision::clone(decision));
            }
            Event::Transition { .. } | Event::Replanned { .. } => {
                self.recent.extend(event.line());
                self.recent.drain(..self.recent.len().saturating_sub(RECENT));
            }
            Event::Tending { iteration, role, before } => {
                (self.tending, self.untended) = (Some((*iteration, *role)), Some(*before));
            }
            Event::Tended => self.untended = None,
            Event::Tally { .. } => {}
        }
    }
}
