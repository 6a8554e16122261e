//! What a turn remembers of its login, to keep it fresh and to explain a refusal.

use std::path::PathBuf;

use super::KeyCommands;
use super::staged::{Renewal, StagedLogin};
use crate::agent::{Failure, FailureKind};
use crate::error::{Error, Result};

/// Holds what a turn needs to keep its login fresh, and to explain a refusal.
#[derive(Default)]
pub(in crate::agent) struct TurnLogin {
    /// Tells the user how to log in to this agent.
    pub(super) hint: &'static str,
    /// Tells the user how to replace each key in use.
    pub(super) key_fixes: Vec<String>,
    pub(super) commands: KeyCommands,
    /// Lists the variables that `commands` supplied.
    pub(super) fetched: Vec<String>,
    /// Is set if the sandbox has a copy of a subscription's login.
    pub(super) staged: Option<StagedLogin>,
}

impl TurnLogin {
    /// Returns whether a retry would send the same credentials. A key is the same at every retry, while a subscription
    /// answers a 401 by refreshing its token.
    pub fn is_fixed(&self) -> bool {
        !self.key_fixes.is_empty() && self.staged.is_none()
    }

    /// Returns the path of the login file in the sandbox, if there is one.
    pub fn file(&self) -> Option<&PathBuf> {
        self.staged.as_ref().map(|staged| &staged.sandbox_path)
    }

    /// Passes the content of that file to [`StagedLogin::sync`]. It does nothing if there is no such file.
    pub fn sync(&mut self, content: &[u8]) -> Result<Renewal> {
        match &mut self.staged {
            Some(staged) => staged.sync(content),
            None => Ok(Renewal::default()),
        }
    }

    /// Gives a bad login its fix, or makes it an ordinary failure where the next attempt will have a new token.
    pub fn explain(&self, failure: Failure) -> Failure {
        if !matches!(failure.kind, FailureKind::BadLogin { .. }) {
            return failure;
        }
        let forgotten = self.fetched.iter().filter(|var| self.commands.forget_if_old(var)).count();
        if forgotten > 0 || self.staged.as_ref().is_some_and(StagedLogin::may_have_lost_a_race) {
            return Failure::other(&format!("the login expired during the turn: {failure}"));
        }
        let fix = if self.is_fixed() { self.key_fixes.join(" ") } else { self.hint.to_owned() };
        Failure { kind: FailureKind::BadLogin { fix }, ..failure }
    }

    /// Makes the failure for when the agent spent the host's refresh token, and the new one could not be saved.
    pub fn unsaved_failure(&self, error: &Error) -> Failure {
        let kind = FailureKind::BadLogin { fix: self.hint.to_owned() };
        Failure::new(kind, &format!("the refreshed login was not saved: {error}"))
    }
}
