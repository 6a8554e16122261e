//! Folders that are thrown away.

use std::fs;
use std::path::PathBuf;

use super::container::owner::Owner;
use crate::error::{Context, Result};
use crate::host::Host;
use crate::workspace::remove_folder;

/// Dropping this removes them. Those of a wgm that was killed go with the next sweep.
pub struct Scratch(Owner);

impl Scratch {
    pub fn new(host: &Host) -> Result<Self> {
        Owner::create(host).map(Self)
    }

    /// It is empty at first.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.0.folder.join(name);
        fs::create_dir_all(&folder).context(|| format!("cannot create {}", folder.display())).map(|()| folder)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = remove_folder(&self.0.folder);
    }
}
