//! What the journal records of a feature graph.

use serde::{Deserialize, Serialize};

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
}

impl Event {
    pub(super) fn texts_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Tally { .. } => Vec::new(),
            Self::Transition { reason, .. } => vec![reason],
            Self::Replanned { operations, summary } => operations.iter_mut().chain(summary).collect(),
        }
    }

    /// For the terminal, and for the report's timeline.
    pub fn line(&self) -> Option<String> {
        None
    }
}

/// What a resumed run needs of those events.
#[derive(Clone, Debug, Default)]
pub struct History {}

impl History {
    pub(super) fn apply(&mut self, _: &Event) {}
}
