//! Whether git tracks one file, for code that has no workspace open.

use super::git::Git;
use super::repo::Repo;
use super::{Project, ProjectPath};
use crate::error::Result;
use crate::host::Host;

/// Returns whether the user's index lists this file. Where git's settings say that the disk ignores letter case, `stop`
/// is found under the name `STOP`.
pub fn is_tracked(host: &Host, project: &Project, path: &ProjectPath) -> Result<bool> {
    let git = Git::new(host, Some(project.root()));
    let Some(repo) = Repo::discover(&git, project.root())? else { return Ok(false) };
    let folds_case = repo.is_on("core.ignorecase");
    let is_same =
        |file: &ProjectPath| file == path || folds_case && file.as_bytes().eq_ignore_ascii_case(path.as_bytes());
    Ok(repo.tracked()?.files.iter().any(is_same))
}
