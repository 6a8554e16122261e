//! One entry of features.json.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::json::{Object, indented};
use crate::error::{Context, Result};
use crate::journal::graph::{FeatureState, Proof, Status};
use crate::text::clip;

/// How deep a feature is indented: inside the top object and its list.
const DEPTH: usize = 2;
/// Every fault of a feature repeats its id.
const MAX_LABEL: usize = 100;
const STATUSES: [(&str, Status); 5] = [
    ("pending", Status::Pending),
    ("in_progress", Status::InProgress),
    ("blocked", Status::Blocked),
    ("passed", Status::Passed),
    ("verified", Status::Verified),
];

/// One unit of work in a feature graph.
#[derive(Clone, Debug, PartialEq)]
pub struct Feature {
    pub id: String,
    pub category: String,
    /// Of the features that can start, the one with the lowest number goes first.
    pub priority: i64,
    pub description: String,
    pub steps: Vec<String>,
    /// The ids of the features that must be done before this one can start.
    pub depends_on: Vec<String>,
    pub state: FeatureState,
    /// The feature's JSON as the file has it, with the keys that wgm does not know. Writing a graph only joins these.
    pub(super) text: String,
}

impl Feature {
    /// Reads one entry of the list. A bad field is noted as a fault and gets its default, so that the rest can still be
    /// checked.
    pub(super) fn read(entry: &mut Object) -> Self {
        let id = entry.text("id");
        if let Some(id) = &id {
            entry.label = format!("feature {:?}: ", clip(id, MAX_LABEL));
        }
        entry.require(&["id", "description", "priority"]);
        let is_misspelt = |key: &&String| key.to_lowercase().replace(['_', '-', ' '], "") == "dependson";
        let has_depends_on = entry.raw("depends_on").is_some() || entry.fields.contains_key("depends_on");
        if !has_depends_on && let Some(key) = entry.fields.keys().find(is_misspelt) {
            entry.fault(key, "would be ignored; write depends_on");
        }
        let record = "an object with the texts `verdict` and `at`";
        Self {
            id: id.unwrap_or_default(),
            category: entry.get("category", "text").unwrap_or_else(|| "feature".to_owned()),
            priority: entry.integer("priority", "an integer", i64::MIN).unwrap_or_default(),
            description: entry.text("description").unwrap_or_default(),
            steps: entry.get("steps", "a list of texts").unwrap_or_default(),
            depends_on: entry.get("depends_on", "a list of ids, each in quotes").unwrap_or_default(),
            state: FeatureState {
                status: entry.word("status", &STATUSES).unwrap_or_default(),
                attempts: entry.integer("attempts", "an integer from 0", 0).unwrap_or_default(),
                blocked_reason: entry.get("blocked_reason", "text"),
                verification: entry.get::<Proof>("verification", record),
            },
            text: indented(entry.raw.get(), DEPTH),
        }
    }

    /// Returns whether the feature is passed or verified.
    pub fn is_done(&self) -> bool {
        self.state.status.is_done()
    }

    /// Returns whether both have the same description, steps and status, so that work on one is work on the other.
    pub fn asks_the_same(&self, other: &Self) -> bool {
        (&self.description, &self.steps, self.state.status) == (&other.description, &other.steps, other.state.status)
    }

    /// Sets the feature's state, and writes it into its JSON text too.
    pub(super) fn set_state(&mut self, state: FeatureState) -> Result<()> {
        let FeatureState { status, attempts, blocked_reason, verification } = &state;
        self.write("status", status)?;
        self.write("attempts", attempts)?;
        if *blocked_reason != self.state.blocked_reason {
            self.write("blocked_reason", blocked_reason)?;
        }
        if *verification != self.state.verification {
            self.write("verification", verification)?;
        }
        self.state = state;
        Ok(())
    }

    /// Sets one key in the feature's JSON text. The parsed fields are left as they are.
    pub(super) fn write(&mut self, key: &str, value: &impl Serialize) -> Result<()> {
        let edited = || {
            let mut fields: IndexMap<String, Box<RawValue>> = serde_json::from_str(&self.text)?;
            fields.insert(key.to_owned(), to_raw_value(value)?);
            serde_json::to_string(&fields)
        };
        self.text = indented(&edited().context(|| format!("cannot set {key} of feature {:?}", self.id))?, DEPTH);
        Ok(())
    }
}
