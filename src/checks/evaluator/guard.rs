//! Seals on what the agent may not change: the spec, the tests, and whatever defines a check.
//!
//! A file's seal holds its ctime, which no program can set back, so an edit shows even after it has been undone.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::infer::{self, Inference, MAX_SOURCE_BYTES, Target};
use super::part;
use super::shell::is_among;
use crate::config::spec::{SpecSettings, Strictness};
use crate::digest::{self, Encode};
use crate::journal::spec::{Guard, Mark, Seal};
use crate::workspace::{Project, ProjectPath};

/// Running the tests writes to these, also in a guarded folder.
const SCRATCH: &str = "node_modules .git tmp log coverage .loopgen vendor dist";
const CACHES: &str = "__pycache__ .pytest_cache .mypy_cache .ruff_cache";
const NO_CHANGE: &str = "log tmp node_modules coverage .loopgen .wgm *.log *.sqlite3 *.sqlite3-shm *.sqlite3-wal app/assets/builds public/assets public/packs";
/// Each mount slows a container's start. Seals guard the files beyond these.
const MAX_MOUNTED: usize = 100;

/// Returns a matcher for the paths that do not count as a change: logs, build output and the spec's own ignore list.
pub fn unimportant(spec: &SpecSettings) -> Gitignore {
    patterns(NO_CHANGE.split(' ').chain(spec.ignore.iter().map(String::as_str)))
}

fn patterns<'a>(lines: impl Iterator<Item = &'a str>) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    for line in lines {
        let _ = builder.add_line(None, line.trim_start_matches("./"));
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

/// Seals what the spec guards, as it is now. `validated` are the absolute paths that its checks were validated on.
pub fn seal(spec: &SpecSettings, validated: &[PathBuf], project: &Project) -> Vec<Seal> {
    let name = |path: &Path| {
        ProjectPath::from_user(project.root(), path).map_or_else(|| path.to_string_lossy().into_owned(), String::from)
    };
    let mut wanted = Vec::new();
    if let Some(file) = ProjectPath::from_user(project.root(), &spec.file) {
        wanted.push((Guard::Spec, Target::Path(file.into())));
    }
    wanted.extend(validated.iter().map(|path| (Guard::Validation, Target::Path(name(path)))));
    if spec.evaluator_guard != Strictness::Off {
        let listed = spec.evaluators.iter().flat_map(|evaluator| &evaluator.guard).map(|path| {
            if path.contains(['*', '?']) { Target::Glob(path.clone()) } else { Target::Path(name(path.as_ref())) }
        });
        wanted.extend(listed.chain(inferred(spec, project)).map(|target| (Guard::Evaluator, target)));
    }
    let mut seen = BTreeSet::new();
    wanted.retain(|(guard, target)| seen.insert((*guard, target.clone())));
    let mut seals = Vec::new();
    for (guard, target) in wanted {
        let strictness = match guard {
            Guard::Spec => spec.spec_guard,
            Guard::Evaluator => spec.evaluator_guard,
            Guard::Validation => Strictness::Error,
        };
        let (path, mark) = match target {
            Target::Path(path) => (path.clone(), Mark::Stamp(stamp(&project.root().join(path)))),
            Target::Glob(glob) => (glob, Mark::Pattern),
            Target::Part(path, part) => (path.clone(), Mark::Part { pieces: pieces(&path, &part, project), part }),
        };
        let is_empty = matches!(&mark, Mark::Part { pieces, .. } if pieces.is_empty());
        let is_strict = strictness == Strictness::Error;
        if strictness != Strictness::Off && !is_empty {
            seals.push(Seal { guard, is_strict, path, mark });
        }
    }
    seals
}

fn inferred(spec: &SpecSettings, project: &Project) -> BTreeSet<Target> {
    let ignored = patterns(spec.ignore.iter().map(String::as_str));
    let mut files = infer::files(project);
    files.retain(|file| !ignored.matched_path_or_any_parents(file, false).is_ignore());
    let mut inference = Inference { project, files: &files, targets: BTreeSet::new(), followed: BTreeSet::new() };
    for script in spec.scripts() {
        inference.script(script);
    }

    // A pattern's seal tells only new matches, so those that exist get seals of their own.
    let listed = spec.evaluators.iter().flat_map(|evaluator| &evaluator.guard).filter(|path| path.contains(['*', '?']));
    let found =
        inference.targets.iter().filter_map(|target| if let Target::Glob(glob) = target { Some(glob) } else { None });
    let globs: Vec<_> = listed.chain(found).filter_map(|glob| matcher(glob)).collect();
    let matches = files.iter().filter(|file| globs.iter().any(|glob| glob.is_match(file)));
    inference.targets.extend(matches.map(|file| Target::Path(file.clone().into())));
    inference.targets
}

fn matcher(glob: &str) -> Option<globset::GlobSet> {
    globset::GlobSet::new([globset::GlobBuilder::new(glob).literal_separator(true).build().ok()?]).ok()
}

fn pieces(path: &str, part: &crate::journal::spec::Part, project: &Project) -> BTreeSet<String> {
    let text = ProjectPath::new(path).and_then(|path| project.read_text(&path, MAX_SOURCE_BYTES).ok().flatten());
    part::pieces(part, path, &text.unwrap_or_default())
}

fn is_scratch(name: &std::ffi::OsStr) -> bool {
    is_among(&name.to_string_lossy(), SCRATCH) || is_among(&name.to_string_lossy(), CACHES)
}

/// Returns a digest of the path, size and ctime of a file, or of all the files in a folder.
fn stamp(root: &Path) -> String {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(false).sort_by_file_name(Ord::cmp);
    walk.filter_entry(|entry| entry.depth() == 0 || !(entry.path().is_dir() && is_scratch(entry.file_name())));
    let mut text = String::new();
    for entry in walk.build().flatten() {
        // A symlink counts, and so does what it leads to.
        let both = [entry.path().symlink_metadata(), entry.path().metadata()];
        for found in both.into_iter().flatten().filter(|found| !found.is_dir()) {
            let path = entry.path().encode();
            let _ = writeln!(text, "{path} {} {} {}", found.size(), found.ctime(), found.ctime_nsec());
        }
    }
    digest::short(text)
}

/// Returns the paths and the globs of the strict seals. The workspace protects them with mounts, and by putting back
/// what changes.
pub fn protected(seals: &[Seal], project: &Project) -> (Vec<ProjectPath>, Vec<String>) {
    let mut paths = Vec::new();
    let mut globs = Vec::new();
    for seal in seals.iter().filter(|seal| seal.is_strict) {
        match (&seal.mark, ProjectPath::new(&seal.path)) {
            (Mark::Stamp(_), Some(path)) => paths.extend(around_scratch(path, project)),
            (Mark::Pattern, _) => globs.push(seal.path.clone()),
            _ => {}
        }
    }
    paths.truncate(MAX_MOUNTED);
    (paths, globs)
}

/// Returns the path itself, or its other contents if it holds a folder that the tests must be able to write to.
fn around_scratch(path: ProjectPath, project: &Project) -> Vec<ProjectPath> {
    let mut parts = Vec::new();
    let mut is_whole = true;
    for (name, kind) in project.entries(Some(&path)) {
        if is_among(&name.to_string_lossy(), CACHES) {
            continue;
        }
        let Some(inside) = path.join(&name) else { continue };
        let found = if !kind.is_dir() {
            vec![inside.clone()]
        } else if is_scratch(&name) {
            Vec::new()
        } else {
            around_scratch(inside.clone(), project)
        };
        is_whole &= found == [inside];
        parts.extend(found);
    }
    if is_whole { vec![path] } else { parts }
}

impl Seal {
    /// Returns those of `paths` that this seal covers.
    pub fn among<'a>(&self, paths: &'a [ProjectPath]) -> Vec<&'a ProjectPath> {
        let glob = if self.mark == Mark::Pattern { matcher(&self.path) } else { None };
        let covers = |path: &&ProjectPath| match (&glob, path.as_path().strip_prefix(&self.path)) {
            (Some(glob), _) => path.as_path().ancestors().any(|above| glob.is_match(above)),
            (None, below) => below.is_ok_and(|below| !below.parent().into_iter().flatten().any(is_scratch)),
        };
        paths.iter().filter(covers).collect()
    }

    /// Lists what has been tampered with, given the paths that snapshots have seen change. It is empty while the seal
    /// holds.
    pub fn breaches(&self, changed: &[ProjectPath], project: &Project) -> Vec<String> {
        let changed = Vec::from_iter(self.among(changed).into_iter().map(ToString::to_string));
        match &self.mark {
            Mark::Part { part, pieces: sealed } if !sealed.is_subset(&pieces(&self.path, part, project)) => {
                vec![self.to_string()]
            }
            Mark::Part { .. } => Vec::new(),
            Mark::Stamp(was) if changed.is_empty() && *was != stamp(&project.root().join(&self.path)) => {
                vec![self.to_string()]
            }
            Mark::Stamp(_) | Mark::Pattern => changed,
        }
    }
}
