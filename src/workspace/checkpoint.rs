//! For a run that keeps or discards each iteration whole: a clean start, and the way back to one.

use std::collections::BTreeSet;

use super::commit::without_hooks;
use super::land::{edit_index, index_info};
use super::mirror::Mirror;
use super::{Author, Commit, ProjectPath, Restored, SnapshotId, Workspace, baseline, git, tree};
use crate::error::{Context, Error, Result};

/// The most times that a revert is repeated. Each pass can uncover files that an ignore file of the agent's hid.
const MAX_PASSES: usize = 8;
const UNDER_WAY: [&str; 3] = ["MERGE_HEAD", "rebase-merge", "rebase-apply"];
/// These are no files in a repository that keeps its refs in tables.
const PICKING: [&str; 2] = ["CHERRY_PICK_HEAD", "REVERT_HEAD"];

impl Workspace {
    /// Returns whether the run uses any git repository.
    pub fn has_repository(&self) -> bool {
        !self.mirrors.is_empty()
    }

    /// Returns whether the path is one that no agent may change.
    pub fn is_protected(&self, path: &ProjectPath) -> bool {
        self.snapshotter.rules.protected.covers(path)
    }

    /// Returns the subjects of the latest commits to the project, newest first.
    pub fn subjects(&self, count: usize) -> Result<Vec<String>> {
        let Some(mirror) = self.mirrors.first() else { return Ok(Vec::new()) };
        let Some(head) = mirror.repo.head()?.commit else { return Ok(Vec::new()) };
        let list = ["rev-list", "--no-commit-header", "--format=%s", &format!("-{count}"), &head, "--"];
        let listed = mirror.call().args(list).args(mirror.repo.prefix.iter().map(ProjectPath::as_path)).line()?;
        Ok(listed.lines().map(str::to_owned).collect())
    }

    /// Commits what the user had left uncommitted, and returns the commits. What is staged gets one of its own, since
    /// it may be a version that no file holds. No file changes.
    pub fn checkpoint(&mut self) -> Result<Vec<String>> {
        let (Some(committer), Some(mirror)) = (&mut self.committer, self.mirrors.first_mut()) else {
            return Ok(Vec::new());
        };
        let has_conflicts = !mirror.repo.call().args(["ls-files", "--unmerged"]).run()?.is_empty();
        let picked =
            mirror.repo.call().args(["rev-list", "-1", "--ignore-missing"]).args(PICKING).args(["--"]).run()?;
        if has_conflicts || !picked.is_empty() || UNDER_WAY.iter().any(|mark| mirror.repo.git_dir.join(mark).exists()) {
            return Err(Error::config("git is in the middle of a merge or a rebase, so wgm cannot commit")
                .hint("Finish it or abort it. `git status` says how."));
        }
        let mut made = Vec::new();
        let (head, tree) = mirror.sync()?;
        let staged = staged(mirror, &tree, "--ita-invisible-in-index")?;
        if !staged.is_empty() {
            mirror.call().args(["update-index", "-z", "--index-info"]).input(staged).run()?;
            let tree = mirror.write_tree()?;
            made.push(without_hooks(mirror, head.commit.as_deref(), "chore: wgm checkpoint of staged changes", tree)?);
            committer.head.commit = made.last().cloned();
        }
        self.state.ownership.base.clone_from(&committer.head.commit);
        let tracked = mirror.repo.tracked()?;
        for path in baseline::dirty(committer, mirror, &self.snapshots, &self.snapshotter, &tracked)? {
            let entry = tree::find(&self.snapshots.objects, self.snapshotter.record.tree, &path);
            let entry = entry.context(|| "cannot read the snapshot")?;
            self.state.ownership.adopt(path, entry.filter(|entry| !entry.is_folder()));
        }
        if let Commit::Made { id, .. } = self.commit_as(0, "chore: wgm checkpoint of uncommitted changes")? {
            made.push(id);
        }
        Ok(made)
    }

    /// Puts HEAD and the index back as wgm left them, and keeps the files, as a sandbox would have. With the sandbox
    /// off an agent has the real repository. Returns the commit that HEAD had moved to.
    pub fn drop_agents_commits(&mut self) -> Result<Option<String>> {
        let on_host = self.state.quarantine.is_none();
        if !on_host {
            return Ok(None);
        }
        let (Some(committer), Some(mirror)) = (&self.committer, self.mirrors.first_mut()) else {
            return Ok(None);
        };
        let ours = &committer.head;
        let theirs = mirror.repo.head()?;
        if theirs != *ours {
            let reason = "wgm: only the host commits";
            let name = ours.branch.as_deref().unwrap_or("HEAD");
            let change = ours.commit.as_deref().map_or(["-d", name], |commit| [name, commit]);
            mirror.call().args(["update-ref", "--no-deref", "-m", reason]).args(change).detached().run()?;
            if let Some(branch) = &ours.branch {
                mirror.call().args(["symbolic-ref", "-m", reason, "HEAD", branch]).detached().run()?;
            }
        }
        let tree = mirror.sync()?.1;
        let unstage = staged(mirror, &tree, "-R")?;
        if !unstage.is_empty() {
            edit_index(&mirror.repo, &mirror.dir.join("empty"), unstage)?;
        }
        Ok(theirs.commit.filter(|commit| Some(commit) != ours.commit.as_ref()))
    }

    /// Puts the project back as `target` has it, but for what only the operator can have done since: changes to
    /// protected paths, and commits.
    pub fn revert(&mut self, target: SnapshotId) -> Result<Restored> {
        let committed = self.committed_by_others()?;
        let then = self.snapshots.record(target)?;
        let discarded = self.observe(Author::Operator, None)?.after;
        let mut all = Restored { discarded, changes: Vec::new(), set_aside: Vec::new() };
        for _ in 0..MAX_PASSES {
            let deltas = tree::diff(&self.snapshots.objects, Some(self.snapshotter.record.tree), Some(then.tree));
            let changed = deltas.context(|| "cannot compare two snapshots")?.into_iter().map(|delta| delta.path);
            let is_operators = |path: &ProjectPath| self.is_protected(path) || committed.contains(path);
            let (kept, mut chosen): (Vec<_>, Vec<_>) = changed.partition(is_operators);
            chosen.retain(|path| !kept.iter().any(|kept| kept.starts_with(path)));
            // Ignored files that the agent deleted come back too.
            chosen.extend(then.skipped.iter().filter(|path| !is_operators(path)).cloned());
            let restored = self.snapshots.put_back(self.state.latest, target, Some(&chosen))?;
            self.observe(Author::Operator, None)?;
            let uncovers = restored.changes.iter().any(|change| change.path.file_name() == ".gitignore");
            all.changes.extend(restored.changes);
            all.set_aside.extend(restored.set_aside);
            if !uncovers {
                break;
            }
        }
        Ok(all)
    }

    /// The paths in which HEAD differs from where wgm left it.
    fn committed_by_others(&self) -> Result<BTreeSet<ProjectPath>> {
        let Some((mirror, base)) = self.mirrors.first().zip(self.state.ownership.base.clone()) else {
            return Ok(BTreeSet::new());
        };
        let Some(head) = mirror.repo.head()?.commit.filter(|head| *head != base) else { return Ok(BTreeSet::new()) };
        let changed =
            mirror.call().args(["diff-tree", "-r", "-z", "--name-only", "--no-renames", &base, &head]).run()?;
        Ok(git::fields(&changed).filter_map(|path| mirror.repo.to_project(path)).collect())
    }
}

/// How the user's index differs from `tree` inside the project, as input for `update-index --index-info`.
fn staged(mirror: &Mirror, tree: &str, option: &str) -> Result<Vec<u8>> {
    let repo = &mirror.repo;
    let diff = ["diff-index", "--cached", "-z", "--no-renames", option, tree, "--"];
    let call = repo.call_in(&mirror.dir.join("empty")).args(diff).args(repo.prefix.iter().map(ProjectPath::as_path));
    Ok(index_info(&call.run()?))
}
