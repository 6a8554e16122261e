//! A model server on loopback, whose replies the test decides.
//!
//! It is also the proxy that a machine with an agent is given, and as such refuses everything.

mod wire;

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use wire::Api;

/// The one model that the server lists, as Ollama would.
pub const LOCAL_MODEL: &str = "tiny:1b";

/// Each reply that is no error counts 1,000 fresh input tokens, 200 read from the cache and 50 of output.
/// Anthropic's API adds 100 written to the cache.
#[derive(Clone, Debug)]
pub enum Reply {
    Say(String),
    /// A call of the agent's shell tool.
    Run(String),
    Unauthorized,
    /// A subscription's limit, which lifts in so many seconds.
    Limit(i64),
}

/// One call of the model.
#[derive(Clone, Debug)]
pub struct Request {
    /// Whichever header carried it, without `Bearer`.
    pub key: String,
    pub model: String,
    /// Every string of the conversation, tools' results included.
    pub text: String,
    /// How many tool calls the conversation has had the results of.
    pub tool_results: usize,
}

type Script = dyn Fn(&Request) -> Reply + Send + Sync;

/// Stops serving when dropped.
pub struct Model {
    /// With no path.
    pub url: String,
    seen: Arc<Mutex<Vec<Request>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Request {
    /// The file and the text that a capability probe asks for.
    pub fn probe(&self) -> Option<(&str, &str)> {
        let word = |start: &str| self.text.get(self.text.find(start)?..)?.get(..start.len() + 16);
        word(".wgm/probe-").zip(word("wgm-probe-"))
    }

    /// Answers the probe, or runs `script` with bash, and then says that it is done: two calls for each turn.
    pub fn work(&self, script: &str) -> Reply {
        match self.probe() {
            _ if self.tool_results > 0 => Reply::Say("All done.".to_owned()),
            Some((file, text)) => Reply::Run(format!("echo {text} > {file}")),
            None => Reply::Run(shlex::try_join(["bash", "-c", script]).unwrap()),
        }
    }
}

impl Model {
    pub fn new(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (script, seen): (Arc<Script>, Arc<Mutex<Vec<Request>>>) = (Arc::new(script), Arc::default());
        let log = seen.clone();
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (script, log) = (script.clone(), log.clone());
                let service = service_fn(move |request| serve(request, script.clone(), log.clone()));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        });
        Self { url, seen, _runtime: runtime }
    }

    /// See [`Request::work`].
    pub fn working(script: &str) -> Self {
        let script = script.to_owned();
        Self::new(move |request| request.work(&script))
    }

    pub fn requests(&self) -> Vec<Request> {
        self.seen.lock().unwrap().clone()
    }
}

async fn serve(
    request: hyper::Request<Incoming>,
    script: Arc<Script>,
    seen: Arc<Mutex<Vec<Request>>>,
) -> Result<hyper::Response<Full<Bytes>>, Infallible> {
    let (head, body) = request.into_parts();
    let path = head.uri.path();
    if head.uri.authority().is_some() {
        return Ok(wire::json(403, &json!({"error": "this proxy refuses everything"})));
    }
    let body = body.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
    let Some(api) = Api::at(path) else {
        let status = if path.ends_with("/v1/models") { 200 } else { 404 };
        return Ok(wire::json(status, &json!({"data": [{"id": LOCAL_MODEL}]})));
    };
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    let key = ["x-api-key", "x-goog-api-key", "authorization"].iter().find_map(|name| head.headers.get(*name));
    let conversation = ["messages", "input", "contents"].iter().find_map(|name| body.get(name)).unwrap_or(&body);
    let mut request = Request {
        key: key.map_or("", |key| key.to_str().unwrap()).trim_start_matches("Bearer ").to_owned(),
        model: body["model"].as_str().unwrap_or(path).to_owned(),
        text: String::new(),
        tool_results: 0,
    };
    read(conversation, &mut request);
    let reply = script(&request);
    seen.lock().unwrap().push(request);
    Ok(api.answer(&body, &reply))
}

fn read(value: &Value, request: &mut Request) {
    match value {
        Value::String(text) => request.text.extend([text, "\n"]),
        Value::Array(items) => items.iter().for_each(|item| read(item, request)),
        Value::Object(fields) => {
            let kind = value["type"].as_str().unwrap_or_default();
            let is_result = kind == "tool_result" || kind.ends_with("_call_output") || value["role"] == "tool";
            request.tool_results += usize::from(is_result || fields.contains_key("functionResponse"));
            fields.values().for_each(|field| read(field, request));
        }
        _ => {}
    }
}
