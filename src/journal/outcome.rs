//! How a run ends.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{DiskFault, Error};

/// The way in which a run ended. Only `Success` means that the work is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Success,
    /// The user or the agent asked to stop, or nothing bears out the agent's claim to be done.
    Stopped,
    MaxIterations,
    MaxRuntime,
    /// Too much time passed with no change to the plan.
    Idle,
    BudgetExceeded,
    /// Too many iterations passed with no progress.
    Stalled,
    Failed,
    /// The agent needs a person, or a graph has features left and none can start.
    Blocked,
    AuthFailed,
    /// The plan is not ready, or a spec's checks cannot be relied on.
    PreflightFailed,
    /// A spec's success rule held before any work.
    BaselineVacuous,
    SpecTampered,
    EvaluatorTampered,
    /// A signal ended the run.
    Aborted,
    /// Something other than the work failed.
    Error,
}

impl Outcome {
    /// Returns whether the run ended where it was told to, and not on a fault.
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

/// A run's outcome, with its reason in words and the status that wgm exits with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    pub outcome: Outcome,
    pub reason: String,
    /// What the user can do next.
    pub hints: Vec<String>,
    pub exit_code: u8,
    /// The disk fault that ended the run, if one did. It is not stored, so an ending that is read back has none.
    #[serde(skip)]
    pub disk_fault: Option<DiskFault>,
}

impl Ending {
    /// Makes an ending with exit status 1 and no hints.
    pub fn fault(outcome: Outcome, reason: impl Into<String>) -> Self {
        Self { outcome, reason: reason.into(), hints: Vec::new(), exit_code: 1, disk_fault: None }
    }

    /// Adds a next step for the user.
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hints.push(hint.into());
        self
    }
}

impl From<Error> for Ending {
    fn from(error: Error) -> Self {
        Self {
            outcome: Outcome::Error,
            reason: error.to_string(),
            hints: error.hints().to_vec(),
            exit_code: error.exit_code(),
            disk_fault: error.disk_fault(),
        }
    }
}
