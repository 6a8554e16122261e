//! Which repositories a sandbox is shown, and how much of their history.

use std::path::Path;

use super::git::Git;
use super::mirror::Mirror;
use super::private_git::{History, PrivateGit};
use super::quarantine::owns;
use super::repo::Repo;
use super::{Project, ProjectPath, Workspace};
use crate::error::Result;

const MAX_COMPARED: u64 = 1 << 20;

impl Workspace {
    /// Makes a private git directory for the project's repository, and for each submodule or worktree in it.
    pub(super) fn prepare_private_git(&mut self, git: &Git, work: &Path) -> Result<()> {
        let project = self.project().clone();
        if let Some(mirror) = self.mirrors.first() {
            let rules = self.snapshotter.rules.start.outer.iter().map(|(_, text)| format!("{text}\n")).collect();
            let history = self.history(mirror)?;
            self.private.push(PrivateGit::new(&mut self.mirrors[0], history, rules)?);
        }
        // A submodule's `.git` is a file that points into the real git directory, which the sandbox does not have.
        let pointers = self
            .snapshotter
            .seen
            .repositories
            .iter()
            .filter(|path| path.file_name() == ".git" && !project.is_dir(path));
        for folder in pointers.filter_map(ProjectPath::parent) {
            let holdouts = self.snapshots.holdouts.clone();
            let absolute = project.absolute(&folder);
            let main = self.mirrors.first().map(|main| &main.repo);
            let repo =
                Repo::discover(git, &absolute).ok().flatten().filter(|repo| owns(repo, &absolute, main, &project));
            let Some(repo) = repo else { continue };
            if holdouts.as_ref().is_some_and(|holdouts| folder.starts_with(holdouts)) {
                continue;
            }
            let mut mirror = Mirror::new(repo, work.join(self.mirrors.len().to_string()))?;
            let inside = |path: &ProjectPath| path.as_path().strip_prefix(&folder).ok().and_then(ProjectPath::new);
            let mut hidden: Vec<_> = self.secrets().iter().chain(&holdouts).filter_map(inside).collect();
            let mut withhold = holdouts.is_some_and(|holdouts| holdouts.starts_with(&folder));
            // A worktree of the project's own repository has the same objects.
            if let Some(main) = self.mirrors.first().filter(|main| main.repo.common_dir == mirror.repo.common_dir)
                && let History::Withheld { hidden: also } = self.history(main)?
            {
                hidden.extend(also.iter().map(|path| main.repo.to_top(path)));
                withhold = true;
            }
            withhold = withhold || ever_held(&mirror, &hidden)?;
            let history = if withhold { History::Withheld { hidden } } else { History::Borrowed };
            self.private.push(PrivateGit::new(&mut mirror, history, String::new())?);
            self.mirrors.push(mirror);
        }
        for (private, mirror) in self.private.iter_mut().zip(&mut self.mirrors) {
            private.prepare(mirror)?;
        }
        Ok(())
    }

    /// Decides whether the sandbox may see the real history. Holdouts that git does not ignore can be committed at any
    /// moment, so they count as if they had been.
    fn history(&self, mirror: &Mirror) -> Result<History> {
        let holdouts = self.snapshots.holdouts.as_ref();
        let secrets = self.secrets();
        let hidden: Vec<_> = secrets.iter().chain(holdouts).cloned().collect();
        // From a subdirectory, the objects would show the rest of the repository.
        let mut withhold = mirror.repo.prefix.is_some() || ever_held(mirror, &hidden)?;
        if !withhold {
            let own: Vec<_> = secrets.into_iter().filter(|secret| !self.is_a_copy(secret)).collect();
            withhold = holds_content(mirror, self.project(), &own)?;
        }
        if let Some(holdouts) = holdouts {
            let ignored: Vec<_> =
                self.snapshotter.seen.ignored.iter().filter(|path| path.starts_with(holdouts)).cloned().collect();
            withhold = withhold
                || self.snapshotter.rules.tracks_under(holdouts)
                || holds_content(mirror, self.project(), &ignored)?;
        }
        Ok(if withhold { History::Withheld { hidden } } else { History::Borrowed })
    }

    /// Returns whether a secret file is a copy of a tracked one such as `.env.example`, and so hides nothing.
    fn is_a_copy(&self, secret: &ProjectPath) -> bool {
        let project = self.project();
        let folder = secret.parent();
        let read = |path: &ProjectPath| project.read(path, MAX_COMPARED).ok().flatten();
        let above = folder.as_ref().map_or(&b""[..], ProjectPath::as_bytes);
        let beside = project.entries(folder.as_ref()).into_iter();
        let mut beside = beside.map(|(name, _)| ProjectPath::child(above, name.as_encoded_bytes()));
        let is_example = |path: &ProjectPath| {
            path.file_name().to_string_lossy().contains("env")
                && self.snapshotter.rules.tracked.contains(path.as_bytes())
        };
        read(secret)
            .is_some_and(|content| beside.any(|path| is_example(&path) && read(&path).as_ref() == Some(&content)))
    }
}

/// Whether any commit, stash or reflog entry has one of these paths, or may have: a partial clone can lack its trees.
fn ever_held(mirror: &Mirror, paths: &[ProjectPath]) -> Result<bool> {
    let history = ["rev-list", "-1", "--all", "--reflog", "--full-history", "--"];
    let paths: Vec<_> = paths.iter().map(|path| mirror.repo.to_top(path)).collect();
    if paths.is_empty() {
        return Ok(false);
    }
    let found = mirror.call().args(history).args(paths.iter().map(ProjectPath::as_path)).output()?;
    Ok(!found.status.success() || !found.stdout.is_empty())
}

/// Finds a file that was only staged, or was committed under another name.
fn holds_content(mirror: &Mirror, project: &Project, files: &[ProjectPath]) -> Result<bool> {
    // Git fails on a file that it cannot read.
    let has_content = |path: &&ProjectPath| project.read_tail(path, 1).is_ok_and(|tail| !tail.is_empty());
    let mut ids = Vec::new();
    for some in files.iter().filter(has_content).collect::<Vec<_>>().chunks(200) {
        ids.extend(
            mirror
                .call()
                .args(["hash-object", "--no-filters", "--"])
                .args(some.iter().map(|path| project.absolute(path)))
                .run()?,
        );
    }
    if ids.is_empty() {
        return Ok(false);
    }
    let found = mirror.call().args(["cat-file", "--batch-check"]).input(ids).line()?;
    Ok(found.lines().any(|line| !line.ends_with(" missing")))
}
