//! Paths in the project or outside it.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::digest::{Encode, variant};
use crate::workspace::ProjectPath;

/// A path that the user may put outside the project. Inside, it is only opened through `Project`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Project(ProjectPath),
    /// Absolute.
    Outside(PathBuf),
}

impl Location {
    pub fn new(root: &Path, path: &Path) -> Self {
        ProjectPath::from_user(root, path).map_or_else(|| Self::Outside(root.join(path)), Self::Project)
    }

    pub fn absolute(&self, root: &Path) -> PathBuf {
        match self {
            Self::Project(path) => root.join(path.as_path()),
            Self::Outside(path) => path.clone(),
        }
    }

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
