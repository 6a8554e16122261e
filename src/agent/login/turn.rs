//! What a turn remembers of its login, to keep it fresh and to explain a refusal.

use std::path::PathBuf;

use super::KeyCommands;
use super::staged::{Renewal, Staged};
use crate::agent::{Failure, FailureKind};
use crate::error::{Error, Result};

#[derive(Default)]
pub(in crate::agent) struct TurnLogin {
    /// How to log in to this agent.
    pub(super) hint: &'static str,
    /// For each key in use, how to replace it.
    pub(super) key_fixes: Vec<String>,
    pub(super) commands: KeyCommands,
    /// The variables that `commands` supplied.
    pub(super) fetched: Vec<String>,
    pub(super) staged: Option<Staged>,
}

impl TurnLogin {
    /// A key is the same at every retry, while a subscription answers a 401 by refreshing its token.
    pub fn is_fixed(&self) -> bool {
        !self.key_fixes.is_empty() && self.staged.is_none()
    }

    pub fn file(&self) -> Option<&PathBuf> {
        self.staged.as_ref().map(|staged| &staged.sandbox_path)
    }

    pub fn sync(&mut self, content: &[u8]) -> Result<Renewal> {
        self.staged.as_mut().map_or_else(|| Ok(Renewal::default()), |staged| staged.sync(content))
    }

    /// Gives a bad login its fix, or makes it an ordinary failure where the next attempt will have a new token.
    pub fn explain(&self, failure: Failure) -> Failure {
        if !matches!(failure.kind, FailureKind::BadLogin { .. }) {
            return failure;
        }
        let forgotten = self.fetched.iter().filter(|var| self.commands.forget_if_old(var)).count();
        if forgotten > 0 || self.staged.as_ref().is_some_and(Staged::may_have_lost_a_race) {
            return Failure::other(&format!("the login expired during the turn: {failure}"));
        }
        let fix = if self.is_fixed() { self.key_fixes.join(" ") } else { self.hint.to_owned() };
        Failure { kind: FailureKind::BadLogin { fix }, ..failure }
    }

    /// The agent spent the host's refresh token, and the new one could not be saved.
    pub fn lost(&self, error: &Error) -> Failure {
        let kind = FailureKind::BadLogin { fix: self.hint.to_owned() };
        Failure::new(kind, &format!("the refreshed login was not saved: {error}"))
    }
}
