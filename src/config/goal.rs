//! The settings of an open-ended goal, GOAL.md. Its project is its workspace, and its own files lie outside that.

use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::layer::Layer;
use super::scalar::Count;
use super::sources::{PROJECT_FILE, Source, Sources};
use super::{Flags, Lifetime, Loaded, Location, Pending, PlanConfig};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::Mode;
use crate::workspace::Project;

pub const GOAL_FILE: &str = "GOAL.md";
pub const STATE_FILE: &str = "STATE.md";
pub const PLAN_FILE: &str = "PLAN.md";
pub const WORKSPACE: &str = "workspace";

/// Every path is absolute.
#[derive(Clone, Debug)]
pub struct GoalSettings {
    pub name: String,
    /// The one that holds GOAL.md.
    pub folder: PathBuf,
    pub workspace: PathBuf,
    pub goal: PathBuf,
    pub state: PathBuf,
    pub plan: PathBuf,
    /// In place of wgm's own.
    pub manual: Option<PathBuf>,
    pub plans: bool,
    pub reset_every: Option<NonZeroU64>,
    pub token_budget: Option<NonZeroU64>,
    pub idle: Duration,
    /// Counted over all runs.
    pub last_iteration: Option<NonZeroU64>,
}

#[derive(Clone, Debug, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Goal (--plan names its PLAN.md)")]
pub struct GoalFlags {
    /// Give the agent this manual, in place of wgm's own
    #[arg(long, value_name = "FILE")]
    prompt: Option<PathBuf>,
    /// Print the manual, and run nothing
    #[arg(long)]
    pub print_prompt: bool,
    /// The agent's working directory [default: workspace, beside GOAL.md]
    #[arg(long, value_name = "DIR")]
    workspace: Option<PathBuf>,
    /// The agent's notes [default: STATE.md, beside GOAL.md]
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Skip the plan phase
    #[arg(long)]
    no_plan: bool,
    /// Start a new conversation after this many iterations; 0 is never [default: 20]
    #[arg(long, value_name = "N")]
    reset_every: Option<Count>,
    /// Start a new conversation after this many tokens; 0 is never [default: 800000]
    #[arg(long, value_name = "N")]
    token_budget: Option<Count>,
    /// Wait this long between iterations [default: 2000]
    #[arg(long, value_name = "MS")]
    idle_ms: Option<Count>,
    /// End the run once the goal has had this many iterations, over all its runs
    #[arg(long, value_name = "N")]
    max_iters: Option<Count>,
}

impl GoalSettings {
    /// `file` and the flags are relative to `host.cwd`. It writes nothing.
    pub fn resolve(file: &Path, own: &GoalFlags, flags: &Flags, host: &Host) -> Result<Self> {
        let goal = in_real_folder(&host.cwd.join(file));
        let Some(folder) = goal.parent().filter(|_| goal.is_file()).map(Path::to_owned) else {
            return Err(Error::config(format!("{} does not exist", file.display()))
                .hint("Check the path, or start a goal with `wgm init --goal NAME`."));
        };
        let named = |path: &Option<PathBuf>| path.as_ref().map(|path| in_real_folder(&host.cwd.join(path)));
        let workspace = named(&own.workspace).unwrap_or_else(|| folder.join(WORKSPACE));
        // The folder may be a stranger's, and the agent can write wherever this leads.
        if own.workspace.is_none() && workspace.is_symlink() {
            return Err(Error::config(format!("{} is a symlink", workspace.display()))
                .hint("If the agent is to work where it leads, name that folder with --workspace."));
        }
        let [state, plan] = [(&own.state, STATE_FILE), (&flags.run.plan, PLAN_FILE)]
            .map(|(flag, name)| named(flag).unwrap_or_else(|| folder.join(name)));
        let manual = named(&own.prompt);
        if state == plan || [&state, &plan].into_iter().any(|file| *file == goal || Some(file) == manual.as_ref()) {
            return Err(Error::config("--state and --plan must each name a file of its own")
                .hint("The agent rewrites both, so neither can be the goal or the manual."));
        }
        let count = |flag: &Option<Count>, default| flag.as_ref().map_or(default, |count| count.0);
        Ok(Self {
            name: folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            workspace: workspace.canonicalize().unwrap_or(workspace),
            folder,
            goal,
            state,
            plan,
            manual,
            plans: !own.no_plan,
            reset_every: NonZeroU64::new(count(&own.reset_every, 20)),
            token_budget: NonZeroU64::new(count(&own.token_budget, 800_000)),
            idle: Duration::from_millis(count(&own.idle_ms, 2000)),
            last_iteration: NonZeroU64::new(count(&own.max_iters, 0)),
        })
    }
}

/// With the symlinks resolved that lead to it, though not one that it is itself.
fn in_real_folder(path: &Path) -> PathBuf {
    let real = path.parent().and_then(|folder| Some(folder.canonicalize().ok()?.join(path.file_name()?)));
    real.unwrap_or_else(|| path.to_owned())
}

/// The project of the goal that this folder holds, if it holds one with the usual layout.
pub fn workspace_of(folder: &Path) -> Option<PathBuf> {
    let workspace = folder.join(WORKSPACE);
    let is_goal = [GOAL_FILE, STATE_FILE].iter().all(|name| folder.join(name).is_file());
    (is_goal && workspace.is_dir() && !workspace.is_symlink()).then_some(workspace)
}

/// `invoked` is where the user stands, and `project` is the workspace.
pub fn load(
    goal: GoalSettings,
    flags: &Flags,
    invoked: &Host,
    project: &Project,
    ask: impl FnMut(&Pending) -> bool,
) -> Result<Loaded> {
    let host = Host { cwd: project.root().to_owned(), ..invoked.clone() };
    let none = || Source { name: GOAL_FILE.to_owned(), in_project: true, layer: Layer::default() };
    let mut source = source_in(&goal.folder, &host, project)?.unwrap_or_else(none);
    let users = [Some(&goal.goal), goal.manual.as_ref()].into_iter().flatten();
    source.layer.config_files.extend(users.filter_map(|file| Location::new(&host.cwd, file).in_project().cloned()));
    source.layer.plan_config = Some((Location::new(&host.cwd, &goal.goal), PlanConfig::Goal(Box::new(goal))));
    // The manual lets the agent leave jobs running.
    source.layer.defaults.get_or_insert_default().sandbox.lifetime = Some(Lifetime::Run);
    super::load_with(Some(source), Mode::Build, &flags.anchored(&invoked.cwd), &host, project, ask)
}

/// The wgm.yml beside GOAL.md.
fn source_in(folder: &Path, host: &Host, project: &Project) -> Result<Option<Source>> {
    let location = Location::Outside(folder.join(PROJECT_FILE));
    let source = (folder != project.root()).then(|| Source::of_settings(&location, host, project)).transpose()?;
    Ok(source.flatten().map(|source| Source { in_project: true, ..source }))
}

/// That file, for a command that is run in the workspace.
pub(super) fn source_above(host: &Host, project: &Project) -> Result<Option<Source>> {
    let folder = project.root().parent().filter(|above| workspace_of(above).is_some_and(|it| it == project.root()));
    folder.map_or(Ok(None), |folder| source_in(folder, host, project))
}

/// The default. The agent's own commits do not leave the sandbox, so wgm's are the workspace's history.
pub(super) fn commits(sources: &Sources, project: &Project) -> bool {
    let has_checkpoints = sources.first(|layer| &layer.checkpoint_interval).is_some_and(|count| count.0 > 0);
    let is_goal = sources.layers().any(|layer| matches!(layer.plan_config, Some((_, PlanConfig::Goal(_)))));
    is_goal && !has_checkpoints && project.root().join(".git").exists()
}
