//! Loop specs: one task, the evaluators that judge it, and a rule for success.
//!
//! [`Spec::open`] reads a file, and [`Spec::inline`] a part of another file. [`Spec::load`] gives the run's settings.

mod driver;
mod encoding;
mod evaluator;
mod load;
mod manifest;
mod observer;
mod read;
mod rule;
mod starter;
#[cfg(test)]
pub(crate) mod tests;

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

pub use evaluator::{Bounds, CommandOptions, Evaluator, ExperimentOptions, Kind, Script};
pub use manifest::{Claim, Counterexample, Manifest, ManifestCheck};
pub(super) use read::{read_file, version};
pub use rule::Rule;
use serde::{Deserialize, Deserializer};
pub use starter::starter;

use super::scalar::Money;
use crate::agent::AgentSpec;

/// Holds a loop spec that has been read, and has no fault in it.
#[derive(Clone, Debug)]
pub struct Spec {
    /// Holds the settings as the file gives them, before any override.
    pub settings: SpecSettings,
    pub warnings: Vec<String>,
    dir: PathBuf,
    /// Absolute. A batch may put it in place of the spec's own folder.
    base: Option<PathBuf>,
    /// Holds the spec's `driver`.
    pub(crate) agent: Option<AgentSpec>,
    max_iterations: Option<NonZeroU64>,
    max_cost: Option<Money>,
    max_tokens: Option<NonZeroU64>,
    observers: Vec<observer::Observer>,
}

impl Spec {
    const MAX_ITERATIONS: u64 = 5;

    /// Returns the spec's own limit on iterations, or else the default.
    pub fn max_iterations(&self) -> u64 {
        self.max_iterations.map_or(Self::MAX_ITERATIONS, NonZeroU64::get)
    }
}

/// Holds the settings that only a loop spec's run has.
#[derive(Clone, Debug, Default)]
pub struct SpecSettings {
    pub name: String,
    /// Holds the spec's absolute path. For an inline spec it is the file that holds it.
    pub file: PathBuf,
    pub description: Option<String>,
    pub requirements: String,
    pub task: TaskType,
    /// Lists the language, the framework and the package manager, as far as they are given.
    pub stack: Vec<String>,
    pub prompts: Prompts,
    /// Lists patterns, as in `.gitignore`, of what does not count as a change.
    pub ignore: Vec<String>,
    pub evaluators: Vec<Evaluator>,
    /// Limits how many evaluators run at once.
    pub concurrency: usize,
    /// Is true if the evaluators run on the host although the agent is in the sandbox.
    pub evaluators_on_host: bool,
    pub success: Rule,
    pub baseline: Baseline,
    /// Says what happens when the spec is changed during the run.
    pub spec_guard: Strictness,
    /// Says what happens when a file that the evaluators rely on is changed.
    pub evaluator_guard: Strictness,
    /// Limits the time of the agent and its evaluators together.
    pub iteration_timeout: Option<Duration>,
    /// Holds the absolute path of the manifest that validates the evaluators.
    pub checks: Option<PathBuf>,
    /// Is true if the evaluators' programs are not looked for first.
    pub skip_preflight: bool,
}

impl SpecSettings {
    /// Lists the commands of the evaluators that have one.
    pub fn scripts(&self) -> impl Iterator<Item = &Script> {
        self.evaluators.iter().flat_map(|evaluator| &evaluator.script)
    }
}

/// Says what kind of task a spec has, which selects the advice in its prompt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TaskType {
    #[default]
    Function,
    Api,
    Webapp,
    Experiment,
    Generic,
}

/// Holds the spec's own prompts, which take the place of wgm's.
#[derive(Clone, Debug, Default)]
pub struct Prompts {
    pub system: Option<String>,
    pub initial: Option<String>,
    pub iteration: Option<String>,
}

/// Says what a guard does about a change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strictness {
    Off,
    Warn,
    #[default]
    Error,
}

/// Says what happens when the success rule holds before any work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Baseline {
    /// The evaluators are not tried before the work.
    Off,
    /// The run warns, and goes on.
    Warn,
    /// The run stops.
    #[default]
    Strict,
}

impl FromStr for Baseline {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match &*text.trim().to_lowercase() {
            "false" => Ok(Self::Off),
            "true" => Ok(Self::Warn),
            "strict" => Ok(Self::Strict),
            _ => Err("expected strict, true or false".into()),
        }
    }
}

impl<'de> Deserialize<'de> for Baseline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(super::yaml::Parse(std::marker::PhantomData))
    }
}

/// What the command line or a batch puts in place of a spec's own settings.
#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Loop spec")]
pub struct Overrides {
    /// The folder that `workspace.dir` is relative to [default: the spec's own]
    #[arg(long, value_name = "DIR")]
    pub base: Option<PathBuf>,
    /// On the command line this is N, which beats it.
    #[arg(skip)]
    pub max_iterations: Option<NonZeroU64>,
    /// If the checks pass before any work: `strict` stops, `true` warns, and `false` does not try them
    #[arg(long, value_name = "strict|true|false", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub baseline: Option<Baseline>,
    /// Do not look for the evaluators' programs first
    #[arg(long, num_args = 0, default_missing_value = "true")]
    pub skip_preflight: Option<bool>,
}

impl Overrides {
    /// Fills in from `weaker` what is not set here.
    pub fn or(self, weaker: &Self) -> Self {
        Self {
            base: self.base.or_else(|| weaker.base.clone()),
            max_iterations: self.max_iterations.or(weaker.max_iterations),
            baseline: self.baseline.or(weaker.baseline),
            skip_preflight: self.skip_preflight.or(weaker.skip_preflight),
        }
    }
}
