//! What a snapshot holds and what it leaves out.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::ProjectPath;
use super::atomic::TEMP_PREFIX;
use super::ignore_file::{Chain, IgnoreFile};
use super::patterns::Patterns;
use super::project::is_set_aside;
use crate::error::Result;

/// wgm's own files. A final `*` stands for the rest of a name, and a final `/` for a whole folder.
pub(super) const RUNNER_FILES: [&str; 9] = [
    "STOP",
    ".wgm/STOP",
    ".wgm/probe-*",
    ".wgm/manifest-*",
    ".wgm/scores.md",
    ".wgm/metrics.tsv",
    ".wgm/metrics/",
    ".wgm/swarm-logs/",
    ".wgm/worktrees/",
];

/// Left out even where no rule ignores them, unless git tracks them.
pub(super) const DEPENDENCY_FOLDERS: [&str; 6] =
    ["node_modules", ".venv", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"];

/// The rules as they stood when the run began. Every snapshot refers to them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct StartRules {
    /// Ignore files from outside the project, weakest first, each with the project's path as seen from it.
    pub outer: Vec<(Option<ProjectPath>, String)>,
    /// The project's own ignore files.
    pub inner: BTreeMap<ProjectPath, String>,
    /// `core.ignoreCase`, which git sets on macOS.
    #[serde(default)]
    pub folds_case: bool,
    pub plan: Option<ProjectPath>,
    pub protected_paths: Vec<ProjectPath>,
    pub protected_globs: Vec<String>,
    pub runner_files: Vec<ProjectPath>,
}

/// Whether a path is ignored, and why. Where several reasons apply, the last in this list counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ignored {
    #[default]
    No,
    /// A rule that was added during the run ignores it.
    ByNewRule,
    /// A rule that the run began with ignores it.
    FromStart,
    /// It is a dependency or build folder, such as `node_modules`, or lies in one.
    AsDependency,
}

/// The ignore files that apply in one folder.
#[derive(Clone)]
pub(super) struct Scope {
    /// The files as they were when the run began.
    pub start: Chain,
    pub now: Chain,
    /// Whether the folder itself is ignored.
    pub ignored: Ignored,
}

/// What a snapshot does with one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    /// It is one of wgm's own files, and is treated as if it were not there.
    Omit,
    /// Only its name is recorded.
    Skip,
    /// Its content is recorded. For a file, any value but `No` means that it must never be committed.
    Take(Ignored),
}

/// Decides for each path whether a snapshot holds it.
pub(super) struct Rules {
    pub start: StartRules,
    pub protected: Patterns,
    /// What git tracks, and what the run's first snapshot held. No ignore rule hides these.
    pub tracked: BTreeSet<Vec<u8>>,
    /// Whether the first snapshot has been kept. Until then, the ignore rules that a walk finds are the start's.
    pub settled: bool,
    outer: Chain,
}

impl Rules {
    /// Compiles the protected patterns, and the ignore files from outside the project.
    pub fn new(start: StartRules, settled: bool) -> Result<Self> {
        let protected = Patterns::new(start.protected_paths.clone(), &start.protected_globs)?;
        let outer = start.outer.iter().fold(Chain::default(), |weaker, (prefix, text)| {
            weaker.with_outer(prefix.as_ref(), IgnoreFile::new(text.clone(), start.folds_case))
        });
        Ok(Self { start, protected, tracked: BTreeSet::new(), settled, outer })
    }

    /// Returns the scope at the project's root, before its own ignore file is read.
    pub fn top_scope(&self) -> Scope {
        Scope { start: self.outer.clone(), now: self.outer.clone(), ignored: Ignored::No }
    }

    /// Returns whether the path is one of wgm's own files, which snapshots leave out.
    pub fn is_runner_file(&self, path: &ProjectPath, is_folder: bool) -> bool {
        let bytes = path.as_bytes();
        // A project may have a file of its own with the sentinel's name.
        if bytes == b"STOP" && self.tracked.contains(bytes) {
            return false;
        }
        let is_built_in = |pattern: &&str| match pattern.as_bytes() {
            [folder @ .., b'/'] => is_folder && bytes == folder,
            [stem @ .., b'*'] => !is_folder && bytes.starts_with(stem),
            file => !is_folder && bytes == file,
        };
        RUNNER_FILES.iter().any(is_built_in)
            || self.start.runner_files.contains(path)
            || (!is_folder && path.file_name().as_encoded_bytes().starts_with(TEMP_PREFIX.as_bytes()))
    }

    /// Decides what a snapshot does with the path. `in_crate` says that a `Cargo.toml` lies beside the path.
    pub fn judge(&self, scope: &Scope, path: &ProjectPath, is_folder: bool, in_crate: bool) -> Verdict {
        if self.is_runner_file(path, is_folder) {
            return Verdict::Omit;
        }
        let name = path.file_name().to_string_lossy();
        if is_set_aside(&name) {
            return Verdict::Skip;
        }
        let own = if is_folder && (DEPENDENCY_FOLDERS.contains(&&*name) || (in_crate && name == "target")) {
            Ignored::AsDependency
        } else if scope.start.ignores(path, is_folder) {
            Ignored::FromStart
        } else if self.settled && scope.now.ignores(path, is_folder) {
            Ignored::ByNewRule
        } else {
            Ignored::No
        };
        let ignored = own.max(scope.ignored);
        if ignored == Ignored::No || self.tracked.contains(path.as_bytes()) {
            return Verdict::Take(if is_folder && ignored != Ignored::ByNewRule { ignored } else { Ignored::No });
        }
        let is_needed = self.start.plan.as_ref().is_some_and(|plan| plan.starts_with(path))
            || self.protected.leads_through(path)
            || (ignored != Ignored::AsDependency && self.protected.covers(path))
            || (is_folder && ignored == Ignored::ByNewRule && self.protected.may_match_in(path))
            || (is_folder && self.tracks_under(path))
            // An ignore file that hides itself is still a change to what is ignored.
            || (own == Ignored::ByNewRule && name == ".gitignore");
        if is_needed { Verdict::Take(ignored) } else { Verdict::Skip }
    }

    /// Returns whether any tracked path lies under this folder.
    pub fn tracks_under(&self, folder: &ProjectPath) -> bool {
        let prefix = [folder.as_bytes(), b"/"].concat();
        self.tracked.range(prefix.clone()..).next().is_some_and(|path| path.starts_with(&prefix))
    }
}
