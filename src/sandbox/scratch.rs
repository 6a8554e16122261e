//! Folders that are thrown away.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::Replica;
use super::container::owner::Owner;
use crate::error::{Context, Result};
use crate::host::Host;
use crate::workspace::remove_folder;

/// A set of temporary folders in the state directory. Dropping this removes them. Those of a wgm that was killed go
/// with the next sweep.
pub struct Scratch {
    owner: Owner,
    replicas: Mutex<BTreeMap<String, Replica>>,
}

impl Scratch {
    /// Creates an empty set, whose folder stays locked so that no sweep removes it.
    pub fn new(host: &Host) -> Result<Self> {
        Ok(Self { owner: Owner::create(host)?, replicas: Mutex::default() })
    }

    /// Returns the folder of this name, which is empty at first.
    pub fn folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.owner.folder.join(name);
        fs::create_dir_all(&folder).context(|| format!("cannot create {}", folder.display()))?;
        Ok(folder)
    }

    /// Returns the copy of the project that has this name, which is the same one each time.
    pub fn replica(&self, name: &str) -> Result<Replica> {
        let folder = self.folder(name)?;
        let mut replicas = self.replicas.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(replicas.entry(name.to_owned()).or_insert_with(|| Replica::new(folder)).clone())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let replicas = self.replicas.get_mut().unwrap_or_else(PoisonError::into_inner);
        replicas.par_iter().for_each(|(_, replica)| {
            let _ = remove_folder(replica.folder());
        });
        let _ = remove_folder(&self.owner.folder);
    }
}
