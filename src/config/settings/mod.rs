//! Everything that a run is told, with defaults applied. A limit that is off is `None`.

mod sandbox;

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

pub use sandbox::{EnvVar, Lifetime, Resources, SandboxSettings, Service, Toolchain};

use super::{Location, Observers, PlanConfig};
use crate::agent::{AgentSpec, Price};
use crate::journal::{Cost, Mode, Subject};
use crate::sandbox::container::project::Recipe;
use crate::workspace::ProjectPath;

#[derive(Clone, Debug)]
pub struct Settings {
    pub mode: Mode,
    pub request: Option<String>,
    /// It may not exist yet. A Markdown plan is always in the project.
    pub plan: Location,
    pub plan_config: PlanConfig,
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
    /// Whether, without `verify`, it is still asked on a claim about the tasks that nothing else checks.
    pub verify_unchecked: bool,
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
        self.plan.in_project().filter(|_| matches!(self.plan_config, PlanConfig::Markdown))
    }

    pub fn subject(&self) -> Subject {
        let (plan, name) = (self.plan.in_project().cloned(), self.plan_config.name().map(Into::into));
        Subject { mode: self.mode, kind: self.plan_config.kind(), plan, name }
    }

    /// Whether the run makes commits, in every iteration or at checkpoints.
    pub fn commits(&self) -> bool {
        self.mode == Mode::Build && (self.commit || self.checkpoint_interval.is_some())
    }

    /// Whether a commit takes only what the agent lists as its own.
    pub fn wants_manifest(&self) -> bool {
        self.commits() && !self.plan_config.commits_whole()
    }

    /// Only a build plays them.
    pub fn scored_holdouts(&self) -> Option<&Location> {
        self.scenarios.as_ref().filter(|_| self.mode == Mode::Build)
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
