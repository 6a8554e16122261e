//! The keys of a gate.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::scalar::{Command, Glob, Span};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GateKeys {
    /// Shown in place of the command.
    pub name: Option<String>,
    /// A bash command.
    pub run: Command,
    /// How long it may take.
    pub timeout: Option<Span>,
    /// Where it runs. `host` needs approval.
    pub r#where: Option<Place>,
    /// `relative` lets it stay red, as long as no test fails, vanishes or is skipped that did not at the start.
    pub baseline: Option<Baseline>,
    /// The JUnit file that it writes, for a relative gate whose output wgm cannot read.
    pub junit: Option<Glob>,
}

impl GateKeys {
    /// Makes a gate that has only a command, as a scalar in the list does.
    pub fn new(run: Command) -> Self {
        Self { run, name: None, timeout: None, r#where: None, baseline: None, junit: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Baseline {
    Absolute,
    Relative,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Place {
    Sandbox,
    Host,
}
