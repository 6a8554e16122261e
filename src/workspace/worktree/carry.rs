//! The files that a lane gets from the project as it stands, whatever git knows of them.

use std::io;
use std::path::Path;

use super::Trunk;
use crate::error::{Context, Result};
use crate::workspace::fences::is_secret;
use crate::workspace::git;
use crate::workspace::patterns::Patterns;
use crate::workspace::project::if_present;
use crate::workspace::state::State;
use crate::workspace::{Project, ProjectPath};

impl Trunk {
    /// Returns where the path leads if that is in the project, and otherwise the path itself.
    pub fn real(&self, path: &ProjectPath) -> ProjectPath {
        self.project.real(path).unwrap_or_else(|| path.clone())
    }

    /// Returns the `.env*` files that a run in the project would hide, and those that `reveal` lets it show.
    pub fn secrets(&self, store: &Path, reveal: &[String]) -> Result<(Vec<ProjectPath>, Vec<ProjectPath>)> {
        let ignored = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        let ignored = self.repo.call().args(ignored).run()?;
        let mut secrets = State::read(store)?.map(|state| state.secrets).unwrap_or_default();
        secrets.extend(git::fields(&ignored).filter_map(|path| self.repo.to_project(path)).filter(is_secret));
        secrets.retain(|path| self.project.absolute(path).is_file());
        let reveal = Patterns::new(Vec::new(), reveal)?;
        Ok(secrets.into_iter().partition(|path| !reveal.covers(path)))
    }

    /// Makes each of these files and folders in `lane` what it is in the project, or absent.
    pub fn carry(&self, paths: &[ProjectPath], lane: &Project) -> Result<()> {
        for path in paths {
            let failed = || format!("cannot copy {path} to {}", lane.root().display());
            clear(lane, path).context(failed)?;
            copy(&self.project, lane, path).context(failed)?;
        }
        Ok(())
    }
}

fn clear(project: &Project, path: &ProjectPath) -> io::Result<()> {
    let Some(found) = project.inspect(path) else { return Ok(()) };
    let folder = project.folder_of(path, false)?;
    let name = path.file_name();
    if found.is_dir() { folder.remove_dir_all(name) } else { folder.remove_file(name) }
}

/// Follows no symlink, on either side.
fn copy(from: &Project, to: &Project, path: &ProjectPath) -> io::Result<()> {
    let Some(found) = from.inspect(path) else { return Ok(()) };
    if path.file_name() == ".git" {
        return Ok(());
    }
    let source = from.folder_of(path, false)?;
    let target = to.folder_of(path, true)?;
    let name = path.file_name();
    if found.is_symlink() {
        target.symlink_contents(source.read_link_contents(name)?, name)
    } else if found.is_dir() {
        target.create_dir(name)?;
        for inside in from.list(path).map_err(io::Error::other)? {
            copy(from, to, &inside)?;
        }
        Ok(())
    } else if found.is_file() {
        if_present(source.copy(name, &target, name))?;
        Ok(())
    } else {
        Ok(())
    }
}
