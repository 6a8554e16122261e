//! One request to the service, on a connection of its own.

use std::collections::BTreeMap;

use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::Method;
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, HOST, HeaderValue};
use hyper_util::rt::TokioIo;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde::Deserialize;

use super::expect::Seen;
use super::live::MAX_OUTPUT_BYTES;
use super::vars::Vars;
use super::{Miss, MissKind};
use crate::sandbox::{Channel, Session};

/// What may not stand in a request line. The rest is sent as it was written.
const UNSAFE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`').add(b'{').add(b'}');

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

pub type Built = hyper::Request<Full<Bytes>>;

impl Request {
    pub fn get(path: &str) -> Self {
        Self { path: path.to_owned(), ..Self::default() }
    }

    pub fn method(&self) -> String {
        self.method.as_deref().unwrap_or("GET").to_uppercase()
    }

    pub fn check(&self) -> Result<(), String> {
        if self.json.is_some() && self.body.is_some() {
            return Err("a request has `json` or `body`, not both".to_owned());
        } else if self.path.starts_with("http://") || self.path.starts_with("https://") {
            return Err("the `path` of a request has no host; write it like /items".to_owned());
        }
        self.build("", 80, &Vars::default()).map(drop).map_err(|miss| format!("bad request: {}", miss.observed))
    }

    pub fn build(&self, prefix: &str, port: u16, vars: &Vars) -> Result<Built, Miss> {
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
        let defaults = [
            (HOST, HeaderValue::try_from(format!("localhost:{port}")).ok()),
            (CONTENT_TYPE, self.json.as_ref().map(|_| HeaderValue::from_static("application/json"))),
            (CONTENT_LENGTH, needs_length.then(|| length.into())),
        ];
        for (name, value) in defaults {
            value.map(|value| request.headers_mut().entry(name).or_insert(value));
        }
        Ok(request)
    }
}

/// The answer to a GET, or `None` while nothing answers.
pub async fn status(session: &Session, port: u16, path: &str) -> crate::error::Result<Option<u16>> {
    let (Ok(channel), Ok(request)) =
        (session.connect(port).await?, Request::get(path).build("", port, &Vars::default()))
    else {
        return Ok(None);
    };
    Ok(if let Ok(Seen::Response { status, .. }) = send(channel, request).await { Some(status) } else { None })
}

pub async fn send(channel: Channel, request: Built) -> Result<Seen, Miss> {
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
        Ok(Seen::Response { status: head.status.as_u16(), headers: head.headers, body })
    };
    // The connection's own failure reaches the exchange.
    let driven = async { (connection.await, std::future::pending().await).1 };
    tokio::select! {
        seen = exchange => seen,
        never = driven => never,
    }
}
