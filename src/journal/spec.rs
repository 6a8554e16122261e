//! What the journal records of a loop spec.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Preflight {
        errors: Vec<String>,
        warnings: Vec<String>,
        notes: Vec<String>,
    },
    /// The report of `wgm validate-checks`, the hashes of what it read, and the evaluators that it does not cover.
    ChecksValidated {
        report: serde_json::Value,
        inputs: serde_json::Value,
        unmapped: Vec<String>,
    },
    /// Whether the success rule holds. The baseline's iteration is 0.
    Ruled {
        iteration: u64,
        satisfied: bool,
        reason: String,
    },
}

impl Event {
    pub(super) fn texts_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Preflight { errors, warnings, notes } => errors.iter_mut().chain(warnings).chain(notes).collect(),
            Self::ChecksValidated { .. } => Vec::new(),
            Self::Ruled { reason, .. } => vec![reason],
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
