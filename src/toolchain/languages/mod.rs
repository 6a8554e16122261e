//! What wgm knows of each language, one file for each.

mod go;
mod node;
mod python;
mod rust;

use super::folder::Folder;
use super::part::Part;
use crate::config::Toolchain;

/// The rules by which wgm detects one language, installs its dependencies and suggests its gates.
pub struct Language {
    pub name: &'static str,
    /// Any one of these in a folder calls for the language.
    pub markers: &'static [&'static str],
    /// Reads a folder's manifests, and works out its release and its install commands.
    pub part: fn(&Folder) -> Part,
    /// The checks that the folder really has, as commands to run in it.
    pub gates: fn(&Folder) -> Vec<String>,
    /// Returns whether the folder depends on a PostgreSQL driver.
    pub uses_postgres: fn(&Folder) -> bool,
}

/// All the languages, in the order of their layers: the largest is lowest, where the most projects share it.
pub const ALL: [Toolchain; 4] = [Toolchain::Rust, Toolchain::Go, Toolchain::Python, Toolchain::Node];

/// Returns the rules for this toolchain's language.
pub fn of(toolchain: Toolchain) -> &'static Language {
    match toolchain {
        Toolchain::Rust => &rust::RUST,
        Toolchain::Python => &python::PYTHON,
        Toolchain::Node => &node::NODE,
        Toolchain::Go => &go::GO,
    }
}

/// Words the note for a version that the project asks for and wgm cannot provide.
fn unsupported_note(what: &str, text: &str) -> String {
    format!("wgm cannot provide the {what} {:?}, so the sandbox has its default", crate::text::clip(text, 60))
}
