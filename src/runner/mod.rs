//! The loop. [`driver`] does the work, and [`policy`] takes the decisions.

mod agents;
mod checking;
mod commit;
pub mod doctor;
mod driver;
pub mod dry_run;
mod environment;
pub mod goal;
mod graph;
mod halt;
mod holdouts;
mod hooks;
pub mod lanes;
mod lifecycle;
mod log_file;
mod markdown;
mod policy;
mod recorder;
mod secrets;
mod sentinel;
mod spec;
mod spending;
mod stops;
mod strategy;
mod turn;
mod workspace;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use agents::Agents;
pub use environment::shell::Shell;
pub use environment::{Environment, EnvironmentSpec, checked_mounts};
pub use graph::dev;
pub use halt::Halt;
pub use holdouts::validate::validate;
pub use lifecycle::recovery::recover_plan;
pub use lifecycle::run;
pub use lifecycle::vetting::vet;
pub use spec::{try_once, validate_checks};

use crate::config::Settings;
use crate::journal::{Counters, Feedback, Ledger, Logs};
use crate::plan::Plan;
use crate::prompt::Prompts;
use crate::sandbox::HostSandbox;
use crate::workspace::{ProjectPath, Workspace};

/// A run in progress, whatever its plan. Each step of an iteration adds its methods in a file of its own.
struct Run<'a> {
    settings: &'a Settings,
    policy: policy::Policy,
    agents: &'a Agents,
    prompts: &'a Prompts,
    environment: &'a Environment,
    /// `None` when there are no holdouts to play.
    scenario_runner: Option<holdouts::scenario_runner::ScenarioRunner<'a, 'a>>,
    /// For gates with `where: host`.
    host: Arc<HostSandbox>,
    halt: &'a Halt,
    hooks: &'a hooks::Hooks,
    sentinel: &'a sentinel::Sentinel,
    recorder: &'a recorder::Recorder,
    logs: &'a Logs,
    ledger: Option<Ledger>,
    workspace: Workspace,
    /// The Markdown plan, as last seen.
    plan: Option<Plan>,
    counters: Counters,
    provisions: environment::provision::Provisions,
    server: Option<graph::Server<'a>>,
    /// The agent's lasting container, while no turn has it.
    persistent_session: Option<turn::persistent_session::PersistentSession>,
    memory: turn::conversation::Memory,
    /// For the next prompt.
    feedback: Option<Feedback>,
    /// Changed files that tools run by themselves, to call out at the end.
    run_by_tools: BTreeSet<ProjectPath>,
}
