//! A path inside the project.

use std::ffi::OsStr;
use std::fmt::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::digest::Encode;

/// A path relative to the project's root. It is never empty, has no `.` or `..`, and may hold any byte but NUL.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct ProjectPath(Vec<u8>);

impl ProjectPath {
    /// Normalizes a relative path. Returns `None` for an absolute path, one that climbs out, and the project itself.
    pub fn new(path: impl AsRef<Path>) -> Option<Self> {
        let mut parts = Vec::new();
        for part in path.as_ref().components() {
            match part {
                Component::Normal(name) if !name.as_bytes().contains(&0) => parts.push(name.as_bytes()),
                Component::CurDir => {}
                Component::ParentDir => {
                    parts.pop()?;
                }
                _ => return None,
            }
        }
        if parts.is_empty() { None } else { Some(Self(parts.join(&b'/'))) }
    }

    /// Wraps a path that is written in wgm's source, already in normal form.
    pub fn fixed(path: &'static str) -> Self {
        debug_assert!(Self::new(path).is_some_and(|normal| normal.0 == path.as_bytes()), "{path} is not normal");
        Self(path.into())
    }

    /// Reads what a user typed, absolute or relative to `root`. `None` when it is outside the project.
    pub fn from_user(root: &Path, path: impl AsRef<Path>) -> Option<Self> {
        let mut full = PathBuf::new();
        for part in root.join(path).components() {
            if part == Component::ParentDir {
                full.pop();
            } else {
                full.push(part);
            }
        }
        // The project may be spelt through a symlink, as /tmp is on macOS. Links below it stay unresolved.
        let is_root = |above: &&Path| *above == root || above.canonicalize().is_ok_and(|real| real == root);
        let from_the_top = full.ancestors().collect::<Vec<_>>().into_iter().rev();
        let spelling = from_the_top.take_while(|above| root.starts_with(above) || above.exists()).find(is_root)?;
        Self::new(full.strip_prefix(spelling).ok()?)
    }

    /// Joins `folder` and the name of one of its entries. `folder` is empty for the project itself.
    pub(super) fn child(folder: &[u8], name: &[u8]) -> Self {
        Self(if folder.is_empty() { name.to_vec() } else { [folder, name].join(&b'/') })
    }

    /// Yields the path itself, then each folder above it.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), Self::parent)
    }

    /// Returns it as a relative [`Path`].
    pub fn as_path(&self) -> &Path {
        Path::new(OsStr::from_bytes(&self.0))
    }

    /// Returns its bytes, with `/` between the names.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Appends `rest`. Returns `None` when the result is outside the project.
    pub fn join(&self, rest: impl AsRef<Path>) -> Option<Self> {
        Self::new(self.as_path().join(rest))
    }

    /// Returns the folder that holds it, or `None` at the top of the project.
    pub fn parent(&self) -> Option<Self> {
        Self::new(self.as_path().parent()?)
    }

    /// Returns its last name.
    pub fn file_name(&self) -> &OsStr {
        self.as_path().file_name().unwrap_or_default()
    }

    /// Returns whether this is `other`, or lies under it.
    pub fn starts_with(&self, other: &Self) -> bool {
        self.0.strip_prefix(other.as_bytes()).is_some_and(|rest| matches!(rest.first(), None | Some(b'/')))
    }
}

impl AsRef<Path> for ProjectPath {
    fn as_ref(&self) -> &Path {
        self.as_path()
    }
}

/// Safe on a terminal: control characters, direction overrides and stray bytes are escaped.
impl fmt::Display for ProjectPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        for chunk in self.0.utf8_chunks() {
            for c in chunk.valid().chars() {
                if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
                    text.extend(c.escape_default());
                } else {
                    text.push(c);
                }
            }
            write!(text, "{}", chunk.invalid().escape_ascii())?;
        }
        f.pad(&text)
    }
}

impl Encode for ProjectPath {
    fn encode(&self) -> String {
        format!("\"{self}\"")
    }
}

impl fmt::Debug for ProjectPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

/// A byte that is not UTF-8 is stored as NUL, which no path holds, and the character of that number.
impl From<ProjectPath> for String {
    fn from(path: ProjectPath) -> Self {
        let mut text = Self::new();
        for chunk in path.0.utf8_chunks() {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().iter().flat_map(|&byte| ['\0', char::from(byte)]));
        }
        text
    }
}

impl TryFrom<String> for ProjectPath {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut bytes = Vec::new();
        let mut chars = text.chars();
        while let Some(c) = chars.next() {
            match c {
                '\0' => bytes.push(chars.next().and_then(|c| u8::try_from(c).ok()).unwrap_or(0)),
                c => bytes.extend(c.encode_utf8(&mut [0; 4]).as_bytes()),
            }
        }
        Self::new(OsStr::from_bytes(&bytes)).ok_or_else(|| format!("{text:?} is not a path inside the project"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_normalised_or_refused() {
        assert_eq!(ProjectPath::new("./a//b/../c/").unwrap().as_bytes(), b"a/c");
        for bad in ["", ".", "..", "a/../..", "/etc", "a\0"] {
            assert_eq!(ProjectPath::new(bad), None, "{bad:?}");
        }
        assert!(ProjectPath::fixed("a/b").starts_with(&ProjectPath::fixed("a")));
        assert!(!ProjectPath::fixed("ab").starts_with(&ProjectPath::fixed("a")));
    }

    #[test]
    fn any_bytes_survive_json_and_print_safely() {
        let path = ProjectPath::new(OsStr::from_bytes(b"caf\xc3\xa9/\xff\x1b[2J\n")).unwrap();
        assert_eq!(serde_json::from_str::<ProjectPath>(&serde_json::to_string(&path).unwrap()).unwrap(), path);
        assert_eq!(path.to_string(), r"café/\xff\u{1b}[2J\n");
        assert!(serde_json::from_str::<ProjectPath>("\"../x\"").is_err());
    }

    #[test]
    fn a_users_path_is_found_however_the_project_is_spelt() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join("project");
        std::fs::create_dir(&root).unwrap();
        std::os::unix::fs::symlink(&root, scratch.path().join("link")).unwrap();
        for spelling in ["a/b".into(), "../project/a/b".into(), root.join("a/b"), scratch.path().join("link/a/b")] {
            assert_eq!(ProjectPath::from_user(&root, spelling), ProjectPath::new("a/b"));
        }
        assert_eq!(ProjectPath::from_user(&root, "../other"), None);
    }
}
