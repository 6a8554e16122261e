//! The project during one run.

use std::path::Path;
use std::sync::atomic::Ordering;

use super::autorun::IgnoredAutorunFiles;
use super::commit::Committer;
use super::mirror::Mirror;
use super::patterns::Patterns;
use super::private_git::{GitLayout, PrivateGit};
use super::snapshotter::Snapshotter;
use super::state::State;
use super::waiting::Waiting;
use super::{Author, Project, ProjectPath, Restored, SetAside, SnapshotId, Snapshots, manifest};
use crate::error::{Context, Result};

/// The project's files, snapshots and repositories during one run. For each turn: [`Self::fences`] and [`Self::fill`]
/// for its container, [`Self::observe`] after it, and [`Self::commit`] when one is due. At the end, whatever the
/// outcome: [`Self::close`].
pub struct Workspace {
    pub(super) snapshots: Snapshots,
    pub(super) snapshotter: Snapshotter,
    pub(super) state: State,
    /// The project's repository first, if it has one, then its submodules. Each sandboxed one has a private directory.
    pub(super) mirrors: Vec<Mirror>,
    pub(super) private: Vec<PrivateGit>,
    pub(super) committer: Option<Committer>,
    /// The ignored `.env*` files that the user lets the sandbox see.
    pub(super) reveal: Patterns,
    /// The worktrees of a swarm, which hold copies of the holdouts and work that is not this run's.
    pub(super) lanes: Vec<ProjectPath>,
    pub(super) ignored_autorun: IgnoredAutorunFiles,
    pub(super) store_limit: u64,
}

impl Workspace {
    /// Returns the handle for reading and writing single files.
    pub fn project(&self) -> &Project {
        &self.snapshots.project
    }

    /// Returns the store, for changes, diffs and old files. Diffs leave the holdouts out.
    pub fn snapshots(&self) -> &Snapshots {
        &self.snapshots
    }

    /// Returns the snapshot of the project as the run found it, before any crash.
    pub fn start(&self) -> SnapshotId {
        self.state.start
    }

    /// Returns the run's most recent snapshot.
    pub fn latest(&self) -> SnapshotId {
        self.state.latest
    }

    /// Returns the plan's path, with the symlinks of the run's start resolved.
    pub fn plan_file(&self) -> Option<&ProjectPath> {
        self.snapshotter.rules.start.plan.as_ref()
    }

    /// Returns the path for `WGM_OWNERSHIP_MANIFEST`. [`Self::observe`] reads the file and removes it.
    pub fn manifest(iteration: u64) -> ProjectPath {
        manifest::path(iteration)
    }

    /// Returns whether git's settings name a path in the project that no mount can guard, since nothing is there.
    pub fn git_reads_unfenced_paths(&self) -> bool {
        self.state.quarantine.as_ref().is_some_and(|quarantine| !quarantine.absent.is_empty())
    }

    /// Sets the private git directories in `scratch` to the real HEAD. The container's mounts were made there first.
    pub fn fill(&mut self, scratch: &Path) -> Result<()> {
        for (at, (private, mirror)) in self.private.iter_mut().zip(&mut self.mirrors).enumerate() {
            private.fill(mirror, &GitLayout::source(scratch, at))?;
        }
        Ok(())
    }

    /// Puts back the whole project, or `only` these files and folders. It first snapshots what it discards.
    pub fn restore(&mut self, target: SnapshotId, only: Option<&[ProjectPath]>) -> Result<Restored> {
        let discarded = self.observe(Author::Operator, None)?.after;
        let restored = self.snapshots.put_back(discarded, target, only)?;
        self.observe(Author::Operator, None)?;
        Ok(restored)
    }

    /// Finishes the last commit and looks over the project once more. Call it when no container is running. If it is
    /// never called, the next run does the same before anything else.
    pub fn close(mut self) -> Result<Vec<SetAside>> {
        let set_aside = match &mut self.state.quarantine {
            Some(quarantine) => quarantine.final_scan(&mut self.snapshotter, &self.snapshots)?,
            None => Vec::new(),
        };
        self.state.quarantine = None;
        self.save()?;
        if let Some(committer) = &mut self.committer {
            committer.finish()?;
        }
        Ok(set_aside)
    }

    /// Writes the run's state to the store, and prunes the store once it has grown by a quarter of its limit.
    pub(super) fn save(&mut self) -> Result<()> {
        self.state.added += self.snapshots.objects.added.swap(0, Ordering::Relaxed);
        let is_due = self.state.added > self.store_limit / 4;
        if is_due {
            self.state.added = 0;
        }
        self.state.write(&self.snapshots.dir)?;
        if is_due {
            let mut pinned = Waiting::snapshots(&self.snapshots.dir)?;
            pinned.extend([self.state.start, self.state.latest]);
            self.snapshots.prune(&pinned, self.store_limit).context(|| "cannot prune the snapshot store")?;
            // Some of the packs may be gone.
            self.snapshots.objects.borrow_from(&[]);
        }
        Ok(())
    }
}
