//! The image and the variables that a run's containers have.

use std::path::PathBuf;

use super::fixtures::Fixtures;
use super::image::ReadyImage;
use crate::engine::Image;
use crate::error::{Context, Result};
use crate::sandbox::Env;

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// The image, variables and `PATH` that the containers of agents and gates get.
#[derive(Clone, PartialEq, Eq)]
pub struct ContainerEnv {
    pub image: ReadyImage,
    /// Variables to set on top of the image's and wgm's own.
    pub env: Env,
    /// Those of `env` that the user asked for, which a project's own image gets too.
    pub user_env: Env,
    /// Folders to put at the front of `PATH`.
    pub path: Vec<PathBuf>,
    /// Folders to put at its end.
    pub path_behind: Vec<PathBuf>,
}

impl ContainerEnv {
    /// Returns a copy whose `env` has all the variables that a command starts with.
    pub(super) fn completed(&self, fixtures: &Fixtures) -> Result<Self> {
        let mut env = env_of(&self.image.image);
        env.entry("LANG".into()).or_insert("C.UTF-8".into());
        env.extend(fixtures.env.clone().into_iter().chain(self.env.clone()));
        let path = env.entry("PATH".into()).or_default();
        let folders = self.path.iter().cloned().chain(std::env::split_paths(path)).chain(self.path_behind.clone());
        *path = std::env::join_paths(folders).context(|| "cannot set PATH in the sandbox")?;
        Ok(Self { env, ..self.clone() })
    }
}

/// Returns an image's variables, with a default `PATH` if it sets none.
pub(super) fn env_of(image: &Image) -> Env {
    let own = image.env.iter().map(|(name, value)| (name.into(), value.into()));
    [("PATH".into(), DEFAULT_PATH.into())].into_iter().chain(own).collect()
}
