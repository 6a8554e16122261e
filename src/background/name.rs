//! What a project is called on the command line.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const MAX_LENGTH: usize = 64;

/// A project's name: up to 64 ASCII letters, digits, `-` and `_`, starting with a letter or a digit, so that it is
/// never taken for a path or a flag.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl Name {
    /// Makes a name from the folder's own, as far as a name may hold it. While that is taken, `-2`, `-3` and so on are
    /// added.
    pub(super) fn after(folder: &Path, is_taken: impl Fn(&Self) -> bool) -> Self {
        let base = folder.file_name().unwrap_or_default().to_string_lossy().replace(|letter| !is_allowed(letter), "-");
        let base = match base.trim_matches(['-', '_']) {
            "" => "project",
            trimmed => trimmed,
        };
        let mut name = Self(format!("{base:.56}"));
        let mut number = 1;
        while is_taken(&name) {
            number += 1;
            name = Self(format!("{base:.56}-{number}"));
        }
        name
    }

    /// Returns the name as the user types it.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

fn is_allowed(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '-' | '_')
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let starts_well = text.starts_with(|letter: char| letter.is_ascii_alphanumeric());
        if starts_well && text.len() <= MAX_LENGTH && text.chars().all(is_allowed) {
            return Ok(Self(text.to_owned()));
        }
        Err(Error::config(format!("`{text:.80}` cannot be a project's name")).hint(format!(
            "Start with a letter or a digit, and go on with letters, digits, `_` or `-`, up to {MAX_LENGTH} in all."
        )))
    }
}

impl TryFrom<String> for Name {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_never_a_path_or_a_flag() {
        for text in ["a", "7", "My_app-2"] {
            assert_eq!(text.parse::<Name>().unwrap().as_str(), text);
        }
        for text in ["", "-a", "_a", ".", "..", "a/b", "a b", "é", &"a".repeat(65)] {
            assert!(text.parse::<Name>().is_err(), "{text}");
        }
    }

    #[test]
    fn any_folder_gives_valid_names() {
        for (folder, first) in [("/x/my app.v2", "my-app-v2"), ("/x/.hidden", "hidden"), ("/日本", "project")] {
            assert_eq!(Name::after(Path::new(folder), |_| false).0, first);
            assert_eq!(Name::after(Path::new(folder), |name| name.0 == first).0, format!("{first}-2"));
        }
        assert!(Name::after(Path::new(&"a".repeat(200)), |name| !name.0.ends_with("500")).0.parse::<Name>().is_ok());
    }
}
