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

use super::dial::{Carrying, Dialer, Failure, Stream};
use super::policy::{Policy, Target};

/// Bounds a head, and how much of a body is in memory at once.
const BUFFER: usize = 128 * 1024;
/// Shorter than the time after which servers usually drop an idle connection.
const IDLE: Duration = Duration::from_secs(30);

pub(super) type Reply = Response<UnsyncBoxBody<Bytes, hyper::Error>>;

pub(super) fn server() -> http1::Builder {
    let mut builder = http1::Builder::new();
    builder.max_buf_size(BUFFER).header_read_timeout(None);
    builder
}

/// A reply from wgm itself.
pub(super) fn reply(status: StatusCode, message: impl std::fmt::Display) -> Reply {
    let mut reply =
        Response::new(Full::from(format!("wgm: {message}\n")).map_err(|never| match never {}).boxed_unsync());
    *reply.status_mut() = status;
    reply.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    reply
}

pub(super) fn unreachable(target: &Target, why: impl std::fmt::Display) -> Reply {
    reply(StatusCode::BAD_GATEWAY, format!("cannot reach {target}: {why}"))
}

#[derive(Clone)]
pub(super) struct Client {
    connector: Connector,
    pool: legacy::Client<Connector, Incoming>,
}

impl Client {
    /// Each policy has a pool of its own, so no connection is reused under rules that did not allow it.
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
        let relay = self.connector.dialer.relay(target, carrying(request.uri()));
        *request.version_mut() = Version::HTTP_11;
        let headers = request.headers_mut();
        strip_hop_headers(headers);
        // The pool sets it from the URL, so a server with many sites cannot be asked for another one.
        headers.remove(header::HOST);
        headers.extend(relay.and_then(|proxy| proxy.authorization()).map(|value| (header::PROXY_AUTHORIZATION, value)));
        let mut response = self.pool.request(request).await.map_err(|error| {
            let failure = error.source().and_then(|cause| cause.downcast_ref::<Failure>()).cloned();
            failure.unwrap_or_else(|| {
                Failure::Unreachable(crate::error::Error::failed("no reply").caused_by(error).to_string())
            })
        })?;
        if let Some(proxy) = relay.filter(|_| response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED) {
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

fn carrying(uri: &Uri) -> Carrying {
    if uri.scheme_str() == Some("https") { Carrying::Https } else { Carrying::Http }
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

#[derive(Clone)]
struct Connector {
    dialer: Arc<Dialer>,
    policy: Arc<Policy>,
}

impl tower_service::Service<Uri> for Connector {
    type Response = Link;
    type Error = Failure;
    type Future = BoxFuture<'static, Result<Link, Failure>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Failure>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        let Self { dialer, policy } = self.clone();
        Box::pin(async move {
            let target = Target::of(&uri).ok_or_else(|| Failure::Unreachable("the URL names no host".to_owned()))?;
            let stream = dialer.dial(&target, carrying(&uri), &policy).await?;
            Ok(Link { io: TokioIo::new(stream), relayed: dialer.relay(&target, carrying(&uri)).is_some() })
        })
    }
}

/// A connection in the form that the pool takes.
struct Link {
    io: TokioIo<Stream>,
    relayed: bool,
}

impl Connection for Link {
    fn connected(&self) -> Connected {
        Connected::new().proxy(self.relayed)
    }
}

impl hyper::rt::Read for Link {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: hyper::rt::ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_read(cx, buf)
    }
}

impl hyper::rt::Write for Link {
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
