//! Deleting a project's folder, once it is plain that it holds that project and nothing else.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Entry, Name, Survey, Whereabouts};
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::sandbox::{Exposure, refuse_forbidden};
use crate::workspace::remove_folder;

/// A folder that has passed every check.
pub struct Removal<'a>(&'a Entry);

impl<'a> Removal<'a> {
    /// `None` when the folder is already gone.
    pub fn check(name: &Name, entry: &'a Entry, survey: &Survey, host: &Host) -> Result<Option<Self>> {
        let path = &entry.folder.path;
        let refuse = |why: String| {
            Err(Error::config(format!("will not remove {}: {why}", path.display()))
                .hint(format!("`wgm delete {name}` forgets the project, and leaves the files to you.")))
        };
        match entry.folder.whereabouts() {
            Whereabouts::Present => {}
            Whereabouts::Missing => return Ok(None),
            Whereabouts::Moved { to } => return refuse(format!("the project has moved to {}", to.display())),
            Whereabouts::Replaced => return refuse("it is not the folder that was registered".to_owned()),
        }
        if refuse_forbidden(path, Exposure::Project, host, &[]).is_err() {
            return refuse("it is or holds your home directory, your keys or wgm's own files".to_owned());
        }
        let mut projects = survey.projects().into_iter();
        if let Some(inner) = projects.find(|other| *other != path && other.starts_with(path) && other.exists()) {
            return refuse(format!("it holds another project, {}", inner.display()));
        }
        match first_mount(path).context(|| format!("cannot look through {}", path.display()))? {
            Some(mount) => refuse(format!("another file system is mounted at {}", mount.display())),
            None => Ok(Some(Self(entry))),
        }
    }

    pub fn was_made_by_wgm(&self) -> bool {
        self.0.made_by_wgm
    }

    /// Follows no symlink.
    pub fn carry_out(self) -> Result<()> {
        let path = &self.0.folder.path;
        remove_folder(path).context(|| format!("cannot remove {}", path.display()))
    }
}

/// A bind mount has the device of its source, which may be the project's own, so only the kernel's list shows it.
fn first_mount(top: &Path) -> io::Result<Option<PathBuf>> {
    if cfg!(target_os = "linux") {
        let table = String::from_utf8_lossy(&fs::read("/proc/self/mountinfo")?).into_owned();
        let escapes = [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\134", "\\")];
        let plain = |field: &str| escapes.iter().fold(field.to_owned(), |text, (code, it)| text.replace(code, it));
        let mut points = table.lines().filter_map(|line| line.split(' ').nth(4)).map(plain).map(PathBuf::from);
        return Ok(points.find(|point| point.starts_with(top)));
    }
    let device = top.parent().unwrap_or(top).metadata()?.dev();
    let walk = ignore::WalkBuilder::new(top).standard_filters(false).same_file_system(true).build();
    let foreign = walk.flatten().find(|entry| entry.metadata().is_ok_and(|found| found.dev() != device));
    Ok(foreign.map(ignore::DirEntry::into_path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mount_is_found_at_or_below_a_folder() {
        assert!(first_mount(Path::new("/dev")).unwrap().is_some());
        assert_eq!(first_mount(tempfile::tempdir().unwrap().path()).unwrap(), None);
    }
}
