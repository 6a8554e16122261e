//! Replacing a file so that a reader, or a crash, sees the old content or the new and nothing between.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::Path;

use cap_std::fs::{Dir, File, OpenOptions, OpenOptionsExt};

use crate::error::{Context, Result};

/// Starts the name of a file that is still being written.
pub(super) const TEMP_PREFIX: &str = ".wgm-tmp-";

/// Replaces a file outside the project in one step; inside it, use [`super::Project::write`]. It creates missing
/// folders. A new file is readable by its owner alone, and an existing one keeps its permissions.
pub fn write_atomic(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let write = || {
        let path = std::path::absolute(path)?;
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        std::fs::create_dir_all(folder)?;
        let folder = Dir::open_ambient_dir(folder, cap_std::ambient_authority())?;
        replace(&folder, name, 0o600, |file| file.write_all(content.as_ref()))
    };
    write().context(|| format!("cannot write {}", path.display()))
}

/// Has `fill` write a temporary file in `folder`, and renames that to `name`. `mode` applies, less the umask, when no
/// regular file is there yet.
pub(super) fn replace(
    folder: &Dir,
    name: &OsStr,
    mode: u32,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let temp = format!("{TEMP_PREFIX}{:016x}", fastrand::u64(..));
    let mut file = folder.open_with(&temp, OpenOptions::new().write(true).create_new(true).mode(mode))?;
    let old = folder.symlink_metadata(name).ok().filter(|old| old.is_file());
    let write = || {
        if let Some(old) = old {
            file.set_permissions(old.permissions())?;
        }
        fill(&mut file)?;
        folder.rename(&temp, folder, name)
    };
    let written = write();
    if written.is_err() {
        let _ = folder.remove_file(&temp);
    }
    written
}
