//! What the journal records of an open-ended goal.

use serde::{Deserialize, Serialize};

/// An event that belongs to a run towards an open-ended goal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// The goal was opened, which is recorded once for a run. The goal's iterations are counted over all its runs, and
    /// the earlier ones had this many.
    Opened {
        earlier_iterations: u64,
    },
    PhaseStarted {
        phase: Phase,
    },
    /// The execute phase has ended, and `subject` is for the iteration's commit.
    Executed {
        subject: String,
    },
    /// The agent's conversation starts anew. This is also recorded for an agent with `resume`, whatever the plan.
    ConversationReset {
        reason: String,
    },
}

/// A turn in an iteration of a goal. The agent plans, if the goal has a plan phase, and then executes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Plan,
    Execute,
}

impl Phase {
    /// Returns the phase's name as it is shown and stored.
    pub fn name(self) -> &'static str {
        match self {
            Self::Plan => "plan",
            Self::Execute => "execute",
        }
    }
}

impl Event {
    /// Returns the free text, in which a secret could stand.
    pub(super) fn texts_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Executed { subject: text } | Self::ConversationReset { reason: text } => vec![text],
            Self::Opened { .. } | Self::PhaseStarted { .. } => Vec::new(),
        }
    }

    /// Describes the event for the terminal and the report's timeline, unless it is not worth showing.
    pub fn line(&self) -> Option<String> {
        match self {
            Self::PhaseStarted { phase } => Some(format!("Phase: {}", phase.name())),
            Self::ConversationReset { reason } => Some(format!("The conversation starts anew: {reason}")),
            Self::Opened { .. } | Self::Executed { .. } => None,
        }
    }
}

/// The state that a resumed run rebuilds from a goal's events.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// How many iterations the goal's earlier runs had. It is `None` until the goal has been opened.
    pub earlier_iterations: Option<u64>,
    /// The latest commit subject.
    pub subject: String,
}

impl History {
    /// Updates the state with the journal's next event.
    pub(super) fn apply(&mut self, event: &Event) {
        match event {
            Event::Opened { earlier_iterations } => self.earlier_iterations = Some(*earlier_iterations),
            Event::Executed { subject } => self.subject.clone_from(subject),
            Event::PhaseStarted { .. } | Event::ConversationReset { .. } => {}
        }
    }
}
