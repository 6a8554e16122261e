//! The Markdown plan: its tasks, and what the host remembers of them. Nothing here touches a file.

pub mod dag;
mod entry;
mod field;
pub mod graph;
mod lines;
mod markdown;
mod memory;
mod number;
mod outline;
mod remark;
mod status;
mod status_fields;
mod table;
#[cfg(test)]
mod tests;
mod title;
mod topic;
mod validation;
mod verdict;

use std::fmt;

pub use memory::{Editor, Objection, Reason, TaskMemory, Validation};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
pub use status::Status;

/// `T3` or `Phase 2` for a numbered task, else the words of its title. Moving or ticking a task keeps its id.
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
    /// False for a line that only groups tasks or looks like one, such as `Phase 1` above its boxes or a legend's entry.
    /// It is kept so that a task which turns into such a line is not taken for deleted.
    pub counts: bool,
    /// The shell commands in the task's `validation:` field, each of which must exit with 0.
    pub validations: Vec<String>,
    /// Why the task is blocked, if it is and the plan says why.
    pub reason: Option<String>,
    /// Why the task is not done though something in it says so, as a clause such as "it is also marked pending".
    pub doubt: Option<String>,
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
        self.counted().filter(|task| task.must_have)
    }

    /// The tasks that a person would count, must-haves or not.
    pub fn counted(&self) -> impl Iterator<Item = &Task> {
        self.tasks.iter().filter(|task| task.counts)
    }

    /// Says in one line how many tasks there are, and how far they have come.
    pub fn summary(&self) -> String {
        let total = self.must_haves().count();
        let later = self.counted().count() - total;
        let and_later = if later > 0 { format!(", and {later} for later") } else { String::new() };
        if total == 0 {
            return format!("no must-have task that wgm can see{and_later}");
        }
        let with_status = |status| self.must_haves().filter(|task| task.status == status).count();
        let done = with_status(Status::Done);
        let blocked = with_status(Status::Blocked);
        let open = total - done - blocked;
        let noun = if total == 1 { "task" } else { "tasks" };
        format!("{total} {noun} ({done} done, {open} open, {blocked} blocked){and_later}")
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

/// The start of a line, which is enough to tell what it introduces. A check that is repeated for each line under it
/// reads no more, so that reading stays linear.
fn opening(line: &str) -> &str {
    &line[..line.floor_char_boundary(200)]
}

/// Whether a list of words, with spaces between them, has this one.
fn is_among(word: &str, list: &str) -> bool {
    list.contains(word) && list.split(' ').any(|listed| listed == word)
}

/// The lower-case words of a text, without its markup and punctuation.
fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}
