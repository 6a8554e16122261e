//! The only way out of the sandbox: a proxy that allows hosts by name.

mod access;
mod credential;
mod rule;

pub use access::{Access, MODEL_APIS, Network, REGISTRIES};
pub use credential::Credential;
pub use rule::HostRule;

// Above Linux's ephemeral range, and unassigned, so that neither a project nor the kernel wants them.
const PROXY_PORT: u16 = 61871;
const GATEWAY_PORT: u16 = 61872;
