//! What `wgm doctor` has found so far.

use serde::Serialize;

use crate::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    /// A run works, but there is something to know.
    Note,
    Fault,
}

#[derive(Serialize)]
pub struct Finding {
    pub subject: &'static str,
    pub health: Health,
    pub detail: String,
    pub fixes: Vec<String>,
}

#[derive(Default)]
pub(super) struct Findings(pub Vec<Finding>);

impl Findings {
    pub fn add(&mut self, subject: &'static str, health: Health, detail: impl Into<String>, fixes: &[impl ToString]) {
        self.0.push(Finding {
            subject,
            health,
            detail: detail.into(),
            fixes: fixes.iter().map(ToString::to_string).collect(),
        });
    }

    /// One that calls for no step.
    pub fn state(&mut self, subject: &'static str, health: Health, detail: impl Into<String>) {
        self.add(subject, health, detail, &[""; 0]);
    }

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
