//! `wgm run GOAL.md`.

use super::run_file::Args;
use crate::config::Settings;
use crate::config::goal::{self, GoalSettings};
use crate::error::Result;
use crate::host::Host;
use crate::runner;
use crate::ui::Console;
use crate::workspace::Project;

/// Runs a goal in its workspace, or with `--print-prompt` prints the manual that its agent is given.
pub async fn run(args: Args, invoked: &Host, console: &Console) -> Result<u8> {
    if args.goal.print_prompt {
        let goal = GoalSettings::resolve(&args.file, &args.goal, &args.flags, invoked)?;
        console.stdout(runner::goal::manual(goal.manual.as_deref(), invoked)?.as_bytes());
        return Ok(0);
    }
    let (host, settings) = load(&args, invoked, console)?;
    super::run::start(&settings, &args.flags, &host, console).await
}

/// Loads a goal's settings, and creates its workspace if that is missing. Also returns the host as the run sees it,
/// from there.
pub fn load(args: &Args, invoked: &Host, console: &Console) -> Result<(Host, Settings)> {
    let flags = &args.flags;
    let goal = GoalSettings::resolve(&args.file, &args.goal, flags, invoked)?;
    if !flags.run.dry_run {
        runner::goal::create_workspace(&goal.workspace, invoked)?;
    }
    // Wherever it is started from, the run counts as the goal's. A supervisor's counts as its own project's.
    let mut invocation = invoked.invocation.clone();
    if !console.is_unattended {
        invocation.folder.clone_from(&goal.folder);
    }
    // A dry run creates nothing, so it may have no workspace to look at.
    let project = Project::open(if goal.workspace.is_dir() { &goal.workspace } else { &goal.folder })?;
    let settings =
        super::print_warnings(goal::load(goal, flags, invoked, &project, super::approval(console))?, console);
    Ok((Host { cwd: project.root().to_owned(), invocation, ..invoked.clone() }, settings))
}

/// Returns the host as a command about the project sees it. In a goal's folder, the project is the goal's workspace.
pub fn in_project(host: &Host) -> Host {
    Host { cwd: goal::workspace_of(&host.cwd).unwrap_or_else(|| host.cwd.clone()), ..host.clone() }
}
