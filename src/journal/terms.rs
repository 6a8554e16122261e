//! What a run is about, and the terms on which it goes.

use std::fmt;
use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

use super::{Cost, Mode};
use crate::workspace::ProjectPath;

/// The kind of plan that drives a run: a Markdown task list, a feature graph, a loop spec or an open-ended goal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PlanKind {
    #[default]
    Markdown,
    Graph,
    Spec,
    Goal,
}

impl fmt::Display for PlanKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a run is about: its mode and its plan. A run resumes only one with the same subject.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subject {
    pub mode: Mode,
    #[serde(default)]
    pub kind: PlanKind,
    /// The plan's file. It is `None` when that lies outside the project.
    pub plan: Option<ProjectPath>,
    /// What a spec or a goal calls itself.
    pub name: Option<String>,
}

/// The limits and guards under which a run goes. Settings are read again when a run resumes, so these may change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    /// The project's folder, for display.
    pub project: String,
    pub sandboxed: bool,
    pub max_iterations: Option<NonZeroU64>,
    pub max_runtime_ms: Option<u64>,
    pub max_cost: Option<Cost>,
    /// Costs come from `--cost-cmd`, so they need not be dollars.
    pub own_cost_unit: bool,
    pub max_tokens: Option<NonZeroU64>,
    /// Each guard that is armed, in words.
    pub guards: Vec<String>,
    /// The holdout folders, which no view may show.
    pub holdouts: Vec<ProjectPath>,
}
