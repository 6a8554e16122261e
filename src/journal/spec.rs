//! What the journal records of a loop spec.

use std::collections::BTreeSet;
use std::fmt;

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
    /// The run is ready for its first iteration. `checks` is a digest of the evaluators and the success rule.
    Sealed {
        seals: Vec<Seal>,
        checks: String,
    },
    /// A strict guard has seen these change, so the run cannot end in `success`.
    Tampered {
        iteration: u64,
        guard: Guard,
        what: Vec<String>,
    },
}

/// In the order in which they name the outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Guard {
    Spec,
    Evaluator,
    /// On the manifest and the fixtures that the evaluators were validated with.
    Validation,
}

impl fmt::Display for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One guarded thing, as the run found it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seal {
    pub guard: Guard,
    /// Otherwise a change is only warned of.
    pub is_strict: bool,
    /// Relative to the workspace, or absolute.
    pub path: String,
    pub mark: Mark,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    /// Of a file, of a folder's files, or of there being none.
    Stamp(String),
    /// The path is a glob, and nothing that matches it may come or go.
    Pattern,
    Part {
        part: Part,
        pieces: BTreeSet<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// A JSON pointer into a JSON or TOML file.
    Key(String),
    /// Of an INI file.
    Section(String),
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
    pub(super) fn texts_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Preflight { errors, warnings, notes } => errors.iter_mut().chain(warnings).chain(notes).collect(),
            Self::ChecksValidated { .. } | Self::Sealed { .. } => Vec::new(),
            Self::Tampered { what, .. } => what.iter_mut().collect(),
            Self::Ruled { reason, .. } => vec![reason],
        }
    }

    /// For the terminal, and for the report's timeline.
    pub fn line(&self) -> Option<String> {
        match self {
            Self::Preflight { warnings, .. } => {
                let lines = Vec::from_iter(warnings.iter().map(|warning| format!("Preflight: {warning}")));
                Some(lines.join("\n")).filter(|text| !text.is_empty())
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

/// What a resumed run needs of those events.
#[derive(Clone, Debug, Default)]
pub struct History {
    pub sealed: Option<(Vec<Seal>, String)>,
    pub tampered: BTreeSet<(Guard, String)>,
}

impl History {
    pub(super) fn apply(&mut self, event: &Event) {
        match event {
            Event::Sealed { seals, checks } => self.sealed = Some((seals.clone(), checks.clone())),
            Event::Tampered { guard, what, .. } => self.tampered.extend(what.iter().map(|what| (*guard, what.clone()))),
            _ => {}
        }
    }
}
