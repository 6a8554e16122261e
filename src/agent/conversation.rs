//! Going on with a conversation in a later turn, which may be in another container.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Agent;
use super::resolve::Kind;
use crate::error::{Context, Result};
use crate::journal::Tokens;
use crate::sandbox::Mount;

/// Holds what a later turn needs in order to resume a conversation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conversation {
    /// Identifies the conversation. The CLI chooses it, or else wgm does.
    pub id: String,
    /// Holds the totals that the CLI last gave, by model, where those cover the whole conversation.
    pub(super) tokens: Vec<(Option<String>, Tokens)>,
}

/// Places a turn in a conversation: it says where that is kept, and whether it is new.
#[derive(Clone, Copy, Debug)]
pub struct Thread<'a> {
    /// Names the host's folder in which [`Agent::conversation_mounts`] keeps conversations.
    pub folder: &'a Path,
    /// Holds the conversation to continue. `None` begins a new one.
    pub resumes: Option<&'a Conversation>,
}

/// Names wgm's own folder for conversations, under the sandbox's home. It serves a CLI that can be told where to keep
/// them, and a command given in full.
pub(super) const OWN_FOLDER: &str = ".wgm-conversation";

impl Agent {
    /// Returns whether the user has asked for one conversation across iterations.
    pub fn resumes(&self) -> bool {
        self.tuning.resume
    }

    /// Returns the mounts that every container of a conversation needs, and creates their sources under `folder`. They
    /// hold only transcripts, never a login.
    pub fn conversation_mounts(&self, folder: &Path) -> Result<Vec<Mount>> {
        let mount = |source: PathBuf, target: &str| -> Result<Mount> {
            std::fs::create_dir_all(&source).context(|| format!("cannot create {}", source.display()))?;
            Ok(Mount::writable(source, Path::new(Mount::HOME).join(target)))
        };
        let mut mounts = Vec::new();
        if let Some(adapter) = self.adapter()
            && let Some(transcripts) = adapter.transcripts
        {
            mounts.push(mount(folder.join(adapter.name), transcripts)?);
        }
        mounts.push(mount(folder.join(OWN_FOLDER), OWN_FOLDER)?);
        Ok(mounts)
    }

    /// Returns the id that wgm gives the conversation, or `None` if the CLI chooses its own.
    pub(super) fn generated_id(&self, thread: &Thread) -> Option<String> {
        let names_its_own = matches!(self.kind, Kind::Named(adapter) if adapter.resume.is_some());
        if names_its_own {
            return None;
        }
        Some(thread.resumes.map_or_else(uuid, |conversation| conversation.id.clone()))
    }
}

impl Thread<'_> {
    /// Returns the path of [`OWN_FOLDER`] as the agent sees it.
    pub(super) fn own_folder(&self, sandboxed: bool) -> PathBuf {
        if sandboxed { Path::new(Mount::HOME) } else { self.folder }.join(OWN_FOLDER)
    }

    /// Returns the variables that describe the conversation to an agent that has no ids of its own.
    pub(super) fn variables(&self, id: &str, sandboxed: bool) -> [(String, String); 3] {
        [
            ("WGM_CONVERSATION", if self.resumes.is_some() { "resumed" } else { "new" }.to_owned()),
            ("WGM_CONVERSATION_ID", id.to_owned()),
            ("WGM_CONVERSATION_DIR", self.own_folder(sandboxed).to_string_lossy().into_owned()),
        ]
        .map(|(name, value)| (name.to_owned(), value))
    }
}

/// Makes a random UUID, since Claude Code's `--session-id` takes no other form.
fn uuid() -> String {
    let hex = format!("{:032x}", fastrand::u128(..));
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}

/// Returns whether a text is safe as a conversation's id, which comes from the agent's output and goes on a command
/// line.
pub(super) fn is_id(text: &str) -> bool {
    text.len() <= 128
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}
