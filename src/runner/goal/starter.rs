//! The files that a goal begins with.

use std::fs;
use std::path::Path;

use crate::config::goal::{GOAL_FILE, PLAN_FILE, STATE_FILE, WORKSPACE};
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::workspace::{Project, ProjectPath, init_repository};

/// A new goal's GOAL.md has this text, which the user must add to.
pub const GOAL: &str = include_str!("starter/GOAL.md");
/// STATE.md has this text before the first iteration.
pub const STATE: &str = include_str!("starter/STATE.md");
/// PLAN.md has this text before the first iteration.
pub const PLAN: &str = include_str!("starter/PLAN.md");

/// Creates a goal's folder, with its three files and its workspace. The folder must be missing or empty.
pub fn create_folder(folder: &Path, host: &Host) -> Result<()> {
    if folder.symlink_metadata().is_ok() && !fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(Error::config(format!("{} exists, and is not an empty folder", folder.display()))
            .hint("Choose another name. If it is a goal already, `wgm run` takes its GOAL.md as it is."));
    }
    create_workspace(&folder.join(WORKSPACE), host)?;
    let folder = Project::open(folder)?;
    let files = [(GOAL_FILE, GOAL), (STATE_FILE, STATE), (PLAN_FILE, PLAN)];
    for (name, text) in files {
        folder.write(&ProjectPath::fixed(name), text)?;
    }
    Ok(())
}

/// Creates the workspace as a git repository with a `.gitignore`. A folder that holds anything is left as it is.
pub fn create_workspace(workspace: &Path, host: &Host) -> Result<()> {
    if fs::read_dir(workspace).is_ok_and(|mut entries| entries.next().is_some()) {
        return Ok(());
    }
    let created = fs::create_dir_all(workspace).context(|| format!("cannot create {}", workspace.display()));
    created.map_err(Error::into_config)?;
    init_repository(host, workspace)?;
    Project::open(workspace)?.write(&ProjectPath::fixed(".gitignore"), include_str!("starter/gitignore"))
}
