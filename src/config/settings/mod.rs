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

/// Holds all the settings of one run, merged from flags, variables and files, with the defaults applied.
#[derive(Clone, Debug)]
pub struct Settings {
    pub mode: Mode,
    /// Holds the text of `--request`, unless it is blank.
    pub request: Option<String>,
    /// Names the plan's file, which may not exist yet. A Markdown plan is always in the project.
    pub plan: Location,
    pub plan_config: PlanConfig,
    /// Holds the absolute path of the folder that extract mode learns from. `None` is the project itself.
    pub source: Option<PathBuf>,
    /// Names the main agent. It is `None` when the user named none.
    pub agent: Option<AgentSpec>,
    /// Names the model of the main agent, whether that agent was named or is found.
    pub model: Option<String>,
    pub roles: Roles,
    /// Is true if a custom command gets the prompt on stdin, and not as its last argument.
    pub prompt_stdin: bool,
    /// Maps models' names to the user's prices.
    pub prices: BTreeMap<String, Price>,
    /// Maps a variable's name to a host command that prints that key.
    pub key_commands: BTreeMap<String, String>,
    pub gates: Vec<Gate>,
    /// Names the file that `gates` came from, for display.
    pub gate_file: Option<String>,
    /// Is true if the verifier checks finished work.
    pub verify: bool,
    /// Is true if, even without `verify`, a claim of done has the verifier look at the tasks that nothing else checks.
    pub verify_unchecked: bool,
    /// Lists valid globs, relative to the project, of the paths that the agent may not change.
    pub protect: Vec<String>,
    /// Lists the files and folders that this run or a later one takes settings from. Those that do not exist need
    /// protecting too, or an agent could write the next run's gates.
    pub config_files: Vec<ProjectPath>,
    /// Names the holdout folder. In plan and grill mode it may not exist yet.
    pub scenarios: Option<Location>,
    /// Sets the score, from 0 to 100, that the holdout scenarios must reach.
    pub threshold: u8,
    /// Is true if a tier of scenarios is admitted only once the lower tiers pass.
    pub stratified: bool,
    pub limits: Limits,
    pub retry: Retry,
    pub escalation: Escalation,
    /// Is true if each iteration is committed.
    pub commit: bool,
    /// Commits every Nth iteration.
    pub checkpoint_interval: Option<NonZeroU64>,
    /// Names the ledger, unless it is turned off.
    pub metrics: Option<Location>,
    /// Holds a host command that is told of start, retry, error and complete events.
    pub notify: Option<String>,
    pub observers: Observers,
    /// Holds a host command that prints each iteration's cost.
    pub cost_cmd: Option<String>,
    /// Names the larger task that this run is part of, from `WGM_PARENT_TASK` or a swarm.
    pub parent_task: Option<String>,
    /// Is true if wgm exits 0 only when the work is verified as done.
    pub require_done: bool,
    /// Is true if the run starts anew, instead of resuming one that crashed.
    pub fresh: bool,
    pub dry_run: bool,
    pub sandbox: SandboxSettings,
    pub services: BTreeMap<String, Service>,
    /// Holds the project's Containerfiles that may be built, as they were when the run began.
    pub approved_recipes: Vec<Recipe>,
}

impl Settings {
    /// Returns the plan's path, if the plan is a Markdown one.
    pub fn markdown_plan(&self) -> Option<&ProjectPath> {
        match self.plan_config {
            PlanConfig::Markdown => self.plan.in_project(),
            _ => None,
        }
    }

    /// Returns what the run works on, as the journal records it.
    pub fn subject(&self) -> Subject {
        let plan = self.plan.in_project().cloned();
        let name = self.plan_config.name().map(Into::into);
        Subject { mode: self.mode, kind: self.plan_config.kind(), plan, name }
    }

    /// Returns whether the run makes commits, in every iteration or at checkpoints.
    pub fn commits(&self) -> bool {
        self.mode == Mode::Build && (self.commit || self.checkpoint_interval.is_some())
    }

    /// Returns whether a commit takes only what the agent lists as its own.
    pub fn wants_manifest(&self) -> bool {
        self.commits() && !self.plan_config.rules().commits_whole
    }

    /// Returns the holdout folder if this run plays its scenarios, which only a build does.
    pub fn scored_holdouts(&self) -> Option<&Location> {
        if self.mode == Mode::Build { self.scenarios.as_ref() } else { None }
    }
}

/// Names the agents for particular jobs. A role that is `None` falls to the main agent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Roles {
    /// Names a cheap agent that works until progress stops.
    pub frugal: Option<AgentSpec>,
    pub planner: Option<AgentSpec>,
    pub judge: Option<AgentSpec>,
    pub verifier: Option<AgentSpec>,
    pub replanner: Option<AgentSpec>,
    pub gardener: Option<AgentSpec>,
}

/// Describes a command that checks the project after each iteration.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Gate {
    /// Is shown for the gate. It is the command itself, unless the user gave a name.
    pub name: String,
    /// Holds the bash command.
    pub run: String,
    pub timeout: Option<Duration>,
    /// Is true if the gate runs on the host, as every gate does when the sandbox is off.
    pub on_host: bool,
    /// Is true if the gate is judged against its baseline, test by test.
    pub relative: bool,
    /// Holds a valid glob of the JUnit files that the gate writes.
    pub junit: Option<String>,
}

/// Holds the limits on a run and on its iterations. A limit that is off is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    pub max_iterations: Option<NonZeroU64>,
    pub max_runtime: Option<Duration>,
    /// Ends the run when the plan has made no progress for this long.
    pub idle_timeout: Option<Duration>,
    /// Ends an attempt of the agent after this long.
    pub agent_timeout: Option<Duration>,
    /// Ends an agent that has printed nothing for this long.
    pub agent_silence: Option<Duration>,
    /// Limits the wait for a container engine that has gone away.
    pub engine_wait: Option<Duration>,
    pub max_no_progress_iterations: Option<NonZeroU64>,
    pub max_consecutive_failures: Option<NonZeroU64>,
    pub max_cost: Option<Cost>,
    pub max_tokens: Option<NonZeroU64>,
    /// Fails an iteration that changes more files than this.
    pub max_changed_files: Option<NonZeroU64>,
    /// Fails an iteration that adds and removes more lines than this.
    pub max_changed_lines: Option<NonZeroU64>,
}

/// Says how a failed agent is tried again within one iteration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retry {
    pub max_retries: u64,
    /// Sets the longest wait before the first retry. It doubles for each further one.
    pub base_delay: Duration,
    /// Sets the longest wait before any retry.
    pub max_delay: Duration,
}

/// Says when the frugal agent and the main one take over from each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Escalation {
    /// Hands over to the main agent after this many iterations without progress.
    pub escalate_after: Option<NonZeroU64>,
    /// Hands back to the frugal agent after this many iterations with progress.
    pub downgrade_after: Option<NonZeroU64>,
}
