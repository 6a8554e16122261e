//! All that a project's files call for.

use std::path::{Path, PathBuf};

use super::caches::{CACHE, SHIMS};
use super::folder::Folder;
use super::layers::{self, PREFIX, Runtime};
use super::{Part, languages};
use crate::config::Toolchain;
use crate::error::{Error, Result};
use crate::sandbox::Env;
use crate::sandbox::container::image::Layer;
use crate::workspace::{Project, ProjectPath};

/// Only this many folders are searched, so that a wide tree does not slow the start.
const MAX_SEARCHED: usize = 64;
/// Each is a mount, which every container pays for.
const MAX_KEPT: usize = 1000;
/// A manifest in one of these is not the project's own.
const SKIPPED_FOLDERS: &str = "build dist doc docs example examples external fixtures samples scenarios test \
    testdata tests third_party vendor";
/// These hold a project in each of their folders.
const GROUPS: [&str; 4] = ["apps", "crates", "packages", "services"];
/// The manifests of package managers that wgm does not run.
const FOREIGN: &str = "Gemfile Pipfile Package.swift build.gradle build.gradle.kts build.sbt bun.lock bun.lockb \
    composer.json deno.json environment.yml mix.exs pdm.lock pom.xml pubspec.yaml";
/// Each package manager's variable, and its folder in the project's cache.
const CACHES: [(&str, &str); 10] = [
    ("CARGO_HOME", "cargo"),
    ("GOCACHE", "go-build"),
    ("GOPATH", "go"),
    ("PIP_CACHE_DIR", "pip"),
    ("PLAYWRIGHT_BROWSERS_PATH", "playwright"),
    ("POETRY_CACHE_DIR", "poetry"),
    ("UV_CACHE_DIR", "uv"),
    ("YARN_GLOBAL_FOLDER", "yarn"),
    ("npm_config_cache", "npm"),
    ("pnpm_config_store_dir", "pnpm"),
];

/// The languages, releases and dependencies that a project's files call for.
#[derive(Clone, Default)]
pub struct Stack {
    pub(super) parts: Vec<Part>,
    /// The release of each language, taken from the first part that has it.
    pub(super) runtimes: Vec<(Toolchain, Runtime)>,
    /// What the project asks for and does not get.
    pub notes: Vec<String>,
}

impl Stack {
    /// Works out a project's stack from its manifests. A language's manifest is looked for in the root, and failing
    /// that in the folders just below it. `only` names the languages, which then need no manifest.
    pub fn detect(project: &Project, only: Option<&[Toolchain]>) -> Result<Self> {
        let mut stack = Self::default();
        let root = Folder::root(project);
        let below = std::cell::LazyCell::new(|| below(&root));
        for toolchain in languages::ALL.into_iter().filter(|it| only.is_none_or(|only| only.contains(it))) {
            let language = languages::of(toolchain);
            let folders = if root.has_any(language.markers) { std::slice::from_ref(&root) } else { &below[..] };
            let parts: Vec<_> = folders.iter().filter(|it| it.has_any(language.markers)).map(language.part).collect();
            let runtime = match parts.first() {
                Some(part) => part.runtime.clone(),
                None if only.is_some() => (language.part)(&root).runtime,
                None => continue,
            };
            for part in parts.iter().filter(|part| part.runtime != runtime) {
                let folder = part.folder.relative().display();
                let name = language.name;
                stack.notes.push(format!("{folder} asks for {name} {}, and the sandbox has {runtime}", part.runtime));
            }
            stack.notes.extend(parts.iter().flat_map(|part| part.notes.clone()));
            stack.runtimes.push((toolchain, runtime));
            stack.parts.extend(parts);
        }
        if stack.parts.iter().map(|part| part.kept.len()).sum::<usize>() > MAX_KEPT {
            return Err(Error::config(format!("the project has more than {MAX_KEPT} dependency folders"))
                .hint("Run wgm in one of its packages, or leave the language out of `sandbox.toolchains`."));
        }
        Ok(stack)
    }

    /// Returns whether a new file at this path could give a project its first toolchain.
    pub fn is_marker(path: &ProjectPath) -> bool {
        languages::ALL.iter().flat_map(|it| languages::of(*it).markers).any(|name| path.file_name() == *name)
    }

    /// Lists the root's manifests whose dependencies this stack does not install.
    pub fn unmanaged(&self, project: &Project) -> Vec<&'static str> {
        let left_out = languages::ALL.into_iter().filter(|toolchain| self.runtime(*toolchain).is_none());
        let names = left_out.flat_map(|toolchain| languages::of(toolchain).markers.iter().copied());
        let root = Folder::root(project);
        names.chain(FOREIGN.split_whitespace()).filter(|name| root.has(name)).collect()
    }

    /// Returns whether the project gets no toolchain at all.
    pub fn is_empty(&self) -> bool {
        self.runtimes.is_empty()
    }

    /// Lists the stack's languages, in the order of their layers.
    pub fn toolchains(&self) -> Vec<Toolchain> {
        self.runtimes.iter().map(|(toolchain, _)| *toolchain).collect()
    }

    /// Returns one part for each language in each folder that has its manifest.
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// Returns the release of this language, if the stack has it.
    pub(super) fn runtime(&self, toolchain: Toolchain) -> Option<&Runtime> {
        self.runtimes.iter().find(|(it, _)| *it == toolchain).map(|(_, runtime)| runtime)
    }

    /// Names the toolchains for people, as in `Rust 1.96 or newer, Node 24`.
    pub fn describe(&self) -> String {
        self.runtimes.iter().map(name).collect::<Vec<_>>().join(", ")
    }

    /// Returns the image's layers, lowest first. `packages` are Debian's. The agents come last, since they are updated
    /// far more often.
    pub fn layers(&self, packages: &[String], agents: &[Layer]) -> Vec<Layer> {
        let mut layers = Vec::new();
        if !self.is_empty() {
            layers.push(layers::native());
        }
        layers.extend(self.runtimes.iter().map(|(toolchain, runtime)| runtime.layer(*toolchain)));
        for manager in self.parts.iter().filter_map(|part| part.manager.as_ref()) {
            if layers.iter().all(|layer| layer.name != manager.name) {
                layers.push(manager.clone());
            }
        }
        if let Some(layer) = layers::packages(packages) {
            layers.push(layer);
        }
        layers.extend_from_slice(agents);
        if !agents.is_empty()
            && let Some(node) = self.runtime(Toolchain::Node)
            && let Some(layer) = layers::agent_node(node)
        {
            layers.push(layer);
        }
        layers
    }

    /// Returns, for each toolchain, the file that its layer holds if another release had to stand in, and what to say
    /// then.
    pub fn stand_ins(&self) -> Vec<(PathBuf, String)> {
        let stand_in = |runtime: &(Toolchain, Runtime)| {
            let file = format!("{PREFIX}/{}/stand-in", languages::of(runtime.0).name.to_lowercase());
            (file.into(), format!("conda-forge has no {}, so the sandbox has the nearest release", name(runtime)))
        };
        self.runtimes.iter().map(stand_in).collect()
    }

    /// Returns the variables for every command in the sandbox. `layered` says that the image has [`Self::layers`].
    pub fn env(&self, root: &Path, layered: bool) -> Env {
        if self.is_empty() {
            return Env::new();
        }
        let mut env = Vec::from(CACHES.map(|(name, folder)| (name, format!("{CACHE}/{folder}"))));
        let fixed = [
            ("UV_LINK_MODE", "copy"),
            ("POETRY_VIRTUALENVS_IN_PROJECT", "true"),
            ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
            ("npm_config_update_notifier", "false"),
            // Bytecode in the project would be outside the snapshots, and would outlast a fresh install.
            ("PYTHONPYCACHEPREFIX", &format!("{CACHE}/pycache")),
        ];
        env.extend(fixed.map(|(name, value)| (name, value.to_owned())));
        if layered {
            for runtime in &self.runtimes {
                match runtime {
                    // This build of Go has cgo off, which `go test -race` needs.
                    (Toolchain::Go, _) => env.extend(
                        [("CGO_ENABLED", "1"), ("CC", "gcc"), ("CXX", "g++")].map(|(name, it)| (name, it.into())),
                    ),
                    // Otherwise uv would refuse a release that stands in for the pinned one.
                    (Toolchain::Python, Runtime::Pinned(version)) => {
                        env.push(("UV_PYTHON", version.series(2).to_string()))
                    }
                    _ => {}
                }
            }
        }
        env.extend(self.parts.iter().flat_map(|part| part.env.clone()));
        let mut env: Env = env.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
        if let Some(venv) = self.venv(root) {
            env.insert("WGM_VENV".into(), venv.into());
        }
        env
    }

    /// Returns the folders that go in front of the image's `PATH`, and those that go behind it.
    pub fn path(&self, root: &Path) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let front = if self.is_empty() { Vec::new() } else { vec![SHIMS.into(), Path::new(PREFIX).join("bin")] };
        // PATH has no way to hold a colon.
        let back = self.venv(root).map(|venv| venv.join("bin")).filter(|bin| !bin.to_string_lossy().contains(':'));
        (front, Vec::from_iter(back))
    }

    fn venv(&self, root: &Path) -> Option<PathBuf> {
        Some(root.join(self.parts.iter().find(|part| part.toolchain == Toolchain::Python)?.kept.first()?))
    }
}

fn name((toolchain, runtime): &(Toolchain, Runtime)) -> String {
    format!("{} {runtime}", languages::of(*toolchain).name)
}

fn below(root: &Folder) -> Vec<Folder> {
    let is_own = |folder: &Folder| SKIPPED_FOLDERS.split_whitespace().all(|name| name != folder.name());
    let folders = root.children().into_iter().filter(is_own).flat_map(|folder| {
        let inner = if GROUPS.contains(&folder.name()) { folder.children() } else { Vec::new() };
        std::iter::once(folder).chain(inner)
    });
    folders.take(MAX_SEARCHED).collect()
}
