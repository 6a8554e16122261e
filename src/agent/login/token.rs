//! A long-lived token that wgm keeps, for a login that is locked in a keychain.

use std::path::PathBuf;

use super::file::is_token;
use crate::agent::adapters::Adapter;
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::sandbox::Secret;
use crate::workspace::write_atomic;

/// Says how to get a long-lived token for a CLI. The caller runs `command` on the user's terminal, asks for the token
/// that it prints, and gives that to [`Self::store`].
#[derive(Clone, Debug)]
pub struct TokenSetup {
    pub command: &'static [&'static str],
    /// Names the file in which wgm keeps the token.
    pub path: PathBuf,
    /// Names the variable that gives the token to the CLI.
    pub(super) var: &'static str,
    prefix: &'static str,
}

impl TokenSetup {
    /// Returns the setup for an adapter, or `None` if its CLI makes no such token.
    pub(super) fn of(adapter: &Adapter, host: &Host) -> Option<Self> {
        let (command, var) = adapter.token_command?;
        let prefix = adapter.keys.iter().find(|key| key.var == var)?.placeholder_prefix;
        // The digits at the end are the format's version.
        let prefix = prefix.trim_end_matches(|c: char| c == '-' || c.is_ascii_digit());
        Some(Self { command, path: host.config_dir.join("tokens").join(adapter.name), var, prefix })
    }

    /// Checks and saves the token that the user pasted. White space is dropped, since a terminal wraps a long token.
    /// Only the user can read the file.
    pub fn store(&self, pasted: &str) -> Result<()> {
        let token: String = pasted.split_whitespace().collect();
        if !token.starts_with(self.prefix) || !is_token(&token) {
            return Err(Error::config("that is not a token").hint(format!(
                "Paste the text that `{}` prints, which starts with {}.",
                self.command.join(" "),
                self.prefix
            )));
        }
        write_atomic(&self.path, token)
    }

    /// Reads the stored token, if there is one.
    pub(super) fn load(&self) -> Result<Option<Secret>> {
        match std::fs::read_to_string(&self.path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            text => Ok(Some(Secret::new(text.context(|| format!("cannot read {}", self.path.display()))?.trim()))),
        }
    }
}
