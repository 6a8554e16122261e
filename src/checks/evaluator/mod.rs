//! A spec's evaluators: what their output means, whether the success rule holds, and what guards them.

mod command;
mod experiment;
pub mod guard;
mod infer;
mod part;
pub mod rule;
pub mod shell;
#[cfg(test)]
mod tests;

pub use infer::{is_check_script, looks_like_a_test};

use super::gate::Ran;
use crate::config::spec::{Evaluator, Kind, Script};
use crate::config::{SandboxSettings, Toolchain};
use crate::error::Result;
use crate::journal::{Check, CheckKind};
use crate::sandbox::{Command, Env};
use crate::toolchain::Stack;
use crate::workspace::Project;

/// The most bytes that are read of each output stream, and of a metrics file.
const MAX_READ: usize = 16 << 20;

/// Collects what a command prints, up to a fixed size for each stream.
#[derive(Default)]
pub struct Printed {
    streams: [Vec<u8>; 2],
    /// The two ends of both streams, interleaved as they came.
    together: super::Excerpt,
}

impl Printed {
    /// Adds a piece of standard output, or of standard error.
    pub fn push(&mut self, bytes: &[u8], on_stderr: bool) {
        let stream = &mut self.streams[usize::from(on_stderr)];
        stream.extend(&bytes[..bytes.len().min(MAX_READ - stream.len())]);
        self.together.push(bytes);
    }
}

/// The result of an evaluator's command: how it ended, and what it printed.
pub struct Outcome {
    /// The exit status, or `None` if the command did not exit by itself.
    code: Option<u8>,
    /// How it ended, in words that complete "The evaluator …".
    ending: String,
    stdout: String,
    stderr: String,
    excerpt: String,
}

impl Outcome {
    /// Combines how a command ended with what it printed.
    pub fn new(ran: &Ran, printed: Printed) -> Self {
        let [stdout, stderr] = printed.streams.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let ending = ran.failure().unwrap_or_else(|| "exited with status 0".to_owned());
        Self { code: ran.code(), ending, stdout, stderr, excerpt: printed.together.into_text() }
    }

    /// Makes the outcome of a command that was never started. `why` completes "The evaluator …".
    pub fn skipped(why: &str) -> Self {
        Self {
            code: None,
            ending: why.to_owned(),
            stdout: String::new(),
            stderr: String::new(),
            excerpt: String::new(),
        }
    }

    /// Returns the exit status, or `None` if the command did not exit by itself.
    pub fn code(&self) -> Option<u8> {
        self.code
    }

    /// Says how the command ended, followed by the last `chars` characters that it printed.
    pub fn describe(&self, chars: usize) -> String {
        format!("{}\n{}", self.ending, tail(&self.excerpt, chars)).trim_end().to_owned()
    }
}

/// Builds the command that runs `script` in its folder, with its own variables on top of `env`.
pub fn command(script: &Script, mut env: Env) -> Command {
    env.extend(script.env.iter().map(|(name, value)| (name.into(), value.into())));
    let mut command = Command { env, ..Command::check(&script.command) };
    if script.cwd.as_os_str().is_empty() {
        return command;
    }
    command.argv.insert(0, script.cwd.clone().into());
    command.wrapped_in(r#"cd -- "$1" || exit 127; shift; exec "$@""#)
}

/// Turns an evaluator's outcome into a check for the journal. `outcome` is `None` for an evaluator that has no command.
pub fn judge(evaluator: &Evaluator, outcome: Option<&Outcome>, project: &Project) -> Check {
    let (kind, check) = match &evaluator.kind {
        Kind::Command(options) => {
            (CheckKind::Command, command::judge(options, outcome.unwrap_or(&Outcome::skipped("has no command"))))
        }
        Kind::Experiment(options) => (CheckKind::Experiment, experiment::judge(options, outcome, project)),
    };
    Check { name: evaluator.name.clone(), kind, ..check }
}

/// Adds the toolchains whose programs these scripts call: `node test.js` needs Node, also with no package.json.
pub fn add_toolchains<'a>(
    scripts: impl Iterator<Item = &'a Script>,
    sandbox: &mut SandboxSettings,
    project: &Project,
) -> Result<()> {
    if !sandbox.enabled || sandbox.toolchains.is_some() {
        return Ok(());
    }
    let commands = scripts.flat_map(shell::of_script);
    let mut called = Vec::new();
    for command in commands {
        // The first word may be a launcher, such as `uv`, that needs a toolchain too.
        let first = command.words.first().map_or("", String::as_str);
        called.extend([first, command.program()].into_iter().filter_map(toolchain_of));
    }
    let detected = Stack::detect(project, None)?.toolchains();
    if called.iter().any(|toolchain| !detected.contains(toolchain)) {
        sandbox.toolchains = Some([detected, called].concat());
    }
    Ok(())
}

/// Returns the toolchain that a well-known program needs, such as Node for `npx`.
pub fn toolchain_of(program: &str) -> Option<Toolchain> {
    let programs = [
        (Toolchain::Rust, "cargo rustc"),
        (Toolchain::Python, "python python3 pip pytest uv poetry ruff mypy"),
        (Toolchain::Node, "node npm npx pnpm yarn tsc tsx jest vitest mocha"),
        (Toolchain::Go, "go gofmt"),
    ];
    programs.into_iter().find(|(_, names)| shell::is_among(program, names)).map(|(toolchain, _)| toolchain)
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

fn tail(text: &str, chars: usize) -> &str {
    text.char_indices().rev().take(chars).last().map_or("", |(start, _)| &text[start..])
}
