//! Whether the agents of a run have changed anything besides the plan and their notes.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::runner::Run;
use crate::runner::iteration::Iteration;
use crate::workspace::{Change, ProjectPath};

const MEMO: &str = "work";
/// One changed file is enough, so a huge change need not be remembered whole.
const MAX_REMEMBERED: usize = 1000;

/// Markdown and text files in which agents keep notes for one another, by their names in lower case.
#[rustfmt::skip]
const NOTES: &[&str] = &[
    "agent", "agents", "claude", "gemini", "handoff", "journal", "learnings", "memories", "memory", "notes", "plan",
    "progress", "scratchpad", "status", "todo",
];

/// The files that agents have changed. What a gate or an install writes is not among them.
#[derive(Default)]
pub struct Work {
    paths: BTreeSet<ProjectPath>,
}

impl Work {
    /// A run that resumes with no record of who changed what takes every change so far for its agent's.
    pub fn recall(run: &Run) -> Result<Self> {
        if let Some(paths) = run.project.workspace.memo(MEMO)? {
            return Ok(Self { paths });
        }
        let mut work = Self::default();
        work.add(run, &changes_of_run(run)?);
        work.save(run)?;
        Ok(work)
    }

    /// Takes in the turn that has just ended, with any part of it that came before a crash.
    pub fn note_turn(&mut self, run: &Run, it: &Iteration) -> Result<()> {
        let known = self.paths.len();
        if it.is_resumed {
            self.add(run, &run.project.workspace.snapshots().changes(it.before, run.project.workspace.latest())?);
        } else {
            self.add(run, &it.changes);
        }
        if self.paths.len() == known { Ok(()) } else { self.save(run) }
    }

    /// Whether one of those files still differs from how the run found it.
    pub fn remains(&self, run: &Run) -> Result<bool> {
        Ok(changes_of_run(run)?.iter().any(|change| self.paths.contains(&change.path)))
    }

    fn add(&mut self, run: &Run, changes: &[Change]) {
        let paths = changes.iter().map(|change| &change.path);
        let work = paths.filter(|path| run.project.workspace.plan_file() != Some(path) && !is_note(path));
        let room = MAX_REMEMBERED.saturating_sub(self.paths.len());
        self.paths.extend(work.take(room).cloned());
    }

    fn save(&self, run: &Run) -> Result<()> {
        run.project.workspace.write_memo(MEMO, &self.paths)
    }
}

fn changes_of_run(run: &Run) -> Result<Vec<Change>> {
    run.project.workspace.snapshots().changes(run.project.workspace.start(), run.project.workspace.latest())
}

/// Notes are all that is under `.wgm/`, and the files at the top of the project that have one of the usual names.
fn is_note(path: &ProjectPath) -> bool {
    let path = path.as_path().to_string_lossy().to_lowercase();
    let stem = path.strip_suffix(".md").or_else(|| path.strip_suffix(".txt"));
    path.starts_with(".wgm/") || stem.is_some_and(|stem| NOTES.contains(&stem))
}
