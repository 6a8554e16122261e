//! The two engines.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Which of the two supported engines is at the other end of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Podman,
    Docker,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Podman => "podman",
            Self::Docker => "docker",
        })
    }
}

/// Which container engine to use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Preference {
    #[default]
    Auto,
    Podman,
    Docker,
}

impl Preference {
    /// Returns whether an engine of this kind may be used.
    pub fn accepts(self, kind: Kind) -> bool {
        matches!((self, kind), (Self::Auto, _) | (Self::Podman, Kind::Podman) | (Self::Docker, Kind::Docker))
    }
}
