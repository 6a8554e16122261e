//! What a walk saw besides content.

use crate::workspace::ProjectPath;

/// The paths that a walk noted for the guards and for later snapshots.
#[derive(Clone, Default)]
pub struct ScanResult {
    /// Paths that exist but are not in the tree. A folder stands for all that it holds.
    pub skipped: Vec<ProjectPath>,
    /// Files in the tree that git ignores.
    pub ignored: Vec<ProjectPath>,
    /// Files and folders that only their owner may read, in folders that others may.
    pub owner_only: Vec<ProjectPath>,
    pub protected_by_glob: Vec<ProjectPath>,
    /// Each `.git`, and the `HEAD` of each bare repository.
    pub repositories: Vec<ProjectPath>,
    /// Special files with a name that git opens, or in the place of a protected path.
    pub traps: Vec<ProjectPath>,
    pub ignore_files: Vec<(ProjectPath, String)>,
    /// Ignore files that are past a limit, each with a sentence that names it and says why.
    pub unusable: Vec<(ProjectPath, String)>,
}

impl ScanResult {
    /// Appends each of `other`'s lists to this one's.
    pub(super) fn merge(mut self, other: Self) -> Self {
        self.skipped.extend(other.skipped);
        self.ignored.extend(other.ignored);
        self.owner_only.extend(other.owner_only);
        self.protected_by_glob.extend(other.protected_by_glob);
        self.repositories.extend(other.repositories);
        self.traps.extend(other.traps);
        self.ignore_files.extend(other.ignore_files);
        self.unusable.extend(other.unusable);
        self
    }
}
