//! Deleting a project's folder, once it is plain that it holds that project and nothing else.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::{Entry, Name, ProjectIndex, ProjectStatus, Registry, State, Whereabouts};
use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::journal::Store;
use crate::sandbox::{Exposure, refuse_forbidden};
use crate::workspace::remove_folder;

/// Forgets a project. With `remove` its folder goes too, and `remove` is called to confirm that for a folder that wgm
/// did not make. Returns whether the folder was removed.
pub fn delete(
    project: &ProjectStatus,
    as_typed: &str,
    project_index: &ProjectIndex,
    remove: Option<impl FnOnce() -> bool>,
    host: &Host,
) -> Result<bool> {
    let name = &project.name;
    let path = &project.path;
    if project.state.is_alive() {
        return Err(Error::config(format!("{name} is running"))
            .hint(format!("End it first: wgm stop {}", shlex::try_quote(as_typed).unwrap_or_default())));
    }
    if !project.registered && (remove.is_some() || project.state == State::NeverRun) {
        return Err(Error::config(format!("{} is not a registered project", path.display()))
            .hint("`wgm list` shows those that are."));
    }
    let lanes: Vec<_> =
        project_index.started_in(path).filter(|lane| project_index.registry.at(lane).is_none()).collect();
    let removal = match project_index.registry.at(path) {
        Some((name, entry)) if remove.is_some() => Removal::check(name, entry, project_index, host)?,
        _ => None,
    };
    let removed = match removal {
        Some(removal) => {
            if !(removal.was_made_by_wgm() || remove.is_some_and(|confirm| confirm())) {
                return Err(Error::config(format!("{} was not removed, since wgm did not make it", path.display()))
                    .hint("Pass --yes as well, if you want it gone with all that it holds."));
            }
            let _lock = project.store.lock()?;
            removal.carry_out()?;
            true
        }
        None => false,
    };
    for folder in lanes.into_iter().chain([path.as_path()]) {
        let store = Store::for_project(folder, host);
        // The snapshots of a folder that went missing by other means may be all that is left of it.
        if removed && folder.starts_with(path) {
            remove_folder(store.folder()).context(|| format!("cannot remove {}", store.folder().display()))?;
        }
        store.remove_project_info();
    }
    Registry::update(host, |registry| {
        registry.projects.retain(|_, entry| entry.folder.path != *path);
        Ok(())
    })?;
    Ok(removed)
}

/// A folder that has passed every check.
struct Removal<'a>(&'a Entry);

impl<'a> Removal<'a> {
    /// Checks that the folder is the registered one, and holds no home directory, keys, other project or mount. Returns
    /// `None` when it is already gone.
    fn check(name: &Name, entry: &'a Entry, project_index: &ProjectIndex, host: &Host) -> Result<Option<Self>> {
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
        let mut projects = project_index.projects().into_iter();
        if let Some(inner) = projects.find(|other| *other != path && other.starts_with(path) && other.exists()) {
            return refuse(format!("it holds another project, {}", inner.display()));
        }
        match first_mount(path).context(|| format!("cannot look through {}", path.display()))? {
            Some(mount) => refuse(format!("another file system is mounted at {}", mount.display())),
            None => Ok(Some(Self(entry))),
        }
    }

    fn was_made_by_wgm(&self) -> bool {
        self.0.made_by_wgm
    }

    /// Removes the folder, following no symlink.
    fn carry_out(self) -> Result<()> {
        let path = &self.0.folder.path;
        remove_folder(path).context(|| format!("cannot remove {}", path.display()))
    }
}

/// Returns a mount point at or below `top`, if there is one. A bind mount has the device of its source, which may be
/// the project's own, so only the kernel's list shows it.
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
