//! What wgm knows of each language, one file for each.

mod go;
mod node;
mod python;
mod rust;

use super::folder::Folder;
use super::part::Part;
use crate::config::Toolchain;

pub struct Language {
    pub name: &'static str,
    /// Any one of these in a folder calls for the language.
    pub markers: &'static [&'static str],
    pub part: fn(&Folder) -> Part,
    /// The checks that the folder really has, as commands to run in it.
    pub gates: fn(&Folder) -> Vec<String>,
    pub uses_postgres: fn(&Folder) -> bool,
}

/// In the order of their layers: the largest is lowest, where the most projects share it.
pub const ALL: [Toolchain; 4] = [Toolchain::Rust, Toolchain::Go, Toolchain::Python, Toolchain::Node];

pub fn of(toolchain: Toolchain) -> &'static Language {
    match toolchain {
        Toolchain::Rust => &rust::RUST,
        Toolchain::Python => &python::PYTHON,
        Toolchain::Node => &node::NODE,
        Toolchain::Go => &go::GO,
    }
}

fn unread(what: &str, text: &str) -> String {
    format!("wgm cannot provide the {what} {:?}, so the sandbox has its default", crate::text::clip(text, 60))
}
