//! How an agent's program gets into the container.

mod elf;

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Agent;
use super::adapters::Adapter;
use super::resolve::Kind;
use crate::sandbox::Mount;

const NPM_RECIPE: &str = include_str!("../../../images/layers/agent-npm.Containerfile");
const MOUNT_POINT: &str = "/opt/wgm-agents";

/// Says how an agent's program gets into the container.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Install {
    /// Nothing is installed. A custom command must be in the image or the project.
    Nothing,
    /// The host's own program is mounted, and `path` is the folder to put on the container's `PATH`.
    Mount { mount: Mount, path: PathBuf },
    /// A Containerfile fragment is added to the base image. It puts the program in /usr/local/bin.
    Layer { name: &'static str, recipe: String },
}

/// Says how a CLI is distributed.
pub(super) enum Package {
    /// The CLI is an npm package.
    Npm {
        name: &'static str,
        /// Lists where a launcher's platform binary may be, under a `node_modules`. `{arch}` is as in `x86_64`, and
        /// `{cpu}` as in `x64`.
        binaries: &'static [&'static str],
        /// The binary works only from the `bin` of a folder that holds this file.
        folder_marker: Option<&'static str>,
    },
    /// A Containerfile fragment installs the CLI. In it, `@VERSION@` stands for the host's version, or for nothing.
    Recipe(&'static str),
}

impl Package {
    /// Describes an npm package whose binary needs no files beside it.
    pub const fn npm(name: &'static str, binaries: &'static [&'static str]) -> Self {
        Self::Npm { name, binaries, folder_marker: None }
    }
}

impl Agent {
    /// Chooses between mounting the host's program and installing it in a layer. `arch` is the engine's, as in `x86_64`
    /// or `amd64`. This reads a few files and runs nothing.
    pub fn install(&self, arch: &str) -> Install {
        let (adapter, program) = match &self.kind {
            Kind::Named(adapter) => (adapter, adapter.program),
            Kind::Command(typed, Some(adapter)) if !typed.is_in(&self.host.cwd) => (adapter, typed.program()),
            Kind::Command(..) | Kind::Mock(_) => return Install::Nothing,
        };
        let program = program.strip_prefix("~/").map_or(program.into(), |rest| self.host.home.join(rest));
        let found = self.host.which(&program.to_string_lossy()).and_then(|path| path.canonicalize().ok());
        if let Some(install) = found.as_deref().and_then(|found| mount(adapter, found, arch)) {
            return install;
        }
        let version = found.and_then(|found| version(adapter, &found));
        let recipe = match adapter.package {
            Package::Npm { name, .. } => {
                NPM_RECIPE.replace("@PACKAGE@", name).replace("@VERSION@", version.as_deref().unwrap_or("latest"))
            }
            Package::Recipe(recipe) => recipe.replace("@VERSION@", &version.unwrap_or_default()),
        };
        Install::Layer { name: adapter.name, recipe }
    }
}

fn mount(adapter: &Adapter, found: &Path, arch: &str) -> Option<Install> {
    let Package::Npm { binaries, folder_marker, .. } = adapter.package else { return None };
    let (arch, cpu) = match arch {
        "x86_64" | "amd64" => ("x86_64", "x64"),
        "aarch64" | "arm64" => ("aarch64", "arm64"),
        _ => return None,
    };
    let mut candidates = Vec::new();
    // A version manager's shim is one program under many names, and needs the manager's own files.
    if found.to_string_lossy().to_lowercase().contains(adapter.program) {
        candidates.push(found.to_owned());
    }
    // Node looks for a launcher's dependencies in the `node_modules` of each folder above it.
    if found.iter().any(|part| part == "node_modules") {
        for folder in found.ancestors().skip(1) {
            for pattern in binaries {
                let binary = pattern.replace("{arch}", arch).replace("{cpu}", cpu);
                candidates.push(folder.join("node_modules").join(binary));
            }
        }
    }
    let binary = candidates.iter().find(|binary| elf::runs_on_base(binary, arch))?.canonicalize().ok()?;

    let folder = Path::new(MOUNT_POINT).join(adapter.name);
    let path = folder.join("bin");
    let mount = match folder_marker {
        None => Mount::read_only(binary, path.join(adapter.program)),
        Some(marker) => {
            let is_in_bin = binary.ends_with(Path::new("bin").join(adapter.program));
            let root = binary.ancestors().nth(2)?;
            if !is_in_bin || !root.join(marker).is_file() {
                return None;
            }
            Mount::read_only(root, folder)
        }
    };
    Some(Install::Mount { mount, path })
}

/// Reads a program's version from where installers leave it, since `--version` can take seconds.
fn version(adapter: &Adapter, found: &Path) -> Option<String> {
    let from_npm = || {
        let Package::Npm { name, .. } = adapter.package else { return None };
        let manifest = found.ancestors().find(|folder| folder.ends_with(name))?.join("package.json");
        Some(serde_json::from_slice::<Value>(&std::fs::read(manifest).ok()?).ok()?["version"].as_str()?.to_owned())
    };
    // lib/python3.12/site-packages/aider_chat-0.86.2.dist-info, beside bin/aider.
    let from_python = || {
        let list = |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten();
        let pythons = list(found.ancestors().nth(2)?.join("lib"));
        pythons.flat_map(|python| list(python.path().join("site-packages"))).find_map(|entry| {
            let name = entry.file_name().into_string().ok()?;
            Some(name.strip_prefix(adapter.name)?.strip_prefix("_chat-")?.strip_suffix(".dist-info")?.to_owned())
        })
    };
    // claude/versions/2.1.358, or Caskroom/codex/0.177.4/….
    let from_path = || {
        let parts =
            found.iter().filter_map(|part| part.to_str()).filter(|part| *part != "versions").collect::<Vec<_>>();
        parts
            .windows(2)
            .rfind(|pair| pair[0].contains(adapter.name) && is_version(pair[1]))
            .map(|pair| pair[1].to_owned())
    };
    from_npm().or_else(from_python).or_else(from_path).filter(|version| is_version(version))
}

/// It goes into a `RUN` line, so it is held to the characters of a version.
fn is_version(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
        && text.contains('.')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c))
}
