//! Everything that a run is told, with defaults applied. A limit that is off is `None`.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Feed, Observers};
use crate::agent::{AgentSpec, Price};
use crate::engine::Preference;
use crate::journal::{Cost, Mode, Subject};
use crate::sandbox::Mount;
use crate::sandbox::container::project::Recipe;
use crate::sandbox::egress::{HostRule, Network};
use crate::workspace::ProjectPath;

#[derive(Clone, Debug)]
pub struct Settings {
    pub mode: Mode,
    pub request: Option<String>,
    /// It may not exist yet. A Markdown plan is always in the project.
    pub plan: Location,
    pub feed: Feed,
    /// The exemplar of extract mode, absolute.
    pub source: Option<PathBuf>,
    /// `None` when the user named none.
    pub agent: Option<AgentSpec>,
    /// The model of the main agent, whether that was named or is found.
    pub model: Option<String>,
    pub roles: Roles,
    /// Pipe the prompt to a custom command, instead of passing it as the last argument.
    pub prompt_stdin: bool,
    pub prices: BTreeMap<String, Price>,
    /// By variable name, a host command that prints that key.
    pub key_commands: BTreeMap<String, String>,
    pub gates: Vec<Gate>,
    /// The name of the file that `gates` came from, for display.
    pub gate_file: Option<String>,
    /// Whether the verifier checks finished work.
    pub verify: bool,
    /// Valid globs, relative to the project.
    pub protect: Vec<String>,
    /// The files and folders that this run or a later one takes settings from. Those that do not
    /// exist need protecting too, or an agent could write the next run's gates.
    pub config_files: Vec<ProjectPath>,
    /// The holdout folder. In plan and grill mode it may not exist yet.
    pub scenarios: Option<Location>,
    pub threshold: u8,
    pub stratified: bool,
    pub limits: Limits,
    pub retry: Retry,
    pub escalation: Escalation,
    pub commit: bool,
    pub checkpoint_interval: Option<NonZeroU64>,
    pub metrics: Option<Location>,
    pub notify: Option<String>,
    pub observers: Observers,
    pub cost_cmd: Option<String>,
    pub parent_task: Option<String>,
    pub require_done: bool,
    pub fresh: bool,
    pub dry_run: bool,
    pub sandbox: SandboxSettings,
    pub services: BTreeMap<String, Service>,
    /// The project's Containerfiles that may be built, as they were when the run began.
    pub approved_recipes: Vec<Recipe>,
}

impl Settings {
    pub fn markdown_plan(&self) -> Option<&ProjectPath> {
        self.plan.in_project().filter(|_| matches!(self.feed, Feed::Markdown))
    }

    pub fn subject(&self) -> Subject {
        let (plan, name) = (self.plan.in_project().cloned(), self.feed.name().map(Into::into));
        Subject { mode: self.mode, kind: self.feed.kind(), plan, name }
    }

    /// Whether the run makes commits, in every iteration or at checkpoints.
    pub fn commits(&self) -> bool {
        self.mode == Mode::Build && (self.commit || self.checkpoint_interval.is_some())
    }
}

/// A role that is `None` falls to the main agent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Roles {
    pub frugal: Option<AgentSpec>,
    pub planner: Option<AgentSpec>,
    pub judge: Option<AgentSpec>,
    pub verifier: Option<AgentSpec>,
    pub replanner: Option<AgentSpec>,
    pub gardener: Option<AgentSpec>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Gate {
    /// The command itself, unless the user gave a name.
    pub name: String,
    /// Bash.
    pub run: String,
    pub timeout: Option<Duration>,
    /// Also true of every gate when the sandbox is off.
    pub on_host: bool,
    /// It is judged against its baseline, test by test.
    pub relative: bool,
    /// A valid glob of the JUnit files that it writes.
    pub junit: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    pub max_iterations: Option<NonZeroU64>,
    pub max_runtime: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    pub agent_timeout: Option<Duration>,
    pub agent_silence: Option<Duration>,
    pub engine_wait: Option<Duration>,
    pub max_no_progress_iterations: Option<NonZeroU64>,
    pub max_consecutive_failures: Option<NonZeroU64>,
    pub max_cost: Option<Cost>,
    pub max_tokens: Option<NonZeroU64>,
    /// In one iteration.
    pub max_changed_files: Option<NonZeroU64>,
    pub max_changed_lines: Option<NonZeroU64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retry {
    pub max_retries: u64,
    pub base_delay: Duration,
    pub max_delay: Duration,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Escalation {
    pub escalate_after: Option<NonZeroU64>,
    pub downgrade_after: Option<NonZeroU64>,
}

/// With the sandbox off, `mounts`, `env` and `setup` are empty. The rest still serves scenarios.
#[derive(Clone, Debug)]
pub struct SandboxSettings {
    pub enabled: bool,
    /// wgm is itself running in a sandbox, so `enabled` is false.
    pub nested: bool,
    pub lifetime: Lifetime,
    pub engine: Preference,
    pub image: Option<String>,
    /// From an approved devcontainer.json. `image` comes before it.
    pub build: Option<super::ImageBuild>,
    /// `None` asks for detection.
    pub toolchains: Option<Vec<Toolchain>>,
    pub packages: Vec<String>,
    pub setup: Option<String>,
    pub allow: Vec<HostRule>,
    pub network: Network,
    pub mounts: Vec<Mount>,
    /// For containers only. A project sets these without approval, so no host command may get them.
    pub env: Vec<EnvVar>,
    /// Valid globs of hidden files that the agent may see after all.
    pub reveal: Vec<String>,
    pub resources: Resources,
    pub build_network: Option<String>,
}

/// Of the agent's container.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Lifetime {
    #[default]
    Iteration,
    Run,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Resources {
    /// Bytes. `None` is the sandbox's default.
    pub memory: Option<NonZeroU64>,
    /// Bytes. `None` is the sandbox's default.
    pub tmp: Option<NonZeroU64>,
    pub cpus: Option<f64>,
    pub processes: Option<NonZeroU64>,
}

impl Resources {
    pub(super) const DEFAULT_PROCESSES: u64 = 8192;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Toolchain {
    Rust,
    Python,
    Node,
    Go,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EnvVar {
    pub name: String,
    /// `None` passes on the host's value.
    pub value: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Service {
    pub image: String,
    pub port: Option<u16>,
    pub env: BTreeMap<String, String>,
    /// A command that exits 0 in the service's container once it is ready.
    pub ready: Option<String>,
    /// How long it may take to get ready.
    pub timeout: Option<Duration>,
}

/// A path that the user may put outside the project. Inside, it is only opened through `Project`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Project(ProjectPath),
    /// Absolute.
    Outside(PathBuf),
}

impl Location {
    pub fn new(root: &Path, path: &Path) -> Self {
        ProjectPath::from_user(root, path).map_or_else(|| Self::Outside(root.join(path)), Self::Project)
    }

    pub fn absolute(&self, root: &Path) -> PathBuf {
        match self {
            Self::Project(path) => root.join(path.as_path()),
            Self::Outside(path) => path.clone(),
        }
    }

    pub fn in_project(&self) -> Option<&ProjectPath> {
        match self {
            Self::Project(path) => Some(path),
            Self::Outside(_) => None,
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Project(path) => path.fmt(f),
            Self::Outside(path) => path.display().fmt(f),
        }
    }
}
