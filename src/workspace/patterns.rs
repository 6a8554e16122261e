//! Paths and globs from the settings, such as `protect:`.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::ProjectPath;
use crate::error::{Error, Result};

/// A set of paths and globs. Each is relative to the project, and covers whatever lies under a match. `*` stops at a
/// slash and `**` does not.
pub(super) struct Patterns {
    /// The patterns that name one file or one whole folder.
    pub literals: Vec<ProjectPath>,
    globs: GlobSet,
    /// For each glob, the folder that all of its matches are under.
    roots: Vec<Option<ProjectPath>>,
}

impl Patterns {
    /// Combines plain paths with patterns that a user wrote. A malformed pattern, or one that leaves the project, is an
    /// error.
    pub fn new(mut literals: Vec<ProjectPath>, patterns: &[String]) -> Result<Self> {
        let is_glob = |text: &str| text.contains(['*', '?', '[', '{']);
        let mut globs = GlobSetBuilder::new();
        let mut roots = Vec::new();
        for pattern in patterns {
            let bad = || {
                Error::config(format!("bad path pattern {pattern:?}"))
                    .hint("Write a path or a glob inside the project, such as tests/acceptance/**.")
            };
            let text = pattern.trim().trim_start_matches('/').trim_end_matches("/**/*").trim_end_matches("/**");
            let path = ProjectPath::new(text).ok_or_else(bad)?;
            if is_glob(text) {
                let glob = GlobBuilder::new(&path.as_path().to_string_lossy()).literal_separator(true).build();
                globs.add(glob.map_err(|cause| bad().caused_by(cause))?);
                roots.push(path.ancestors().find(|above| !is_glob(&above.as_path().to_string_lossy())));
            }
            // Brackets are also ordinary in names, as in `app/[id]/page.tsx`.
            if !text.contains(['*', '?']) {
                literals.push(path);
            }
        }
        let globs = globs.build().map_err(|cause| Error::config("bad path patterns").caused_by(cause))?;
        Ok(Self { literals, globs, roots })
    }

    /// Returns whether the path, or a folder above it, matches.
    pub fn covers(&self, path: &ProjectPath) -> bool {
        self.literals.iter().any(|literal| path.starts_with(literal))
            || (!self.globs.is_empty() && path.as_path().ancestors().any(|above| self.globs.is_match(above)))
    }

    /// Returns whether a glob matches this very path.
    pub fn glob_matches(&self, path: &ProjectPath) -> bool {
        !self.globs.is_empty() && self.globs.is_match(path)
    }

    /// Returns whether a pattern spells out this folder on its way to something deeper.
    pub fn leads_through(&self, folder: &ProjectPath) -> bool {
        self.literals.iter().chain(self.roots.iter().flatten()).any(|path| path.starts_with(folder))
    }

    /// Returns whether a glob could match something in this folder.
    pub fn may_match_in(&self, folder: &ProjectPath) -> bool {
        self.roots.iter().any(|root| root.as_ref().is_none_or(|root| folder.starts_with(root)))
    }
}
