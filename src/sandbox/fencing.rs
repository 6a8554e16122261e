//! The project's fences as mounts.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::Mount;
use crate::error::{Context, Result};
use crate::workspace::{Fences, GitLayout, ProjectPath};

/// The folders above a mount belong to root in a container, which git would take for someone else's repository.
const SYSTEM_GIT_CONFIG: &str = "[safe]\ndirectory = *\n";
/// Git looks here only when it was installed under `/usr`, so a variable names it too.
const SYSTEM_GIT_CONFIG_PATH: &str = "/etc/gitconfig";

/// Variables for every command behind these mounts. From a subdirectory, git must look past the project's mount to
/// find its directory. Husky would fail an `npm install` by writing to the read-only hooks folder.
pub const VARS: [(&str, &str); 3] =
    [("GIT_DISCOVERY_ACROSS_FILESYSTEM", "1"), ("GIT_CONFIG_SYSTEM", SYSTEM_GIT_CONFIG_PATH), ("HUSKY", "0")];

/// Returns the mounts of the project itself and everything that goes over it, parents first. The sources that they need
/// are created in `scratch`, a folder for this container alone. Call [`crate::workspace::Workspace::fill`] on it just
/// before use.
pub fn mounts(fences: &Fences, scratch: &Path, writable: bool) -> Result<Vec<Mount>> {
    create(fences, scratch, writable).context(|| format!("cannot prepare the sandbox's folder {}", scratch.display()))
}

fn create(fences: &Fences, scratch: &Path, writable: bool) -> std::io::Result<Vec<Mount>> {
    let root = fences.root();
    let git = fences.git();
    let in_place = |path: PathBuf, read_only| Mount { source: path.clone(), target: path, read_only };
    let mut mounts = vec![in_place(root.to_owned(), !writable)];
    let [empty_folder, empty_file, git_config] = ["empty", "empty-file", "gitconfig"].map(|name| scratch.join(name));
    fs::create_dir_all(&empty_folder)?;
    fs::write(&empty_file, "")?;
    for (path, is_folder) in fences.hidden_kinds() {
        mounts.push(Mount::read_only(if *is_folder { &empty_folder } else { &empty_file }, root.join(path)));
    }
    mounts.extend(fences.read_only().iter().map(|path| in_place(root.join(path), true)));
    for (at, layout) in git.iter().enumerate() {
        mounts.push(Mount::writable(GitLayout::source(scratch, at), &layout.git_dir));
        mounts.extend(layout.borrowed.iter().map(|(source, target)| Mount::read_only(source, target)));
    }
    // An engine would create these mount points itself, as root.
    for (at, layout) in git.iter().enumerate() {
        for mount in &mounts {
            if let Ok(point) = mount.target.strip_prefix(&layout.git_dir) {
                fs::create_dir_all(GitLayout::source(scratch, at).join(point))?;
            }
        }
    }
    if writable {
        // A mount point cannot be renamed, so making one of each folder on the way keeps a fence in its place.
        let fenced = mounts.iter().filter_map(|mount| ProjectPath::new(mount.target.strip_prefix(root).ok()?));
        let above: BTreeSet<_> =
            fenced.flat_map(|path| path.ancestors().skip(1)).filter(|path| !fences.covers(path)).collect();
        let is_private = |path: &PathBuf| git.iter().any(|layout| path.starts_with(&layout.git_dir));
        let above = above.iter().map(|path| root.join(path)).filter(|path| !is_private(path));
        mounts.extend(above.map(|path| in_place(path, false)));
    }
    if !git.is_empty() {
        fs::write(&git_config, SYSTEM_GIT_CONFIG)?;
        mounts.push(Mount::read_only(git_config, SYSTEM_GIT_CONFIG_PATH));
    }
    mounts.sort_by(|a, b| a.target.cmp(&b.target));
    mounts.dedup_by(|a, b| a.target == b.target);
    Ok(mounts)
}
