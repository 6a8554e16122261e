//! Saves what would be lost with a lane's worktree: its notes, and the output that git ignores.

use std::path::PathBuf;

use super::layout::Stream;
use super::template::{MEMORIES, WorktreeTemplate, final_plan};
use super::{MAX_NOTE_BYTES, fold};
use crate::error::Result;
use crate::workspace::{Project, ProjectPath};

/// Moves the lane's notes and ignored files to a new folder beside its worktree, and returns that folder. Returns
/// `None` if the lane has left nothing.
pub fn save(template: &WorktreeTemplate, stream: &Stream) -> Result<Option<PathBuf>> {
    let lane = Project::open(&template.trunk.project_in(&stream.worktree))?;
    template.trunk.move_out_unsaved(&stream.worktree, |path| parent_has(template, stream, &lane, path))
}

/// Whether this file of the lane's came from the parent, and says nothing that the parent lacks.
fn parent_has(template: &WorktreeTemplate, stream: &Stream, lane: &Project, path: &ProjectPath) -> bool {
    if !template.is_carried(path) {
        return false;
    }
    // A copy of the holdouts would be hidden from no later run.
    if template.holdouts().is_some_and(|holdouts| path.starts_with(&holdouts)) {
        return true;
    }
    let in_parent = |path: &ProjectPath| template.trunk.project().read(path, MAX_NOTE_BYTES).ok().flatten();
    let Ok(Some(content)) = lane.read(path, MAX_NOTE_BYTES) else { return false };
    if content.is_empty() {
        true
    } else if *path == template.plan {
        final_plan(stream).is_ok_and(|copy| in_parent(&copy) == Some(content))
    } else if *path == template.trunk.real(&ProjectPath::fixed(MEMORIES)) {
        let kept = in_parent(path).unwrap_or_default();
        fold::added(&String::from_utf8_lossy(&kept), &String::from_utf8_lossy(&content)).is_empty()
    } else {
        in_parent(path) == Some(content)
    }
}
