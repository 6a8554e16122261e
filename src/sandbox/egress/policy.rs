//! Which names and addresses may be reached. Nothing here touches the network.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use hyper::Uri;
use url::Host;

use super::rule::{Rule, parse_host};
use super::{HostRule, Refusal};

/// Names the host and port that a request wants to reach. The host is normalized, so each has one spelling.
#[derive(Clone, Debug)]
pub(super) struct Target {
    pub host: Host,
    pub port: u16,
}

impl Target {
    /// Reads an `http` or `https` URL, or the `HOST:PORT` of a CONNECT.
    pub fn of(uri: &Uri) -> Option<Self> {
        let default_port = match uri.scheme_str() {
            Some("http") => Some(80),
            Some("https") => Some(443),
            Some(_) => return None,
            None => None,
        };
        Some(Self { host: parse_host(uri.host()?)?, port: uri.port_u16().or(default_port).filter(|&port| port != 0)? })
    }

    /// Returns the host's IP address, or `None` if the host is a name.
    pub fn address(&self) -> Option<IpAddr> {
        match self.host {
            Host::Domain(_) => None,
            Host::Ipv4(address) => Some(address.into()),
            Host::Ipv6(address) => Some(address.into()),
        }
    }

    /// Returns the shortest rule that allows this target.
    pub fn rule(&self) -> HostRule {
        HostRule::reaching(self.host.clone(), self.port)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// Decides which targets may be reached.
pub(super) enum Policy {
    /// Only what these rules match is allowed.
    Allowlist(Vec<HostRule>),
    /// Every name is allowed, but a guarded address, such as loopback or a metadata service, still needs one of these
    /// rules.
    Open(Vec<HostRule>),
    /// Everything is allowed. This is for places that the user chose and the container cannot, such as a provider's
    /// base URL.
    Unrestricted,
}

impl Policy {
    /// Checks the target as it is written. This comes before any lookup, since a DNS query can itself carry data out.
    pub fn check_name(&self, target: &Target) -> Result<(), Refusal> {
        let needs = target.rule();
        let guarded = needs.local_port().is_some() || target.address().is_some_and(is_guarded);
        match self {
            Self::Unrestricted => Ok(()),
            Self::Open(_) if !guarded => Ok(()),
            Self::Open(rules) | Self::Allowlist(rules) if rules.iter().any(|rule| allows(rule, target)) => Ok(()),
            _ => Err(Refusal { host: needs.clone(), needs }),
        }
    }

    /// Checks that an allowed name may lead to this address. Only a guarded address can be refused.
    pub fn check_address(&self, target: &Target, address: IpAddr) -> Result<(), Refusal> {
        if !is_guarded(address) {
            return Ok(());
        }
        let host = match address.to_canonical() {
            IpAddr::V4(address) => Host::Ipv4(address),
            IpAddr::V6(address) => Host::Ipv6(address),
        };
        self.check_name(&Target { host, port: target.port })
            .map_err(|refusal| Refusal { host: target.rule(), ..refusal })
    }
}

fn allows(rule: &HostRule, target: &Target) -> bool {
    let on = |port: &Option<u16>| port.map_or(matches!(target.port, 80 | 443), |port| port == target.port);
    match (&rule.0, &target.host) {
        (Rule::Exact(host, port), _) => *host == target.host && on(port),
        (Rule::Below(parent, port), Host::Domain(name)) => is_below(name, parent) && on(port),
        (Rule::Below(..), _) => false,
        (Rule::Local(_), _) => *rule == target.rule(),
    }
}

/// Returns whether `name` is a subdomain of `parent`, at any depth.
pub(super) fn is_below(name: &str, parent: &str) -> bool {
    name.strip_suffix(parent).is_some_and(|rest| rest.ends_with('.'))
}

/// Returns whether the address is this machine, its link, or a cloud's metadata service. Private ranges are not
/// guarded, since a company's registry lives there.
fn is_guarded(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => is_guarded_v4(address),
        IpAddr::V6(address) => is_guarded_v6(address),
    }
}

fn is_guarded_v4(address: Ipv4Addr) -> bool {
    // The metadata services of Alibaba, Azure and Oracle that are outside the link-local range.
    const METADATA: [[u8; 4]; 3] = [[100, 100, 100, 200], [168, 63, 129, 16], [192, 0, 0, 192]];
    address.octets()[0] == 0
        || address.is_loopback()
        || address.is_link_local()
        || address.is_multicast()
        || address.is_broadcast()
        || METADATA.contains(&address.octets())
}

fn is_guarded_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // An IPv4 address inside: compatible (which covers `::` and `::1`), mapped, translated, NAT64, 6to4.
        [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
        | [0, 0, 0, 0, 0xffff, 0, high, low]
        | [0x64, 0xff9b, _, _, _, _, high, low]
        | [0x2002, high, low, ..] => is_guarded_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low))),
        // The metadata services of AWS and Google.
        [0xfd00, 0xec2, ..] | [0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254] => true,
        _ => address.is_unicast_link_local() || address.is_multicast(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(texts: &[&str]) -> Vec<HostRule> {
        texts.iter().map(|text| text.parse().unwrap()).collect()
    }

    fn target(text: &str) -> Target {
        Target::of(&text.parse().unwrap()).unwrap()
    }

    #[test]
    fn a_rule_allows_its_own_names_and_ports() {
        let policy = Policy::Allowlist(rules(&["a.test", "*.b.test", "c.test:22", "localhost:9"]));
        for text in ["a.test:80", "A.Test.:443", "x.y.b.test:443", "c.test:22", "127.0.0.1:9", "[::1]:9"] {
            assert!(policy.check_name(&target(text)).is_ok(), "{text}");
        }
        for text in
            ["a.test:22", "x.a.test:443", "a.test.x:443", "b.test:443", "xb.test:443", "c.test:443", "localhost:80"]
        {
            assert!(policy.check_name(&target(text)).is_err(), "{text}");
        }
        assert!(policy.check_name(&target("http://a.test@other.test/")).is_err());
    }

    #[test]
    fn a_guarded_address_needs_the_rule_that_its_refusal_names() {
        let name = target("a.test:443");
        for address in [
            "127.0.0.1",
            "127.8.9.1",
            "0.0.0.0",
            "169.254.169.254",
            "100.100.100.200",
            "168.63.129.16",
            "224.0.0.1",
            "::",
            "::1",
            "::127.0.0.1",
            "::ffff:127.0.0.1",
            "::ffff:169.254.169.254",
            "::ffff:0:127.0.0.1",
            "64:ff9b::169.254.169.254",
            "2002:7f00:1::",
            "fe80::1",
            "fd00:ec2::254",
        ] {
            let address = address.parse().unwrap();
            let refusal = Policy::Open(rules(&["a.test"])).check_address(&name, address).unwrap_err();
            let asked = Policy::Allowlist(rules(&[&refusal.needs.to_string()]));
            assert_eq!(asked.check_address(&name, address), Ok(()));
        }
        for address in ["192.0.2.1", "10.0.0.1", "2001:db8::1", "64:ff9b::192.0.2.1"] {
            assert_eq!(Policy::Allowlist(Vec::new()).check_address(&name, address.parse().unwrap()), Ok(()));
        }
    }

    #[test]
    fn an_open_network_sees_through_odd_spellings() {
        let open = Policy::Open(Vec::new());
        assert!(open.check_name(&target("anything.test:8443")).is_ok());
        for text in ["localhost.:80", "2130706433:80", "0x7f.2:80", "0:80", "[::ffff:a9fe:a9fe]:80", "0251.254.1.1:80"]
        {
            assert!(open.check_name(&target(text)).is_err(), "{text}");
        }
    }
}
