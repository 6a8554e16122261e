//! The snapshot after each step of a run, and the rules that are enforced on it.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::autorun::is_run_by_tools;
use super::oid::Oid;
use super::ownership::is_wgms;
use super::{Change, Fences, ProjectPath, SetAside, SnapshotId, Workspace, manifest, tree};
use crate::error::{Context, Result};
use crate::text::named;

/// Who has been at work since the last snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    /// The agent, which must declare its changes and may not change protected paths.
    Agent,
    /// The gates. They run the agent's code, so they may not change protected paths either.
    Gates,
    /// The user or wgm itself, while nothing else ran.
    Operator,
}

/// What one step of a run changed in the project, and what wgm put back.
#[derive(Clone, Debug)]
pub struct Turn {
    pub before: SnapshotId,
    /// The snapshot after the step, with the protected paths already put back.
    pub after: SnapshotId,
    pub changes: Vec<Change>,
    /// Changes that have been put back: to protected paths, and to ignore files that they took past a limit. Any of
    /// these fails the iteration.
    pub tampered: Vec<Change>,
    /// Why those were put back, as the start of a sentence.
    pub broken_rule: String,
    /// The snapshot that holds what was put back, if anything was.
    pub discarded: Option<SnapshotId>,
    /// Added or changed files that tools run by themselves, such as CI workflows.
    pub run_by_tools: Vec<ProjectPath>,
    /// Repositories and the like that the agent made, renamed so that no git on the host runs code from them.
    pub set_aside: Vec<SetAside>,
}

impl Workspace {
    /// Takes a snapshot once `author` has stopped, and enforces the rules on what changed. `mounted` are the fences
    /// that its container had, if it ran in one: a change behind them is the operator's, and is kept.
    pub fn observe(&mut self, author: Author, mounted: Option<&Fences>) -> Result<Turn> {
        self.observe_with(author, &|path| mounted.is_some_and(|fences| fences.covers(path)))
    }

    /// Does what [`Self::observe`] does. A change to a path of which `is_fenced` holds counts as the operator's.
    pub(super) fn observe_with(&mut self, author: Author, is_fenced: &dyn Fn(&ProjectPath) -> bool) -> Result<Turn> {
        let before = self.state.latest;
        let from = self.snapshots.record(before)?.tree;
        let (mut after, mut set_aside) = self.take()?;
        let mut deltas = self.snapshots.deltas(from, self.snapshotter.record.tree)?;
        let mut tampered = Vec::new();
        let mut rules = IndexSet::new();
        let mut discarded = None;
        let mut tried = HashSet::new();
        // An ignore file that is put back can uncover another.
        loop {
            let guarded = deltas.iter().filter(|delta| author != Author::Operator && !tried.contains(&delta.path));
            let broken = guarded.filter_map(|delta| self.rule_on(&delta.path).map(|rule| (Change::from(delta), rule)));
            let (changes, broken): (Vec<_>, Vec<_>) = broken.filter(|(change, _)| !is_fenced(&change.path)).unzip();
            if changes.is_empty() {
                break;
            }
            let paths: Vec<_> = changes.iter().map(|change| change.path.clone()).collect();
            discarded.get_or_insert(after);
            set_aside.extend(self.snapshots.put_back(after, before, Some(&paths))?.set_aside);
            set_aside.extend(self.clear_remains(from, &paths)?);
            after = self.take()?.0;
            deltas = self.snapshots.deltas(from, self.snapshotter.record.tree)?;
            tried.extend(paths);
            tampered.extend(changes);
            rules.extend(broken);
        }
        self.snapshotter.refuse_unusable()?;

        let project = &self.snapshots.project;
        let manifests = if author == Author::Agent { manifest::all(project) } else { Vec::new() };
        if let Some(mirror) = self.mirrors.first()
            && self.committer.is_some()
        {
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
        let ignored = self.ignored_autorun.changes(&self.snapshots.project, &self.snapshotter.seen.skipped);
        let written = deltas.iter().filter(|delta| delta.after.is_some()).map(|delta| &delta.path).chain(&ignored);
        let written = written.filter(|path| !is_fenced(path) && is_run_by_tools(self.project(), path));
        let run_by_tools = written.cloned().collect();
        Ok(Turn {
            before,
            after,
            changes: deltas.iter().map(Change::from).collect(),
            tampered,
            broken_rule: named(&Vec::from_iter(rules), "; "),
            discarded,
            run_by_tools,
            set_aside,
        })
    }

    /// Why the path may not stay as it has been changed, if it may not.
    fn rule_on(&self, path: &ProjectPath) -> Option<String> {
        let fault =
            self.snapshotter.seen.unusable.iter().find(|(file, _)| file == path).map(|(_, fault)| fault.clone());
        if fault.is_none() && self.is_protected(path) {
            return Some("These paths are protected".to_owned());
        }
        fault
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
        self.snapshotter.rules.protected.literals.iter().filter(is_left).map(set_aside).collect()
    }

    fn take(&mut self) -> Result<(SnapshotId, Vec<SetAside>)> {
        let set_aside = match &mut self.state.quarantine {
            Some(quarantine) => quarantine.walk(&mut self.snapshotter, &self.snapshots)?,
            None => {
                self.snapshotter.walk(&self.snapshots)?;
                Vec::new()
            }
        };
        Ok((self.snapshotter.keep(&self.snapshots)?, set_aside))
    }
}
