//! Which changes are waiting for a commit, and whether the agent has owned up to them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::land::PendingCommit;
use super::tree::{Delta, Entry};
use super::{Project, ProjectPath, manifest};
use crate::text::first_of;

/// Why nothing was committed. Its text is meant for the user and for the next prompt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refusal {
    ManifestMissing {
        undeclared: Vec<ProjectPath>,
    },
    BadManifest {
        why: String,
    },
    /// The agent changed these paths and did not list them in its manifest.
    Undeclared {
        paths: Vec<ProjectPath>,
    },
    /// One of the user's hooks said no.
    Hook {
        output: String,
    },
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 50;
        let list = |paths: &[ProjectPath]| first_of(paths, SHOWN, ", ");
        match self {
            Self::ManifestMissing { undeclared } if undeclared.is_empty() => {
                f.write_str("the ownership manifest is missing")
            }
            Self::ManifestMissing { undeclared } => {
                write!(f, "the ownership manifest is missing; undeclared: {}", list(undeclared))
            }
            Self::BadManifest { why } => write!(f, "the ownership manifest was refused: {why}"),
            Self::Undeclared { paths } => {
                write!(f, "the iteration changed paths absent from its ownership manifest: {}", list(paths))
            }
            Self::Hook { output } => write!(f, "git refused the commit: {output}"),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Pending {
    committed: Option<Entry>,
    now: Option<Entry>,
    /// A gate or the operator wrote it, so the agent need not answer for it.
    excused: bool,
}

/// The run's uncommitted changes, and the paths that the agent has declared.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Ownership {
    pending: BTreeMap<ProjectPath, Pending>,
    declared: BTreeSet<ProjectPath>,
    /// What was wrong with the last turn's manifest.
    fault: Option<Refusal>,
    /// The message of the last commit, which tells it from another of the same iteration.
    #[serde(default)]
    pub message: String,
    /// HEAD as wgm last left it.
    #[serde(default)]
    pub base: Option<String>,
}

/// A path and its content in a commit. `None` deletes it.
pub(super) type Item = (ProjectPath, Option<Entry>);

/// Returns whether the path is under `.wgm/`. The plan and the notes there never block a commit.
pub(super) fn is_wgms(path: &ProjectPath) -> bool {
    path.as_bytes().starts_with(b".wgm/")
}

impl Ownership {
    /// Records a change, or forgets it if the path is as committed again. The agent need not declare one that is
    /// `excused`.
    pub fn note(&mut self, delta: &Delta, excused: bool) {
        let new = Pending { committed: delta.before, now: None, excused };
        let pending = self.pending.entry(delta.path.clone()).or_insert(new);
        pending.now = delta.after;
        pending.excused |= excused;
        if pending.now == pending.committed {
            self.pending.remove(&delta.path);
        }
    }

    /// Takes in a turn's manifests. One is `owed` when the turn changed something.
    pub fn declare(&mut self, project: &Project, manifests: &[ProjectPath], prefix: Option<&ProjectPath>, owed: bool) {
        self.fault = None;
        if owed && manifests.is_empty() {
            self.fault = Some(Refusal::ManifestMissing { undeclared: Vec::new() });
        }
        for manifest in manifests {
            let lines = manifest::read(project, manifest, prefix).unwrap_or_else(|error| {
                self.fault = Some(Refusal::BadManifest { why: error.to_string() });
                Vec::new()
            });
            for readings in lines {
                let is_folder = |path: &&ProjectPath| project.inspect(path).is_some_and(|found| found.is_dir());
                match readings.iter().find(is_folder) {
                    Some(folder) if !readings.iter().any(|path| self.pending.contains_key(path)) => {
                        let why = format!("{folder} is a directory; list each file instead");
                        self.fault = Some(Refusal::BadManifest { why });
                    }
                    _ => self.declared.extend(readings),
                }
            }
        }
    }

    /// Takes on a change from before the run, of which the committed side is not known.
    pub fn adopt(&mut self, path: ProjectPath, now: Option<Entry>) {
        self.pending.entry(path).or_insert(Pending { committed: None, now, excused: true });
    }

    /// Declares every change that is `wanted`, in place of a manifest. The rest stays behind, as nobody's fault.
    pub fn declare_all(&mut self, wanted: impl Fn(&ProjectPath) -> bool) {
        for pending in self.pending.values_mut() {
            pending.excused = true;
        }
        self.declared = self.waiting().filter(|path| wanted(path)).cloned().collect();
        self.fault = None;
    }

    /// Returns what to commit, and the changes that stay behind. `is_tracked` is asked only about paths under `.wgm/`.
    pub fn select(
        &self,
        can_commit: impl Fn(&ProjectPath, Option<Entry>) -> bool,
        is_tracked: impl Fn(&ProjectPath) -> bool,
    ) -> Result<(Vec<Item>, Vec<ProjectPath>), Refusal> {
        let mut items = Vec::new();
        let mut left = Vec::new();
        let mut undeclared = Vec::new();
        for (path, pending) in &self.pending {
            let can_commit = can_commit(path, pending.now);
            if can_commit && (self.declared.contains(path) || (is_wgms(path) && is_tracked(path))) {
                items.push((path.clone(), pending.now));
            } else if !is_wgms(path) {
                if pending.excused || !can_commit {
                    left.push(path.clone());
                } else {
                    undeclared.push(path.clone());
                }
            }
        }
        match &self.fault {
            _ if items.is_empty() && undeclared.is_empty() => Ok((items, left)),
            Some(Refusal::ManifestMissing { .. }) => Err(Refusal::ManifestMissing { undeclared }),
            Some(fault) => Err(fault.clone()),
            None if undeclared.is_empty() => Ok((items, left)),
            None => Err(Refusal::Undeclared { paths: undeclared }),
        }
    }

    /// Forgets the changes that someone else has committed, given the paths that are still uncommitted.
    pub fn keep_only(&mut self, uncommitted: &BTreeSet<ProjectPath>) {
        self.pending.retain(|path, _| uncommitted.contains(path));
    }

    /// Lists the paths whose changes are not committed yet.
    pub fn waiting(&self) -> impl Iterator<Item = &ProjectPath> {
        self.pending.keys()
    }

    /// Records that these changes are in HEAD. `made` is `None` when HEAD already had it all.
    pub fn committed(&mut self, commit: &PendingCommit, made: Option<String>) {
        for (path, _) in &commit.items {
            self.pending.remove(path);
        }
        self.declared.clear();
        if made.is_some() {
            self.message.clone_from(&commit.message);
        }
        self.base = made.or_else(|| commit.parent.clone());
    }
}
