//! The sandbox and its services, as a run is told of them.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::ImageBuild;
use crate::digest::Encode;
use crate::engine::Preference;
use crate::sandbox::Mount;
use crate::sandbox::egress::{HostRule, Network};

/// With the sandbox off, `mounts`, `env` and `setup` are empty. The rest still serves scenarios.
#[derive(Clone, Debug)]
pub struct SandboxSettings {
    pub enabled: bool,
    /// wgm is itself running in a sandbox, so `enabled` is false.
    pub nested: bool,
    pub lifetime: Lifetime,
    pub engine: Preference,
    pub image: Option<String>,
    /// From an approved devcontainer.json. `image` comes before it.
    pub build: Option<ImageBuild>,
    /// `None` asks for detection.
    pub toolchains: Option<Vec<Toolchain>>,
    pub packages: Vec<String>,
    pub setup: Option<String>,
    pub allow: Vec<HostRule>,
    pub network: Network,
    pub mounts: Vec<Mount>,
    /// For containers only. A project sets these without approval, so no host command may get them.
    pub env: Vec<EnvVar>,
    /// Valid globs of hidden files that the agent may see after all.
    pub reveal: Vec<String>,
    pub resources: Resources,
    pub build_network: Option<String>,
}

/// Of the agent's container.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Lifetime {
    #[default]
    Iteration,
    Run,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Resources {
    /// Bytes. `None` is the sandbox's default.
    pub memory: Option<NonZeroU64>,
    /// Bytes. `None` is the sandbox's default.
    pub tmp: Option<NonZeroU64>,
    pub cpus: Option<f64>,
    pub processes: Option<NonZeroU64>,
}

impl Resources {
    pub(in crate::config) const DEFAULT_PROCESSES: u64 = 8192;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Toolchain {
    Rust,
    Python,
    Node,
    Go,
}

impl Encode for Toolchain {
    fn encode(&self) -> String {
        let name = match self {
            Self::Rust => "Rust",
            Self::Python => "Python",
            Self::Node => "Node",
            Self::Go => "Go",
        };
        name.to_owned()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EnvVar {
    pub name: String,
    /// `None` passes on the host's value.
    pub value: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Service {
    pub image: String,
    pub port: Option<u16>,
    pub env: BTreeMap<String, String>,
    /// A command that exits 0 in the service's container once it is ready.
    pub ready: Option<String>,
    /// How long it may take to get ready.
    pub timeout: Option<Duration>,
}
