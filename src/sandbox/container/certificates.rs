//! The host's trusted certificates, so that TLS works inside wherever it works outside.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{Error, Result};
use crate::host::Host;

/// The variables by which the common tools are told where a CA bundle is.
pub const VARIABLES: [&str; 7] = [
    "SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
];

/// The largest bundle that is read, which is about seventy times the size of a system's own.
const MAX_BYTES: u64 = 16 << 20;

const SYSTEM_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// Joins the system's bundle and every other that a variable names. `None` when the host has none.
pub fn bundle(host: &Host) -> Result<Option<String>> {
    let system = SYSTEM_BUNDLES.into_iter().find(|path| Path::new(path).is_file());
    let mut paths: Vec<_> = VARIABLES.iter().filter_map(|name| host.var(name)).chain(system).collect();
    paths.sort_unstable();
    paths.dedup();
    let bundle: String = paths.into_iter().map(|path| read(&host.cwd.join(path))).collect::<Result<_>>()?;
    Ok((!bundle.is_empty()).then_some(bundle))
}

/// Returns the certificates in a PEM file. One that cannot be read has none, as for the tools that it is meant for.
pub fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Error::config(format!("the CA bundle {} is larger than {} MiB", path.display(), MAX_BYTES >> 20))
            .hint("Point the variable that names it, such as SSL_CERT_FILE, at a file of PEM certificates."));
    }
    Ok(certificates_in(&String::from_utf8_lossy(&bytes)))
}

/// Keeps only the certificates of a PEM file, which may hold a private key as well.
fn certificates_in(pem: &str) -> String {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    let bodies = pem.split(BEGIN).skip(1).filter_map(|rest| rest.split_once(END));
    bodies.map(|(body, _)| format!("{BEGIN}{body}{END}\n")).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_oversized_bundle_is_refused_by_name() {
        let root = tempfile::tempdir().unwrap();
        let host = super::Host::scratch(root.path(), &[("PIP_CERT", "huge.pem")]);
        super::File::create(host.cwd.join("huge.pem")).unwrap().set_len(super::MAX_BYTES + 1).unwrap();
        assert!(super::bundle(&host).unwrap_err().to_string().ends_with("huge.pem is larger than 16 MiB"));
    }

    #[test]
    fn a_key_in_the_same_file_stays_behind() {
        let certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
        let key = "-----BEGIN PRIVATE KEY-----\nBBBB\n-----END PRIVATE KEY-----\n";
        assert_eq!(super::certificates_in(&[key, certificate, key, certificate].concat()), certificate.repeat(2));
    }
}
