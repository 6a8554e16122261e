//! What `wgm doctor` has found so far.

use serde::Serialize;

use crate::error::Result;

/// Says how serious a finding is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    /// A run works, but there is something to know.
    Note,
    Fault,
}

/// Holds the result of one check.
#[derive(Serialize)]
pub struct Finding {
    /// This names what was checked, such as `engine` or `config`.
    pub subject: &'static str,
    pub health: Health,
    pub detail: String,
    /// These are the steps that the user can take.
    pub fixes: Vec<String>,
}

/// Collects findings in the order in which they are made.
#[derive(Default)]
pub(super) struct Findings(pub Vec<Finding>);

impl Findings {
    /// Adds a finding with the steps that would fix it.
    pub fn add(&mut self, subject: &'static str, health: Health, detail: impl Into<String>, fixes: &[impl ToString]) {
        self.0.push(Finding {
            subject,
            health,
            detail: detail.into(),
            fixes: fixes.iter().map(ToString::to_string).collect(),
        });
    }

    /// Adds a finding that calls for no step.
    pub fn state(&mut self, subject: &'static str, health: Health, detail: impl Into<String>) {
        self.add(subject, health, detail, &[""; 0]);
    }

    /// Adds `result` as a finding, and returns its value. An error becomes a fault, with its hints as the fixes.
    pub fn check<T>(
        &mut self,
        subject: &'static str,
        result: Result<T>,
        describe: impl FnOnce(&T) -> String,
    ) -> Option<T> {
        match &result {
            Ok(value) => self.state(subject, Health::Ok, describe(value)),
            Err(error) => self.add(subject, Health::Fault, error.to_string(), error.hints()),
        }
        result.ok()
    }
}
