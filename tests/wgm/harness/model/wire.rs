//! The model APIs, as far as the agent CLIs need them. The errors imitate the vendors'.

use bytes::Bytes;
use http_body_util::Full;
use serde_json::{Value, json};

use super::Reply;

type Response = hyper::Response<Full<Bytes>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Api {
    Anthropic,
    Responses,
    Chat,
    Ollama,
    Gemini { streams: bool },
}

/// A message, or a tool's name and arguments.
enum Content<'a> {
    Text(&'a str),
    Call(&'static str, Value),
}

impl Api {
    pub fn at(path: &str) -> Option<Self> {
        let ends = [
            ("/messages", Self::Anthropic),
            ("/responses", Self::Responses),
            ("/chat/completions", Self::Chat),
            ("/api/chat", Self::Ollama),
            (":generateContent", Self::Gemini { streams: false }),
            (":streamGenerateContent", Self::Gemini { streams: true }),
        ];
        ends.into_iter().find(|(end, _)| path.ends_with(end)).map(|(_, api)| api)
    }

    pub fn answer(self, body: &Value, reply: &Reply) -> Response {
        let content = match reply {
            Reply::Say(text) => Content::Text(text),
            Reply::Run(command) => shell_call(body, command),
            Reply::Limit(seconds) => return self.limit(jiff::Timestamp::now().as_second() + seconds),
            Reply::Unauthorized => {
                let error = json!({"type": "authentication_error", "code": 401, "message": "Invalid API key."});
                return json(401, &json!({"type": "error", "error": error}));
            }
        };
        let id = format!("{:016x}", fastrand::u64(..));
        let (whole, events) = match self {
            Self::Anthropic => anthropic(&id, &body["model"], content),
            Self::Responses => responses(&id, &body["model"], content),
            Self::Chat => chat(&id, &body["model"], content),
            Self::Ollama => ollama(&body["model"], content),
            Self::Gemini { .. } => gemini(content),
        };
        if body["stream"] != true && self != (Self::Gemini { streams: true }) {
            return json(200, &whole);
        }
        let name = |event: &Value| event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default();
        let events = events.iter().map(|event| format!("{}data: {event}\n\n", name(event)));
        let end = (self == Self::Chat).then(|| "data: [DONE]\n\n".to_owned());
        response(200, "text/event-stream", events.chain(end).collect())
    }

    fn limit(self, reset: i64) -> Response {
        let kind = if self == Self::Anthropic { "rate_limit_error" } else { "usage_limit_reached" };
        let error = json!({"type": kind, "message": "The limit is reached.", "plan_type": "plus", "resets_at": reset});
        let mut response = json(429, &json!({"type": "error", "error": error}));
        let headers = response.headers_mut();
        headers.insert("anthropic-ratelimit-unified-status", "rejected".parse().unwrap());
        headers.insert("anthropic-ratelimit-unified-representative-claim", "five_hour".parse().unwrap());
        headers.insert("anthropic-ratelimit-unified-reset", reset.into());
        response
    }
}

pub fn json(status: u16, body: &Value) -> Response {
    response(status, "application/json", body.to_string())
}

fn response(status: u16, kind: &str, body: String) -> Response {
    hyper::Response::builder().status(status).header("content-type", kind).body(body.into()).unwrap()
}

/// Uses whichever shell tool the request offers.
fn shell_call(body: &Value, command: &str) -> Content<'static> {
    let (plain, codex) = (json!({"command": command, "description": "A step"}), json!({"cmd": command}));
    let known = [
        ("Bash", plain.clone()),
        ("bash", plain.clone()),
        ("run_shell_command", plain),
        ("exec_command", codex.clone()),
        ("exec", json!(format!("text(await tools.exec_command({codex}))"))),
    ];
    let offered = body.to_string();
    let tool = known.into_iter().find(|(name, _)| offered.contains(&format!(r#""name":"{name}""#)));
    tool.map_or(Content::Text("I have no shell tool."), |(name, arguments)| Content::Call(name, arguments))
}

fn with(mut object: Value, fields: Value) -> Value {
    object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    object
}

fn anthropic(id: &str, model: &Value, content: Content) -> (Value, Vec<Value>) {
    let (block, empty, delta, stop) = match content {
        Content::Text(text) => (
            json!({"type": "text", "text": text}),
            json!({"text": ""}),
            json!({"type": "text_delta", "text": text}),
            "end_turn",
        ),
        Content::Call(name, input) => (
            json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": input}),
            json!({"input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
    };
    let usage = |output: u64| json!({"input_tokens": 1000, "cache_read_input_tokens": 200, "cache_creation_input_tokens": 100, "output_tokens": output});
    let opening = json!({"id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": model,
        "content": [], "stop_reason": null, "usage": usage(1)});
    let events = vec![
        json!({"type": "message_start", "message": opening}),
        json!({"type": "content_block_start", "index": 0, "content_block": with(block.clone(), empty)}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 50}}),
        json!({"type": "message_stop"}),
    ];
    (with(opening, json!({"content": [block], "stop_reason": stop, "usage": usage(50)})), events)
}

fn responses(id: &str, model: &Value, content: Content) -> (Value, Vec<Value>) {
    let item = match content {
        Content::Text(text) => json!({"type": "message", "role": "assistant",
            "content": [{"type": "output_text", "text": text, "annotations": []}]}),
        Content::Call(name, Value::String(input)) => {
            json!({"type": "custom_tool_call", "call_id": id, "name": name, "input": input})
        }
        Content::Call(name, input) => {
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": input.to_string()})
        }
    };
    let item = with(item, json!({"id": format!("item_{id}"), "status": "completed"}));
    let opening = json!({"id": format!("resp_{id}"), "object": "response", "created_at": 1, "model": model,
        "status": "in_progress", "output": []});
    let usage = json!({"input_tokens": 1200, "input_tokens_details": {"cached_tokens": 200}, "output_tokens": 50,
        "output_tokens_details": {"reasoning_tokens": 10}, "total_tokens": 1250});
    let whole = with(opening.clone(), json!({"status": "completed", "output": [item], "usage": usage}));
    let events = vec![
        json!({"type": "response.created", "response": opening}),
        json!({"type": "response.output_item.added", "output_index": 0, "item": item}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": whole}),
    ];
    (whole, events)
}

fn chat(id: &str, model: &Value, content: Content) -> (Value, Vec<Value>) {
    let (message, stop) = match content {
        Content::Text(text) => (json!({"role": "assistant", "content": text}), "stop"),
        Content::Call(name, input) => {
            let function = json!({"name": name, "arguments": input.to_string()});
            let call = json!({"index": 0, "id": id, "type": "function", "function": function});
            (json!({"role": "assistant", "content": null, "tool_calls": [call]}), "tool_calls")
        }
    };
    let usage = json!({"prompt_tokens": 1200, "completion_tokens": 50, "total_tokens": 1250,
        "prompt_tokens_details": {"cached_tokens": 200}});
    let of = |kind: &str, choice: Value| json!({"id": id, "object": kind, "created": 1, "model": model, "choices": [with(choice, json!({"index": 0}))]});
    let closing = |kind, choice| with(of(kind, with(choice, json!({"finish_reason": stop}))), json!({"usage": usage}));
    let events = vec![
        of("chat.completion.chunk", json!({"delta": message})),
        closing("chat.completion.chunk", json!({"delta": {}})),
    ];
    (closing("chat.completion", json!({"message": message})), events)
}

/// Only aider uses this API, with no tools and no stream.
fn ollama(model: &Value, content: Content) -> (Value, Vec<Value>) {
    let Content::Text(text) = content else { panic!("no tool call is expected here") };
    let message = json!({"role": "assistant", "content": text});
    (json!({"model": model, "message": message, "done": true, "prompt_eval_count": 1200, "eval_count": 50}), Vec::new())
}

fn gemini(content: Content) -> (Value, Vec<Value>) {
    let part = match content {
        Content::Text(text) => json!({"text": text}),
        Content::Call(name, input) => json!({"functionCall": {"name": name, "args": input}}),
    };
    let whole = json!({
        "candidates": [{"index": 0, "finishReason": "STOP", "content": {"role": "model", "parts": [part]}}],
        "usageMetadata": {"promptTokenCount": 1200, "cachedContentTokenCount": 200, "candidatesTokenCount": 50,
            "totalTokenCount": 1250},
    });
    (whole.clone(), vec![whole])
}
