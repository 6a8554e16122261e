//! Ignored files, saved once so that `git clean -fdx` cannot destroy a local database.

use std::collections::VecDeque;
use std::io;
use std::os::unix::ffi::OsStrExt;

use cap_std::fs::MetadataExt;
use serde::{Deserialize, Serialize};

use super::objects::Objects;
use super::project::is_set_aside;
use super::rules::Rules;
use super::tree::{Entry, Mode};
use super::{Project, ProjectPath};

const MAX_FILE: u64 = 10 << 20;
/// An ignored data set must not hold up the start. Shallow files come first, so it cannot crowd them out either.
const MAX_TOTAL: u64 = 500 << 20;
const MAX_PATHS: usize = 20_000;

/// Ignored folders that a build or an install makes again.
const BUILD_FOLDERS: &str = ".build .cache .dart_tool .direnv .git .gradle .mypy_cache .next .nox .nuxt .parcel-cache \
    .pnpm-store .pytest_cache .ruff_cache .stack-work .svelte-kit .terraform .tox .turbo .venv .zig-cache DerivedData Pods \
    __pycache__ _build bower_components build coverage dist dist-newstyle node_modules obj out target vendor venv zig-out";

/// One ignored file or symlink whose content is in the store.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedFile {
    pub path: ProjectPath,
    pub entry: Entry,
    pub permissions: u32,
}

/// The ignored files that were saved at one moment.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Saved {
    pub files: Vec<SavedFile>,
    /// The folders that only their owner may read.
    #[serde(default)]
    pub owner_only: Vec<ProjectPath>,
    /// The paths that were too large, past the total, or unreadable.
    pub left_out: Vec<ProjectPath>,
}

/// Saves the small files at and under the paths that a walk skipped.
pub(super) fn save(project: &Project, objects: &Objects, rules: &Rules, skipped: &[ProjectPath]) -> io::Result<Saved> {
    let mut saved = Saved::default();
    let mut total = 0;
    let mut paths = 0;
    let mut queue = VecDeque::from(skipped.to_vec());
    while let Some(path) = queue.pop_front() {
        let Some(found) = project.inspect(&path) else { continue };
        let name = path.file_name().to_string_lossy();
        if rules.is_runner_file(&path, found.is_dir()) || is_set_aside(&name) || name == ".git" {
            continue;
        }
        let permissions = found.mode() & 0o777;
        if found.is_dir() {
            if BUILD_FOLDERS.split(' ').any(|folder| folder == name) {
                continue;
            }
            if permissions & 0o044 == 0 {
                saved.owner_only.push(path.clone());
            }
            match project.list(&path) {
                Ok(inside) if paths + inside.len() <= MAX_PATHS => {
                    paths += inside.len();
                    queue.extend(inside);
                }
                _ => saved.left_out.push(path),
            }
        } else if found.is_symlink() {
            let target = project.folder_of(&path, false)?.read_link_contents(path.file_name())?;
            let entry = Entry { mode: Mode::Symlink, oid: objects.put("blob", target.as_os_str().as_bytes())? };
            saved.files.push(SavedFile { path, entry, permissions });
        } else if found.is_file() {
            let fits = found.len() <= MAX_FILE && total + found.len() <= MAX_TOTAL;
            let file = if fits { project.open_file(&path).ok() } else { None };
            match file.map(|file| objects.put_file(&file.into_std(), found.len())) {
                Some(Ok(oid)) => {
                    total += found.len();
                    saved.files.push(SavedFile {
                        path,
                        entry: Entry { mode: Mode::of_file(permissions), oid },
                        permissions,
                    });
                }
                Some(Err(error)) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(error),
                _ => saved.left_out.push(path),
            }
        }
    }
    Ok(saved)
}
