//! What one use of a container may reach.

use std::fmt;

use super::{Credential, HostRule};

/// These are the hosts that package managers download from with their default settings.
pub const REGISTRIES: &[&str] = &[
    "registry.npmjs.org",
    "registry.yarnpkg.com",
    "repo.yarnpkg.com",
    "jsr.io",
    "npm.jsr.io",
    "nodejs.org",
    "pypi.org",
    "files.pythonhosted.org",
    "conda.anaconda.org",
    "crates.io",
    "index.crates.io",
    "static.crates.io",
    "static.rust-lang.org",
    "proxy.golang.org",
    "sum.golang.org",
    "rubygems.org",
    "index.rubygems.org",
    "repo.maven.apache.org",
    "repo1.maven.org",
    "plugins.gradle.org",
    "plugins-artifacts.gradle.org",
    "api.nuget.org",
    "repo.packagist.org",
    "repo.hex.pm",
    "deb.debian.org",
];

/// These are the model providers that a custom agent command may reach, since wgm cannot tell which one it uses.
pub const MODEL_APIS: &[&str] = &[
    "api.anthropic.com",
    "api.openai.com",
    "generativelanguage.googleapis.com",
    "api.x.ai",
    "api.mistral.ai",
    "api.deepseek.com",
    "api.groq.com",
    "api.together.xyz",
    "api.fireworks.ai",
    "api.cerebras.ai",
    "openrouter.ai",
    "*.githubcopilot.com",
];

/// The value of `--network`.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    clap::ValueEnum,
    serde::Serialize,
    serde::Deserialize,
    schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Network {
    /// Only the allowed hosts
    #[default]
    Allowlist,
    /// Nothing, not even the model
    None,
    /// Every host but this machine's loopback and link-local addresses
    Open,
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Allowlist => "allowlist",
            Self::None => "none",
            Self::Open => "open",
        })
    }
}

/// Lists what one session in a container may reach. The default reaches nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// These names stand for the container's own loopback, so they are added to its `NO_PROXY`.
    pub local_names: Vec<String>,
    /// The proxy allows the hosts that these rules match.
    pub hosts: Vec<HostRule>,
    /// The gateway adds these keys to requests. A credential's provider needs no rule in `hosts`.
    pub credentials: Vec<Credential>,
}
