//! Swaps a placeholder for the real key, on the way to that key's own provider.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::stream;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use percent_encoding::percent_decode_str;

use super::Credential;
use super::dial::Duplex;
use super::http::{self, Client, Reply, reply};
use super::policy::Target;
use crate::sandbox::Redactor;

/// The real key goes only into these headers, since a provider may store or repeat any other part of a request.
const KEY_HEADERS: [&str; 4] = ["authorization", "x-api-key", "x-goog-api-key", "api-key"];

/// These could steer a request past the base URL, or fetch an echoed key in pieces too small to recognise.
const DROPPED_HEADERS: [&str; 5] = ["forwarded", "x-forwarded-host", "x-original-url", "x-rewrite-url", "range"];

/// Passes the container's API requests on to their providers with the real keys, and redacts the keys from the replies.
pub(super) struct Gateway {
    credentials: Vec<Credential>,
    client: Client,
    redactor: Redactor,
    closed: AtomicBool,
}

impl Gateway {
    /// Creates an open gateway for these keys, which sends its requests through `client`.
    pub fn new(credentials: Vec<Credential>, client: Client) -> Self {
        let redactor = Redactor::default();
        for credential in &credentials {
            redactor.add(credential.key());
        }
        Self { credentials, client, redactor, closed: AtomicBool::new(false) }
    }

    /// Refuses every further request, even on a connection that is already open.
    pub fn close(&self) {
        self.closed.store(true, Ordering::Relaxed);
    }

    /// Answers the requests on one connection. A client that hangs up cancels its request, so the provider stops
    /// generating.
    pub async fn serve(&self, stream: impl Duplex) -> hyper::Result<()> {
        let service = service_fn(|request| async { Ok::<_, Infallible>(self.answer(request).await) });
        http::server().serve_connection(TokioIo::new(stream), service).await
    }

    /// Passes one request on to the provider that its path names. The URL's host and the `Host` header decide nothing.
    pub async fn answer(&self, mut request: Request<Incoming>) -> Reply {
        if matches!(*request.method(), Method::CONNECT | Method::TRACE) {
            return reply(StatusCode::METHOD_NOT_ALLOWED, "the gateway takes only API requests");
        }
        // Codex falls back to HTTP at once on this status. Other offers, such as h2c, can be ignored.
        if request.headers().get(header::UPGRADE).is_some_and(|to| to.as_bytes().eq_ignore_ascii_case(b"websocket")) {
            return reply(StatusCode::UPGRADE_REQUIRED, "the gateway carries no WebSockets; use HTTP");
        }
        let asked = request.uri().clone();
        let path = asked.path().trim_start_matches('/');
        let (route, path) = path.split_at(path.find('/').unwrap_or(path.len()));
        let keys: Vec<_> = self.credentials.iter().filter(|credential| credential.route() == route).collect();
        let provider = match keys.first() {
            Some(provider) if !self.closed.load(Ordering::Relaxed) => provider,
            _ => return reply(StatusCode::NOT_FOUND, "no provider has this base URL"),
        };
        let headers = request.headers_mut();
        let query = move_key_from_query(asked.query(), &keys, headers);
        let Some((target, uri)) = provider_uri(provider, path, &query) else {
            return reply(StatusCode::BAD_REQUEST, "the path must stay under the base URL");
        };
        insert_keys(&keys, headers);
        for name in DROPPED_HEADERS {
            headers.remove(name);
        }
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        *request.uri_mut() = uri.clone();
        match self.client.send(&target, request).await {
            Ok(response) if is_compressed(response.headers()) => {
                http::unreachable(&target, "its reply is compressed, so it cannot be checked for the key")
            }
            Ok(mut response) => {
                keep_redirect_inside(response.headers_mut(), &uri, provider);
                self.scrub(response)
            }
            Err(failure) => http::unreachable(&target, self.redactor.redact(&failure.to_string())),
        }
    }

    /// Builds the reply anew with the keys redacted, which also leaves the provider's reason phrase and trailers
    /// behind.
    fn scrub(&self, response: Response<Incoming>) -> Reply {
        let (head, body) = response.into_parts();
        let chunks = stream::try_unfold(Some((body, self.redactor.stream())), |state| async {
            let Some((mut body, mut redact)) = state else { return Ok(None) };
            Ok(Some(match body.frame().await.transpose()? {
                Some(frame) => (redact.push(&frame.into_data().unwrap_or_default()), Some((body, redact))),
                None => (redact.finish(), None),
            }))
        });
        let frames = futures_util::TryStreamExt::map_ok(chunks, |chunk: Vec<u8>| Frame::data(chunk.into()));
        let mut reply = Response::new(StreamBody::new(frames).boxed_unsync());
        *reply.status_mut() = head.status;
        for (name, value) in &head.headers {
            let line = format!("{name}: {}", String::from_utf8_lossy(value.as_bytes()));
            if name != header::CONTENT_LENGTH && self.redactor.redact(&line) == line {
                reply.headers_mut().append(name, value.clone());
            }
        }
        reply
    }
}

/// Puts `path` and `query` under the provider's base URL. Returns `None` if that gives no URL, or could lead out of it.
fn provider_uri(provider: &Credential, path: &str, query: &str) -> Option<(Target, Uri)> {
    if climbs(path) {
        return None;
    }
    let uri: Uri = format!("{}{path}{query}", provider.base()).parse().ok()?;
    Some((Target::of(&uri)?, uri))
}

/// Returns whether some server could read a segment of the path as `..`.
fn climbs(path: &str) -> bool {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    decode(&decode(path)).split(['/', '\\', ';', '?', '#', '\0']).any(|segment| segment.trim() == "..")
}

/// Google's APIs also take `?key=`. The key goes in their header instead, since URLs are logged.
fn move_key_from_query(query: Option<&str>, keys: &[&Credential], headers: &mut HeaderMap) -> String {
    let mut kept = Vec::new();
    for pair in query.into_iter().flat_map(|query| query.split('&')) {
        let placeholder = pair.strip_prefix("key=").filter(|value| keys.iter().any(|key| key.placeholder() == *value));
        match placeholder.and_then(|value| HeaderValue::from_str(value).ok()) {
            Some(value) => {
                headers.insert("x-goog-api-key", value);
            }
            None => kept.push(pair),
        }
    }
    if kept.is_empty() { String::new() } else { format!("?{}", kept.join("&")) }
}

/// Replaces a placeholder with its real key in each of the [`KEY_HEADERS`].
fn insert_keys(keys: &[&Credential], headers: &mut HeaderMap) {
    for name in KEY_HEADERS {
        let Some(sent) = headers.get(name).and_then(|value| value.to_str().ok()) else { continue };
        let real = keys.iter().find_map(|key| {
            let scheme = sent.strip_suffix(&key.placeholder())?;
            let known = ["", "bearer ", "token "].iter().any(|known| scheme.eq_ignore_ascii_case(known));
            if !known {
                return None;
            }
            HeaderValue::try_from(format!("{scheme}{}", key.key().expose())).ok()
        });
        if let Some(mut real) = real {
            real.set_sensitive(true);
            headers.insert(name, real);
        }
    }
}

fn is_compressed(headers: &HeaderMap) -> bool {
    headers.get_all(header::CONTENT_ENCODING).iter().any(|value| !value.as_bytes().eq_ignore_ascii_case(b"identity"))
}

/// A redirect under the base URL comes back through the gateway. The client follows any other with no key.
fn keep_redirect_inside(headers: &mut HeaderMap, from: &Uri, provider: &Credential) {
    let rewritten = || {
        let to = url::Url::parse(&from.to_string()).ok()?.join(headers.get(header::LOCATION)?.to_str().ok()?).ok()?;
        let rest = to.as_str().strip_prefix(provider.base()).filter(|rest| rest.starts_with('/'));
        HeaderValue::try_from(rest.map_or(to.to_string(), |rest| format!("{}{rest}", provider.url()))).ok()
    };
    if headers.contains_key(header::LOCATION)
        && let Some(location) = rewritten()
    {
        headers.insert(header::LOCATION, location);
    }
}
