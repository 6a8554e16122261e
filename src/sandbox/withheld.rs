//! What is left out when the project's files are copied, for an image or for a scenario.

use std::path::{Path, PathBuf};

use crate::workspace::{Fences, Project, ProjectPath};

/// The paths that no copy of the project gets: `.git`, `.wgm`, the holdouts and the hidden files.
#[derive(Clone, Debug)]
pub struct Withheld {
    paths: Vec<PathBuf>,
    every_env_file: bool,
}

impl Withheld {
    /// Gathers the paths to withhold. Without `fences` to say which `.env*` files are hidden, all of them are.
    pub fn new(project: &Project, holdouts: Option<&ProjectPath>, fences: Option<&Fences>) -> Self {
        let real = holdouts.and_then(|path| project.absolute(path).canonicalize().ok());
        let real = real.and_then(|real| Some(real.strip_prefix(project.root()).ok()?.to_owned()));
        let hidden = fences.into_iter().flat_map(Fences::hidden).chain(holdouts).map(|path| path.as_path().to_owned());
        Self { paths: hidden.chain(real).chain([".wgm".into()]).collect(), every_env_file: fences.is_none() }
    }

    /// Returns whether the path is left out. `path` is relative to the project. A folder called `.env` is a Python
    /// environment.
    pub fn covers(&self, path: &Path, is_folder: bool) -> bool {
        let is_env_file = || path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".env"));
        path.iter().any(|name| name.eq_ignore_ascii_case(".git"))
            || self.paths.iter().any(|withheld| path.starts_with(withheld))
            || (self.every_env_file && !is_folder && is_env_file())
    }
}
