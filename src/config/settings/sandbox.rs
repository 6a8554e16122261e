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

/// Describes the container that the agent and the gates run in. With the sandbox off, `mounts`, `env` and `setup` are
/// empty. The rest still serves scenarios.
#[derive(Clone, Debug)]
pub struct SandboxSettings {
    pub enabled: bool,
    /// Is true if wgm is itself running in a sandbox. `enabled` is then false.
    pub nested: bool,
    pub lifetime: Lifetime,
    pub engine: Preference,
    pub image: Option<String>,
    /// Describes the image to build for an approved devcontainer.json. `image` beats it.
    pub build: Option<ImageBuild>,
    /// Lists the toolchains to install. `None` asks for detection.
    pub toolchains: Option<Vec<Toolchain>>,
    /// Lists the Debian packages to install.
    pub packages: Vec<String>,
    /// Holds a command that prepares the project.
    pub setup: Option<String>,
    /// Lists the hosts that the user allows, beyond wgm's own list.
    pub allow: Vec<HostRule>,
    pub network: Network,
    pub mounts: Vec<Mount>,
    /// Lists variables for containers only. A project sets these without approval, so no host command may get them.
    pub env: Vec<EnvVar>,
    /// Lists valid globs of the hidden files that the agent may see after all.
    pub reveal: Vec<String>,
    pub resources: Resources,
    /// Names the engine network that image builds use.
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

/// Holds the limits on what the sandbox may use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Resources {
    /// Limits the memory, in bytes. `None` is the sandbox's default.
    pub memory: Option<NonZeroU64>,
    /// Sets the size of /tmp, in bytes. `None` is the sandbox's default.
    pub tmp: Option<NonZeroU64>,
    /// Limits the CPUs, and may be a fraction. `None` is no limit.
    pub cpus: Option<f64>,
    /// Limits the number of processes. `None` is no limit.
    pub processes: Option<NonZeroU64>,
}

impl Resources {
    /// Limits the number of processes when no setting does.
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

/// Describes a variable that the user sets in the sandbox, or passes into it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EnvVar {
    pub name: String,
    /// Holds the value to set. `None` passes on the host's.
    pub value: Option<String>,
}

/// Describes a companion container, such as a database, that the sandbox reaches on loopback.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Service {
    pub image: String,
    pub port: Option<u16>,
    pub env: BTreeMap<String, String>,
    /// Holds a command that exits 0 in the service's container once it is ready.
    pub ready: Option<String>,
    /// Limits how long the service may take to get ready.
    pub timeout: Option<Duration>,
}
