//! The user's approvals: for each project, a file of hashes in the state directory.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use base64::Engine;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Flags;
use super::permission::PermissionRequest;
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::workspace::{Project, write_atomic};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Approvals {
    version: u32,
    /// For someone who looks for a project's file in order to delete it.
    #[serde(default)]
    project: String,
    /// Hashes, because a command may hold a secret.
    #[serde(default)]
    approved: BTreeSet<String>,
}

/// Holds the settings in a project's files that still need approval. It prints as a list for a prompt.
pub struct Pending {
    permissions: Vec<PermissionRequest>,
    earlier: BTreeSet<String>,
    project: String,
    store: PathBuf,
}

impl Pending {
    /// Keeps those of `permissions` that the user has not yet approved for this project.
    pub(super) fn among(mut permissions: Vec<PermissionRequest>, host: &Host, project: &Project) -> Result<Self> {
        let name = hash(project.root().as_os_str().as_encoded_bytes());
        let store = host.state_dir.join("trust").join(format!("{name}.json"));
        let mut earlier = BTreeSet::new();
        if !permissions.is_empty() && store.exists() {
            let unusable = |why: String| {
                Error::config(format!("cannot use the approvals in {}: {why}", store.display()))
                    .hint("Delete that file, and approve the settings again.")
            };
            let bytes = std::fs::read(&store).map_err(|error| unusable(error.to_string()))?;
            let saved: Approvals = serde_json::from_slice(&bytes).map_err(|error| unusable(error.to_string()))?;
            if saved.version != VERSION {
                return Err(unusable(format!("they are of version {}, and this wgm reads {VERSION}", saved.version)));
            }
            earlier = saved.approved;
        }
        permissions.retain(|permission| !earlier.contains(&key(permission)));
        Ok(Self { permissions, earlier, project: project.root().display().to_string(), store })
    }

    /// Returns whether nothing is left to approve.
    pub fn is_empty(&self) -> bool {
        self.permissions.is_empty()
    }

    /// Approves exactly what was listed, whatever the files say by now.
    pub fn approve(self) -> Result<()> {
        let approved = self.earlier.into_iter().chain(self.permissions.iter().map(key)).collect();
        let approvals = Approvals { version: VERSION, project: self.project, approved };
        write_atomic(&self.store, serde_json::to_vec_pretty(&approvals).context(|| "cannot save the approvals")?)
    }
}

impl fmt::Display for Pending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("these settings of the project reach outside the sandbox and are not approved:")?;
        for permission in &self.permissions {
            write!(f, "\n  {}: {}", permission.file, permission.what)?;
        }
        Ok(())
    }
}

/// Returns whether one thing that is judged apart from the settings is approved, and asks if need be. A yes is
/// remembered.
pub(super) fn is_approved(
    permission: PermissionRequest,
    flags: &Flags,
    host: &Host,
    project: &Project,
    ask: &mut impl FnMut(&Pending) -> bool,
) -> Result<bool> {
    if flags.trust.untrusted || flags.trust.trust {
        return Ok(!flags.trust.untrusted);
    }
    let pending = Pending::among(vec![permission], host, project)?;
    if pending.is_empty() {
        return Ok(true);
    }
    if flags.run.dry_run || !ask(&pending) {
        return Ok(false);
    }
    pending.approve()?;
    Ok(true)
}

fn key(permission: &PermissionRequest) -> String {
    hash(format!("{}\0{}", permission.file, permission.what).as_bytes())
}

/// Returns the SHA-256 of some bytes in URL-safe base64, which can be a file's name.
pub(super) fn hash(bytes: &[u8]) -> String {
    base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(Sha256::digest(bytes))
}
