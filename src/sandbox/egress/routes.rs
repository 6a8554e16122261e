//! The ways out for one use of a container.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::Semaphore;

use super::gateway::Gateway;
use super::policy::Policy;
use super::proxy::Proxy;
use super::{Access, Egress, GATEWAY_PORT, HostRule, Network, PROXY_PORT};

/// One session may have this many connections open. Each costs the host a file descriptor and two buffers.
pub(super) const MAX_CONNECTIONS: usize = 512;

const BUSY: &[u8] = b"HTTP/1.1 503 Too many connections for wgm\r\nconnection: close\r\ncontent-length: 0\r\n\r\n";

/// These variables point the container's tools at the proxy. Yarn 2 and later read only their own names.
const PROXY_VARS: [&str; 6] =
    ["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"];

/// Serves the connections of one session: to the proxy, the gateway and forwarded ports. Clones share all state.
#[derive(Clone)]
pub struct Routes(Arc<Inner>);

struct Inner {
    ports: BTreeSet<u16>,
    env: BTreeMap<String, String>,
    proxy: Proxy,
    gateway: Gateway,
    slots: Semaphore,
}

impl Routes {
    /// Works out the ports, the variables and the policy that give a session `access`.
    pub(super) fn new(egress: &Egress, access: &Access) -> Self {
        let mut ports = BTreeSet::new();
        let mut env = BTreeMap::new();
        if egress.network != Network::None {
            ports.insert(PROXY_PORT);
            if !access.credentials.is_empty() {
                ports.insert(GATEWAY_PORT);
            }
            ports.extend(access.hosts.iter().filter_map(HostRule::local_port));
            env.extend(PROXY_VARS.map(|name| (name.to_owned(), format!("http://127.0.0.1:{PROXY_PORT}"))));
            let direct = [&["localhost,127.0.0.1,::1,0.0.0.0".to_owned()], &access.local_names[..]].concat().join(",");
            env.extend(["NO_PROXY", "no_proxy"].map(|name| (name.into(), direct.clone())));
            // Node's own `fetch` ignores the variables without this.
            env.insert("NODE_USE_ENV_PROXY".to_owned(), "1".to_owned());
            env.extend(access.credentials.iter().flat_map(|credential| credential.env()));
        }
        let policy = match egress.network {
            Network::Open => Policy::Open(access.hosts.clone()),
            Network::Allowlist | Network::None => Policy::Allowlist(access.hosts.clone()),
        };
        Self(Arc::new(Inner {
            ports,
            env,
            proxy: Proxy::new(egress, policy),
            gateway: Gateway::new(access.credentials.clone(), egress.providers.clone()),
            slots: Semaphore::new(MAX_CONNECTIONS),
        }))
    }

    /// Returns the loopback ports that the guest must listen on.
    pub fn ports(&self) -> Vec<u16> {
        self.0.ports.iter().copied().collect()
    }

    /// Returns the variables that the container's command needs. None holds a secret.
    pub fn env(&self) -> BTreeMap<String, String> {
        self.0.env.clone()
    }

    /// Closes the gateway, even for connections that are already open. Other traffic through the proxy goes on.
    pub fn withdraw_keys(&self) {
        self.0.gateway.close();
    }

    /// Serves one connection that the guest accepted on `port`, until it ends or this future is dropped.
    pub async fn serve(&self, port: u16, mut stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let Inner { ports, proxy, gateway, slots, .. } = &*self.0;
        // The container names the port, so it must be checked.
        if !ports.contains(&port) {
            return;
        }
        let Ok(_slot) = slots.try_acquire() else {
            if matches!(port, PROXY_PORT | GATEWAY_PORT) && stream.write_all(BUSY).await.is_ok() {
                let _ = stream.shutdown().await;
            }
            return;
        };
        let served = match port {
            PROXY_PORT => proxy.serve(stream, gateway).await,
            GATEWAY_PORT => gateway.serve(stream).await,
            _ => return proxy.forward(stream, port).await,
        };
        if let Err(error) = served {
            tracing::debug!("a connection to port {port} broke: {error}");
        }
    }
}
