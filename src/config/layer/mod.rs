//! What one source says, before defaults: the shape of `wgm.yml`. The doc comments on fields are the
//! JSON Schema's descriptions.

mod agent;
mod gate;
mod limits;
mod sandbox;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use agent::{Agent, AgentKeys, RoleKeys};
pub use gate::{Baseline, GateKeys, Place};
pub use limits::{LimitKeys, PriceKeys};
pub use sandbox::{SandboxKeys, ServiceKeys};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

use super::scalar::{Command, Count, Glob, Model, Percent, Switch};
use super::{Location, Notification, Otlp, PlanConfig, Short};
use crate::workspace::ProjectPath;

/// Settings for wgm, in a project's wgm.yml or the user's config.yml. Every key is optional.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "wgm.yml", !default)]
pub(super) struct Layer {
    /// An adapter's name, a bash command, {uses: NAME, model: M} or {command: TEXT}. By default, the first one found.
    #[schemars(with = "Option<Short<AgentKeys>>")]
    pub agent: Option<Agent>,
    /// The main agent's model.
    pub model: Option<Model>,
    /// Agents for particular jobs. Each defaults to `agent`.
    #[schemars(with = "Option<RoleKeys>")]
    #[serde(deserialize_with = "or_empty")]
    pub roles: RoleKeys,
    /// Commands that must exit 0 after each iteration, in order.
    #[schemars(with = "Option<Vec<Short<GateKeys>>>")]
    #[serde(rename = "gates", deserialize_with = "present")]
    pub written_gates: Option<Spanned<WrittenGates>>,
    /// Holds `written_gates`, once each scalar has been given its text as written.
    #[serde(skip)]
    pub gates: Option<Vec<GateKeys>>,
    /// Have a second, read-only agent check finished work. Naming `roles.verifier` turns it on. Left unset, it
    /// checks only the tasks that nothing else does, once the work is claimed done.
    pub verify: Option<Switch>,
    /// Globs of paths that the agent may not change.
    #[schemars(with = "Option<Vec<Glob>>")]
    #[serde(deserialize_with = "or_empty")]
    pub protect: Vec<Glob>,
    /// The plan's path in the project [default: IMPLEMENTATION_PLAN.md, in .wgm/ or else the root]
    pub plan: Option<PathBuf>,
    /// Commit each iteration.
    pub commit: Option<Switch>,
    /// Commit every Nth iteration. 0 is off.
    pub checkpoint_interval: Option<Count>,
    /// The ledger's path, or `off` [default: .wgm/metrics.tsv]
    pub metrics: Option<PathBuf>,
    /// A host command that is told of start, retry, error and complete events.
    pub notify: Option<Command>,
    /// Where to announce milestones and the end of a run.
    #[schemars(with = "Option<Vec<Notification>>")]
    #[serde(deserialize_with = "or_empty")]
    pub notifications: Vec<Notification>,
    /// A host command that prints each iteration's cost.
    pub cost_cmd: Option<Command>,
    /// Exit 0 only when the outcome is `success`.
    pub require_done: Option<Switch>,
    /// The folder of holdout scenarios [default: scenarios/, else .wgm/scenarios/]
    pub scenarios: Option<PathBuf>,
    /// The score that the holdout scenarios must reach [default: 95]
    pub threshold: Option<Percent>,
    /// Admit a tier of scenarios only once the lower tiers pass.
    pub stratified: Option<Switch>,
    /// When to retry, escalate and stop. Durations are seconds, or like 10m and 8h. 0 turns a limit off.
    #[schemars(with = "Option<LimitKeys>")]
    #[serde(deserialize_with = "or_empty")]
    pub limits: LimitKeys,
    /// By model, dollars for a million tokens.
    #[schemars(with = "Option<BTreeMap<String, PriceKeys>>")]
    #[serde(deserialize_with = "or_empty")]
    pub prices: BTreeMap<String, PriceKeys>,
    /// By variable, a host command that prints that key. In the user's config only.
    #[schemars(with = "Option<BTreeMap<String, Command>>")]
    #[serde(deserialize_with = "or_empty")]
    pub key_command: BTreeMap<String, Spanned<Command>>,
    /// By name, companions that the sandbox reaches on loopback.
    #[schemars(with = "Option<BTreeMap<String, ServiceKeys>>")]
    #[serde(deserialize_with = "or_empty")]
    pub services: BTreeMap<String, Spanned<ServiceKeys>>,
    /// The container that the agent and the gates run in.
    #[schemars(with = "Option<SandboxKeys>")]
    #[serde(deserialize_with = "or_empty")]
    pub sandbox: SandboxKeys,
    /// Holds the plan of a graph, a spec or a goal. This field and those below come only from such files.
    #[serde(skip)]
    pub plan_config: Option<(Location, PlanConfig)>,
    /// Holds what that kind of plan takes where no source says anything.
    #[serde(skip)]
    pub defaults: Option<Box<Layer>>,
    /// Lists more files that the plan takes settings from, which the agent may not change.
    #[serde(skip)]
    pub config_files: Vec<ProjectPath>,
    /// Lists the files to which a spec's observers write events.
    #[serde(skip)]
    pub traces: Vec<Location>,
    /// Lists a spec's OpenTelemetry exports.
    #[serde(skip)]
    pub otlp: Vec<Otlp>,
}

type WrittenGates = Option<Vec<Spanned<Short<GateKeys>>>>;

/// A key whose entries are all commented out is null to YAML.
fn or_empty<'de, T: Deserialize<'de> + Default, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// A key that is left empty, as by an unset variable in a template, must not read as no gates or no ceiling.
fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}
