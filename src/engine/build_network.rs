//! The network that a build's `RUN` lines get from Podman.
//!
//! Podman's build endpoint takes no name in `networkmode`, and uses the host's network unless it is sent `nsoptions`.
//! These are the two parameters that `podman build --network` sends.

use bollard::Docker;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::client;

/// A network as `podman build --network` would read its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PodmanNetwork<'a> {
    /// A namespace of the build's own, connected as the engine connects any container.
    Private,
    None,
    Host,
    Named(&'a str),
}

impl<'a> PodmanNetwork<'a> {
    /// Reads a network's name. No name means the engine's default, which Docker calls `bridge` or `default`.
    pub fn new(name: Option<&'a str>) -> Self {
        match name {
            None | Some("bridge" | "default" | "private") => Self::Private,
            Some("none") => Self::None,
            Some("host") => Self::Host,
            Some(name) => Self::Named(name),
        }
    }

    /// Returns the value of `networkmode`, which says only whether Podman sets up an interface.
    pub fn mode(self) -> &'static str {
        if self == Self::None { "NetworkDisabled" } else { "NetworkEnabled" }
    }

    /// Returns a client that adds `nsoptions` to the query of a build, since bollard has no field for it.
    pub fn client(self, api: &Docker) -> Docker {
        let options = utf8_percent_encode(&self.namespace_options(), NON_ALPHANUMERIC).to_string();
        client::rewriting(api.clone(), move |request| {
            *request.uri_mut() = format!("{}&nsoptions={options}", request.uri()).parse().unwrap_or_default();
        })
    }

    fn namespace_options(self) -> String {
        let path = if let Self::Named(name) = self { name } else { "" };
        json!([{"Name": "network", "Host": self == Self::Host, "Path": path}]).to_string()
    }
}
