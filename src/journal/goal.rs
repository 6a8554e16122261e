//! What the journal records of an open-ended goal.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// Once for a run. The goal's iterations are counted over all its runs, and the earlier ones had this many.
    Opened {
        earlier_iterations: u64,
    },
    PhaseStarted {
        phase: Phase,
    },
    /// For the iteration's commit.
    Executed {
        subject: String,
    },
    /// Also of an agent with `resume`, whatever the plan.
    ConversationReset {
        reason: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Plan,
    Execute,
}

impl Phase {
    pub fn name(self) -> &'static str {
        match self {
            Self::Plan => "plan",
            Self::Execute => "execute",
        }
    }
}

impl Event {
    pub(super) fn texts_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Executed { subject: text } | Self::ConversationReset { reason: text } => vec![text],
            Self::Opened { .. } | Self::PhaseStarted { .. } => Vec::new(),
        }
    }

    /// For the terminal, and for the report's timeline.
    pub fn line(&self) -> Option<String> {
        match self {
            Self::PhaseStarted { phase } => Some(format!("Phase: {}", phase.name())),
            Self::ConversationReset { reason } => Some(format!("The conversation starts anew: {reason}")),
            Self::Opened { .. } | Self::Executed { .. } => None,
        }
    }
}

/// What a resumed run needs of those events.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub earlier_iterations: Option<u64>,
    /// The latest.
    pub subject: String,
}

impl History {
    pub(super) fn apply(&mut self, event: &Event) {
        match event {
            Event::Opened { earlier_iterations } => self.earlier_iterations = Some(*earlier_iterations),
            Event::Executed { subject } => self.subject.clone_from(subject),
            Event::PhaseStarted { .. } | Event::ConversationReset { .. } => {}
        }
    }
}
