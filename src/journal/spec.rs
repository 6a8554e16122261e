//! What the journal records of a loop spec.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

/// An event that belongs to a run of a loop spec.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// The spec was checked before any work, with these findings.
    Preflight { errors: Vec<String>, warnings: Vec<String>, notes: Vec<String> },
    /// The report of `wgm validate-checks`, the hashes of what it read, and the evaluators that it does not cover.
    ChecksValidated { report: serde_json::Value, inputs: serde_json::Value, unmapped: Vec<String> },
    /// The success rule was assessed. The baseline's iteration is 0.
    Ruled { iteration: u64, satisfied: bool, reason: String },
    /// The run is ready for its first iteration. `checks` is a digest of the evaluators and the success rule.
    Sealed { seals: Vec<Seal>, checks: String },
    /// A strict guard has seen these change, so the run cannot end in `success`.
    Tampered { iteration: u64, guard: Guard, what: Vec<String> },
}

/// The guard that a seal belongs to. If several see tampering, the first in this order names the outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Guard {
    /// It guards the spec file itself.
    Spec,
    /// It guards the tests, and whatever defines a check.
    Evaluator,
    /// It guards the manifest and the fixtures that the evaluators were validated with.
    Validation,
}

impl fmt::Display for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// A record of one guarded file, folder, glob or part of a file, as the run found it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seal {
    pub guard: Guard,
    /// Whether a change counts as tampering. Otherwise it is only warned of.
    pub is_strict: bool,
    /// The path or glob, which is relative to the workspace or absolute.
    pub path: String,
    pub mark: Mark,
}

/// What a seal remembers, in order to detect a change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    /// A digest of the size and ctime of a file or of a folder's files, or of there being none.
    Stamp(String),
    /// The path is a glob, and nothing that matches it may come or go.
    Pattern,
    /// Digests of the pieces of one part of a file. All of them must still be found.
    Part { part: Part, pieces: BTreeSet<String> },
}

/// The part of a file that a seal covers, where the rest may change.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// A JSON pointer into a JSON or TOML file.
    Key(String),
    /// A section of an INI file.
    Section(String),
    /// The test functions and `#[cfg(test)]` module headers of a Rust source file.
    RustTests,
}

impl fmt::Display for Seal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.escape_debug();
        match &self.mark {
            Mark::Stamp(_) | Mark::Pattern => path.fmt(f),
            Mark::Part { part: Part::Key(key), .. } => {
                write!(f, "{} in {path}", key.trim_start_matches('/').replace('/', "."))
            }
            Mark::Part { part: Part::Section(name), .. } => write!(f, "[{name}] in {path}"),
            Mark::Part { part: Part::RustTests, .. } => write!(f, "the tests in {path}"),
        }
    }
}

impl Event {
    /// Returns the free text, in which a secret could stand.
    pub(super) fn texts_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Preflight { errors, warnings, notes } => errors.iter_mut().chain(warnings).chain(notes).collect(),
            Self::ChecksValidated { .. } | Self::Sealed { .. } => Vec::new(),
            Self::Tampered { what, .. } => what.iter_mut().collect(),
            Self::Ruled { reason, .. } => vec![reason],
        }
    }

    /// Describes the event for the terminal and the report's timeline, unless it is not worth showing.
    pub fn line(&self) -> Option<String> {
        match self {
            Self::Preflight { warnings, .. } => {
                let lines = Vec::from_iter(warnings.iter().map(|warning| format!("Preflight: {warning}")));
                if lines.is_empty() { None } else { Some(lines.join("\n")) }
            }
            Self::ChecksValidated { report, .. } => Some(format!("Check validation: {}", report["outcome"].as_str()?)),
            Self::Ruled { iteration, satisfied, reason } => {
                let when = if *iteration == 0 { "The baseline" } else { "The success rule" };
                Some(format!("{when} is {}: {reason}", if *satisfied { "green" } else { "red" }))
            }
            Self::Sealed { .. } | Self::Tampered { .. } => None,
        }
    }
}

/// The state that a resumed run rebuilds from a spec's events.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// The seals, and the digest of the evaluators and the success rule.
    pub sealed: Option<(Vec<Seal>, String)>,
    /// Each thing that a strict guard has seen change.
    pub tampered: BTreeSet<(Guard, String)>,
}

impl History {
    /// Updates the state with the journal's next event.
    pub(super) fn apply(&mut self, event: &Event) {
        match event {
            Event::Sealed { seals, checks } => self.sealed = Some((seals.clone(), checks.clone())),
            Event::Tampered { guard, what, .. } => self.tampered.extend(what.iter().map(|what| (*guard, what.clone()))),
            _ => {}
        }
    }
}
