//! A subscription's login while a sandbox has a copy of it.
//!
//! A refresh token works once. So a refresh in the copy must reach the host, a refresh on the host must reach the copy,
//! and runs that start together with an expired token must not all refresh it.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::file::{self, LoginFile, grant, grant_mut};
use crate::error::{Context, Result};
use crate::host::Host;
use crate::sandbox::Secret;
use crate::workspace::write_atomic;

const LEASE_WAIT: Duration = Duration::from_secs(30);
const LEASE_POLL: Duration = Duration::from_millis(50);

/// Tells the caller what to do after [`crate::agent::Reader::sync_login`]. It is usually empty.
#[derive(Default)]
pub struct Renewal {
    /// Holds new content for the polled file, if the login was refreshed outside this turn.
    pub write: Option<Vec<u8>>,
    /// Lists the new tokens to redact.
    pub secrets: Vec<Secret>,
}

/// Keeps the sandbox's copy of a login file in step with the host's during one turn.
pub(super) struct StagedLogin {
    format: &'static LoginFile,
    host_path: PathBuf,
    pub sandbox_path: PathBuf,
    lock_path: PathBuf,
    grants: Vec<String>,
    /// What the host and the sandbox last agreed on.
    agreed: Value,
    /// Held by the one run that may refresh an expired token, until it has.
    lease: Option<File>,
    was_due: bool,
    renewed_elsewhere: bool,
}

impl StagedLogin {
    /// Reads these grants from the host's file. If a token is due for a refresh, it waits up to [`LEASE_WAIT`] for
    /// another run that is refreshing it.
    pub async fn new(format: &'static LoginFile, grants: Vec<String>, host: &Host) -> Result<Self> {
        let host_path = format.host_path(host);
        let mut staged = Self {
            format,
            // Replacing a symlink would leave the real file with a spent token.
            host_path: host_path.canonicalize().context(|| format!("cannot read {}", host_path.display()))?,
            sandbox_path: format.sandbox_path(),
            lock_path: host.state_dir.join("logins").join(format.dir_var.to_lowercase()).with_extension("lock"),
            grants,
            agreed: Value::Null,
            lease: None,
            was_due: false,
            renewed_elsewhere: false,
        };
        let started = Instant::now();
        loop {
            let lease = open(&staged.lock_path.with_extension("lease"))?;
            // Taken before the read, or the last holder could finish its refresh between the two.
            let is_free = !matches!(lease.try_lock(), Err(TryLockError::WouldBlock));
            staged.agreed = format.excerpt(&file::read(&staged.host_path)?, &staged.grants);
            staged.was_due = staged.is_due();
            if !staged.was_due || is_free || started.elapsed() > LEASE_WAIT {
                if staged.was_due {
                    staged.lease = Some(lease);
                }
                return Ok(staged);
            }
            tokio::time::sleep(LEASE_POLL).await;
        }
    }

    /// Returns the JSON to write to the sandbox's copy.
    pub fn content(&self) -> Vec<u8> {
        self.agreed.to_string().into_bytes()
    }

    /// Returns the tokens in the copy, for redaction.
    pub fn secrets(&self) -> Vec<Secret> {
        let tokens = self.grants.iter().flat_map(|name| self.format.tokens(grant(&self.agreed, name)));
        tokens.flatten().filter(|token| !token.is_empty()).map(Secret::new).collect()
    }

    /// Takes the content of the sandbox's copy, and carries a refresh on either side over to the other. The sandbox's
    /// tokens replace the host's only while the host still has the ones that they came from.
    pub fn sync(&mut self, content: &[u8]) -> Result<Renewal> {
        // A file that is being rewritten may be caught half done. The next poll sees the rest.
        let Ok(theirs) = serde_json::from_slice::<Value>(content) else { return Ok(Renewal::default()) };
        let lock = open(&self.lock_path)?;
        lock.lock().context(|| format!("cannot lock {}", self.lock_path.display()))?;
        let refresh = |name: &String| self.format.refreshed(grant(&self.agreed, name), grant(&theirs, name));
        let mut ours = match file::read(&self.host_path) {
            Ok(ours) => ours,
            Err(_) if self.grants.iter().all(|name| refresh(name).is_none()) => return Ok(Renewal::default()),
            Err(error) => return Err(error),
        };
        // After a logout the login stays gone.
        if self.grants.iter().any(|name| self.format.tokens(grant(&ours, name)).iter().all(Option::is_none)) {
            return Ok(Renewal::default());
        }
        let mut pushed = false;
        let mut pulled = false;
        for name in &self.grants {
            if self.format.tokens(grant(&ours, name)) != self.format.tokens(grant(&self.agreed, name)) {
                pulled = true;
            } else if let Some(merged) = self.format.refreshed(grant(&ours, name), grant(&theirs, name)) {
                *grant_mut(&mut ours, name) = merged;
                pushed = true;
            }
        }
        if pushed {
            write_atomic(&self.host_path, format!("{ours:#}\n"))?;
        } else if !pulled {
            return Ok(Renewal::default());
        }
        self.agreed = self.format.excerpt(&ours, &self.grants);
        self.renewed_elsewhere |= pulled;
        self.lease = None;
        let write = if pulled { Some(self.content()) } else { None };
        Ok(Renewal { write, secrets: self.secrets() })
    }

    /// Returns whether a refusal may only mean that another run spent the refresh token first.
    pub fn may_have_lost_a_race(&self) -> bool {
        let tokens = |file| self.grants.iter().map(|name| self.format.tokens(grant(file, name))).collect::<Vec<_>>();
        let ours = file::read(&self.host_path).unwrap_or_default();
        self.renewed_elsewhere || tokens(&ours) != tokens(&self.agreed) || !self.was_due && self.is_due()
    }

    fn is_due(&self) -> bool {
        self.grants.iter().any(|name| self.format.is_due(grant(&self.agreed, name)))
    }
}

fn open(path: &Path) -> Result<File> {
    let create = || {
        if let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder)?;
        }
        File::create(path)
    };
    create().context(|| format!("cannot create {}", path.display()))
}
