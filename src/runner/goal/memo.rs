//! A copy of STATE.md in the workspace, which puts it in every snapshot: `wgm diff` shows it, and `wgm undo` takes the
//! agent's notes back along with its work.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::folder::{self, Page};
use crate::error::Result;
use crate::host::Host;
use crate::journal::Store;
use crate::workspace::{Project, ProjectPath, write_atomic};

/// Returns where the copy of STATE.md lies in the workspace.
pub fn path() -> ProjectPath {
    ProjectPath::fixed(".wgm/goal/STATE.md")
}

/// Writes the copy, beside a `.gitignore` that keeps it out of the project's commits.
pub fn write(workspace: &Project, state: &str) -> Result<()> {
    workspace.write(&ProjectPath::fixed(".wgm/goal/.gitignore"), "*\n")?;
    workspace.write(&path(), state)
}

/// Returns the file that records where the real STATE.md is. It is in the store, where the agent cannot point it at
/// another file.
fn pointer(host: &Host) -> PathBuf {
    Store::of(host).folder().join("goal/state-file")
}

/// Records where the real STATE.md is, for [`with_state`].
pub fn note_original(host: &Host, state: &Path) -> Result<()> {
    write_atomic(&pointer(host), state.as_os_str().as_bytes())
}

/// Runs `restore` on the project. If that is a goal's workspace, STATE.md goes with it.
pub fn with_state<T>(host: &Host, restore: impl FnOnce() -> Result<T>) -> Result<T> {
    let workspace = Project::open(&host.cwd)?;
    let file = std::fs::read(pointer(host)).ok();
    let original = file.and_then(|file| Page::at(Path::new(OsStr::from_bytes(&file)), &workspace).ok());
    let Some(original) = original else { return restore() };
    let Ok(Some(before)) = original.read() else { return restore() };
    // So that the snapshot of what is discarded has the user's latest edits.
    write(&workspace, &before)?;
    let restored = restore()?;
    if let Some(after) = folder::read(&workspace, &path())?
        && after != before
    {
        original.write(&after)?;
    }
    Ok(restored)
}
