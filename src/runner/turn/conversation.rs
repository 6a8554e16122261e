//! The conversation that goes on from turn to turn, for a goal or for an agent with `resume`.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::agent::{Conversation, Place, Thread};
use crate::error::{Context, Result};
use crate::journal::{Event, Role, RunId, Store, Usage, goal};
use crate::runner::context::RunContext;
use crate::sandbox::Mount;
use crate::workspace::{remove_folder, write_atomic};

/// The builder's conversation. It is in a file and not in the journal, since a goal's conversation outlives its run.
pub struct ConversationState<'a> {
    context: &'a RunContext<'a>,
    file: PathBuf,
    /// The folder in which the agent CLIs keep their own records of it.
    transcripts: PathBuf,
    stored: Stored,
}

/// The content of `conversation.json`.
#[derive(Default, Serialize, Deserialize)]
struct Stored {
    /// The goal or the run that it belongs to.
    owner: String,
    /// The conversation, after a description of the agent that it was held with.
    conversation: Option<(String, Conversation)>,
    iterations: u64,
    tokens: u64,
}

impl<'a> ConversationState<'a> {
    /// Reads the stored conversation. A file that is missing or damaged means a new one.
    pub fn open(context: &'a RunContext<'a>, store: &Store, run: RunId, fresh: bool) -> Self {
        let settings = context.settings;
        let owner = if settings.plan_config.rules().is_endless { settings.plan.to_string() } else { run.to_string() };
        let file = store.folder().join("conversation.json");
        let stored = match fs::read(&file).ok().and_then(|bytes| serde_json::from_slice::<Stored>(&bytes).ok()) {
            Some(stored) if stored.owner == owner && !fresh => stored,
            _ => Stored { owner, ..Stored::default() },
        };
        Self { context, file, transcripts: store.folder().join("conversation"), stored }
    }

    /// Returns how many iterations it has lasted.
    pub fn iterations(&self) -> u64 {
        self.stored.iterations
    }

    /// Returns its tokens, without those read from the cache, which are the same text over again.
    pub fn tokens(&self) -> u64 {
        self.stored.tokens
    }

    /// Adds one to the iterations that it has lasted, if it has begun.
    pub fn count_iteration(&mut self) -> Result<()> {
        if self.stored.conversation.is_some() {
            self.stored.iterations += 1;
        }
        self.save()
    }

    /// Returns what an agent CLI needs in order to go on with it.
    pub fn thread(&self) -> Thread<'_> {
        let resumes = self.stored.conversation.as_ref().map(|(_, conversation)| conversation);
        Thread { folder: &self.transcripts, resumes }
    }

    /// Gets ready for a turn of this role, and returns the mounts that it needs. They are the same for both builders,
    /// so that one container serves them.
    pub fn join(&mut self, role: Role) -> Result<Vec<Mount>> {
        match &self.stored.conversation {
            Some((partner, _)) if *partner != self.partner(role) => self.reset("another agent takes over")?,
            Some(_) => {}
            None => self.discard_transcripts(),
        }
        let mut mounts = self.context.agents.agent(Role::Main).conversation_mounts(&self.transcripts)?;
        mounts.extend(self.context.agents.agent(Role::Frugal).conversation_mounts(&self.transcripts)?);
        Ok(mounts)
    }

    /// Stores the conversation as a call of this role's agent has left it.
    pub fn note(&mut self, role: Role, conversation: Conversation, usage: Usage) -> Result<()> {
        let tokens = usage.tokens.unwrap_or_default();
        self.stored.tokens = self.stored.tokens.saturating_add(tokens.total().saturating_sub(tokens.cache_read));
        self.stored.conversation = Some((self.partner(role), conversation));
        self.save()
    }

    /// Forgets the conversation, and records why. It does nothing when there is none.
    pub fn reset(&mut self, reason: &str) -> Result<()> {
        if self.stored.conversation.is_none() {
            return Ok(());
        }
        self.stored = Stored { owner: std::mem::take(&mut self.stored.owner), ..Stored::default() };
        self.save()?;
        self.discard_transcripts();
        self.context.recorder.record(Event::Goal(goal::Event::ConversationReset { reason: reason.to_owned() }))
    }

    /// Describes a role's agent. Another CLI, model or place cannot go on with its conversation.
    fn partner(&self, role: Role) -> String {
        let agent = self.context.agents.agent(role);
        let is_on_host = self.context.environment.place == Place::Host;
        format!("{} {} {is_on_host}", agent.name(), agent.model().unwrap_or_default())
    }

    fn save(&self) -> Result<()> {
        write_atomic(&self.file, serde_json::to_vec(&self.stored).context(|| "cannot describe the conversation")?)
    }

    /// The folders themselves stay, since a container may have them mounted. What cannot be removed does no harm.
    fn discard_transcripts(&self) {
        let list = |folder| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        for path in list(self.transcripts.clone()).flat_map(list) {
            let _ = fs::remove_file(&path).or_else(|_| remove_folder(&path));
        }
    }
}
