//! Opens connections from the host: checks the name, resolves it, checks the address, connects to that address.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use hyper::header::{HOST, PROXY_AUTHORIZATION};
use hyper::{Request, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::SocksV5;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tower_service::Service;

use super::Refusal;
use super::policy::{Policy, Target};
use super::tls::Tls;
use super::upstream::{Protocol, Upstream, Upstreams};
use crate::host::Host;

/// Limits everything up to an open connection. Nothing limits what follows, since a model may think for a long time.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Limits a DNS lookup when a proxy is in use. Behind a proxy, outside names often do not resolve at all.
const PROXIED_LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);
/// How long one address gets before the next is tried beside it (RFC 8305).
const HEAD_START: Duration = Duration::from_millis(250);
/// Keeps a silent stream alive in NATs, and finds one that died while a laptop slept.
const KEEPALIVE: Duration = Duration::from_secs(60);

/// Stands for any two-way byte stream that can move between tasks.
pub(super) trait Duplex: AsyncRead + AsyncWrite + Unpin + Send + 'static {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Duplex for T {}
/// Holds an open connection of any kind: plain TCP, TLS, or a tunnel through a proxy.
pub(super) type Stream = Box<dyn Duplex>;

/// Looks up host names. Tests supply their own, so that they need no DNS.
#[async_trait]
pub trait Resolver: Send + Sync + 'static {
    /// Returns every address of `name`.
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>>;
}

/// Looks up names with the operating system's resolver.
pub(super) struct SystemResolver;

#[async_trait]
impl Resolver for SystemResolver {
    async fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        Ok(tokio::net::lookup_host((name, 0)).await?.map(|address| address.ip()).collect())
    }
}

/// Says why a connection or a request failed: the policy refused it, or the other side could not be reached.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("{0}")]
    Unreachable(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Unreachable(error.to_string())
    }
}

/// Says what a connection will carry, which decides the proxy to use and whether wgm adds TLS.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Traffic {
    /// The container's own bytes pass through unchanged.
    Tunnel,
    Http,
    Https,
}

/// Opens connections from the host, directly or through the proxy that the host's variables name.
pub(super) struct Dialer {
    resolver: Box<dyn Resolver>,
    upstreams: Upstreams,
    tls: Tls,
}

impl Dialer {
    /// Reads the host's proxy variables, and fails if one is not a usable URL.
    pub fn new(host: &Host, resolver: impl Resolver) -> crate::error::Result<Self> {
        Ok(Self { resolver: Box::new(resolver), upstreams: Upstreams::new(host)?, tls: Tls::new(host) })
    }

    /// Returns the HTTP proxy that takes whole requests for `target`, if there is one. [`Self::dial`] then connects to
    /// that proxy and opens no tunnel.
    pub fn forwarding_proxy(&self, target: &Target, traffic: Traffic) -> Option<&Upstream> {
        if traffic != Traffic::Http {
            return None;
        }
        self.upstreams.for_plain(target).filter(|proxy| proxy.protocol != Protocol::Socks5)
    }

    /// Connects to `target`, if `policy` allows both its name and its address.
    pub async fn dial(&self, target: &Target, traffic: Traffic, policy: &Policy) -> Result<Stream, Failure> {
        policy.check_name(target)?;
        let upstream = match traffic {
            Traffic::Http => self.upstreams.for_plain(target),
            Traffic::Https | Traffic::Tunnel => self.upstreams.for_tunnel(target),
        };
        let open = async {
            let stream = match upstream {
                Some(proxy) => self.through(proxy, target, traffic, policy).await?,
                None => self.direct(target, policy).await?,
            };
            Ok(if traffic == Traffic::Https { self.tls.connect(target, stream).await? } else { stream })
        };
        timeout(CONNECT_TIMEOUT, open).await.map_err(|_| io::Error::from(io::ErrorKind::TimedOut))?
    }

    async fn addresses(&self, target: &Target) -> io::Result<Vec<IpAddr>> {
        // A local server may listen on either family alone.
        if target.rule().local_port().is_some() {
            return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
        }
        match target.address() {
            Some(address) => Ok(vec![address]),
            None => self.resolver.resolve(&target.host.to_string()).await,
        }
    }

    async fn direct(&self, target: &Target, policy: &Policy) -> Result<Stream, Failure> {
        let mut addresses = Vec::new();
        let mut refusal = None;
        for address in self.addresses(target).await? {
            match policy.check_address(target, address) {
                Ok(()) => addresses.push(address),
                Err(why) => refusal = Some(why),
            }
        }
        match refusal {
            Some(refusal) if addresses.is_empty() => Err(refusal.into()),
            _ => Ok(Box::new(first_to_answer(addresses, target.port).await?)),
        }
    }

    async fn through(
        &self,
        proxy: &Upstream,
        target: &Target,
        traffic: Traffic,
        policy: &Policy,
    ) -> Result<Stream, Failure> {
        // The proxy picks the address, and it may run on this machine, so every address known here must pass.
        if !matches!(policy, Policy::Unrestricted)
            && let Ok(Ok(addresses)) = timeout(PROXIED_LOOKUP_TIMEOUT, self.addresses(target)).await
        {
            for address in addresses {
                policy.check_address(target, address)?;
            }
        }
        let open = async {
            if proxy.protocol == Protocol::Socks5 {
                return socks(proxy, target).await;
            }
            let addresses = self.addresses(&proxy.target).await?;
            let mut stream: Stream = Box::new(first_to_answer(addresses, proxy.target.port).await?);
            if proxy.protocol == Protocol::Https {
                stream = self.tls.connect(&proxy.target, stream).await?;
            }
            if traffic == Traffic::Http { Ok(stream) } else { tunnel(stream, proxy, target).await }
        };
        open.await.map_err(|error| Failure::Unreachable(format!("the host's proxy {}: {error}", proxy.target)))
    }
}

/// Tries the addresses in order, each with a head start on the next, and returns the first connection that opens.
async fn first_to_answer(addresses: Vec<IpAddr>, port: u16) -> io::Result<TcpStream> {
    let mut waiting = addresses.into_iter();
    let mut attempts = FuturesUnordered::new();
    let mut first_error = None;
    loop {
        if let Some(address) = waiting.next() {
            attempts.push(TcpStream::connect(SocketAddr::new(address, port)));
        }
        match timeout(HEAD_START, attempts.next()).await {
            Ok(Some(Ok(stream))) => {
                stream.set_nodelay(true)?;
                socket2::SockRef::from(&stream)
                    .set_tcp_keepalive(&socket2::TcpKeepalive::new().with_time(KEEPALIVE))?;
                return Ok(stream);
            }
            Ok(Some(Err(error))) => first_error = first_error.or(Some(error)),
            Ok(None) => return Err(first_error.unwrap_or_else(|| io::Error::other("the name has no address"))),
            Err(_) => {}
        }
    }
}

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Asks an HTTP proxy, with CONNECT, to carry `stream` on to `target`.
async fn tunnel(stream: Stream, proxy: &Upstream, target: &Target) -> Result<Stream, Cause> {
    let mut request = Request::connect(target.to_string()).header(HOST, target.to_string()).body(String::new())?;
    if let Some(value) = proxy.authorization() {
        request.headers_mut().insert(PROXY_AUTHORIZATION, value);
    }
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection.with_upgrades());
    let response = sender.send_request(request).await?;
    if !response.status().is_success() {
        return Err(format!("it answered {}", response.status()).into());
    }
    Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await?)))
}

async fn socks(proxy: &Upstream, target: &Target) -> Result<Stream, Cause> {
    let uri = |target: &Target| format!("http://{target}").parse::<Uri>();
    let mut tcp = HttpConnector::new();
    tcp.set_nodelay(true);
    tcp.set_keepalive(Some(KEEPALIVE));
    let mut socks = SocksV5::new(uri(&proxy.target)?, tcp);
    if let Some((user, password)) = &proxy.login {
        socks = socks.with_auth(user.clone(), password.expose().to_owned());
    }
    Ok(Box::new(socks.call(uri(target)?).await?.into_inner()))
}
