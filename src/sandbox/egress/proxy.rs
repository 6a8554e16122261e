//! The HTTP proxy that the container's tools are pointed at.

use std::convert::Infallible;
use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::ext::ReasonPhrase;
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper::{Method, Request, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use tokio::sync::mpsc;

use super::dial::{Dialer, Duplex, Failure, Stream, Traffic};
use super::gateway::Gateway;
use super::http::{self, Client, Reply, reply};
use super::policy::{Policy, Target};
use super::refusal::Refusals;
use super::{Egress, GATEWAY_PORT};

const TUNNEL_BUFFER: usize = 64 * 1024;

/// The other end of an accepted CONNECT.
enum Peer {
    Remote(Stream),
    Gateway,
}

/// Serves CONNECT tunnels and plain HTTP requests from a container, to the hosts that its policy allows.
pub(super) struct Proxy {
    policy: Arc<Policy>,
    dialer: Arc<Dialer>,
    refusals: Arc<Refusals>,
    client: Client,
}

impl Proxy {
    /// Creates a proxy that enforces `policy`, with the run's dialer and its record of refusals.
    pub fn new(egress: &Egress, policy: Policy) -> Self {
        let policy = Arc::new(policy);
        let client = Client::new(egress.dialer.clone(), policy.clone());
        Self { policy, dialer: egress.dialer.clone(), refusals: egress.refusals.clone(), client }
    }

    /// Answers the requests on one connection, and carries its tunnel if it opens one.
    pub async fn serve(&self, stream: impl Duplex, gateway: &Gateway) -> hyper::Result<()> {
        // The tunnel runs here and not in a task of its own, so that it ends when this future is dropped.
        let (accept, mut accepted) = mpsc::unbounded_channel();
        let service = service_fn(|request| async { Ok::<_, Infallible>(self.answer(request, gateway, &accept).await) });
        http::server().half_close(true).serve_connection(TokioIo::new(stream), service).with_upgrades().await?;
        let Ok((upgrade, peer)) = accepted.try_recv() else { return Ok(()) };
        let stream = TokioIo::new(upgrade.await?);
        match peer {
            Peer::Remote(remote) => splice(stream, remote).await,
            Peer::Gateway => gateway.serve(stream).await?,
        }
        Ok(())
    }

    /// Carries a connection to the same port on the host's loopback.
    pub async fn forward(&self, stream: impl Duplex, port: u16) {
        let target = Target { host: url::Host::Domain("localhost".to_owned()), port };
        match self.dialer.dial(&target, Traffic::Tunnel, &self.policy).await {
            Ok(remote) => splice(stream, remote).await,
            Err(error) => tracing::debug!("cannot forward to {target}: {error}"),
        }
    }

    async fn answer(
        &self,
        mut request: Request<Incoming>,
        gateway: &Gateway,
        accept: &mpsc::UnboundedSender<(OnUpgrade, Peer)>,
    ) -> Reply {
        let Some(target) = Target::of(request.uri()) else {
            return reply(StatusCode::BAD_REQUEST, "this is a proxy: send CONNECT HOST:PORT or a full http URL");
        };
        // Some clients ignore NO_PROXY.
        let for_gateway = target.rule().local_port() == Some(GATEWAY_PORT);
        if request.method() != Method::CONNECT {
            if for_gateway {
                return gateway.answer(request).await;
            }
            return self.pass_on(request, &target).await;
        }
        let result = if for_gateway {
            Ok(Peer::Gateway)
        } else {
            self.dialer.dial(&target, Traffic::Tunnel, &self.policy).await.map(Peer::Remote)
        };
        match result {
            Ok(peer) => {
                // The receiver outlives the connection.
                let _ = accept.send((hyper::upgrade::on(&mut request), peer));
                Reply::default()
            }
            Err(failure) => self.explain(&target, failure),
        }
    }

    async fn pass_on(&self, mut request: Request<Incoming>, target: &Target) -> Reply {
        // An upstream proxy is shown the spelling that was checked, and cannot read it another way.
        let uri = Uri::builder()
            .scheme(request.uri().scheme_str().unwrap_or("http"))
            .authority(target.to_string())
            .path_and_query(request.uri().path_and_query().map_or("/", |path| path.as_str()));
        match uri.build() {
            Ok(uri) => *request.uri_mut() = uri,
            Err(error) => return reply(StatusCode::BAD_REQUEST, error),
        }
        match self.client.send(target, request).await {
            Ok(response) => response.map(BodyExt::boxed_unsync),
            Err(failure) => self.explain(target, failure),
        }
    }

    /// Turns a failure into the reply for the container, and reports a refusal to the user.
    fn explain(&self, target: &Target, failure: Failure) -> Reply {
        let Failure::Refused(refusal) = failure else { return http::unreachable(target, failure) };
        self.refusals.report(&refusal);
        let mut reply = reply(StatusCode::FORBIDDEN, &refusal);
        // Most clients show only the status line of a failed CONNECT.
        if let Ok(reason) = ReasonPhrase::try_from(format!("Forbidden by wgm without {}", refusal.flag())) {
            reply.extensions_mut().insert(reason);
        }
        reply
    }
}

async fn splice(mut near: impl Duplex, mut far: Stream) {
    if let Err(error) =
        tokio::io::copy_bidirectional_with_sizes(&mut near, &mut far, TUNNEL_BUFFER, TUNNEL_BUFFER).await
    {
        tracing::debug!("a tunnel broke: {error}");
    }
}
