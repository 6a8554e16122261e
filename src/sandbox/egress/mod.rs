//! The only way out of the sandbox: a proxy that allows hosts by name, and a gateway that adds the real keys.
//!
//! A container has no network. Its guest listens on [`Routes::ports`] and hands each connection to [`Routes::serve`].

mod access;
mod credential;
mod dial;
mod gateway;
mod http;
mod policy;
mod proxy;
mod refusal;
mod routes;
mod rule;
#[cfg(test)]
mod tests;
mod tls;
mod upstream;

use std::sync::Arc;

pub use access::{Access, Network};
pub use credential::Credential;
pub use dial::Resolver;
pub use refusal::Refusal;
pub use routes::Routes;
pub use rule::HostRule;
pub use tls::Roots;

use self::dial::{Dialer, SystemResolver};
use self::policy::Policy;
use self::refusal::Refusals;
use crate::error::Result;
use crate::host::Host;

// Above Linux's ephemeral range, and unassigned, so that neither a project nor the kernel wants them.
const PROXY_PORT: u16 = 61871;
const GATEWAY_PORT: u16 = 61872;

/// Holds the network state that the containers of one run share. Making it reads no file and opens no connection.
#[derive(Clone)]
pub struct Egress {
    network: Network,
    dialer: Arc<Dialer>,
    refusals: Arc<Refusals>,
    /// Connections to providers outlive a container, which saves each turn a TLS handshake.
    providers: http::Client,
}

impl Egress {
    /// Sets up egress with the system's resolver. `on_refusal` is called once for each refused host, and must not
    /// block.
    pub fn new(host: &Host, network: Network, on_refusal: impl Fn(Refusal) + Send + Sync + 'static) -> Result<Self> {
        Self::with_resolver(host, network, on_refusal, SystemResolver)
    }

    /// Does the same as [`Self::new`], but looks names up with `resolver`.
    pub fn with_resolver(
        host: &Host,
        network: Network,
        on_refusal: impl Fn(Refusal) + Send + Sync + 'static,
        resolver: impl Resolver,
    ) -> Result<Self> {
        let dialer = Arc::new(Dialer::new(host, resolver)?);
        let providers = http::Client::new(dialer.clone(), Arc::new(Policy::Unrestricted));
        Ok(Self { network, dialer, refusals: Arc::new(Refusals::new(on_refusal)), providers })
    }

    /// Creates the proxy and the gateway for one session. Under [`Network::None`] they serve no port.
    pub fn routes(&self, access: &Access) -> Routes {
        Routes::new(self, access)
    }
}
