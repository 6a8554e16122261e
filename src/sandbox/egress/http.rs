//! What the proxy and the gateway share: a pooled client, a server's settings and wgm's own replies.

use std::error::Error as _;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::server::conn::http1;
use hyper::{Method, Request, Response, StatusCode, Uri, Version};
use hyper_util::client::legacy;
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};

use super::dial::{Dialer, Failure, Stream, Traffic};
use super::policy::{Policy, Target};

/// Bounds a head, and how much of a body is in memory at once.
const BUFFER: usize = 128 * 1024;
/// An idle connection is closed after this time, which is shorter than servers usually allow.
const IDLE: Duration = Duration::from_secs(30);

/// Holds a response to the container, whether it comes from a remote server or from wgm itself.
pub(super) type Reply = Response<UnsyncBoxBody<Bytes, hyper::Error>>;

/// Returns the HTTP/1 server settings of the proxy and the gateway: a bounded buffer, and no timeout on a request's
/// head.
pub(super) fn server() -> http1::Builder {
    let mut builder = http1::Builder::new();
    builder.max_buf_size(BUFFER).header_read_timeout(None);
    builder
}

/// Builds a plain-text reply from wgm itself.
pub(super) fn reply(status: StatusCode, message: impl std::fmt::Display) -> Reply {
    let mut reply =
        Response::new(Full::from(format!("wgm: {message}\n")).map_err(|never| match never {}).boxed_unsync());
    *reply.status_mut() = status;
    reply.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    reply
}

/// Builds the 502 reply that says why `target` could not be reached.
pub(super) fn unreachable(target: &Target, why: impl std::fmt::Display) -> Reply {
    reply(StatusCode::BAD_GATEWAY, format!("cannot reach {target}: {why}"))
}

/// Sends requests over pooled connections, which the dialer opens under one policy.
#[derive(Clone)]
pub(super) struct Client {
    connector: Connector,
    pool: legacy::Client<Connector, Incoming>,
}

impl Client {
    /// Creates a client with a pool of its own, so that no connection is reused under a policy that did not allow it.
    pub fn new(dialer: Arc<Dialer>, policy: Arc<Policy>) -> Self {
        let connector = Connector { dialer, policy };
        let pool = legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE)
            .pool_max_idle_per_host(16)
            .http1_max_buf_size(BUFFER)
            .build(connector.clone());
        Self { connector, pool }
    }

    /// Passes a request on to its absolute URL. It follows no redirect.
    pub async fn send(&self, target: &Target, mut request: Request<Incoming>) -> Result<Response<Incoming>, Failure> {
        self.connector.policy.check_name(target)?;
        // Its reply is the request, with whatever was added to it here.
        if request.method() == Method::TRACE {
            return Err(Failure::Unreachable("TRACE is not passed on".to_owned()));
        }
        let proxy = self.connector.dialer.forwarding_proxy(target, traffic_of(request.uri()));
        *request.version_mut() = Version::HTTP_11;
        let headers = request.headers_mut();
        strip_hop_headers(headers);
        // The pool sets it from the URL, so a server with many sites cannot be asked for another one.
        headers.remove(header::HOST);
        if let Some(proxy) = proxy
            && let Some(value) = proxy.authorization()
        {
            headers.insert(header::PROXY_AUTHORIZATION, value);
        }
        let mut response = self.pool.request(request).await.map_err(|error| {
            let failure = error.source().and_then(|cause| cause.downcast_ref::<Failure>()).cloned();
            failure.unwrap_or_else(|| {
                Failure::Unreachable(crate::error::Error::failed("no reply").caused_by(error).to_string())
            })
        })?;
        if let Some(proxy) = proxy
            && response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED
        {
            return Err(Failure::Unreachable(format!(
                "the host's proxy {}: it answered {}",
                proxy.target,
                response.status()
            )));
        }
        *response.version_mut() = Version::HTTP_11;
        strip_hop_headers(response.headers_mut());
        Ok(response)
    }
}

fn traffic_of(uri: &Uri) -> Traffic {
    if uri.scheme_str() == Some("https") { Traffic::Https } else { Traffic::Http }
}

/// Removes what describes one connection and not the message (RFC 9110, section 7.6.1).
fn strip_hop_headers(headers: &mut HeaderMap) {
    const ALWAYS: &str = "connection,expect,keep-alive,proxy-authenticate,proxy-authorization,proxy-connection,te,transfer-encoding,upgrade";
    if headers.contains_key(header::TRANSFER_ENCODING) {
        headers.remove(header::CONTENT_LENGTH);
    }
    let listed: Vec<_> = headers.get_all(header::CONNECTION).iter().cloned().collect();
    for name in listed.iter().filter_map(|value| value.to_str().ok()).chain([ALWAYS]).flat_map(|list| list.split(',')) {
        headers.remove(name.trim());
    }
}

/// Lets hyper's pool open its connections through the dialer.
#[derive(Clone)]
struct Connector {
    dialer: Arc<Dialer>,
    policy: Arc<Policy>,
}

impl tower_service::Service<Uri> for Connector {
    type Response = PooledConnection;
    type Error = Failure;
    type Future = BoxFuture<'static, Result<PooledConnection, Failure>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Failure>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let Self { dialer, policy } = self.clone();
        Box::pin(async move {
            let target = Target::of(&uri).ok_or_else(|| Failure::Unreachable("the URL names no host".to_owned()))?;
            let stream = dialer.dial(&target, traffic_of(&uri), &policy).await?;
            Ok(PooledConnection {
                io: TokioIo::new(stream),
                is_proxied: dialer.forwarding_proxy(&target, traffic_of(&uri)).is_some(),
            })
        })
    }
}

/// Wraps a stream in the traits that hyper's pool needs.
struct PooledConnection {
    io: TokioIo<Stream>,
    is_proxied: bool,
}

impl Connection for PooledConnection {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.is_proxied)
    }
}

impl hyper::rt::Read for PooledConnection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: hyper::rt::ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_read(cx, buf)
    }
}

impl hyper::rt::Write for PooledConnection {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}
