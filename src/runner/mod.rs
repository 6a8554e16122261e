//! The loop. [`driver`] does the work, and [`policy`] takes the decisions.

mod afresh;
mod attempt;
mod baselines;
mod brief;
mod claim;
mod commit;
mod conversation;
mod course;
mod crew;
pub mod doctor;
mod driver;
pub mod dry_run;
mod equipment;
mod exam;
mod gates;
pub mod goal;
mod graph;
mod halt;
mod holdouts;
mod hooks;
mod install;
mod judge;
pub mod lanes;
mod lifecycle;
mod log_file;
mod markdown;
mod opening;
mod outage;
mod phase;
mod plan_file;
mod policy;
mod probe;
mod provision;
mod recorder;
mod recovery;
mod residence;
mod secrets;
mod sentinel;
mod services;
mod sessions;
mod shell;
mod site;
mod sitting;
mod spec;
mod spending;
mod stops;
mod survey;
mod terms;
mod turn;
mod upshot;
mod validate;
mod verifier;
mod workspace;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use crew::Crew;
pub use graph::dev;
pub use halt::Halt;
pub use lifecycle::run;
pub use recovery::recover_plan;
pub use shell::Shell;
pub use site::{Needs, Site, checked_mounts};
pub use spec::{try_once, validate_checks};
pub use validate::validate;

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
    crew: &'a Crew,
    prompts: &'a Prompts,
    site: &'a Site,
    /// `None` when there are no holdouts to play.
    exam: Option<exam::Exam<'a, 'a>>,
    /// For gates with `where: host`.
    host: Arc<HostSandbox>,
    halt: &'a Halt,
    hooks: &'a hooks::Hooks,
    recorder: &'a recorder::Recorder,
    logs: &'a Logs,
    ledger: Option<Ledger>,
    workspace: Workspace,
    /// The Markdown plan, as last seen.
    plan: Option<Plan>,
    counters: Counters,
    provisions: provision::Provisions,
    server: Option<graph::Server<'a>>,
    /// The agent's lasting container, while no turn has it.
    residence: Option<residence::Residence>,
    memory: conversation::Memory,
    /// For the next prompt.
    feedback: Option<Feedback>,
    /// Changed files that tools run by themselves, to call out at the end.
    run_by_tools: BTreeSet<ProjectPath>,
}
