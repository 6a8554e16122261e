//! The host's trusted certificates, so that TLS works inside wherever it works outside.

use std::path::Path;

use crate::host::Host;

/// Each tool family's way to name a bundle.
pub const VARIABLES: [&str; 7] = [
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
];

const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// The system's bundle and every other that a variable names. `None` when the host has none.
pub fn bundle(host: &Host) -> Option<String> {
    let system = SYSTEM_BUNDLES.into_iter().find(|path| Path::new(path).is_file());
    let mut paths: Vec<_> = VARIABLES.iter().filter_map(|name| host.var(name)).chain(system).collect();
    paths.sort_unstable();
    paths.dedup();
    let files = paths.into_iter().filter_map(|path| std::fs::read(path).ok());
    let bundle: String = files.map(|bytes| certificates_in(&String::from_utf8_lossy(&bytes))).collect();
    (!bundle.is_empty()).then_some(bundle)
}

/// A PEM file may hold a private key as well.
fn certificates_in(pem: &str) -> String {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    let bodies = pem.split(BEGIN).skip(1).filter_map(|rest| rest.split_once(END));
    bodies.map(|(body, _)| format!("{BEGIN}{body}{END}\n")).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_key_in_the_same_file_stays_behind() {
        let certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
        let key = "-----BEGIN PRIVATE KEY-----\nBBBB\n-----END PRIVATE KEY-----\n";
        assert_eq!(super::certificates_in(&[key, certificate, key, certificate].concat()), certificate.repeat(2));
    }
}
