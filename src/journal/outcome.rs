//! How a run ends.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Only `Success` means done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Success,
    Stopped,
    MaxIterations,
    MaxRuntime,
    Idle,
    BudgetExceeded,
    Stalled,
    Failed,
    Blocked,
    AuthFailed,
    PreflightFailed,
    BaselineVacuous,
    SpecTampered,
    EvaluatorTampered,
    Aborted,
    Error,
}

impl Outcome {
    /// Whether the run ended where it was told to, and not on a fault.
    pub fn is_orderly(self) -> bool {
        use Outcome::*;
        matches!(self, Success | Stopped | MaxIterations | MaxRuntime | Idle | BudgetExceeded)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    pub outcome: Outcome,
    pub reason: String,
    /// The next steps.
    pub hints: Vec<String>,
    pub exit_code: u8,
}

impl Ending {
    /// One that exits 1.
    pub fn fault(outcome: Outcome, reason: impl Into<String>) -> Self {
        Self { outcome, reason: reason.into(), hints: Vec::new(), exit_code: 1 }
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }
}

impl From<crate::error::Error> for Ending {
    fn from(error: crate::error::Error) -> Self {
        Self {
            outcome: Outcome::Error,
            reason: error.to_string(),
            hints: error.hints().to_vec(),
            exit_code: error.exit_code(),
        }
    }
}
