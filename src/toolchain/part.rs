//! One language in one folder of the project.

use std::path::Path;

use super::folder::Folder;
use super::layers::Runtime;
use crate::config::Toolchain;
use crate::sandbox::Command;
use crate::sandbox::container::image::Layer;
use crate::workspace::ProjectPath;

/// One language in one folder of the project, with what it takes to install its dependencies.
#[derive(Clone)]
pub struct Part {
    pub(super) toolchain: Toolchain,
    pub(super) folder: Folder,
    pub(super) runtime: Runtime,
    /// The package manager, where the runtime does not bring it.
    pub(super) manager: Option<Layer>,
    /// Dependency and build folders. The sandbox has its own in place of the host's.
    pub(super) kept: Vec<ProjectPath>,
    /// Other paths at which the first of `kept` is also mounted, such as `venv` for `.venv`.
    pub(super) aliases: Vec<ProjectPath>,
    /// A change to one of these calls for a new install. They need not exist.
    pub(super) manifests: Vec<ProjectPath>,
    /// The install commands in order, each as its words.
    pub(super) install: Vec<Vec<String>>,
    pub(super) env: Vec<(&'static str, String)>,
    /// What the project asks for and does not get.
    pub(super) notes: Vec<String>,
}

impl Part {
    /// Makes a part that has nothing to install or keep yet.
    pub(super) fn new(toolchain: Toolchain, folder: &Folder, runtime: Runtime) -> Self {
        Self {
            toolchain,
            folder: folder.clone(),
            runtime,
            manager: None,
            kept: Vec::new(),
            aliases: Vec::new(),
            manifests: Vec::new(),
            install: Vec::new(),
            env: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Returns the commands that install its dependencies, in order, each with its text for people.
    pub fn install(&self) -> Vec<(String, Command)> {
        let folder = self.folder.relative();
        let enter = ["bash", "-c", r#"cd "./$1" && shift && exec "$@""#, "install"];
        let command = |words: &Vec<String>| {
            let mut command = Command::new(enter).env("CI", "true").merged();
            command.argv.extend(std::iter::once(folder.into()).chain(words.iter().map(Into::into)));
            let place = if folder == Path::new(".") { String::new() } else { format!(" in {}", folder.display()) };
            (format!("`{}`{place}", words.join(" ")), command)
        };
        self.install.iter().map(command).collect()
    }
}

/// Splits a command of wgm's own, none of whose words holds a space.
pub(super) fn words(command: &str) -> Vec<String> {
    command.split_whitespace().map(Into::into).collect()
}
