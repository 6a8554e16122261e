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

/// Of each stream, and of a metrics file.
const MAX_READ: usize = 16 << 20;

/// The start of each stream of a command.
#[derive(Default)]
pub struct Printed {
    streams: [Vec<u8>; 2],
    /// Both, as they came.
    together: super::Excerpt,
}

impl Printed {
    pub fn push(&mut self, bytes: &[u8], on_stderr: bool) {
        let stream = &mut self.streams[usize::from(on_stderr)];
        stream.extend(&bytes[..bytes.len().min(MAX_READ - stream.len())]);
        self.together.push(bytes);
    }
}

/// What an evaluator's command did.
pub struct Outcome {
    /// `None` when something else ended it.
    code: Option<u8>,
    /// Completes "The evaluator …".
    ending: String,
    stdout: String,
    stderr: String,
    excerpt: String,
}

impl Outcome {
    pub fn new(ran: &Ran, printed: Printed) -> Self {
        let [stdout, stderr] = printed.streams.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let ending = ran.failure().unwrap_or_else(|| "exited with status 0".to_owned());
        Self { code: ran.code(), ending, stdout, stderr, excerpt: printed.together.into_text() }
    }

    /// For a command that was never started.
    pub fn skipped(why: &str) -> Self {
        let [stdout, stderr, excerpt] = Default::default();
        Self { code: None, ending: why.to_owned(), stdout, stderr, excerpt }
    }

    pub fn code(&self) -> Option<u8> {
        self.code
    }

    /// How it ended, and then what it printed last.
    pub fn describe(&self, chars: usize) -> String {
        format!("{}\n{}", self.ending, tail(&self.excerpt, chars)).trim_end().to_owned()
    }
}

pub fn command(script: &Script, mut env: Env) -> Command {
    env.extend(script.env.iter().map(|(name, value)| (name.into(), value.into())));
    let mut command = Command { env, ..Command::check(&script.command) };
    if script.cwd.as_os_str().is_empty() {
        return command;
    }
    command.argv.insert(0, script.cwd.clone().into());
    command.wrapped_in(r#"cd -- "$1" || exit 127; shift; exec "$@""#)
}

/// `outcome` is `None` for an evaluator that has no command.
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
    let called =
        commands.flat_map(|it| [it.words.first().and_then(|first| toolchain_of(first)), toolchain_of(it.program())]);
    let (detected, called) = (Stack::detect(project, None)?.toolchains(), Vec::from_iter(called.flatten()));
    let lacks_one = called.iter().any(|toolchain| !detected.contains(toolchain));
    sandbox.toolchains = lacks_one.then(|| [detected, called].concat());
    Ok(())
}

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
