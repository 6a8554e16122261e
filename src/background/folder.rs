//! A project's folder, known by more than its path, which another folder may take.

use std::fs::{self, Metadata};
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// How many of a missing folder's former neighbours are looked at.
const MAX_NEIGHBOURS: usize = 2000;

/// A project's folder, identified by its inode and its time of creation as well as by its path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Folder {
    /// The absolute path, with no symlink in it.
    pub path: PathBuf,
    /// The inode's number. The device's is not kept, since it may change at a reboot.
    inode: u64,
    /// When the folder was created, where the file system records that. The inode is not enough, since inodes are
    /// reused, often at once.
    born: Option<SystemTime>,
}

/// What has become of a [`Folder`] since it was recorded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "is", rename_all = "lowercase")]
pub enum Whereabouts {
    Present,
    /// It was renamed within its parent.
    Moved {
        to: PathBuf,
    },
    /// Something else has its path.
    Replaced,
    /// It was deleted, or moved out of its parent.
    Missing,
}

impl Folder {
    /// Records the folder that is at `path` now. Fails if it is no folder, or if its path is not UTF-8.
    pub fn at(path: &Path) -> Result<Self> {
        let unusable = || Error::config(format!("cannot use {} as a project", path.display()));
        let found = path.canonicalize().and_then(|path| Ok((path.metadata()?, path)));
        let (metadata, path) = found.map_err(|cause| unusable().caused_by(cause))?;
        if !metadata.is_dir() {
            return Err(unusable().caused_by("it is not a folder"));
        }
        if path.to_str().is_none() {
            return Err(unusable().caused_by("its path is not UTF-8").hint("Rename the folder."));
        }
        Ok(Self { path, inode: metadata.ino(), born: metadata.created().ok() })
    }

    /// Looks for the folder at its path, and then among the other entries of its parent.
    pub fn whereabouts(&self) -> Whereabouts {
        let there = self.path.symlink_metadata();
        if there.as_ref().is_ok_and(|there| self.matches(there)) {
            return Whereabouts::Present;
        }
        let neighbours = self.path.parent().and_then(|parent| fs::read_dir(parent).ok()).into_iter().flatten();
        let mut candidates = neighbours.flatten().take(MAX_NEIGHBOURS).filter(|entry| entry.ino() == self.inode);
        match candidates.find(|entry| entry.metadata().is_ok_and(|found| self.born.is_some() && self.matches(&found))) {
            Some(entry) => Whereabouts::Moved { to: entry.path() },
            None if there.is_ok() => Whereabouts::Replaced,
            None => Whereabouts::Missing,
        }
    }

    /// Returns whether `other` is this folder under another path.
    pub(super) fn has_become(&self, other: &Self) -> bool {
        self.born.is_some()
            && (self.inode, self.born) == (other.inode, other.born)
            && self.whereabouts() != Whereabouts::Present
    }

    fn matches(&self, found: &Metadata) -> bool {
        found.is_dir() && found.ino() == self.inode && found.created().ok() == self.born
    }
}
