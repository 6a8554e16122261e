//! The proxy that the host itself must use.

use std::net::IpAddr;

use base64::Engine;
use hyper::header::HeaderValue;
use ipnet::IpNet;
use percent_encoding::percent_decode_str;
use url::Url;

use super::policy::{Target, is_below};
use super::rule::{parse_host, split_port};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::sandbox::Secret;

/// Says how to talk to the host's proxy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Protocol {
    Http,
    Https,
    Socks5,
}

/// Describes a proxy that one of the host's variables names.
pub(super) struct Upstream {
    pub protocol: Protocol,
    /// This is where the proxy itself listens.
    pub target: Target,
    /// These are the user name and the password from the proxy's URL, decoded.
    pub login: Option<(String, Secret)>,
}

impl Upstream {
    fn from_vars(host: &Host, names: [&str; 2]) -> Result<Option<Self>> {
        let mut names = names.into_iter().chain(["all_proxy", "ALL_PROXY"]);
        let Some((name, text)) = names.find_map(|name| Some((name, host.var(name)?))) else { return Ok(None) };
        // The value is not repeated, since it may hold a password.
        Self::parse(text.trim()).map(Some).ok_or_else(|| {
            Error::config(format!("{name} is not a proxy URL that wgm can use"))
                .hint("Write it like http://user:password@proxy.example.com:3128. https:// and socks5:// work too.")
        })
    }

    fn parse(text: &str) -> Option<Self> {
        let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("http://{text}")) }.ok()?;
        let (protocol, default_port) = match url.scheme() {
            "http" => (Protocol::Http, 80),
            "https" => (Protocol::Https, 443),
            "socks" | "socks5" | "socks5h" => (Protocol::Socks5, 1080),
            _ => return None,
        };
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = if !url.username().is_empty() || url.password().is_some() {
            Some((decode(url.username()), Secret::new(decode(url.password().unwrap_or_default()))))
        } else {
            None
        };
        let target = Target { host: parse_host(url.host_str()?)?, port: url.port().unwrap_or(default_port) };
        Some(Self { protocol, target, login })
    }

    /// Returns the value of `Proxy-Authorization`, if the proxy has a login.
    pub fn authorization(&self) -> Option<HeaderValue> {
        let (user, password) = self.login.as_ref()?;
        let token = base64::prelude::BASE64_STANDARD.encode(format!("{user}:{}", password.expose()));
        format!("Basic {token}").try_into().ok()
    }
}

/// Chooses the host's proxy for a target. Loopback and the entries of `NO_PROXY` get none.
pub(super) struct Upstreams {
    plain: Option<Upstream>,
    tunnels: Option<Upstream>,
    no_proxy: String,
}

impl Upstreams {
    /// Reads the proxy variables. A lower-case name wins over its upper-case form, and both over `all_proxy`.
    pub fn new(host: &Host) -> Result<Self> {
        Ok(Self {
            plain: Upstream::from_vars(host, ["http_proxy", "HTTP_PROXY"])?,
            tunnels: Upstream::from_vars(host, ["https_proxy", "HTTPS_PROXY"])?,
            no_proxy: host.var("no_proxy").or(host.var("NO_PROXY")).unwrap_or_default().to_owned(),
        })
    }

    /// Returns the proxy for a plain HTTP request, which is sent to it whole unless it speaks SOCKS.
    pub fn for_plain(&self, target: &Target) -> Option<&Upstream> {
        if self.is_direct(target) { None } else { self.plain.as_ref() }
    }

    /// Returns the proxy for an HTTPS request or a tunnel.
    pub fn for_tunnel(&self, target: &Target) -> Option<&Upstream> {
        if self.is_direct(target) { None } else { self.tunnels.as_ref() }
    }

    fn is_direct(&self, target: &Target) -> bool {
        target.rule().local_port().is_some()
            || target.address().is_some_and(|address| address.is_loopback())
            || self.no_proxy.split([',', ' ']).any(|entry| exempts(entry, target))
    }
}

/// Returns whether one entry of `NO_PROXY` matches `target`. An entry is `*`, an address, a range, or a name with all
/// below it, and perhaps a port.
fn exempts(entry: &str, target: &Target) -> bool {
    if let Ok(range) = entry.parse::<IpNet>().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)) {
        return target.address().is_some_and(|address| range.contains(&address));
    }
    let (name, port) = split_port(entry);
    let named = match (parse_host(name.trim_start_matches(['*', '.'])), &target.host) {
        (Some(url::Host::Domain(parent)), url::Host::Domain(name)) => *name == parent || is_below(name, &parent),
        (Some(host), _) => host == target.host,
        (None, _) => name == "*",
    };
    named && port.is_none_or(|port| port.parse() == Ok(target.port))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn upstreams(vars: &[(&str, &str)]) -> Result<Upstreams> {
        Upstreams::new(&Host::scratch(tempfile::tempdir().unwrap().path(), vars))
    }

    fn target(text: &str) -> Target {
        Target::of(&text.parse().unwrap()).unwrap()
    }

    #[test]
    fn the_most_specific_variable_wins() {
        let found = upstreams(&[("https_proxy", "a:1"), ("HTTPS_PROXY", "b:2"), ("ALL_PROXY", "socks5://c")]).unwrap();
        assert_eq!(found.for_tunnel(&target("x.test:443")).unwrap().target.to_string(), "a:1");
        assert_eq!(found.for_plain(&target("x.test:80")).unwrap().target.to_string(), "c:1080");
    }

    #[test]
    fn no_proxy_is_read_in_its_usual_forms() {
        let list = "A.test, .b.test,*.c.test,d.test:8443,10.0.0.0/8,2001:db8::1,";
        let found = upstreams(&[("HTTPS_PROXY", "proxy:1"), ("NO_PROXY", list)]).unwrap();
        let direct = |text| found.for_tunnel(&target(text)).is_none();
        for text in ["a.test:1", "x.a.test:1", "b.test:1", "x.c.test:1", "d.test:8443", "10.1.2.3:1", "[2001:db8::1]:1"]
        {
            assert!(direct(text), "{text}");
        }
        assert!(direct("localhost:1"));
        assert!(!direct("xa.test:1") && !direct("d.test:443") && !direct("192.0.2.1:1"));
        assert!(exempts("*", &target("x.test:1")));
    }

    #[test]
    fn a_bad_proxy_is_an_error_that_keeps_its_password() {
        let error = upstreams(&[("HTTPS_PROXY", "ftp://me:hunter2@proxy")]).err().unwrap();
        assert!(error.to_string().starts_with("HTTPS_PROXY") && !format!("{error:?}").contains("hunter2"));
    }
}
