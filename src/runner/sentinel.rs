//! The files that end a run after the current iteration.

use crate::error::Result;
use crate::workspace::{Project, ProjectPath};

const PATHS: [&str; 2] = ["STOP", ".wgm/STOP"];
/// A longer one is a request to stop, whatever it says.
const MAX_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Message {
    /// The agent's claim that no must-have task is left.
    Done,
    /// The agent cannot go on without a person.
    Blocked,
    /// Anything else. It outranks the others, since it may be the operator's.
    Stop,
}

pub fn read(project: &Project) -> Option<Message> {
    present(project).map(|path| message(project, &path)).max()
}

/// What a `blocked` sentinel says besides that word, if it says more.
pub fn blocked_note(project: &Project) -> Option<String> {
    let path = present(project).find(|path| message(project, path) == Message::Blocked)?;
    let note = text(project, &path);
    let is_bare = note.trim_matches(|letter: char| !letter.is_alphanumeric()).eq_ignore_ascii_case("blocked");
    if is_bare { None } else { Some(note) }
}

/// Removes those that rank no higher than `up_to`. A stop stays until the run has ended on it.
pub fn clear(project: &Project, up_to: Message) -> Result<()> {
    present(project).filter(|path| message(project, path) <= up_to).try_for_each(|path| project.remove(&path).map(drop))
}

fn message(project: &Project, path: &ProjectPath) -> Message {
    let text = text(project, path).to_lowercase();
    let words: Vec<_> = text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    match words.first() {
        Some(&"done") => Message::Done,
        _ if words.contains(&"blocked") => Message::Blocked,
        _ => Message::Stop,
    }
}

fn text(project: &Project, path: &ProjectPath) -> String {
    project.read_text(path, MAX_BYTES).ok().flatten().unwrap_or_default()
}

/// On a file system that ignores case, a project's `stop/` folder is no sentinel.
fn present(project: &Project) -> impl Iterator<Item = ProjectPath> {
    PATHS.into_iter().map(ProjectPath::fixed).filter(|path| project.exists(path) && !project.is_dir(path))
}
