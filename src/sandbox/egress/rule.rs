//! `HOST[:PORT]`, as `--allow-host` takes it.

use std::fmt;
use std::str::FromStr;

use url::{Host, Url};

use super::access::{MODEL_APIS, REGISTRIES};
use super::{GATEWAY_PORT, PROXY_PORT};
use crate::error::{Error, Result};

/// Allows a host, the subdomains of a host, or a port of this machine. A rule with no port allows 80 and 443.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct HostRule(pub(super) Rule);

/// Lists the forms that a [`HostRule`] can take.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Rule {
    /// Matches this one name or address.
    Exact(Host, Option<u16>),
    /// Matches every name below this one, at any depth, but not the name itself.
    Below(String, Option<u16>),
    /// Matches a port on this machine's loopback, which is forwarded to the same port on the container's.
    Local(u16),
}

impl HostRule {
    /// Returns the rule `localhost:PORT`.
    pub fn localhost(port: u16) -> Self {
        Self(Rule::Local(port))
    }

    /// Returns the rule that lets a client reach `url`, such as a model's base URL or a private registry.
    pub fn for_url(url: &str) -> Result<Self> {
        let bad = || Error::config("a base URL must start with http:// or https:// and name a host");
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(bad)?;
        let host = url.host_str().and_then(parse_host).ok_or_else(bad)?;
        Ok(Self::reaching(host, url.port_or_known_default().ok_or_else(bad)?))
    }

    /// Returns a rule for each public package registry that wgm knows.
    pub fn registries() -> Vec<Self> {
        Self::built_in(REGISTRIES)
    }

    /// Returns a rule for each model provider that wgm knows.
    pub fn model_apis() -> Vec<Self> {
        Self::built_in(MODEL_APIS)
    }

    fn built_in(names: &[&str]) -> Vec<Self> {
        names.iter().filter_map(|name| name.parse().ok()).collect()
    }

    /// Returns the shortest rule that allows this port of this host.
    pub(super) fn reaching(host: Host, port: u16) -> Self {
        if is_localhost(&host) {
            return Self::localhost(port);
        }
        Self(Rule::Exact(host, Some(port).filter(|port| !matches!(port, 80 | 443))))
    }

    /// Returns the port of a `localhost:PORT` rule, and `None` for any other rule.
    pub fn local_port(&self) -> Option<u16> {
        match self.0 {
            Rule::Local(port) => Some(port),
            Rule::Exact(..) | Rule::Below(..) => None,
        }
    }
}

/// Parses a host into its one spelling: lower case, punycode, no trailing dot, and `0x7f.1` read as the address it is.
pub(super) fn parse_host(text: &str) -> Option<Host> {
    let host = Host::parse(text.strip_suffix('.').unwrap_or(text)).ok()?;
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    match host {
        Host::Domain(name) if name.len() > 253 || !name.split('.').all(is_label) => None,
        Host::Ipv6(address) => Some(address.to_ipv4_mapped().map_or(Host::Ipv6(address), Host::Ipv4)),
        host => Some(host),
    }
}

/// Returns whether the host is `localhost`, `127.0.0.1`, `::1` or an unspecified address.
pub(super) fn is_localhost(host: &Host) -> bool {
    match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => *address == std::net::Ipv4Addr::LOCALHOST || address.is_unspecified(),
        Host::Ipv6(address) => address.is_loopback() || address.is_unspecified(),
    }
}

/// Splits `HOST[:PORT]`. An IPv6 address has brackets.
pub(super) fn split_port(text: &str) -> (&str, Option<&str>) {
    match text.rsplit_once(':') {
        Some((host, port)) if !text.ends_with(']') => (host, Some(port)),
        _ => (text, None),
    }
}

impl FromStr for HostRule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        const FORMS: &str = "Write HOST[:PORT], for example docs.rs, *.example.com or localhost:11434.";
        let text = text.trim();
        // A pasted URL may hold a password, so it is not repeated.
        if text.contains("://") || text.contains('@') {
            let hint = Self::for_url(text).map_or(FORMS.to_owned(), |rule| format!("Write {rule} instead."));
            return Err(Error::config("an allowed host is a name, not a URL").hint(hint));
        }
        let bad = |why: &str, hint: &str| Error::config(format!("bad host {text:?}: {why}")).hint(hint);
        if text.contains('/') {
            return Err(bad("a rule allows a whole host, and takes no path or address range", FORMS));
        }
        if text.contains([',', ' ']) {
            return Err(bad("a rule names one host", "Give --allow-host once for each host."));
        }
        if let Ok(address) = text.parse::<std::net::Ipv6Addr>() {
            return format!("[{address}]").parse();
        }
        let (name, port) = split_port(text);
        let port = port
            .map(|port| port.parse::<std::num::NonZeroU16>().map(u16::from))
            .transpose()
            .map_err(|_| bad("the port must be a number from 1 to 65535", FORMS))?;
        if name == "*" {
            return Err(bad("a wildcard needs a domain", "Use --network open to allow every host."));
        }
        let parent = name.strip_prefix("*.");
        let host = parse_host(parent.unwrap_or(name)).ok_or_else(|| bad("it is not a name or an IP address", FORMS))?;
        match (host, port) {
            (Host::Domain(name), _) if parent.is_some() => Ok(Self(Rule::Below(name, port))),
            _ if parent.is_some() => Err(bad("a wildcard needs a domain", FORMS)),
            (host, _) if !is_localhost(&host) => Ok(Self(Rule::Exact(host, port))),
            (_, None) => Err(bad("this machine is allowed one port at a time", "Add the port, as in localhost:11434.")),
            (_, Some(PROXY_PORT | GATEWAY_PORT)) => {
                Err(bad("wgm uses that port inside the sandbox", "Run the service on another port."))
            }
            (_, Some(port)) => Ok(Self::localhost(port)),
        }
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, port) = match &self.0 {
            Rule::Exact(host, port) => (host.to_string(), *port),
            Rule::Below(name, port) => (format!("*.{name}"), *port),
            Rule::Local(port) => ("localhost".to_owned(), Some(*port)),
        };
        match port {
            Some(port) => write!(f, "{name}:{port}"),
            None => f.write_str(&name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_has_one_spelling() {
        for (text, shown) in [
            (" Docs.RS. ", "docs.rs"),
            ("*.Example.com.:8443", "*.example.com:8443"),
            ("bücher.example", "xn--bcher-kva.example"),
            ("192.0.2.1:22", "192.0.2.1:22"),
            ("2001:DB8::1", "[2001:db8::1]"),
            ("[2001:db8::1]:8080", "[2001:db8::1]:8080"),
            ("LOCALHOST:11434", "localhost:11434"),
            ("127.0.0.1:1234", "localhost:1234"),
            ("[::1]:1234", "localhost:1234"),
            ("[::ffff:127.0.0.1]:1234", "localhost:1234"),
        ] {
            let rule: HostRule = text.parse().unwrap();
            assert_eq!(rule.to_string(), shown);
            assert_eq!(shown.parse::<HostRule>().unwrap(), rule);
        }
    }

    #[test]
    fn a_bad_rule_says_what_to_write() {
        for (text, hint) in [
            ("https://user:hunter2@Docs.rs/tokio", "Write docs.rs instead."),
            ("http://127.0.0.1:11434/v1", "Write localhost:11434 instead."),
            ("*", "--network open"),
            ("localhost", "Add the port"),
            ("localhost:61871", "another port"),
            ("a.com,b.com", "once for each host"),
        ] {
            let error = text.parse::<HostRule>().unwrap_err();
            assert!(error.hints()[0].contains(hint), "{text}: {error:?}");
            assert!(!format!("{error:?}").contains("hunter2"));
        }
        for text in ["", "a:0", "a:65536", "a:", "a..b", "a.*.b", "*a.b", "*.10.0.0.1", "10.0.0.0/8", "a\x1b[0m", "a;b"]
        {
            assert!(text.parse::<HostRule>().is_err(), "{text}");
        }
    }

    #[test]
    fn every_built_in_name_is_a_rule() {
        assert_eq!(HostRule::registries().len(), REGISTRIES.len());
        assert_eq!(HostRule::model_apis().len(), MODEL_APIS.len());
    }
}
