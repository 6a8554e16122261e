//! The Markdown plan: its tasks, and what the host remembers of them. Nothing here touches a file.

pub mod dag;
mod field;
pub mod graph;
mod lines;
mod markdown;
mod memory;
mod status;
#[cfg(test)]
mod tests;
mod validation;

use std::fmt;

pub use memory::{Editor, Objection, Reason, TaskMemory, Validation};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
pub use status::Status;

/// `T3` for a numbered task, else the words of its checkbox. Moving or ticking a task keeps its id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TaskId(String);

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Task {
    pub id: TaskId,
    /// The start of the heading or checkbox, with the task's number if it has one.
    pub title: String,
    pub status: Status,
    /// False under a `Later` heading.
    pub must_have: bool,
    /// The shell commands in the task's `validation:` field, each of which must exit with 0.
    pub validations: Vec<String>,
    /// Why the task is blocked, if it is and the plan says why.
    pub reason: Option<String>,
}

impl Task {
    /// The reason to show for a task that is blocked.
    pub fn why_blocked(&self) -> &str {
        self.reason.as_deref().unwrap_or("the plan gives no reason")
    }
}

/// Differs between two plans exactly when more than white space differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Fingerprint(u64);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    tasks: Vec<Task>,
    fingerprint: Fingerprint,
    blank: bool,
    has_heading: bool,
}

impl Plan {
    /// Any text is a plan. Free prose has no tasks.
    pub fn parse(text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}');
        let ink: String = text.split_whitespace().collect();
        let digest = Sha256::digest(&ink);
        Self {
            tasks: markdown::tasks(text),
            fingerprint: Fingerprint(u64::from_be_bytes(std::array::from_fn(|index| digest[index]))),
            blank: ink.is_empty(),
            has_heading: text.lines().any(|line| line.starts_with('#')),
        }
    }

    pub fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    pub fn must_haves(&self) -> impl Iterator<Item = &Task> {
        self.tasks.iter().filter(|task| task.must_have)
    }

    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint
    }

    pub fn is_blank(&self) -> bool {
        self.blank
    }

    /// Whether a line starts with `#`, which plan mode requires of what it writes.
    pub fn has_heading(&self) -> bool {
        self.has_heading
    }
}

/// The lower-case words of a text, without its markup and punctuation.
fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}
