//! The project during one run.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::Ordering;

use serde::{Deserialize, Serialize};

use super::autorun::{Unseen, is_run_by_tools};
use super::camera::Camera;
use super::commit::Committer;
use super::land::Landing;
use super::mirror::Mirror;
use super::oid::Oid;
use super::ownership::{Ownership, is_wgms};
use super::patterns::Patterns;
use super::private_git::{GitLayout, PrivateGit};
use super::quarantine::{Quarantine, remotes_in};
use super::{
    Change, Fences, Project, ProjectPath, Restored, SetAside, SnapshotId, Snapshots, manifest, tree, write_atomic,
};
use crate::error::{Context, Result};

const STATE_FILE: &str = "run.json";
/// Each mount slows a container's start. Snapshots guard the matches beyond these.
const MAX_GLOB_MOUNTS: usize = 100;

/// For each turn: [`Self::fences`] and [`Self::fill`] for its container, [`Self::observe`] after it, and
/// [`Self::commit`] when one is due. At the end, whatever the outcome: [`Self::close`].
pub struct Workspace {
    pub(super) snapshots: Snapshots,
    pub(super) camera: Camera,
    pub(super) state: State,
    /// The project's repository first, if it has one, then its submodules. Each sandboxed one has a private directory.
    pub(super) mirrors: Vec<Mirror>,
    pub(super) private: Vec<PrivateGit>,
    pub(super) committer: Option<Committer>,
    pub(super) reveal: Patterns,
    /// The worktrees of a swarm, which hold copies of the holdouts and work that is not this run's.
    pub(super) lanes: Vec<ProjectPath>,
    pub(super) unseen: Unseen,
    pub(super) store_limit: u64,
}

/// What a resumed run needs, and what the next run must know if this one is killed.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct State {
    pub run: String,
    pub start: SnapshotId,
    pub latest: SnapshotId,
    pub ownership: Ownership,
    pub last_commit: Option<(u64, String, Vec<ProjectPath>)>,
    /// Set for as long as a sandboxed agent may have written something that no walk has seen.
    pub quarantine: Option<Quarantine>,
    /// The `.env*` files that were ignored when this run or an earlier one began. No edit of an ignore file exposes them.
    pub secrets: BTreeSet<ProjectPath>,
    /// Bytes added to the store since it was last pruned.
    pub added: u64,
}

impl State {
    pub fn read(store: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(store.join(STATE_FILE)).ok()?).ok()
    }

    pub fn write(&self, store: &Path) -> Result<()> {
        write_atomic(&store.join(STATE_FILE), serde_json::to_vec(self).context(|| "cannot describe the run")?)
    }

    pub fn landed(&mut self, landing: &Landing, id: String) {
        self.ownership.committed(landing, Some(id.clone()));
        self.last_commit = Some((landing.iteration, id, landing.items.iter().map(|(path, _)| path.clone()).collect()));
    }
}

impl Snapshots {
    /// The last that `run` took, unless another has run since.
    pub fn latest_of(&self, run: &str) -> Option<SnapshotId> {
        let state: State = serde_json::from_slice(&std::fs::read(self.dir.join(STATE_FILE)).ok()?).ok()?;
        (state.run == run).then_some(state.latest)
    }
}

/// Who has been at work since the last snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    /// Must declare its changes, and may not change protected paths.
    Agent,
    /// They run the agent's code, so they may not change protected paths either.
    Gates,
    /// The user or wgm itself, while nothing else ran.
    Operator,
}

#[derive(Clone, Debug)]
pub struct Turn {
    pub before: SnapshotId,
    /// With the protected paths already put back.
    pub after: SnapshotId,
    pub changes: Vec<Change>,
    /// Protected paths that were changed and have been put back. Any of these fails the iteration.
    pub tampered: Vec<Change>,
    /// The snapshot that holds what was put back, if anything was.
    pub discarded: Option<SnapshotId>,
    /// Added or changed files that tools run by themselves, such as CI workflows.
    pub run_by_tools: Vec<ProjectPath>,
    /// Repositories and the like that the agent made, renamed so that no git on the host runs code from them.
    pub set_aside: Vec<SetAside>,
}

impl Workspace {
    pub fn project(&self) -> &Project {
        &self.snapshots.project
    }

    /// Changes, diffs and old files. Diffs leave the holdouts out.
    pub fn snapshots(&self) -> &Snapshots {
        &self.snapshots
    }

    /// The project as the run found it, before any crash.
    pub fn start(&self) -> SnapshotId {
        self.state.start
    }

    pub fn latest(&self) -> SnapshotId {
        self.state.latest
    }

    /// With the symlinks of the run's start resolved.
    pub fn plan_file(&self) -> Option<&ProjectPath> {
        self.camera.rules.start.plan.as_ref()
    }

    /// For `WGM_OWNERSHIP_MANIFEST`. [`Self::observe`] reads the file and removes it.
    pub fn manifest(iteration: u64) -> ProjectPath {
        manifest::path(iteration)
    }

    /// The ignored `.env*` files that are to be hidden.
    pub(super) fn secrets(&self) -> BTreeSet<ProjectPath> {
        let (project, seen) = (self.project(), &self.camera.seen);
        let secrets = seen.skipped.iter().chain(&seen.ignored).chain(&self.state.secrets);
        let secrets = secrets.filter(|path| is_secret(path) && !self.reveal.covers(path)).filter_map(|path| {
            // A folder called `.env` is a Python environment, and a link to a tracked file hides nothing.
            let is_tracked = |real: &ProjectPath| real != path && self.camera.rules.tracked.contains(real.as_bytes());
            project.real(path).filter(|real| !project.is_dir(real) && !is_tracked(real))
        });
        secrets.collect()
    }

    /// What a container must hide and protect, going by the last snapshot.
    pub fn fences(&self) -> Fences {
        let (project, seen) = (self.project(), &self.camera.seen);
        let read_only = (self.camera.rules.protected.literals.iter().cloned())
            .chain(seen.protected_by_glob.iter().take(MAX_GLOB_MOUNTS).cloned())
            .chain(self.state.quarantine.iter().flat_map(Quarantine::fenced));
        let layouts = self.private.iter().map(|private| private.layout.clone()).collect();
        // A nested repository around the holdouts may have them among its objects.
        let holdouts = self.snapshots.secret.iter();
        let around =
            holdouts.clone().flat_map(|holdouts| holdouts.ancestors().skip(1)).filter_map(|above| above.join(".git"));
        let is_real = |path: &ProjectPath| {
            self.private.iter().all(|private| project.absolute(path) != private.layout.git_dir) && project.is_dir(path)
        };
        let nested = self.state.quarantine.iter().flat_map(Quarantine::fenced).filter(is_real);
        let remotes = nested.flat_map(|git_dir| Vec::from_iter(remotes_in(&git_dir)));
        let hidden = (self.secrets().into_iter().chain(holdouts.cloned()))
            .chain(self.lanes.iter().cloned())
            .chain(around.filter(|path| project.is_dir(path)))
            .chain(remotes.filter(|path| !self.camera.rules.tracked.contains(path.as_bytes())));
        Fences::new(project, hidden.collect(), read_only.collect(), layouts)
    }

    /// Whether git's settings name a path in the project that no mount can guard, since nothing is there.
    pub fn git_reads_unfenced_paths(&self) -> bool {
        self.state.quarantine.as_ref().is_some_and(|quarantine| !quarantine.absent.is_empty())
    }

    /// Sets the private git directories in `scratch` to the real HEAD. The container's mounts were made there first.
    pub fn fill(&mut self, scratch: &Path) -> Result<()> {
        let mut repositories = self.private.iter_mut().zip(&mut self.mirrors).enumerate();
        repositories.try_for_each(|(at, (private, mirror))| private.fill(mirror, &GitLayout::source(scratch, at)))
    }

    /// Takes a snapshot once `author` has stopped, and enforces the rules on what changed. `mounted` are the fences
    /// that its container had, if it ran in one: a change behind them is the operator's, and is kept.
    pub fn observe(&mut self, author: Author, mounted: Option<&Fences>) -> Result<Turn> {
        self.observe_with(author, &|path| mounted.is_some_and(|fences| fences.covers(path)))
    }

    pub(super) fn observe_with(&mut self, author: Author, is_fenced: &dyn Fn(&ProjectPath) -> bool) -> Result<Turn> {
        let before = self.state.latest;
        let from = self.snapshots.record(before)?.tree;
        let (mut after, mut set_aside) = self.take()?;
        let mut deltas = self.snapshots.deltas(from, self.camera.record.tree)?;
        let is_guarded = |path: &ProjectPath| {
            author != Author::Operator && self.camera.rules.protected.covers(path) && !is_fenced(path)
        };
        let tampered: Vec<_> = deltas.iter().filter(|delta| is_guarded(&delta.path)).map(Change::from).collect();
        let discarded = (!tampered.is_empty()).then_some(after);
        if !tampered.is_empty() {
            let paths: Vec<_> = tampered.iter().map(|change| change.path.clone()).collect();
            set_aside.extend(self.snapshots.put_back(after, before, Some(&paths))?.set_aside);
            set_aside.extend(self.clear_remains(from, &paths)?);
            after = self.take()?.0;
            deltas = self.snapshots.deltas(from, self.camera.record.tree)?;
        }

        let project = &self.snapshots.project;
        let manifests = if author == Author::Agent { manifest::all(project) } else { Vec::new() };
        if let Some(mirror) = self.mirrors.first().filter(|_| self.committer.is_some()) {
            for delta in &deltas {
                self.state.ownership.note(delta, author != Author::Agent || is_fenced(&delta.path));
            }
            if author == Author::Agent {
                let owed = deltas.iter().any(|delta| !is_wgms(&delta.path) && !is_fenced(&delta.path));
                self.state.ownership.declare(project, &manifests, mirror.repo.prefix.as_ref(), owed);
            }
        }
        self.state.latest = after;
        self.save()?;
        for manifest in &manifests {
            self.project().remove(manifest)?;
        }
        let ignored = self.unseen.changes(&self.snapshots.project, &self.camera.seen.skipped);
        let written = deltas.iter().filter(|delta| delta.after.is_some()).map(|delta| &delta.path).chain(&ignored);
        let written = written.filter(|path| !is_fenced(path) && is_run_by_tools(self.project(), path));
        let run_by_tools = written.cloned().collect();
        Ok(Turn {
            before,
            after,
            changes: deltas.iter().map(Change::from).collect(),
            tampered,
            discarded,
            run_by_tools,
            set_aside,
        })
    }

    /// A restore leaves what no snapshot holds, such as a `node_modules` in a protected folder that should not exist.
    fn clear_remains(&self, before: Oid, restored: &[ProjectPath]) -> Result<Vec<SetAside>> {
        let is_left = |path: &&ProjectPath| {
            restored.iter().any(|inside| inside.starts_with(path))
                && self.project().is_dir(path)
                && matches!(tree::find(&self.snapshots.objects, before, path), Ok(None))
        };
        let set_aside = |from: &ProjectPath| {
            let to =
                self.project().set_aside(from).context(|| format!("cannot rename {from}, which the agent made"))?;
            Ok(SetAside { from: from.clone(), to })
        };
        self.camera.rules.protected.literals.iter().filter(is_left).map(set_aside).collect()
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
        let last_look = |quarantine: &mut Quarantine| quarantine.last_look(&mut self.camera, &self.snapshots);
        let set_aside = self.state.quarantine.as_mut().map_or(Ok(Vec::new()), last_look)?;
        self.state.quarantine = None;
        self.save()?;
        self.committer.as_mut().map_or(Ok(()), Committer::finish)?;
        Ok(set_aside)
    }

    fn take(&mut self) -> Result<(SnapshotId, Vec<SetAside>)> {
        let set_aside = match &mut self.state.quarantine {
            Some(quarantine) => quarantine.walk(&mut self.camera, &self.snapshots)?,
            None => self.camera.walk(&self.snapshots).map(|()| Vec::new())?,
        };
        Ok((self.camera.keep(&self.snapshots)?, set_aside))
    }

    pub(super) fn save(&mut self) -> Result<()> {
        self.state.added += self.snapshots.objects.added.swap(0, Ordering::Relaxed);
        let is_due = self.state.added > self.store_limit / 4;
        if is_due {
            self.state.added = 0;
        }
        self.state.write(&self.snapshots.dir)?;
        if is_due {
            let pinned = [self.state.start, self.state.latest];
            self.snapshots.prune(&pinned, self.store_limit).context(|| "cannot prune the snapshot store")?;
            // Some of the packs may be gone.
            self.snapshots.objects.borrow_from(&[]);
        }
        Ok(())
    }
}

pub(super) fn is_secret(path: &ProjectPath) -> bool {
    path.file_name().as_encoded_bytes().starts_with(b".env")
}
