//! Going on with a conversation in a later turn, which may be in another container.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Agent;
use super::resolve::Kind;
use crate::error::{Context, Result};
use crate::journal::Tokens;
use crate::sandbox::Mount;

/// What a later turn needs in order to resume.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conversation {
    pub id: String,
    /// The totals that the CLI last gave, by model, where those cover the whole conversation.
    pub(super) tokens: Vec<(Option<String>, Tokens)>,
}

/// A turn's place in a conversation.
#[derive(Clone, Copy, Debug)]
pub struct Thread<'a> {
    /// The host's folder in which [`Agent::conversation_mounts`] keeps conversations.
    pub folder: &'a Path,
    /// `None` begins a new one.
    pub resumes: Option<&'a Conversation>,
}

/// In the sandbox's home, for a CLI that can be told where to keep its conversations, and for a command given in full.
pub(super) const OWN_FOLDER: &str = ".wgm-conversation";

impl Agent {
    /// The user has asked for one conversation across iterations.
    pub fn resumes(&self) -> bool {
        self.tuning.resume
    }

    /// What every container of a conversation needs. Only the transcripts are in `folder`, never a login. The sources
    /// are created.
    pub fn conversation_mounts(&self, folder: &Path) -> Result<Vec<Mount>> {
        let of_cli = self.adapter().and_then(|adapter| Some((folder.join(adapter.name), adapter.transcripts?)));
        let mount = |(source, target): (PathBuf, &str)| {
            std::fs::create_dir_all(&source).context(|| format!("cannot create {}", source.display()))?;
            Ok(Mount::writable(source, Path::new(Mount::HOME).join(target)))
        };
        of_cli.into_iter().chain([(folder.join(OWN_FOLDER), OWN_FOLDER)]).map(mount).collect()
    }

    /// Where the CLI names no conversation, wgm does.
    pub(super) fn made_up_id(&self, thread: &Thread) -> Option<String> {
        let names_its_own = matches!(self.kind, Kind::Named(adapter) if adapter.resume.is_some());
        (!names_its_own).then(|| thread.resumes.map_or_else(uuid, |conversation| conversation.id.clone()))
    }
}

impl Thread<'_> {
    /// [`OWN_FOLDER`], as the agent sees it.
    pub(super) fn own_folder(&self, sandboxed: bool) -> PathBuf {
        if sandboxed { Path::new(Mount::HOME) } else { self.folder }.join(OWN_FOLDER)
    }

    /// For a command that wgm does not build.
    pub(super) fn variables(&self, id: &str, sandboxed: bool) -> [(String, String); 3] {
        [
            ("WGM_CONVERSATION", if self.resumes.is_some() { "resumed" } else { "new" }.to_owned()),
            ("WGM_CONVERSATION_ID", id.to_owned()),
            ("WGM_CONVERSATION_DIR", self.own_folder(sandboxed).to_string_lossy().into_owned()),
        ]
        .map(|(name, value)| (name.to_owned(), value))
    }
}

/// Claude Code's `--session-id` takes no other form.
fn uuid() -> String {
    let hex = format!("{:032x}", fastrand::u128(..));
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}

/// The id comes from the agent's output, and goes on a command line.
pub(super) fn is_id(text: &str) -> bool {
    text.len() <= 128
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}
