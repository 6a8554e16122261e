//! What was uncommitted before the run.

use std::collections::{BTreeSet, HashSet};

use super::commit::Committer;
use super::git;
use super::mirror::Mirror;
use super::ownership::is_wgms;
use super::repo::Tracked;
use super::snapshotter::Snapshotter;
use super::{ProjectPath, Snapshots, tree};
use crate::error::{Context, Error, Result};
use crate::text::first_of;

/// Lists the project's uncommitted paths, going by the last snapshot. A plain `git status` would run filters among an
/// earlier agent's files, and enter its nested repositories.
pub(super) fn dirty(
    committer: &Committer,
    mirror: &mut Mirror,
    snapshots: &Snapshots,
    snapshotter: &Snapshotter,
    tracked: &Tracked,
) -> Result<BTreeSet<ProjectPath>> {
    let repo = mirror.repo.clone();
    if let Some(trap) = snapshotter.seen.traps.first() {
        return Err(Error::config(format!("{trap} is not a regular file, and git would wait on it")).hint("Remove it."));
    }
    let status =
        ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=all", "--"];
    let status =
        repo.without_filters(repo.call()).args(status).args(repo.prefix.iter().map(ProjectPath::as_path)).run()?;
    let mut dirty = BTreeSet::new();
    let mut unsure = Vec::new();
    for (code, path) in git::fields(&status).filter_map(|line| line.split_at_checked(3)) {
        let Some(path) = repo.to_project(path) else { continue };
        let entry =
            tree::find(&snapshots.objects, snapshotter.record.tree, &path).context(|| "cannot read the snapshot")?;
        if code == b" M " && entry.is_some() && repo.filters().next().is_some() {
            unsure.push((path, entry));
        } else {
            dirty.insert(path);
        }
    }
    if !unsure.is_empty() {
        let (_, tree) = mirror.sync()?;
        committer.stager.stage(mirror, snapshots, &unsure)?;
        let differing = mirror.call().args(["diff-index", "--cached", "--name-only", "-z", &tree]).run()?;
        dirty.extend(git::fields(&differing).filter_map(|path| repo.to_project(path)));
    }
    let known: HashSet<_> = tracked.files.iter().chain(&tracked.submodules).map(ProjectPath::as_bytes).collect();
    let untracked = snapshotter.rules.tracked.iter().filter(|path| !known.contains(path.as_slice()));
    dirty.extend(
        untracked.filter_map(|path| ProjectPath::new(git::as_path(path))).filter(|path| !committer.in_submodule(path)),
    );
    dirty.retain(|path| !snapshotter.rules.is_runner_file(path, false));
    Ok(dirty)
}

/// Fails unless the work tree is clean outside `.wgm/`, as declared commits need it to be.
pub(super) fn check(
    committer: &Committer,
    mirror: &mut Mirror,
    snapshots: &Snapshots,
    snapshotter: &Snapshotter,
    tracked: &Tracked,
) -> Result<()> {
    let mut dirty = dirty(committer, mirror, snapshots, snapshotter, tracked)?;
    dirty.retain(|path| !is_wgms(path) && !committer.carried.iter().any(|carried| path.starts_with(carried)));
    if dirty.is_empty() {
        return Ok(());
    }
    let shown = first_of(&Vec::from_iter(dirty), 5, ", ");
    Err(Error::failed(format!("committing requires a clean worktree, but these are uncommitted: {shown}"))
        .hint("Commit or stash them, or run without --commit."))
}
