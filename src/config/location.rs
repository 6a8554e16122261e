//! Paths in the project or outside it.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::digest::{Encode, variant};
use crate::workspace::ProjectPath;

/// Holds a path that the user may put outside the project. One that is inside is only opened through `Project`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Project(ProjectPath),
    /// The path is outside the project, and is absolute.
    Outside(PathBuf),
}

impl Location {
    /// Works out whether `path`, which may be relative to the project's `root`, is in the project.
    pub fn new(root: &Path, path: &Path) -> Self {
        ProjectPath::from_user(root, path).map_or_else(|| Self::Outside(root.join(path)), Self::Project)
    }

    /// Returns the absolute path, given the project's root.
    pub fn absolute(&self, root: &Path) -> PathBuf {
        match self {
            Self::Project(path) => root.join(path.as_path()),
            Self::Outside(path) => path.clone(),
        }
    }

    /// Returns the path in the project, or `None` for one outside it.
    pub fn in_project(&self) -> Option<&ProjectPath> {
        match self {
            Self::Project(path) => Some(path),
            Self::Outside(_) => None,
        }
    }
}

impl Encode for Location {
    fn encode(&self) -> String {
        match self {
            Self::Project(path) => variant("Project", path),
            Self::Outside(path) => variant("Outside", path),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Project(path) => path.fmt(f),
            Self::Outside(path) => path.display().fmt(f),
        }
    }
}
