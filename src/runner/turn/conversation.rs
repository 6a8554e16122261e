//! The conversation that goes on from turn to turn, for a goal or for an agent with `resume`.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::agent::{Agent, Conversation, Place, Thread};
use crate::config::Settings;
use crate::error::{Context, Result};
use crate::journal::{Event, Role, RunId, Store, Usage, goal};
use crate::runner::Run;
use crate::sandbox::Mount;
use crate::workspace::{remove_folder, write_atomic};

/// It is in a file and not in the journal, since a goal's conversation outlives its run.
pub struct Memory {
    file: PathBuf,
    transcripts: PathBuf,
    kept: Kept,
}

#[derive(Default, Serialize, Deserialize)]
struct Kept {
    /// The goal or the run that it belongs to.
    owner: String,
    /// With the agent that it was held with.
    conversation: Option<(String, Conversation)>,
    iterations: u64,
    tokens: u64,
}

impl Memory {
    /// A file that is missing or damaged means a new conversation.
    pub fn open(settings: &Settings, store: &Store, run: RunId, fresh: bool) -> Self {
        let owner = if settings.plan_config.is_endless() { settings.plan.to_string() } else { run.to_string() };
        let [file, transcripts] = ["conversation.json", "conversation"].map(|name| store.folder().join(name));
        let kept = fs::read(&file).ok().and_then(|bytes| serde_json::from_slice::<Kept>(&bytes).ok());
        let kept = kept.filter(|kept| kept.owner == owner && !fresh);
        Self { file, transcripts, kept: kept.unwrap_or(Kept { owner, ..Kept::default() }) }
    }

    /// How many iterations it has lasted.
    pub fn iterations(&self) -> u64 {
        self.kept.iterations
    }

    /// Without those read from the cache, which are the same text over again.
    pub fn tokens(&self) -> u64 {
        self.kept.tokens
    }

    pub fn count_iteration(&mut self) -> Result<()> {
        self.kept.iterations += u64::from(self.kept.conversation.is_some());
        self.save()
    }

    pub fn thread(&self) -> Thread<'_> {
        Thread { folder: &self.transcripts, resumes: self.kept.conversation.as_ref().map(|(_, it)| it) }
    }

    pub fn note(&mut self, agent: String, conversation: Conversation, usage: Usage) -> Result<()> {
        let tokens = usage.tokens.unwrap_or_default();
        self.kept.tokens = self.kept.tokens.saturating_add(tokens.total().saturating_sub(tokens.cache_read));
        self.kept.conversation = Some((agent, conversation));
        self.save()
    }

    fn save(&self) -> Result<()> {
        write_atomic(&self.file, serde_json::to_vec(&self.kept).context(|| "cannot describe the conversation")?)
    }

    /// The folders themselves stay, since a container may have them mounted. What cannot be removed does no harm.
    fn discard_transcripts(&self) {
        let list = |folder| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        for path in list(self.transcripts.clone()).flat_map(list) {
            let _ = fs::remove_file(&path).or_else(|_| remove_folder(&path));
        }
    }
}

/// Another CLI, model or place cannot go on with a conversation.
pub fn partner(agent: &Agent, place: Place) -> String {
    format!("{} {} {}", agent.name(), agent.model().unwrap_or_default(), place == Place::Host)
}

impl Run<'_> {
    fn workers(&self) -> [&Agent; 2] {
        [Role::Main, Role::Frugal].map(|role| self.agents.agent(role))
    }

    pub fn agent_converses(&self) -> bool {
        self.settings.plan_config.is_endless() || self.workers().iter().any(|agent| agent.resumes())
    }

    /// Gets ready for a turn of this seat. The mounts are the same for both seats, so that one container serves them.
    pub fn join_conversation(&mut self, role: Role) -> Result<Vec<Mount>> {
        let agent = partner(self.agents.agent(role), self.environment.place);
        match &self.memory.kept.conversation {
            Some((earlier, _)) if *earlier != agent => self.reset_conversation("another agent takes over")?,
            Some(_) => {}
            None => self.memory.discard_transcripts(),
        }
        let [main, frugal] = self.workers().map(|agent| agent.conversation_mounts(&self.memory.transcripts));
        Ok([main?, frugal?].concat())
    }

    /// Does nothing when there is no conversation.
    pub fn reset_conversation(&mut self, reason: &str) -> Result<()> {
        if self.memory.kept.conversation.is_none() {
            return Ok(());
        }
        self.memory.kept = Kept { owner: std::mem::take(&mut self.memory.kept.owner), ..Kept::default() };
        self.memory.save()?;
        self.memory.discard_transcripts();
        self.recorder.record(Event::Goal(goal::Event::ConversationReset { reason: reason.to_owned() }))
    }
}
