//! What one source says, before defaults: the shape of `wgm.yml`. The doc comments on fields are the
//! JSON Schema's descriptions, and those of [`LimitKeys`] are also the flags' help.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

use super::scalar::{
    Allowed, Bytes, Command, Count, Cpus, Glob, Image, Model, Money, Name, Package, Percent, Span, Switch, Variable,
};
use super::yaml::Short;
use super::{Feed, Lifetime, Location, Notification, Otlp, Toolchain};
use crate::agent::{AgentSpec, Mock, MockStep};
use crate::engine::Preference;
use crate::sandbox::egress::Network;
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
    /// `written_gates`, once each scalar has been given its text as written.
    #[serde(skip)]
    pub gates: Option<Vec<GateKeys>>,
    /// Have a second, read-only agent check finished work. Naming `roles.verifier` turns it on.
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
    /// The plan of a graph, a spec or a goal. This and the rest come only from those files.
    #[serde(skip)]
    pub feed: Option<(Location, Feed)>,
    /// What that kind of plan takes where no source says anything.
    #[serde(skip)]
    pub defaults: Option<Box<Layer>>,
    #[serde(skip)]
    pub config_files: Vec<ProjectPath>,
    #[serde(skip)]
    pub traces: Vec<Location>,
    #[serde(skip)]
    pub otlp: Vec<Otlp>,
}

type WrittenGates = Option<Vec<Spanned<Short<GateKeys>>>>;

/// A key whose entries are all commented out is null to YAML.
fn or_empty<'de, T: Deserialize<'de> + Default, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// `gates:` with nothing under it is an empty list, which is refused, and not a missing key.
fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Short<AgentKeys>")]
pub(super) struct Agent(pub AgentSpec);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AgentKeys {
    /// An adapter's name.
    uses: Option<Name>,
    /// The adapter's model.
    model: Option<Model>,
    /// A bash command that takes the prompt as its last argument.
    command: Option<Command>,
    /// For `uses: mock`, what each iteration does. The last step repeats.
    steps: Option<Vec<MockStep>>,
    /// For `uses: mock`, the answer of a step that has no `summary`.
    #[serde(rename = "defaultSummary", alias = "default_summary")]
    default_summary: Option<String>,
}

impl TryFrom<Short<AgentKeys>> for Agent {
    type Error = String;

    fn try_from(written: Short<AgentKeys>) -> Result<Self, String> {
        Ok(Self(match written {
            Short::Text(text) | Short::Typed(text) => AgentSpec::Text(text.parse::<Command>()?.0),
            Short::Full(AgentKeys { uses: Some(name), command: None, steps, default_summary, .. })
                if Mock::is_named(&name.0) =>
            {
                AgentSpec::Mock(
                    Mock::new(steps.unwrap_or_default(), default_summary).map_err(|error| error.to_string())?,
                )
            }
            Short::Full(keys) if keys.steps.is_some() || keys.default_summary.is_some() => {
                return Err("`steps` and `defaultSummary` are only for `uses: mock`".into());
            }
            Short::Full(AgentKeys { uses: Some(name), model, command: None, .. }) => {
                AgentSpec::adapter(name.0, model.map(|model| model.0))
            }
            Short::Full(AgentKeys { uses: None, model: None, command: Some(command), .. }) => {
                AgentSpec::Text(command.0)
            }
            Short::Full(_) => return Err("an agent has either `uses`, with an optional `model`, or `command`".into()),
        }))
    }
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct RoleKeys {
    /// A cheap agent that works until progress stops.
    #[schemars(with = "Option<Short<AgentKeys>>")]
    pub frugal: Option<Agent>,
    /// The agent that writes the plan.
    #[schemars(with = "Option<Short<AgentKeys>>")]
    pub planner: Option<Agent>,
    /// The agent that scores the prose steps of scenarios.
    #[schemars(with = "Option<Short<AgentKeys>>")]
    pub judge: Option<Agent>,
    /// The read-only agent that checks finished work.
    #[schemars(with = "Option<Short<AgentKeys>>")]
    pub verifier: Option<Agent>,
    /// The read-only agent that reorders a feature graph.
    #[schemars(with = "Option<Short<AgentKeys>>")]
    pub replanner: Option<Agent>,
    /// The agent that tidies the code of a feature graph.
    #[schemars(with = "Option<Short<AgentKeys>>")]
    pub gardener: Option<Agent>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GateKeys {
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
    pub fn new(run: Command) -> Self {
        Self { run, name: None, timeout: None, r#where: None, baseline: None, junit: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Baseline {
    Absolute,
    Relative,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Place {
    Sandbox,
    Host,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, clap::Args)]
#[serde(deny_unknown_fields)]
#[command(next_help_heading = "Limits (0 turns one off)")]
pub struct LimitKeys {
    /// End a build after this many iterations; `N` on the command line beats it
    #[arg(skip)]
    #[serde(default, deserialize_with = "given")]
    pub max_iterations: Option<Count>,
    /// End the run after this long, even in the middle of a turn
    #[arg(long = "max-runtime-seconds", value_name = "N", value_parser = Span::seconds)]
    #[serde(default, deserialize_with = "given")]
    pub max_runtime: Option<Span>,
    /// End the run when the plan has made no progress for this long
    #[arg(long, value_name = "SECONDS", value_parser = Span::seconds)]
    pub idle_timeout: Option<Span>,
    /// End an attempt of the agent after this long
    #[arg(long = "agent-timeout-seconds", value_name = "N", value_parser = Span::seconds)]
    pub agent_timeout: Option<Span>,
    /// End an agent that has printed nothing for this long [default: 30m]
    #[arg(skip)]
    pub agent_silence: Option<Span>,
    /// Wait this long for a container engine that has gone away [default: 10m]
    #[arg(skip)]
    pub engine_wait: Option<Span>,
    /// Stall after this many successful iterations that leave the plan unchanged [default: 3]
    #[arg(long, value_name = "N")]
    pub max_no_progress_iterations: Option<Count>,
    /// End the run after this many failed iterations in a row [default: 3]
    #[arg(long, value_name = "N")]
    pub max_consecutive_failures: Option<Count>,
    /// End the run once it has cost this much, in dollars or the unit of the cost command
    #[arg(long, value_name = "N", value_parser = max_cost)]
    #[serde(default, deserialize_with = "given")]
    pub max_cost: Option<Money>,
    /// End the run once it has used this many tokens
    #[arg(long, value_name = "N")]
    #[serde(default, deserialize_with = "given")]
    pub max_tokens: Option<Count>,
    /// Fail an iteration that changes more files than this
    #[arg(long, value_name = "N")]
    pub max_changed_files: Option<Count>,
    /// Fail an iteration that adds and removes more lines than this
    #[arg(long, value_name = "N")]
    pub max_changed_lines: Option<Count>,
    /// Try a failed agent again this many times in one iteration [default: 2]
    #[arg(long, value_name = "N")]
    pub max_retries: Option<Count>,
    /// The longest wait before the first retry; it doubles for each further one [default: 5]
    #[arg(long, value_name = "SECONDS", value_parser = Span::seconds)]
    pub retry_base_delay: Option<Span>,
    /// The longest wait before any retry [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = Span::seconds)]
    pub retry_max_delay: Option<Span>,
    /// Iterations without progress before the main agent takes over from the frugal one [default: 2]
    #[arg(long, value_name = "N")]
    pub escalate_after: Option<Count>,
    /// Iterations with progress before the frugal agent returns [default: 5]
    #[arg(long, value_name = "N")]
    pub downgrade_after: Option<Count>,
}

/// A ceiling that is named and left empty, as by an unset variable in a template, must not read as no ceiling.
fn given<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

fn max_cost(text: &str) -> Result<Money, String> {
    text.parse().map_err(|expected| format!("{expected} for --max-cost"))
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PriceKeys {
    /// For tokens that the model reads.
    pub input: Money,
    /// For tokens that it writes.
    pub output: Money,
    /// Defaults to `input`.
    pub cache_read: Option<Money>,
    /// Defaults to `input`.
    pub cache_write: Option<Money>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ServiceKeys {
    /// Its image, such as postgres:17.
    pub image: Image,
    /// The port that it listens on.
    pub port: Option<NonZeroU16>,
    /// Its variables, as literal values.
    #[schemars(with = "Option<BTreeMap<String, Command>>")]
    #[serde(default, deserialize_with = "or_empty")]
    pub env: BTreeMap<String, String>,
    /// A command that exits 0 in its container once it is ready.
    pub ready: Option<Command>,
    /// How long it may take to get ready. The default is two minutes.
    pub timeout: Option<Span>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(!default)]
pub(super) struct SandboxKeys {
    /// `false` runs the agent and the gates on the host, with no `mounts`, `env` or `setup`.
    pub enabled: Option<Switch>,
    /// `run` keeps the agent's container, and its background jobs, from one iteration to the next.
    pub lifetime: Option<Lifetime>,
    /// The container engine [default: auto]
    pub engine: Option<Preference>,
    /// An image to use as it is, or `host` [default: wgm's base]
    pub image: Option<Image>,
    /// By default, detected from the project's files.
    pub toolchains: Option<Vec<Toolchain>>,
    /// Debian packages to install.
    #[schemars(with = "Option<Vec<Package>>")]
    #[serde(deserialize_with = "or_empty")]
    pub packages: Vec<Package>,
    /// A command that prepares the project, run like a gate.
    pub setup: Option<Command>,
    /// More hosts to allow, as HOST[:PORT].
    #[schemars(with = "Option<Vec<Allowed>>")]
    #[serde(deserialize_with = "or_empty")]
    pub allow: Vec<Allowed>,
    /// What the sandbox may connect to [default: allowlist]
    pub network: Option<Network>,
    /// More mounts, as HOST[:CONTAINER][:ro|:rw].
    #[schemars(with = "Option<Vec<String>>")]
    #[serde(deserialize_with = "or_empty")]
    pub mounts: Vec<Spanned<String>>,
    /// NAME passes on the host's variable, and NAME=VALUE sets one.
    #[schemars(with = "Option<Vec<Variable>>")]
    #[serde(deserialize_with = "or_empty")]
    pub env: Vec<Variable>,
    /// Globs of git-ignored .env files that the agent may see.
    #[schemars(with = "Option<Vec<Glob>>")]
    #[serde(deserialize_with = "or_empty")]
    pub reveal: Vec<Glob>,
    /// The memory limit, such as 8g [default: 75% of the engine's]
    pub memory: Option<Bytes>,
    /// The CPU limit, which may be a fraction [default: 0, which is none]
    pub cpus: Option<Cpus>,
    /// The limit on processes. 0 is none [default: 8192]
    pub processes: Option<Count>,
    /// The size of /tmp [default: 8g]
    pub tmp: Option<Bytes>,
    /// The engine network that image builds use, such as `host`. In the user's config only.
    #[schemars(with = "Option<Name>")]
    pub build_network: Option<Spanned<Name>>,
}
