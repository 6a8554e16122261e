//! The files that end a run after the current iteration.

use crate::error::Result;
use crate::workspace::{Project, ProjectPath};

const PATHS: [&str; 2] = ["STOP", ".wgm/STOP"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Message {
    /// The agent's claim that no must-have task is left.
    Done,
    /// Anything else. It outranks a claim, since it may be the operator's.
    Stop,
}

pub fn read(project: &Project) -> Option<Message> {
    present(project).map(|path| message(project, &path)).max()
}

/// Removes those that rank no higher than `up_to`. A stop stays until the run has ended on it.
pub fn clear(project: &Project, up_to: Message) -> Result<()> {
    present(project).filter(|path| message(project, path) <= up_to).try_for_each(|path| project.remove(&path).map(drop))
}

fn message(project: &Project, path: &ProjectPath) -> Message {
    let text = project.read_text(path, 4096).ok().flatten().unwrap_or_default();
    let word = text.split(|letter: char| !letter.is_alphanumeric()).find(|word| !word.is_empty());
    if word.is_some_and(|word| word.eq_ignore_ascii_case("done")) { Message::Done } else { Message::Stop }
}

/// On a file system that ignores case, a project's `stop/` folder is no sentinel.
fn present(project: &Project) -> impl Iterator<Item = ProjectPath> {
    PATHS.into_iter().map(ProjectPath::fixed).filter(|path| project.exists(path) && !project.is_dir(path))
}
