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

/// Names the file in which the user states the goal.
pub const GOAL_FILE: &str = "GOAL.md";
/// Names the default file for the agent's notes, beside the goal.
pub const STATE_FILE: &str = "STATE.md";
/// Names the default file for the agent's plan, beside the goal.
pub const PLAN_FILE: &str = "PLAN.md";
/// Names the default folder in which the agent works, beside the goal.
pub const WORKSPACE: &str = "workspace";

/// Holds the settings that only a goal's run has. Every path is absolute.
#[derive(Clone, Debug)]
pub struct GoalSettings {
    /// Names the goal after its folder.
    pub name: String,
    /// Names the folder that holds GOAL.md.
    pub folder: PathBuf,
    pub workspace: PathBuf,
    pub goal: PathBuf,
    /// Names the file of the agent's notes.
    pub state: PathBuf,
    pub plan: PathBuf,
    /// Names a manual that the agent gets in place of wgm's own.
    pub manual: Option<PathBuf>,
    /// Is false if `--no-plan` skips the plan phase.
    pub plans: bool,
    /// Starts a new conversation after this many iterations.
    pub reset_every: Option<NonZeroU64>,
    /// Starts a new conversation after this many tokens.
    pub token_budget: Option<NonZeroU64>,
    /// Sets the wait between iterations.
    pub idle: Duration,
    /// Ends the run once the goal has had this many iterations, over all its runs.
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
    /// Works out the paths and the settings of the goal in `file`. `file` and the flags are relative to `host.cwd`. It
    /// writes nothing.
    pub fn resolve(file: &Path, own: &GoalFlags, flags: &Flags, host: &Host) -> Result<Self> {
        let goal = in_real_folder(&host.cwd.join(file));
        let folder = match goal.parent() {
            Some(folder) if goal.is_file() => folder.to_owned(),
            _ => {
                return Err(Error::config(format!("{} does not exist", file.display()))
                    .hint("Check the path, or start a goal with `wgm init --goal NAME`."));
            }
        };
        let named = |path: &Option<PathBuf>| path.as_ref().map(|path| in_real_folder(&host.cwd.join(path)));
        let workspace = named(&own.workspace).unwrap_or_else(|| folder.join(WORKSPACE));
        // The folder may be a stranger's, and the agent can write wherever this leads.
        if own.workspace.is_none() && workspace.is_symlink() {
            return Err(Error::config(format!("{} is a symlink", workspace.display()))
                .hint("If the agent is to work where it leads, name that folder with --workspace."));
        }
        let state = named(&own.state).unwrap_or_else(|| folder.join(STATE_FILE));
        let plan = named(&flags.run.plan).unwrap_or_else(|| folder.join(PLAN_FILE));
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

/// Resolves the symlinks in a path's folders, but not one that the path itself names.
fn in_real_folder(path: &Path) -> PathBuf {
    let real = path.parent().and_then(|folder| Some(folder.canonicalize().ok()?.join(path.file_name()?)));
    real.unwrap_or_else(|| path.to_owned())
}

/// Returns the workspace of the goal in this folder, if it holds one with the usual layout.
pub fn workspace_of(folder: &Path) -> Option<PathBuf> {
    let workspace = folder.join(WORKSPACE);
    let is_goal = [GOAL_FILE, STATE_FILE].iter().all(|name| folder.join(name).is_file());
    (is_goal && workspace.is_dir() && !workspace.is_symlink()).then_some(workspace)
}

/// Loads the settings of a goal's run. `invoked` is where the user stands, and `project` is the workspace.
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
    super::load_with(Some(source), Mode::Build, &flags.with_absolute_paths(&invoked.cwd), &host, project, ask)
}

/// Reads the wgm.yml beside GOAL.md.
fn source_in(folder: &Path, host: &Host, project: &Project) -> Result<Option<Source>> {
    if folder == project.root() {
        return Ok(None);
    }
    let location = Location::Outside(folder.join(PROJECT_FILE));
    let source = Source::of_settings(&location, host, project)?;
    Ok(source.map(|source| Source { in_project: true, ..source }))
}

/// Reads the wgm.yml beside GOAL.md, for a command that is run in the goal's workspace.
pub(super) fn source_above(host: &Host, project: &Project) -> Result<Option<Source>> {
    let Some(folder) = project.root().parent() else { return Ok(None) };
    if workspace_of(folder).as_deref() != Some(project.root()) {
        return Ok(None);
    }
    source_in(folder, host, project)
}

/// Returns whether a run commits when no setting says, which only a goal's can. The agent's own commits do not leave
/// the sandbox, so wgm's are the workspace's history.
pub(super) fn commits(sources: &Sources, project: &Project) -> bool {
    let has_checkpoints = sources.first(|layer| &layer.checkpoint_interval).is_some_and(|count| count.0 > 0);
    let is_goal = sources.layers().any(|layer| matches!(layer.plan_config, Some((_, PlanConfig::Goal(_)))));
    is_goal && !has_checkpoints && project.root().join(".git").exists()
}
