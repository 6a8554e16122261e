//! Removing what a container has left behind.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::{fs, io};

/// Removes a folder that a container wrote to, whatever permissions it left there.
pub fn remove_folder(folder: &Path) -> io::Result<()> {
    fn unlock(folder: &Path) -> io::Result<()> {
        fs::set_permissions(folder, fs::Permissions::from_mode(0o700))?;
        for entry in fs::read_dir(folder)?.flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                unlock(&entry.path())?;
            }
        }
        Ok(())
    }
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(_) => {
            unlock(folder)?;
            fs::remove_dir_all(folder)
        }
        removed => removed,
    }
}
