//! What each kind of container is made of.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Service;
use super::container_env::{ContainerEnv, env_of};
use super::fixtures::Fixtures;
use crate::engine::{Bind, Image};
use crate::error::Result;
use crate::sandbox::view::Layout;
use crate::sandbox::{Apart, Env, Mount};

/// What a container is for.
pub enum ContainerRole {
    /// An agent or a gate, in the project.
    Project(Layout),
    /// A companion such as a database.
    Service(Arc<Service>),
    /// Work that has no way to the project itself.
    Apart(Apart),
}

/// The configuration that all containers of a run share, whatever their role.
pub struct SharedConfig<'a> {
    pub container_env: ContainerEnv,
    pub fixtures: &'a Fixtures,
    pub project: &'a Path,
}

/// The image, mounts and variables of one container, as its role and the [`SharedConfig`] decide them.
pub struct ContainerConfig {
    pub image: String,
    /// Whether it runs as the caller in a read-only image, and not as the image's author meant it to.
    pub is_confined: bool,
    pub binds: Vec<Bind>,
    /// The empty, writable folders that end with the container. The home comes first.
    pub temporary: Vec<PathBuf>,
    /// The variables that each command starts with.
    pub env: Env,
    pub cwd: PathBuf,
}

impl ContainerRole {
    /// Returns the configuration of a container in this role, and creates the sources of its own mounts in `scratch`.
    pub fn configure(
        &self,
        SharedConfig { container_env, fixtures, project }: SharedConfig<'_>,
        scratch: &Path,
    ) -> Result<ContainerConfig> {
        let confined = |image: &Image, mounts: &[&[Mount]], env| {
            let binds = binds(&mounts.concat());
            let temporary = temporary_folders(&binds);
            ContainerConfig {
                image: image.id.clone(),
                is_confined: true,
                binds,
                temporary,
                env,
                cwd: project.to_owned(),
            }
        };
        let as_authored = |image: &Image, more: &Env| ContainerConfig {
            image: image.id.clone(),
            is_confined: false,
            binds: binds(fixtures.essential()),
            temporary: Vec::new(),
            env: joined([&env_of(image), more]),
            cwd: image.workdir.clone(),
        };
        let image = &container_env.image.image;
        let of_image = &container_env.image.mounts[..];
        let of_run = &fixtures.mounts[..];
        Ok(match self {
            Self::Project(layout) => {
                confined(image, &[of_image, of_run, &layout.mounts(project, scratch)?], container_env.env.clone())
            }
            Self::Apart(Apart::Copy { image: None, mounts, env }) => {
                confined(image, &[of_image, of_run, mounts], joined([&container_env.env, env]))
            }
            Self::Apart(Apart::Copy { image: Some(own), mounts, .. }) => {
                confined(own, &[of_run, mounts], joined([&env_of(own), &fixtures.env, &container_env.user_env]))
            }
            Self::Apart(Apart::Image(own)) => as_authored(own, &container_env.user_env),
            Self::Service(service) => as_authored(&service.image, &Env::new()),
        })
    }
}

/// Merges sets of variables. A later value wins.
fn joined<const N: usize>(parts: [&Env; N]) -> Env {
    parts.into_iter().flat_map(Env::clone).collect()
}

/// Turns mounts into the engine's binds. A later mount takes an earlier one's place, so a user's own /etc/hosts wins.
fn binds<'a>(mounts: impl IntoIterator<Item = &'a Mount>) -> Vec<Bind> {
    let by_target: BTreeMap<_, _> = mounts.into_iter().map(|mount| (&mount.target, mount)).collect();
    let bind = |Mount { source, target, read_only }| Bind { source, target, read_only };
    by_target.into_values().cloned().map(bind).collect()
}

fn temporary_folders(binds: &[Bind]) -> Vec<PathBuf> {
    let home = Path::new(Mount::HOME);
    let targets = || binds.iter().map(|bind| bind.target.as_path());
    // The engine would create the folders that lead to a mount in the home, and make them root's.
    let in_home = targets().flat_map(|target| target.ancestors().skip(1));
    let in_home = in_home.filter(|path| path.starts_with(home) && *path != home);
    let unmounted = in_home.filter(|path| !targets().any(|target| path.starts_with(target)));
    let others: BTreeSet<_> = unmounted.chain(["/tmp", "/var/tmp"].map(Path::new)).collect();
    let all = std::iter::once(home).chain(others);
    all.filter(|path| targets().all(|target| target != *path)).map(PathBuf::from).collect()
}
