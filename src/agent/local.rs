//! Models that Ollama or LM Studio serves.

use std::time::Duration;

use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use url::Url;

use super::adapters::Adapter;
use super::report::one_line;
use super::stream::LenientJson;
use crate::error::{Error, Result};
use crate::host::Host;
use crate::sandbox::egress::HostRule;

const LISTING_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_LISTING: u64 = 4 * 1024 * 1024;
/// Tells the user how to name a local model.
pub(super) const PREFIX_HINT: &str = "For a local model, write ollama/MODEL or lmstudio/MODEL.";

const PREFIXES: [(&str, Server); 4] = [
    ("ollama", Server::Ollama),
    ("ollama_chat", Server::Ollama),
    ("lmstudio", Server::LmStudio),
    ("lm_studio", Server::LmStudio),
];

/// Names the program that serves a local model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Server {
    Ollama,
    LmStudio,
}

/// Returns whether a model's name, or a command, could have wgm forward a port of this machine.
pub fn may_be_local(text: &str) -> bool {
    PREFIXES.iter().any(|(prefix, _)| text.to_lowercase().contains(prefix))
}

/// Describes a model that Ollama or LM Studio serves, and where to reach it.
#[derive(Clone, Debug)]
pub(super) struct LocalModel {
    pub server: Server,
    /// Holds the model's name at the server, without the provider's prefix.
    pub model: String,
    /// Lets the sandbox connect to the server.
    pub rule: HostRule,
    url: Url,
}

impl LocalModel {
    /// Reads a name such as `ollama/qwen3`, and takes the server's address from the host's variables. It returns `None`
    /// for a model that is not local.
    pub fn parse(adapter: &Adapter, model: &str, host: &Host) -> Result<Option<Self>> {
        let (prefix, name) = model.split_once('/').unwrap_or(("", model));
        let server = PREFIXES.iter().find(|(known, _)| known.eq_ignore_ascii_case(prefix));
        let (server, vars, port): (_, &[&str], _) = match server {
            Some((_, Server::Ollama)) => (Server::Ollama, &["OLLAMA_API_BASE", "OLLAMA_HOST"], 11434),
            Some((_, Server::LmStudio)) => (Server::LmStudio, &["LM_STUDIO_API_BASE"], 1234),
            // `name:tag` is how Ollama spells its models. Bedrock's have a dot before a vendor's name as well.
            None if prefix.is_empty()
                && adapter.any_provider
                && (adapter.needs_prefix || name.contains(':') && !name.ends_with(":0")) =>
            {
                return Err(Error::config(format!("the model `{model}` names no provider"))
                    .hint("Write PROVIDER/MODEL, as in anthropic/claude-sonnet-4-5.")
                    .hint(PREFIX_HINT));
            }
            None => return Ok(None),
        };
        if !adapter.any_provider {
            return Err(Error::config(format!("{} cannot use the local model `{model}`", adapter.name))
                .hint("Use --agent aider or --agent opencode."));
        }
        let (var, address) =
            vars.iter().find_map(|var| Some((*var, host.var(var)?.trim()))).unwrap_or(("", "127.0.0.1"));
        let url = base_url(address, port).ok_or_else(|| {
            Error::config(format!("{var} is not an address")).hint(format!("Write it like http://localhost:{port}."))
        })?;
        Ok(Some(Self { server, model: name.to_owned(), rule: HostRule::for_url(url.as_str())?, url }))
    }

    /// Returns the server's base URL, with no trailing slash and no `/v1`.
    pub fn url(&self) -> &str {
        self.url.as_str().trim_end_matches('/').trim_end_matches("/v1")
    }

    /// Fails if the server does not answer, or if it lists its models and this one is missing.
    pub async fn check(&self) -> Result<()> {
        let (title, start) = match self.server {
            Server::Ollama => ("Ollama", "Start it with `ollama serve`."),
            Server::LmStudio => ("LM Studio", "Start it with `lms server start`."),
        };
        let listing = tokio::time::timeout(LISTING_TIMEOUT, self.list()).await.unwrap_or_else(|late| Err(late.into()));
        let origin = self.url.origin().ascii_serialization();
        let listing = listing.map_err(|cause| {
            Error::config(format!("{title} does not answer at {origin}")).caused_by(cause).hint(start)
        })?;
        // A server that answers but gives no list, as behind a proxy, is given the benefit of the doubt.
        let Some(models) = listing.get("data") else { return Ok(()) };
        let names: Vec<_> = models.items().iter().map(|model| model["id"].text()).collect();
        let is_wanted = |name: &str| name.eq_ignore_ascii_case(&self.model);
        if names.iter().any(|name| is_wanted(name) || is_wanted(name.trim_end_matches(":latest"))) {
            return Ok(());
        }
        let error = Error::config(format!("{title} has no model `{}`", self.model)).hint(match self.server {
            Server::Ollama => format!("Fetch it with `ollama pull {}`.", self.model),
            Server::LmStudio => format!("Fetch it with `lms get {}`.", self.model),
        });
        Err(if names.is_empty() { error } else { error.hint(format!("It has {}.", one_line(&names.join(", ")))) })
    }

    async fn list(&self) -> std::io::Result<Value> {
        let authority = &self.url[url::Position::BeforeHost..url::Position::AfterPort];
        let port = self.url.port_or_known_default().unwrap_or_default();
        let mut server = TcpStream::connect(format!("{}:{port}", self.url.host_str().unwrap_or_default())).await?;
        if self.url.scheme() != "http" {
            return Ok(Value::Null);
        }
        // An HTTP/1.0 reply is never chunked, and ends when the connection does.
        let path = self.url.path().trim_end_matches('/').trim_end_matches("/v1");
        server.write_all(format!("GET {path}/v1/models HTTP/1.0\r\nHost: {authority}\r\n\r\n").as_bytes()).await?;
        let mut reply = String::new();
        server.take(MAX_LISTING).read_to_string(&mut reply).await?;
        Ok(reply.split_once("\r\n\r\n").and_then(|(_, body)| serde_json::from_str(body).ok()).unwrap_or_default())
    }
}

/// Reads a URL, or `HOST[:PORT]` as `OLLAMA_HOST` has it.
fn base_url(address: &str, default_port: u16) -> Option<Url> {
    let has_scheme = address.contains("://");
    let mut url = Url::parse(&if has_scheme { address.to_owned() } else { format!("http://{address}") }).ok()?;
    if !has_scheme && url.port().is_none() && !address.ends_with(":80") {
        url.set_port(Some(default_port)).ok()?;
    }
    // A server's own setting is often the address that it listens on.
    if matches!(url.host_str()?, "0.0.0.0" | "[::]") {
        url.set_host(Some("127.0.0.1")).ok()?;
    }
    Some(url)
}
