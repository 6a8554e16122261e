//! A project's template is a stranger's program that runs on the host. Forty lines that each double a string would take
//! all of the machine's memory, and no count of instructions stops that, so it is rendered by a process with limits.

use std::io::{self, Write};
use std::process::{ChildStdin, Command, ExitCode, Stdio};

use minijinja::Value;
use minijinja::value::ValueKind;
use rustix::process::{Resource, Rlimit, setrlimit};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{FIX_TEMPLATE, Overrides, Prompts};
use crate::config::PROMPTS_DIR;
use crate::error::{Context, Error, Result};
use crate::host::Host;

/// Is the hidden first argument that makes wgm run [`serve`].
pub const RENDER_COMMAND: &str = "__render";
const MAX_SECONDS: u64 = 2;
const MAX_BYTES: u64 = 512 << 20;

#[derive(Serialize, Deserialize)]
struct Request {
    overrides: Overrides,
    /// `None` only compiles the templates.
    name: Option<String>,
    variables: Json,
}

type Reply = Result<String, String>;

/// Renders a template in a child process with limits. With no `name`, it only compiles the overrides.
pub(super) fn render(overrides: &Overrides, name: Option<&str>, variables: &Value) -> Result<String> {
    let request =
        Request { overrides: overrides.clone(), name: name.map(str::to_owned), variables: to_json(variables) };
    let ask = || -> io::Result<_> {
        let mut command = Command::new(Host::own_program()?);
        command.arg(RENDER_COMMAND).env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        // A process group of its own keeps Ctrl+C from looking like a fault of the template.
        let mut child = std::os::unix::process::CommandExt::process_group(&mut command, 0).spawn()?;
        let sent = match child.stdin.take() {
            Some(stdin) => send(stdin, &request),
            None => Ok(()),
        };
        // The child is waited for even if the request could not be sent.
        let output = child.wait_with_output();
        sent?;
        output
    };
    let output = ask().context(|| format!("cannot render the templates in {PROMPTS_DIR}"))?;
    match serde_json::from_slice::<Reply>(&output.stdout) {
        Ok(reply) => reply.map_err(|message| Error::config(message).hint(FIX_TEMPLATE)),
        Err(_) => {
            let limits = format!("{MAX_SECONDS} seconds of processor time or {} MiB of memory", MAX_BYTES >> 20);
            Err(Error::config(format!("a template in {PROMPTS_DIR} nests too deeply, or needs more than {limits}"))
                .hint(FIX_TEMPLATE))
        }
    }
}

/// Writes the request to the child, and closes its stdin.
fn send(mut stdin: ChildStdin, request: &Request) -> io::Result<()> {
    stdin.write_all(&serde_json::to_vec(request)?)
}

/// Acts as the child process of `render`. It limits its own time and memory, and answers one request from stdin.
pub fn serve() -> ExitCode {
    for (resource, limit) in [(Resource::Cpu, MAX_SECONDS), (Resource::Data, MAX_BYTES), (Resource::Core, 0)] {
        // This fails where the limit is lower already.
        let _ = setrlimit(resource, Rlimit { current: Some(limit), maximum: Some(limit) });
    }
    let Ok(Request { overrides, name, variables }) = serde_json::from_reader(io::stdin().lock()) else {
        return ExitCode::FAILURE;
    };
    let rendered = Prompts::compile(overrides).and_then(|prompts| match name {
        Some(name) => prompts.render_here(&name, from_json(variables)),
        None => Ok(String::new()),
    });
    let reply: Reply = rendered.map_err(|error| error.to_string());
    match serde_json::to_writer(io::stdout().lock(), &reply) {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn to_json(value: &Value) -> Json {
    let items = || value.try_iter().into_iter().flatten();
    match value.kind() {
        ValueKind::Bool => value.is_true().into(),
        ValueKind::Number => value.to_string().parse().unwrap_or_default(),
        ValueKind::Seq | ValueKind::Iterable => items().map(|item| to_json(&item)).collect(),
        ValueKind::Map => {
            items().map(|key| (key.to_string(), to_json(&value.get_item(&key).unwrap_or_default()))).collect()
        }
        _ => value.as_str().into(),
    }
}

/// Converts JSON to a value that a template can use.
pub fn from_json(json: Json) -> Value {
    match json {
        Json::Null => ().into(),
        Json::Bool(value) => value.into(),
        Json::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Value::from),
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(from_json).collect::<Vec<_>>().into(),
        Json::Object(fields) => {
            let fields = fields.into_iter().map(|(key, value)| (key, from_json(value)));
            fields.collect::<std::collections::BTreeMap<_, _>>().into()
        }
    }
}
