//! Who owns a container. Each sandbox has a folder that it keeps locked, and its containers carry
//! that folder's path, so the kernel itself says when their run has died.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::error::{Context, Result};
use crate::host::Host;

/// A folder in the state directory that stays locked for as long as this value lives.
pub struct Owner {
    /// The folder's random name, which is also part of its containers' names.
    pub name: String,
    pub folder: PathBuf,
    _lock: File,
}

/// Whether the run that owns a folder is still going.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Alive,
    Dead,
    /// The folder is another user's, or has been deleted.
    Unknown,
}

impl Owner {
    /// Creates a private folder with a random name, and locks it.
    pub fn create(host: &Host) -> Result<Self> {
        let name = format!("{:08x}", fastrand::u32(..));
        let draft = root(host).join(format!(".{name}"));
        let folder = root(host).join(&name);
        let create = || {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&draft)?;
            let lock = File::open(&draft)?;
            lock.lock()?;
            // Only now may a sweep see it.
            fs::rename(&draft, &folder)?;
            std::io::Result::Ok(lock)
        };
        let lock = create().context(|| format!("cannot create {}", folder.display()))?;
        Ok(Self { name, folder, _lock: lock })
    }
}

/// Tells whether a folder's run is alive, by trying its lock.
pub fn liveness(folder: &Path) -> Liveness {
    // The slash refuses anything but a folder: opening a FIFO would hang.
    match File::open(folder.join("")).map(|folder| folder.try_lock_shared()) {
        Ok(Ok(())) => Liveness::Dead,
        Ok(Err(TryLockError::WouldBlock)) => Liveness::Alive,
        _ => Liveness::Unknown,
    }
}

/// Lists the folders of this user's runs that have died.
pub fn dead(host: &Host) -> Vec<PathBuf> {
    let entries = fs::read_dir(root(host)).into_iter().flatten().flatten();
    let named = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    named.map(|entry| entry.path()).filter(|folder| liveness(folder) == Liveness::Dead).collect()
}

fn root(host: &Host) -> PathBuf {
    host.state_dir.join("sandboxes")
}
