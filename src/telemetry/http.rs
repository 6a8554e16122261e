//! The client for webhooks and collectors, whose addresses and headers may be secrets.

use std::time::Duration;

use reqwest::header::HeaderMap;
use tokio::sync::OnceCell;
use url::Url;

use crate::error::{Context, Error, Result};
use crate::host::Host;
use crate::sandbox::egress::Roots;

/// Posts to one webhook or collector. Its errors never show the URL or a header.
pub(super) struct Endpoint {
    url: Url,
    timeout: Duration,
    roots: Roots,
    /// Making it reads the certificates, which is left until there is something to send.
    client: OnceCell<reqwest::Client>,
}

impl Endpoint {
    /// Checks that `url` is an HTTP or HTTPS URL. `what` names the endpoint in the error.
    pub fn new(what: &str, url: &str, timeout: Duration, host: &Host) -> Result<Self> {
        let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| {
            Error::config(format!("the address of {what} is not a URL")).hint("Start it with https:// or http://.")
        })?;
        Ok(Self { url, timeout, roots: Roots::of(host), client: OnceCell::new() })
    }

    /// Returns the whole URL, which may hold a secret.
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// Returns the scheme, host and port, which are the part of the URL that is safe to show.
    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// Sends one POST and follows no redirect. The answer's body is not read.
    pub async fn post(&self, headers: HeaderMap, body: impl Into<reqwest::Body>) -> Result<reqwest::Response> {
        let client = self.client.get_or_try_init(|| self.connect()).await?;
        let sent = client.post(self.url.clone()).headers(headers).body(body).send().await;
        sent.map_err(reqwest::Error::without_url).context(|| "it did not answer")
    }

    async fn connect(&self) -> Result<reqwest::Client> {
        let tls = self.roots.config().await.context(|| "cannot read the certificates")?;
        // A redirect would take the headers and the body to a host that nobody has approved.
        let builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls)
            .redirect(reqwest::redirect::Policy::none())
            .user_agent(concat!("wgm/", env!("CARGO_PKG_VERSION")))
            .timeout(self.timeout);
        let is_local = match self.url.host() {
            Some(url::Host::Ipv4(address)) => address.is_loopback(),
            Some(url::Host::Ipv6(address)) => address.is_loopback(),
            other => other == Some(url::Host::Domain("localhost")),
        };
        let builder = if is_local { builder.no_proxy() } else { builder };
        builder.build().context(|| "cannot set up a connection")
    }
}
