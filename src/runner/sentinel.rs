//! The files that end a run after the current iteration.

use crate::error::{Error, Result};
use crate::host::Host;
use crate::workspace::{Project, ProjectPath, is_tracked};

/// The sentinel that the agent is told to write.
const IN_NOTES: &str = ".wgm/STOP";
/// The other one, whose name a project may use for a file of its own.
const AT_ROOT: &str = "STOP";
/// A longer one is a request to stop, whatever it says.
const MAX_BYTES: u64 = 1 << 20;

/// What a sentinel says, from the lowest rank to the highest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Message {
    /// The agent's claim that no must-have task is left.
    Done,
    /// The agent cannot go on without a person.
    Blocked,
    /// Anything else. It outranks the others, since it may be the operator's.
    Stop,
}

/// The paths of one project that count as sentinels.
#[derive(Clone)]
pub struct Sentinel {
    project: Project,
    paths: Vec<ProjectPath>,
}

impl Sentinel {
    /// Leaves out a `STOP` that belongs to the project, so that it is neither obeyed nor removed.
    pub fn of(host: &Host, project: &Project) -> Result<Self> {
        let in_notes = ProjectPath::fixed(IN_NOTES);
        if is_file(project, &in_notes) && is_tracked(host, project, &in_notes)? {
            return Err(Error::config(format!("git tracks {IN_NOTES}, which wgm must be free to remove"))
                .hint(format!("Run `git rm {IN_NOTES}`, and commit that.")));
        }
        let mut paths = vec![in_notes];
        let at_root = ProjectPath::fixed(AT_ROOT);
        if !belongs_to_project(host, project, &at_root)? {
            paths.push(at_root);
        }
        Ok(Self { project: project.clone(), paths })
    }

    pub fn read(&self) -> Option<Message> {
        self.present().map(|(_, text)| message(&text)).max()
    }

    /// What a `blocked` sentinel says, if it says more than that word.
    pub fn blocked_note(&self) -> Option<String> {
        let mut texts = self.present().map(|(_, text)| text);
        texts.find(|text| message(text) == Message::Blocked && words(text).len() > 1)
    }

    /// Removes those that rank no higher than `up_to`. A stop stays until the run has ended on it.
    pub fn clear(&self, up_to: Message) -> Result<()> {
        for (path, text) in self.present() {
            if message(&text) <= up_to {
                self.project.remove(path)?;
            }
        }
        Ok(())
    }

    /// The sentinels that exist, each with its text.
    fn present(&self) -> impl Iterator<Item = (&ProjectPath, String)> {
        let present = self.paths.iter().filter(|path| is_file(&self.project, path));
        present.map(|path| (path, read_text(&self.project, path)))
    }
}

/// Whether git tracks the file, or it is a document or a script: several lines that no agent wrote as its last word.
fn belongs_to_project(host: &Host, project: &Project, path: &ProjectPath) -> Result<bool> {
    if !is_file(project, path) {
        return Ok(false);
    }
    let text = read_text(project, path);
    let is_document = text.trim().contains('\n') && message(&text) == Message::Stop;
    Ok(is_document || is_tracked(host, project, path)?)
}

/// On a file system that ignores case, a project's `stop/` folder is no sentinel.
fn is_file(project: &Project, path: &ProjectPath) -> bool {
    project.exists(path) && !project.is_dir(path)
}

fn read_text(project: &Project, path: &ProjectPath) -> String {
    project.read_text(path, MAX_BYTES).ok().flatten().unwrap_or_default()
}

fn message(text: &str) -> Message {
    let words = words(text);
    match words.first() {
        Some(first) if first == "done" => Message::Done,
        _ if words.iter().any(|word| word == "blocked") => Message::Blocked,
        _ => Message::Stop,
    }
}

fn words(text: &str) -> Vec<String> {
    let words = text.split(|letter: char| !letter.is_alphanumeric());
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}
