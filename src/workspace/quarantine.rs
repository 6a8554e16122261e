//! Disarms what an agent could leave for the host's git to run: a repository of its own, a hooks folder or an included
//! config file that was not there before, or a FIFO where git expects a file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::git::settings::words;
use super::project::if_present;
use super::repo::{Repo, expand, worktree_of};
use super::snapshotter::Snapshotter;
use super::{Project, ProjectPath, SetAside, Snapshots};
use crate::digest::Encode;
use crate::error::{Context, Result};

/// A record of what the host's git could run before any agent ran, by which anything new is recognized.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Quarantine {
    /// The user's repositories, each with where it points if it is a file or a symlink. Folders need no such check,
    /// since they are mounted and cannot be replaced.
    pub repositories: BTreeMap<ProjectPath, Option<String>>,
    /// Paths that git would run or read settings from, if they existed.
    pub absent: Vec<ProjectPath>,
}

impl Quarantine {
    /// Records the repositories that exist now, and those of `git_inputs` that do not.
    pub fn new(project: &Project, repositories: &[ProjectPath], git_inputs: &[ProjectPath]) -> Self {
        Self {
            repositories: repositories.iter().map(|path| (path.clone(), pointer(project, path))).collect(),
            absent: git_inputs.iter().filter(|path| !project.absolute(path).exists()).cloned().collect(),
        }
    }

    /// Does what [`Self::walk`] does, and also scans folders that an edit of an ignore file has un-ignored. The next
    /// run would take a repository there for the user's, and so would `git add`.
    pub fn final_scan(&mut self, snapshotter: &mut Snapshotter, snapshots: &Snapshots) -> Result<Vec<SetAside>> {
        let mut moved = self.walk(snapshotter, snapshots)?;
        if let Some(mut next) = snapshotter.for_next_run()? {
            moved.extend(self.walk(&mut next, snapshots)?);
        }
        Ok(moved)
    }

    /// Walks the project, sets aside whatever an agent has left for git to run, and walks again if there was any.
    pub fn walk(&mut self, snapshotter: &mut Snapshotter, snapshots: &Snapshots) -> Result<Vec<SetAside>> {
        let project = &snapshots.project;
        snapshotter.walk(snapshots)?;
        self.repositories
            .retain(|path, was| snapshotter.seen.repositories.contains(path) && *was == pointer(project, path));
        let new = snapshotter.seen.repositories.iter().filter(|path| !self.repositories.contains_key(path));
        let planted = self.absent.iter().filter(|path| project.absolute(path).exists()).map(|path| {
            path.ancestors().find(|above| project.inspect(above).is_some()).unwrap_or_else(|| path.clone())
        });
        let mut moved = Vec::new();
        for from in new.chain(&snapshotter.seen.traps).cloned().chain(planted).collect::<Vec<_>>() {
            let disarm = || {
                let to = project.set_aside(&from)?;
                // Git would still take the folder for a bare repository, if run from inside it.
                if project.inspect(&to).is_some_and(|found| found.is_dir()) {
                    if_present(project.set_aside(&ProjectPath::child(to.as_bytes(), b"HEAD")))?;
                }
                std::io::Result::Ok(to)
            };
            let to = if_present(disarm()).context(|| format!("cannot disarm {from}, which the agent made"))?;
            if let Some(to) = to {
                moved.push(SetAside { from, to });
            }
        }
        if !moved.is_empty() {
            snapshotter.walk(snapshots)?;
        }
        Ok(moved)
    }

    /// Lists what to mount read-only: each `.git`, and each bare repository's folder.
    pub fn fenced(&self) -> impl Iterator<Item = ProjectPath> {
        self.repositories.keys().map(|path| match path.parent() {
            Some(folder) if path.file_name() == "HEAD" => folder,
            _ => path.clone(),
        })
    }
}

/// Lists the parts of a nested repository that name its remotes, often with a token, and those of its submodules.
pub(super) fn remotes_in(git_dir: &ProjectPath) -> impl Iterator<Item = ProjectPath> {
    ["config", "config.worktree", "modules"].into_iter().filter_map(|name| git_dir.join(name))
}

/// Returns whether `repo` really is the repository of `folder`. A `.git` file can name any repository of the host, so
/// that repository must own the folder in its turn: as a submodule or worktree of `main`, or as a worktree that it
/// lists.
pub(super) fn owns(repo: &Repo, folder: &Path, main: Option<&Repo>, project: &Project) -> bool {
    repo.top == folder
        && (main.is_some_and(|main| repo.git_dir.starts_with(&main.common_dir))
            || (!repo.git_dir.starts_with(project.root())
                && worktree_of(&repo.git_dir).is_some_and(|listed| listed == folder)))
}

fn pointer(project: &Project, path: &ProjectPath) -> Option<String> {
    match project.inspect(path).filter(|found| !found.is_dir() && path.file_name() != "HEAD")? {
        found if found.is_symlink() => Some(format!("-> {}", project.absolute(path).read_link().ok().encode())),
        _ => Some(project.read_text(path, 1 << 16).ok().flatten().unwrap_or_default()),
    }
}

/// Lists the paths in the project that the user's git runs or reads settings from.
pub(super) fn git_inputs(repo: &Repo, project: &Project, home: &Path) -> Vec<ProjectPath> {
    let hooks = repo.hooks_dir(home);
    let mut paths: Vec<PathBuf> = hooks.read_dir().into_iter().flatten().flatten().map(|hook| hook.path()).collect();
    // Husky's hooks folder only forwards to the scripts beside it.
    if hooks.ends_with("_")
        && let Some(above) = hooks.parent()
        && above.exists()
    {
        paths.push(above.to_owned());
    }
    paths.push(hooks);
    for setting in &repo.settings {
        let key = setting.key.as_str();
        if key.starts_with("include") && key.ends_with(".path") {
            paths.push(expand(&setting.value, setting.file.parent().unwrap_or(&repo.top), home));
        }
        let kinds = [".clean", ".smudge", ".process", ".textconv", "command", ".driver", ".program", ".fsmonitor"];
        if kinds.iter().any(|kind| key.ends_with(kind)) {
            let named = words(&setting.value).into_iter().map(|word| expand(&word, &repo.top, home));
            paths.extend(named.filter(|path| path.is_file()));
        }
    }
    let real: Vec<_> = paths.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let inside = paths.iter().chain(&real).filter_map(|path| ProjectPath::from_user(project.root(), path));
    inside.filter(|path| !path.as_path().iter().any(|name| name == ".git")).collect()
}
