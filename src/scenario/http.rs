//! One request to the service, on a connection of its own.

use std::collections::BTreeMap;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::Method;
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, HOST, HeaderValue};
use hyper_util::rt::TokioIo;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::Deserialize;

use super::expect::Observation;
use super::running_target::MAX_OUTPUT_BYTES;
use super::vars::Vars;
use super::{Miss, MissKind};
use crate::sandbox::{Channel, Session};

/// What may not stand in a request line. The rest is sent as it was written.
const UNSAFE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`').add(b'{').add(b'}');

/// An HTTP request as a scenario writes it, with its placeholders still unfilled.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    method: Option<String>,
    pub path: String,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    json: Option<serde_json::Value>,
    body: Option<String>,
}

/// A request that is ready to be sent.
pub type BuiltRequest = hyper::Request<Full<Bytes>>;

impl Request {
    /// Makes a GET request with no headers and no body.
    pub fn get(path: &str) -> Self {
        Self { path: path.to_owned(), ..Self::default() }
    }

    /// Returns the method in capitals. The default is GET.
    pub fn method(&self) -> String {
        self.method.as_deref().unwrap_or("GET").to_uppercase()
    }

    /// Checks that the request can be built, before its placeholders have values.
    pub fn check(&self) -> Result<(), String> {
        if self.json.is_some() && self.body.is_some() {
            return Err("a request has `json` or `body`, not both".to_owned());
        } else if self.path.starts_with("http://") || self.path.starts_with("https://") {
            return Err("the `path` of a request has no host; write it like /items".to_owned());
        }
        match self.build("", 80, &Vars::default()) {
            Ok(_) => Ok(()),
            Err(miss) => Err(format!("bad request: {}", miss.observed)),
        }
    }

    /// Fills in the placeholders, puts `prefix` before the path, and adds the usual headers that the scenario leaves
    /// out.
    pub fn build(&self, prefix: &str, port: u16, vars: &Vars) -> Result<BuiltRequest, Miss> {
        let path = vars.fill(&self.path)?;
        let path = format!("{prefix}/{}", path.strip_prefix('/').unwrap_or(&path));
        let mut request =
            hyper::Request::builder().method(&*self.method()).uri(utf8_percent_encode(&path, UNSAFE).to_string());
        for (name, value) in &self.headers {
            request = request.header(name, vars.fill(value)?);
        }
        let body = match &self.json {
            Some(json) => vars.fill_json(json)?.to_string(),
            None => vars.fill(self.body.as_deref().unwrap_or_default())?,
        };
        let invalid = |error: hyper::http::Error| Miss::new(MissKind::Body, "a valid request", error.to_string());
        let length = body.len();
        let mut request = request.body(Full::from(body)).map_err(invalid)?;
        // Some servers refuse a POST that has no length, even an empty one.
        let needs_length = [Method::POST, Method::PUT, Method::PATCH].contains(request.method());
        let headers = request.headers_mut();
        if let Ok(host) = HeaderValue::try_from(format!("localhost:{port}")) {
            headers.entry(HOST).or_insert(host);
        }
        if self.json.is_some() {
            headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        }
        if needs_length {
            headers.entry(CONTENT_LENGTH).or_insert(length.into());
        }
        Ok(request)
    }
}

/// Returns the status of a GET for `path`, or `None` while nothing answers.
pub async fn status(session: &Session, port: u16, path: &str) -> crate::error::Result<Option<u16>> {
    let Ok(channel) = session.connect(port).await? else { return Ok(None) };
    let Ok(request) = Request::get(path).build("", port, &Vars::default()) else { return Ok(None) };
    Ok(if let Ok(Observation::Response { status, .. }) = send(channel, request).await { Some(status) } else { None })
}

/// Sends a request and reads the whole response. A broken connection or an oversized body is a miss.
pub async fn send(channel: Channel, request: BuiltRequest) -> Result<Observation, Miss> {
    let broken = |cause: &dyn std::fmt::Display| Miss::new(MissKind::Connection, "an HTTP response", cause.to_string());
    let handshake =
        hyper::client::conn::http1::Builder::new().title_case_headers(true).handshake(TokioIo::new(channel));
    let (mut sender, connection) = handshake.await.map_err(|cause| broken(&cause))?;
    let exchange = async move {
        let (head, body) = sender.send_request(request).await.map_err(|cause| broken(&cause))?.into_parts();
        let body = Limited::new(body, MAX_OUTPUT_BYTES).collect().await.map_err(|cause| {
            if cause.is::<LengthLimitError>() { Miss::endless(MissKind::Body) } else { broken(&cause) }
        })?;
        let body = String::from_utf8_lossy(&body.to_bytes()).into_owned();
        Ok(Observation::Response { status: head.status.as_u16(), headers: head.headers, body })
    };
    // The connection's own failure reaches the exchange.
    let driven = async {
        let _ = connection.await;
        std::future::pending().await
    };
    tokio::select! {
        seen = exchange => seen,
        never = driven => never,
    }
}
