//! The command line of a run, in groups that other commands can flatten.

use std::path::{Path, PathBuf};

use clap::{Arg, Args};

use super::graph::GraphFlags;
use super::layer::LimitKeys;
use super::observers::OtlpFlags;
use super::paths::is_off;
use super::scalar::{Allowed, Count, Image, Model, Percent, Variable};
use crate::engine::Preference;
use crate::sandbox::egress::Network;

#[derive(Clone, Debug, Default, Args)]
#[command(args_override_self = true, mut_args = reads_negative_numbers)]
pub struct Flags {
    /// The most iterations: 0 is unlimited and `only` is 1 [default: 0 for build, else 1]
    #[arg(value_name = "N|only", value_parser = iterations)]
    pub iterations: Option<Count>,
    /// The agent's command, run with no shell; the prompt follows its arguments
    #[arg(last = true, value_name = "AGENT ARGV")]
    pub argv: Vec<String>,
    #[command(flatten)]
    pub agent: AgentFlags,
    #[command(flatten)]
    pub run: RunFlags,
    #[command(flatten)]
    pub graph: GraphFlags,
    #[command(flatten)]
    pub limits: LimitKeys,
    #[command(flatten)]
    pub sandbox: SandboxFlags,
    #[command(flatten)]
    pub trust: TrustFlags,
}

impl Flags {
    /// Returns the flags with their paths joined to `cwd`, for a run that works in another folder. The paths that the
    /// user typed then mean what they do in the shell.
    pub(super) fn with_absolute_paths(&self, cwd: &Path) -> Self {
        let mut flags = self.clone();
        let RunFlags { gates, scenarios, report, trace, otlp, metrics, .. } = &mut flags.run;
        let ledger = metrics.as_mut().filter(|path| !is_off(path));
        let paths = [gates, scenarios, report, trace, &mut otlp.otlp_file].into_iter().flatten();
        for path in paths.chain(ledger) {
            *path = cwd.join(&path);
        }
        for mount in flags.sandbox.devcontainer_mount.iter_mut().filter(|mount| !mount.starts_with(['~', ':'])) {
            *mount = cwd.join(&mount).to_string_lossy().into_owned();
        }
        flags
    }
}

/// So that `-1` is told what a number must be, instead of being called an unknown flag.
fn reads_negative_numbers(arg: Arg) -> Arg {
    let takes_value = arg.get_action().takes_values();
    arg.allow_negative_numbers(takes_value)
}

fn iterations(text: &str) -> Result<Count, String> {
    if text == "only" { Ok(Count(1)) } else { text.parse().map_err(|expected| format!("{expected}, or `only`")) }
}

#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Agent", args_override_self = true)]
pub struct AgentFlags {
    /// An adapter's name, such as claude or codex, or a bash command [env: WGM_AGENT]
    #[arg(long, value_name = "NAME|CMD")]
    pub agent: Option<String>,
    /// The main agent's model
    #[arg(long, value_name = "MODEL")]
    pub model: Option<Model>,
    /// A cheap agent that works until progress stops [env: WGM_FRUGAL_AGENT]
    #[arg(long, value_name = "NAME|CMD")]
    pub frugal_agent: Option<String>,
}

#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Run", args_override_self = true)]
pub struct RunFlags {
    /// What you want done; it goes into the prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub request: Option<String>,
    /// The plan [env: WGM_PLAN] [default: IMPLEMENTATION_PLAN.md, in .wgm/ or else the project's root]
    #[arg(long, value_name = "FILE")]
    pub plan: Option<PathBuf>,
    /// The project that extract learns from; it is mounted read-only [default: this one]
    #[arg(long, value_name = "DIR")]
    pub source: Option<PathBuf>,
    /// The file that lists the gates [default: wgm.yml, else .wgm/gates.yml]
    #[arg(long, value_name = "FILE")]
    pub gates: Option<PathBuf>,
    /// The holdout scenarios [default: scenarios/, else .wgm/scenarios/]
    #[arg(long, value_name = "DIR")]
    pub scenarios: Option<PathBuf>,
    /// The score from 0 to 100 that the holdout scenarios must reach [default: 95]
    #[arg(long, value_name = "N")]
    pub threshold: Option<Percent>,
    /// Admit a tier of scenarios only once the lower tiers pass
    #[arg(long)]
    pub stratified: bool,
    /// Have a second, read-only agent check finished work [default: for feature graphs, and for tasks that nothing else checks]
    #[arg(long, overrides_with = "no_verify")]
    pub verify: bool,
    /// Run no verifier
    #[arg(long)]
    pub no_verify: bool,
    /// Commit each iteration; nothing is ever pushed
    #[arg(long)]
    pub commit: bool,
    /// Commit every Nth iteration
    #[arg(long, value_name = "N")]
    pub checkpoint_interval: Option<Count>,
    /// The ledger, with one row for each iteration [default: .wgm/metrics.tsv]
    #[arg(long, value_name = "FILE|off")]
    pub metrics: Option<PathBuf>,
    /// A host command that prints each iteration's cost
    #[arg(long, value_name = "CMD")]
    pub cost_cmd: Option<String>,
    /// A host command that is run with WGM_EVENT set to start, retry, error or complete
    #[arg(long, value_name = "CMD")]
    pub notify: Option<String>,
    /// Write the run's report there when it ends: .md, .html, or else JSON
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Write the run's events there as they happen, one JSON object a line
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    #[command(flatten)]
    pub otlp: OtlpFlags,
    /// Exit 0 only when the work is verified as done
    #[arg(long)]
    pub require_done: bool,
    /// Start anew, instead of resuming a run that crashed
    #[arg(long)]
    pub fresh: bool,
    /// Print the settings, the prompt and the command; run nothing and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Run the agent and the gates in containers (the default) [env: WGM_DEVCONTAINER=1]
    #[arg(long, overrides_with = "no_devcontainer", help_heading = "Sandbox")]
    pub devcontainer: bool,
    /// Run the agent and the gates on this machine, with all your access [env: WGM_DEVCONTAINER=0]
    #[arg(long, help_heading = "Sandbox")]
    pub no_devcontainer: bool,
    /// Run the gates, and so code that the agent wrote, on this machine
    #[arg(long, help_heading = "Sandbox")]
    pub gates_on_host: bool,
}

#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Sandbox", args_override_self = true)]
pub struct SandboxFlags {
    /// The container engine [default: auto]
    #[arg(long, value_name = "ENGINE")]
    pub container: Option<Preference>,
    /// Use this image as it is; `host` borrows this machine's /usr [env: WGM_DEVCONTAINER_IMAGE]
    #[arg(long, value_name = "REF")]
    pub devcontainer_image: Option<Image>,
    /// Mount a host path, by default read-write and at the same path; repeatable
    #[arg(long, visible_alias = "mount", value_name = "HOST[:CONTAINER][:ro|:rw]")]
    pub devcontainer_mount: Vec<String>,
    /// Pass on one of your variables, or set one; repeatable
    #[arg(long, visible_alias = "env", value_name = "NAME[=VALUE]")]
    pub devcontainer_env: Vec<Variable>,
    /// Allow a host beyond the model's and the package registries; repeatable
    #[arg(long, value_name = "HOST[:PORT]")]
    pub allow_host: Vec<Allowed>,
    /// What the sandbox may connect to [default: allowlist]
    #[arg(long, value_name = "POLICY")]
    pub network: Option<Network>,
}

#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Trust", args_override_self = true)]
pub struct TrustFlags {
    /// For this run, approve the project's settings that reach outside the sandbox
    #[arg(long, conflicts_with = "untrusted")]
    pub trust: bool,
    /// Ignore and report those settings, and run the project's host gates in the sandbox
    #[arg(long)]
    pub untrusted: bool,
}
