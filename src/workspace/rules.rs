//! What a snapshot holds and what it leaves out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

use super::ProjectPath;
use super::atomic::TEMP_PREFIX;
use super::git::as_path;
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
const DEPENDENCY_FOLDERS: [&str; 6] =
    ["node_modules", ".venv", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"];

/// The rules as they stood when the run began. Every snapshot refers to them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct StartRules {
    /// Ignore files from outside the project, weakest first, each with the project's path as seen from it.
    pub outer: Vec<(Option<ProjectPath>, String)>,
    /// The project's own ignore files.
    pub inner: BTreeMap<ProjectPath, String>,
    pub plan: Option<ProjectPath>,
    pub protected_paths: Vec<ProjectPath>,
    pub protected_globs: Vec<String>,
    pub runner_files: Vec<ProjectPath>,
}

/// An ignore file, linked to the weaker ones above it.
pub(super) struct Layer {
    matcher: Arc<Gitignore>,
    /// How many bytes of a project path lead to the file's folder, and what must be put before the rest.
    strip: usize,
    prefix: PathBuf,
    above: Chain,
}

pub(super) type Chain = Option<Arc<Layer>>;

/// A line that is too long for the matcher would make it drop every rule of the file.
const MAX_LINE: usize = 4096;

pub(super) fn compile(text: &str) -> Arc<Gitignore> {
    let mut builder = GitignoreBuilder::new(".");
    for line in text.trim_start_matches('\u{feff}').lines().filter(|line| line.len() <= MAX_LINE) {
        // Git gives braces no meaning, and passes over a line that it cannot read.
        let _ = builder.add_line(None, &line.replace('{', "[{]").replace('}', "[}]"));
    }
    Arc::new(builder.build().unwrap_or_else(|_| Gitignore::empty()))
}

pub(super) fn extend(above: &Chain, folder: &[u8], matcher: Option<&Arc<Gitignore>>) -> Chain {
    let Some(matcher) = matcher else { return above.clone() };
    let strip = if folder.is_empty() { 0 } else { folder.len() + 1 };
    Some(Arc::new(Layer { matcher: matcher.clone(), strip, prefix: PathBuf::new(), above: above.clone() }))
}

fn ignores(chain: &Chain, path: &ProjectPath, is_folder: bool) -> bool {
    std::iter::successors(chain.as_deref(), |layer| layer.above.as_deref())
        .map(|layer| layer.matcher.matched(layer.prefix.join(as_path(&path.as_bytes()[layer.strip..])), is_folder))
        .find(|matched| !matched.is_none())
        .is_some_and(|matched| matched.is_ignore())
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ignored {
    #[default]
    No,
    ByNewRule,
    FromStart,
    AsDependency,
}

/// The ignore files that apply in one folder.
#[derive(Clone)]
pub(super) struct Scope {
    pub start: Chain,
    pub now: Chain,
    /// Whether the folder itself is ignored.
    pub ignored: Ignored,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    /// A runner file: as if it were not there.
    Omit,
    /// Only its name is recorded.
    Skip,
    /// For a file, any value but `No` means that it must never be committed.
    Take(Ignored),
}

pub(super) struct Rules {
    pub start: StartRules,
    pub protected: Patterns,
    /// What git tracks, and what the run's first snapshot held. No ignore rule hides these.
    pub tracked: BTreeSet<Vec<u8>>,
    /// Until the first walk is over, the rules that it finds are the start's.
    pub settled: bool,
    outer: Chain,
}

impl Rules {
    pub fn new(start: StartRules, settled: bool) -> Result<Self> {
        let protected = Patterns::new(start.protected_paths.clone(), &start.protected_globs)?;
        let outer = start.outer.iter().fold(None, |above, (prefix, text)| {
            let prefix = prefix.as_ref().map(|prefix| prefix.as_path().into()).unwrap_or_default();
            Some(Arc::new(Layer { matcher: compile(text), strip: 0, prefix, above }))
        });
        Ok(Self { start, protected, tracked: BTreeSet::new(), settled, outer })
    }

    pub fn top_scope(&self) -> Scope {
        Scope { start: self.outer.clone(), now: self.outer.clone(), ignored: Ignored::No }
    }

    pub fn is_runner_file(&self, path: &ProjectPath, is_folder: bool) -> bool {
        let bytes = path.as_bytes();
        let is_built_in = |pattern: &&str| match pattern.as_bytes() {
            [folder @ .., b'/'] => is_folder && bytes == folder,
            [stem @ .., b'*'] => !is_folder && bytes.starts_with(stem),
            file => !is_folder && bytes == file,
        };
        RUNNER_FILES.iter().any(is_built_in)
            || self.start.runner_files.contains(path)
            || (!is_folder && path.file_name().as_encoded_bytes().starts_with(TEMP_PREFIX.as_bytes()))
    }

    /// `in_crate` says that a `Cargo.toml` lies beside the path.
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
        } else if ignores(&scope.start, path, is_folder) {
            Ignored::FromStart
        } else if self.settled && ignores(&scope.now, path, is_folder) {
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

    pub fn tracks_under(&self, folder: &ProjectPath) -> bool {
        let prefix = [folder.as_bytes(), b"/"].concat();
        self.tracked.range(prefix.clone()..).next().is_some_and(|path| path.starts_with(&prefix))
    }
}
