//! Which process is at work, by the kernel's word. A process id in a file may since have been given to another.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;
use rustix::process::{FlockType, Pid, fcntl_getlk, getpid};

/// A process loses a record lock on closing any descriptor of the file, so it must not open these again.
static HELD: Mutex<BTreeMap<PathBuf, File>> = Mutex::new(BTreeMap::new());

/// A lock on a file that shows that this process is at work, until it is dropped. It is a record lock, so no child
/// inherits it, and asking who holds it does not take it.
pub struct Presence(PathBuf);

/// The process that holds a [`Presence`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Holder {
    /// This is `None` for a process that this one cannot see, as in another container.
    pub pid: Option<Pid>,
}

impl Presence {
    /// Takes the lock at `path`. It returns `None` if a process, even this one, already holds it.
    pub fn take(path: &Path) -> io::Result<Option<Self>> {
        let mut held = held();
        if held.contains_key(path) {
            return Ok(None);
        }
        let file = File::options().append(true).create(true).open(path)?;
        match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
            Ok(()) => {
                held.insert(path.to_owned(), file);
            }
            Err(Errno::AGAIN | Errno::ACCESS) => return Ok(None),
            Err(error) => return Err(error.into()),
        }
        Ok(Some(Self(path.to_owned())))
    }

    /// Returns the process that holds the lock at `path`, if one does.
    pub fn holder(path: &Path) -> Option<Holder> {
        let held = held();
        if held.contains_key(path) {
            return Some(Holder { pid: Some(getpid()) });
        }
        let file = File::open(path).ok()?;
        let lock = fcntl_getlk(&file, &FlockType::WriteLock.into()).ok()??;
        Some(Holder { pid: lock.pid })
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        held().remove(&self.0);
    }
}

fn held() -> MutexGuard<'static, BTreeMap<PathBuf, File>> {
    HELD.lock().unwrap_or_else(PoisonError::into_inner)
}
