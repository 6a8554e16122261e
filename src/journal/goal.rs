//! What the journal records of an open-ended goal.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    ConversationReset { reason: String },
}

impl Event {
    pub(super) fn texts_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::ConversationReset { reason } => vec![reason],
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
