//! Keeps the sandbox's image, variables and dependency folders in step with the project's files.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use crate::config::{Location, SandboxSettings, Settings};
use crate::engine::Engine;
use crate::error::Result;
use crate::host::Host;
use crate::sandbox::container::image::{ImageChoice, Images, Layer, Progress, ReadyImage};
use crate::sandbox::container::project::ProjectBuild;
use crate::sandbox::container::{ContainerEnv, ContainerSandbox};
use crate::sandbox::{Env, Mount, Withheld};
use crate::toolchain::{CacheSet, Caches, Stack};
use crate::ui::Console;
use crate::workspace::{Project, ProjectPath};

/// Holds what a container needs in order to build the project: an image, variables and mounts.
pub struct BuildEnv {
    /// These are the toolchains that the project calls for.
    pub stack: Stack,
    pub container_env: ContainerEnv,
    /// These mount the caches, and the dependency folders, whose targets lie in the project.
    pub mounts: Vec<Mount>,
    /// These dependency folders are symlinks or files, and so have no mount.
    pub unmounted: Vec<ProjectPath>,
    layers: Vec<Layer>,
}

/// Makes a [`BuildEnv`] from the project's files as they are now.
pub struct ToolchainBuilder {
    engine: Engine,
    host: Host,
    console: Console,
    pub project: Project,
    wanted: SandboxSettings,
    /// This image is used as it is, with no layers added: the user named it, or it comes from the project's recipe.
    named: Option<ReadyImage>,
    agent_layers: Vec<Layer>,
    agent_path: Vec<PathBuf>,
    /// The caches are not opened until the project has a toolchain.
    caches: OnceLock<Caches>,
}

impl ToolchainBuilder {
    /// Creates a builder, and first gets or builds the user's own image if the settings name one.
    pub async fn new(
        settings: &Settings,
        images: &Images<'_>,
        console: &Console,
        (agent_layers, agent_path): (Vec<Layer>, Vec<PathBuf>),
    ) -> Result<Self> {
        let wanted = &settings.sandbox;
        let holdouts = settings.scenarios.as_ref().and_then(Location::in_project);
        let project = Project::open(&images.host.cwd)?.with_holdouts(holdouts.cloned());
        let named = match (ImageChoice::new(wanted.image.as_deref(), Vec::new()), &wanted.build) {
            (_, Some(build)) if wanted.image.is_none() => {
                let build = ProjectBuild {
                    project: &project,
                    recipe: &build.recipe,
                    context: build.context.clone(),
                    withheld: &Withheld::new(&project, holdouts, None),
                    args: build.args.clone(),
                    target: build.target.clone(),
                };
                let hint = "To use wgm's own image, pass --untrusted, or set `sandbox.image` in wgm.yml.";
                Some(images.project(build).await.map_err(|error| error.into_config().hint(hint))?)
            }
            (ImageChoice::Base(_), _) => None,
            (choice, _) => Some(images.ensure(&choice).await?),
        };
        if let Some(image) = &named
            && !wanted.packages.is_empty()
        {
            console.warn(&format!("{} is used as it is, without `sandbox.packages`", image.name));
        }
        let engine = images.engine.clone();
        let host = images.host.clone();
        let console = console.clone();
        let wanted = wanted.clone();
        let caches = OnceLock::new();
        Ok(Self { engine, host, console, project, wanted, named, agent_layers, agent_path, caches })
    }

    /// Detects the project's stack, and builds the image layers that are missing. With the same layers as `previous`,
    /// the engine is not asked.
    pub async fn build_env(&self, previous: Option<&BuildEnv>, cache_set: CacheSet) -> Result<BuildEnv> {
        let stack = Stack::detect(&self.project, self.wanted.toolchains.as_deref())?;
        let layers = stack.layers(&self.wanted.packages, &self.agent_layers);
        let current =
            previous.filter(|build_env| build_env.layers == layers).map(|build_env| &build_env.container_env.image);
        let image = match self.named.as_ref().or(current) {
            Some(image) => image.clone(),
            None => {
                let progress = |progress: Progress<'_>| self.console.progress(progress);
                let network = self.wanted.build_network.as_deref();
                let images = Images { engine: &self.engine, host: &self.host, network, progress: &progress };
                images.ensure(&ImageChoice::Base(layers.clone())).await.map_err(|error| {
                    if stack.is_empty() {
                        return error;
                    }
                    error.into_config().hint(format!(
                        "The project's files ask for {}. Check those versions, \
                         or name an image that has them in `sandbox.image`.",
                        stack.describe()
                    ))
                })?
            }
        };
        let (mounts, unmounted) =
            if stack.is_empty() { Default::default() } else { self.caches()?.mounts(&stack, cache_set)? };
        let mut env = stack.env(self.project.root(), self.named.is_none());
        env.extend(self.passed_env());
        let (front, path_behind) = stack.path(self.project.root());
        let container_env = ContainerEnv {
            image,
            env,
            user_env: self.passed_env(),
            path: [self.agent_path.clone(), front].concat(),
            path_behind,
        };
        Ok(BuildEnv { stack, container_env, mounts, unmounted, layers })
    }

    /// Returns the project's dependency caches, which are opened on the first call.
    pub fn caches(&self) -> Result<&Caches> {
        if let Some(caches) = self.caches.get() {
            return Ok(caches);
        }
        let caches = Caches::open(&self.host, &self.project, self.named.as_ref().map(|image| image.name.clone()))?;
        Ok(self.caches.get_or_init(|| caches))
    }

    fn passed_env(&self) -> Env {
        let pairs = self.wanted.env.iter().filter_map(|variable| {
            let name = std::ffi::OsString::from(&variable.name);
            let value = variable.value.as_ref().map(Into::into).or_else(|| self.host.vars.get(&name).cloned())?;
            Some((name, value))
        });
        pairs.collect()
    }
}

/// Holds the current [`BuildEnv`], and updates the sandbox when that changes.
pub struct Toolchains {
    pub builder: ToolchainBuilder,
    sandbox: Arc<ContainerSandbox>,
    build_env: Mutex<Arc<BuildEnv>>,
}

impl Toolchains {
    /// Starts from `build_env`, which must be what `sandbox` was created with.
    pub fn new(builder: ToolchainBuilder, build_env: BuildEnv, sandbox: Arc<ContainerSandbox>) -> Self {
        Self { builder, sandbox, build_env: Mutex::new(Arc::new(build_env)) }
    }

    /// Returns the current build environment. A later refresh does not change the returned value.
    pub fn build_env(&self) -> Arc<BuildEnv> {
        self.current().clone()
    }

    /// Looks at the project's files again, for the containers that follow. After an error the build environment is as
    /// it was.
    pub async fn refresh(&self, cache_set: CacheSet) -> Result<()> {
        let previous = self.build_env();
        let build_env = self.builder.build_env(Some(&previous), cache_set).await?;
        if build_env.container_env != previous.container_env {
            self.sandbox.refit(&build_env.container_env).await?;
        }
        *self.current() = Arc::new(build_env);
        Ok(())
    }

    /// Mounts another set of dependency caches for the containers that follow, with the same stack and image.
    pub fn switch_caches(&self, cache_set: CacheSet) -> Result<()> {
        let BuildEnv { stack, container_env, layers, .. } = &*self.build_env();
        let (mounts, unmounted) = self.builder.caches()?.mounts(stack, cache_set)?;
        let stack = stack.clone();
        let container_env = container_env.clone();
        let layers = layers.clone();
        *self.current() = Arc::new(BuildEnv { stack, container_env, mounts, unmounted, layers });
        Ok(())
    }

    /// Creates the mount points inside the project. The user may have removed one since the build environment was made,
    /// and the engine would create it as root.
    pub fn make_mount_points(&self) {
        let project = &self.builder.project;
        for mount in &self.build_env().mounts {
            if let Ok(inside) = mount.target.strip_prefix(project.root())
                && let Some(point) = ProjectPath::new(inside)
            {
                project.make_folder(&point);
            }
        }
    }

    fn current(&self) -> MutexGuard<'_, Arc<BuildEnv>> {
        self.build_env.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
