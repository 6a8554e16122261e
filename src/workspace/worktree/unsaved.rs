//! The files of a worktree that no commit holds.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::Trunk;
use crate::error::{Context, Result};
use crate::workspace::ProjectPath;
use crate::workspace::git::{self, as_path};
use crate::workspace::rules::DEPENDENCY_FOLDERS;

impl Trunk {
    /// Moves each ignored, untracked or modified file of a worktree to a new folder beside it, and returns that folder.
    /// Dependency folders stay, and so do the project's files of which `is_spare` holds. `None` when nothing was moved.
    pub fn move_out_unsaved(
        &self,
        worktree: &Path,
        is_spare: impl Fn(&ProjectPath) -> bool,
    ) -> Result<Option<PathBuf>> {
        let repo = self.linked(worktree)?;
        let dependencies = DEPENDENCY_FOLDERS.map(|name| format!("--exclude={name}/"));
        let others = repo.call().args(["ls-files", "-z", "--others"]).args(dependencies).run()?;
        let status = ["status", "--porcelain", "-z", "--no-renames", "-uno", "--ignore-submodules=all"];
        let status = self.call(&repo).args(status).run()?;
        let modified = git::fields(&status).filter_map(|line| line.get(3..));

        let mut files: Vec<_> = git::fields(&others).chain(modified).collect();
        files.retain(|path| !repo.to_project(path).is_some_and(|path| is_spare(&path)));
        let mut files: Vec<_> = files.into_iter().filter_map(|path| ProjectPath::new(as_path(path))).collect();
        // A tracked file may be gone, or its folder may have become a symlink that leads anywhere.
        files.retain(|path| is_really_in(&repo.top, path));
        if files.is_empty() {
            return Ok(None);
        }

        let folder =
            new_folder_beside(&repo.top).context(|| format!("cannot save the files of {}", worktree.display()))?;
        let in_project = ProjectPath::from_user(self.project.root(), &folder);
        self.exclude(in_project.filter(|path| !Self::is_usual_place(path)).as_slice())?;
        for path in files {
            let target = folder.join(&path);
            let failed = || format!("cannot move {path} from {} to {}", worktree.display(), folder.display());
            fs::create_dir_all(target.parent().unwrap_or(&folder)).context(failed)?;
            fs::rename(repo.top.join(&path), &target).context(failed)?;
        }
        Ok(Some(folder))
    }
}

fn is_really_in(top: &Path, path: &ProjectPath) -> bool {
    let file = top.join(path);
    let is_direct = |folder: &Path| folder.canonicalize().is_ok_and(|real| real == folder);
    file.symlink_metadata().is_ok() && file.parent().is_some_and(is_direct)
}

/// Makes `NAME.kept`, or `NAME.kept-2` and so on where earlier swarms have taken that name.
fn new_folder_beside(worktree: &Path) -> io::Result<PathBuf> {
    let mut folder = worktree.with_added_extension("kept");
    let mut number = 1;
    loop {
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
            Err(error) => return Err(error),
            Ok(()) => return Ok(folder),
        }
        folder = worktree.with_added_extension(format!("kept-{number}"));
    }
}
