//! The steps of a commit that change the user's repository. A note in the store covers them, so that the next run can
//! tell how far they got and finish them.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::git;
use super::mirror::copy_index;
use super::ownership::Item;
use super::project::if_present;
use super::repo::{Head, Repo};
use super::{read_state, write_atomic};
use crate::error::{Context, Error, Result};

/// An editor's `git status` holds a lock for a moment. These are steps of ten milliseconds.
const PATIENCE: usize = 500;
const STALE_AFTER: usize = 100;
/// The content of wgm's own `index.lock`, which tells it from any other.
const LOCK_MARK: &str = "wgm is updating the index\n";

/// A commit that is being made. It is noted in the store until the user's branch and index both have it.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PendingCommit {
    pub run: String,
    pub iteration: u64,
    pub message: String,
    pub branch: Option<String>,
    pub parent: Option<String>,
    pub items: Vec<Item>,
}

fn note_path(store: &Path) -> PathBuf {
    store.join("commit.json")
}

impl PendingCommit {
    /// Writes the note, before anything in the repository changes.
    pub fn begin(&self, store: &Path) -> Result<()> {
        write_atomic(&note_path(store), serde_json::to_vec(self).context(|| "cannot describe the commit")?)
    }

    /// Removes the note, whether or not the commit was made.
    pub fn end(store: &Path) -> Result<()> {
        if_present(fs::remove_file(note_path(store))).context(|| "cannot update the snapshot store")?;
        Ok(())
    }

    /// Returns the commit that a crash cut short, with its id if it was made. Locks that it left are removed.
    pub fn interrupted(repo: &Repo, store: &Path) -> Result<Option<(Self, Option<String>)>> {
        let path = note_path(store);
        let note = if_present(read_state(&path)).context(|| format!("cannot read {}", path.display()))?;
        let Some(pending) = note.and_then(|note| serde_json::from_slice::<Self>(&note).ok()) else { return Ok(None) };
        // Git outlives a killed wgm and releases these itself. One that stays was left when git was killed too.
        let branch_lock = pending.branch.iter().map(|branch| repo.common_dir.join(format!("{branch}.lock")));
        for lock in
            branch_lock.chain([repo.git_dir.join("HEAD.lock"), repo.common_dir.join("reftable/tables.list.lock")])
        {
            if !wait_until(STALE_AFTER, || !lock.exists()) {
                if_present(fs::remove_file(&lock)).context(|| format!("cannot remove {}", lock.display()))?;
            }
        }
        let Head { commit, .. } = repo.head()?;
        let Some(head) = commit.filter(|head| Some(head) != pending.parent.as_ref()) else {
            return Ok(Some((pending, None)));
        };
        let since = pending.parent.iter().map(|parent| format!("^{parent}"));
        let subject = format!("--grep={}", pending.message.lines().next().unwrap_or_default());
        let search = ["rev-list", "-1", "--ignore-missing", "--fixed-strings", &subject, &head];
        let found = repo.call().args(search).args(since).line()?;
        Ok(Some((pending, Some(found).filter(|found| !found.is_empty()))))
    }

    /// Makes the user's index agree with HEAD on the paths of `commit`, and leaves the rest of it alone.
    pub fn update_index(repo: &Repo, empty: &Path, commit: &str) -> Result<()> {
        let changed = ["diff-tree", "-r", "-z", "--root", "--no-commit-id", "--no-renames", commit];
        let info = index_info(&repo.call_in(empty).args(changed).run()?);
        edit_index(repo, empty, info).context(|| format!("commit {commit} was made"))
    }
}

/// Returns the new side of each change in git's raw diff, as input for `update-index --index-info`.
pub(super) fn index_info(changed: &[u8]) -> Vec<u8> {
    let mut info = Vec::new();
    // Each change is `:MODE MODE ID ID STATUS` and a path.
    for [change, path] in git::fields(changed).collect::<Vec<_>>().as_chunks().0 {
        if let [_, mode, _, id, _] = change.split(|&byte| byte == b' ').collect::<Vec<_>>()[..] {
            info.extend([mode, b" ", id, b"\t", path, b"\0"].concat());
        }
    }
    info
}

/// Changes these entries of the user's index, under git's own lock.
pub(super) fn edit_index(repo: &Repo, empty: &Path, info: Vec<u8>) -> Result<()> {
    let [index, lock, mark] = ["index", "index.lock", "wgm-lock"].map(|name| repo.git_dir.join(name));
    // The name is this call's own, since a git from before a crash may still be writing its copy.
    let next = repo.git_dir.join(format!("wgm-index-{:08x}", fastrand::u32(..)));
    let failed = || "git's index could not be updated";
    take_lock(&mark, &lock).map_err(|cause| {
        Error::failed(failed())
            .caused_by(cause)
            .hint(format!("If no git command is running, remove {}.", lock.display()))
    })?;
    let update = || {
        copy_index(&index, &next).context(failed)?;
        let call = repo.call_in(empty).env("GIT_INDEX_FILE", &next);
        call.args(["update-index", "-z", "--index-info"]).input(info).run().context(failed)?;
        // Git trusts an entry that is older than the index, and without the files it could not check the recent ones.
        let keep_time = || fs::File::options().write(true).open(&next)?.set_modified(index.metadata()?.modified()?);
        if_present(keep_time()).context(failed)?;
        fs::rename(&next, &index).context(failed)
    };
    let updated = update();
    let released = release(&repo.git_dir).context(failed);
    updated?;
    released
}

/// Takes git's lock on the index. A link appears with its content, so a lock of wgm's can always be recognised.
fn take_lock(mark: &Path, lock: &Path) -> io::Result<()> {
    fs::write(mark, LOCK_MARK)?;
    let mut taken = Ok(());
    wait_until(PATIENCE, || {
        taken = fs::hard_link(mark, lock).or_else(|error| match error.kind() {
            ErrorKind::AlreadyExists => Err(error),
            // Some file systems have no hard links.
            _ => {
                fs::File::create_new(lock)?;
                fs::write(lock, LOCK_MARK)
            }
        });
        !taken.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists)
    });
    taken
}

/// Removes wgm's lock on the index, if it has one, and its working files.
pub(super) fn release(git_dir: &Path) -> io::Result<()> {
    for file in fs::read_dir(git_dir)? {
        let file = file?;
        let name = file.file_name();
        let path = file.path();
        let is_ours = name == "index.lock" && fs::read(&path).is_ok_and(|content| content == LOCK_MARK.as_bytes());
        if is_ours || name == "wgm-lock" || name.as_encoded_bytes().starts_with(b"wgm-index-") {
            if_present(fs::remove_file(path))?;
        }
    }
    Ok(())
}

fn wait_until(steps: usize, mut is_done: impl FnMut() -> bool) -> bool {
    for _ in 0..steps {
        if is_done() {
            return true;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    false
}
