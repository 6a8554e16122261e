//! A new repository.

use std::path::Path;

use super::git::Git;
use super::git::settings;
use crate::error::Result;
use crate::host::Host;

/// Makes `folder` a repository, with an identity of its own where the user has none. Nothing is committed.
pub fn init_repository(host: &Host, folder: &Path) -> Result<()> {
    let git = Git::new(host, Some(folder));
    let git = git.without_hooks_in(&settings::list(git.at(folder))?);
    git.at(folder).args(["init", "-q"]).run()?;
    for (key, fallback) in [("user.name", "wgm"), ("user.email", "wgm@localhost")] {
        if !git.at(folder).args(["config", "--get", key]).output()?.status.success() {
            git.at(folder).args(["config", "--local", key, fallback]).run()?;
        }
    }
    Ok(())
}
