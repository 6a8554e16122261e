//! TLS toward providers and upstream proxies. The container's own TLS passes through untouched.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::OnceCell;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};

use super::dial::Stream;
use super::policy::Target;
use crate::host::Host;
use crate::sandbox::container::certificates;

/// Names the certificate bundles that the user's variables add to those that this machine trusts.
pub struct Roots(Vec<PathBuf>);

impl Roots {
    /// Finds the bundles that the host's variables name, without reading them.
    pub fn of(host: &Host) -> Self {
        // Behind a company's proxy, the agent on the host was told of its CA through one of these.
        let names = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"];
        Self(names.into_iter().filter_map(|name| host.var(name)).map(|path| host.cwd.join(path)).collect())
    }

    /// Reads the bundles and the system's certificates, on a blocking thread, and returns TLS settings that trust them
    /// all.
    pub async fn config(&self) -> io::Result<ClientConfig> {
        let bundles = self.0.clone();
        tokio::task::spawn_blocking(move || config(&bundles)).await?
    }
}

/// Starts TLS on connections from the host.
pub(super) struct Tls {
    roots: Roots,
    /// Reading the roots is slow enough to notice at start-up, and many runs never need them.
    connector: OnceCell<TlsConnector>,
}

impl Tls {
    /// Prepares TLS for this host. No certificate is read until the first connection.
    pub fn new(host: &Host) -> Self {
        Self { roots: Roots::of(host), connector: OnceCell::new() }
    }

    /// Makes the TLS handshake on `stream`, and checks that the certificate is for `target`.
    pub async fn connect(&self, target: &Target, stream: Stream) -> io::Result<Stream> {
        let load = || async { self.roots.config().await.map(|config| Arc::new(config).into()) };
        let name = match target.address() {
            Some(address) => ServerName::from(address),
            None => ServerName::try_from(target.host.to_string()).map_err(io::Error::other)?,
        };
        match self.connector.get_or_try_init(load).await?.connect(name, stream).await {
            Ok(stream) => Ok(Box::new(stream)),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                Err(io::Error::other(format!("{error} (a private CA must be named in SSL_CERT_FILE on the host)")))
            }
            Err(error) => Err(error),
        }
    }
}

/// Returns the cryptography that wgm uses for TLS.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with no CMake")]
pub(super) fn provider() -> Arc<crypto::CryptoProvider> {
    Arc::new(crypto::ring::default_provider())
}

fn config(bundles: &[PathBuf]) -> io::Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    // These come first, since the library would read an endless SSL_CERT_FILE to its end.
    for bundle in bundles {
        let pem = certificates::read(bundle).map_err(io::Error::other)?;
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
    }
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(io::Error::other)?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(config)
}
