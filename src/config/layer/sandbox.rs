//! The keys of the sandbox and its services.

use std::collections::BTreeMap;
use std::num::NonZeroU16;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::Spanned;

use super::or_empty;
use crate::config::scalar::{Allowed, Bytes, Command, Count, Cpus, Glob, Image, Name, Package, Span, Switch, Variable};
use crate::config::{Lifetime, Toolchain};
use crate::engine::Preference;
use crate::sandbox::egress::Network;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ServiceKeys {
    /// Its image, such as postgres:17.
    pub image: Image,
    /// The port that it listens on.
    pub port: Option<NonZeroU16>,
    /// Its variables, as literal values.
    #[schemars(with = "Option<BTreeMap<String, Command>>")]
    #[serde(default, deserialize_with = "or_empty")]
    pub env: BTreeMap<String, String>,
    /// A command that exits 0 in its container once it is ready.
    pub ready: Option<Command>,
    /// How long it may take to get ready. The default is two minutes.
    pub timeout: Option<Span>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(!default)]
pub struct SandboxKeys {
    /// `false` runs the agent and the gates on the host, with no `mounts`, `env` or `setup`.
    pub enabled: Option<Switch>,
    /// `run` keeps the agent's container, and its background jobs, from one iteration to the next.
    pub lifetime: Option<Lifetime>,
    /// The container engine [default: auto]
    pub engine: Option<Preference>,
    /// An image to use as it is, or `host` [default: wgm's base]
    pub image: Option<Image>,
    /// By default, detected from the project's files.
    pub toolchains: Option<Vec<Toolchain>>,
    /// Debian packages to install.
    #[schemars(with = "Option<Vec<Package>>")]
    #[serde(deserialize_with = "or_empty")]
    pub packages: Vec<Package>,
    /// A command that prepares the project, run like a gate.
    pub setup: Option<Command>,
    /// More hosts to allow, as HOST[:PORT].
    #[schemars(with = "Option<Vec<Allowed>>")]
    #[serde(deserialize_with = "or_empty")]
    pub allow: Vec<Allowed>,
    /// What the sandbox may connect to [default: allowlist]
    pub network: Option<Network>,
    /// More mounts, as HOST[:CONTAINER][:ro|:rw].
    #[schemars(with = "Option<Vec<String>>")]
    #[serde(deserialize_with = "or_empty")]
    pub mounts: Vec<Spanned<String>>,
    /// NAME passes on the host's variable, and NAME=VALUE sets one.
    #[schemars(with = "Option<Vec<Variable>>")]
    #[serde(deserialize_with = "or_empty")]
    pub env: Vec<Variable>,
    /// Globs of git-ignored .env files that the agent may see.
    #[schemars(with = "Option<Vec<Glob>>")]
    #[serde(deserialize_with = "or_empty")]
    pub reveal: Vec<Glob>,
    /// The memory limit, such as 8g [default: 75% of the engine's]
    pub memory: Option<Bytes>,
    /// The CPU limit, which may be a fraction [default: 0, which is none]
    pub cpus: Option<Cpus>,
    /// The limit on processes. 0 is none [default: 8192]
    pub processes: Option<Count>,
    /// The size of /tmp [default: 8g]
    pub tmp: Option<Bytes>,
    /// The engine network that image builds use, such as `host`. In the user's config only.
    #[schemars(with = "Option<Name>")]
    pub build_network: Option<Spanned<Name>>,
}
