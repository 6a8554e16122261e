//! Runs one command to its end, and says why it did not pass.

use std::path::PathBuf;
use std::time::Duration;

use super::Excerpt;
use crate::error::{Error, Result};
use crate::sandbox::{Command, Exit, Output, Redactor, Session, Signal, Status, describe};

const PASSED: Exit = Exit { status: Status::Code(0), limit: None };
const NOT_FOUND: Status = Status::Code(127);

/// The result of a command that has ended: how it ended, and an excerpt of its output.
pub struct Ran {
    exit: Exit,
    timed_out: Option<Duration>,
    /// It was ended because the host replaced this guarded path, which took the guard away.
    pub unguarded: Option<PathBuf>,
    /// The head and tail of standard output, redacted.
    pub output: String,
}

impl Ran {
    /// Says why the command did not pass, or returns `None` if it did. The text completes a sentence such as "The gate
    /// …".
    pub fn failure(&self) -> Option<String> {
        match (&self.unguarded, self.timed_out) {
            (Some(path), _) => Some(format!("was ended, since {} was replaced on the host", path.display())),
            (None, Some(limit)) => Some(format!("timed out after {limit:?}")),
            (None, None) if self.exit == PASSED => None,
            (None, None) => Some(describe(self.exit)),
        }
    }

    /// Returns the failure only if the command never came to an answer: it was ended, or could not be run.
    pub fn breakdown(&self) -> Option<String> {
        let has_answered = matches!(self.exit, Exit { status: Status::Code(0..126), limit: None });
        if has_answered && self.timed_out.is_none() && self.unguarded.is_none() {
            return None;
        }
        self.failure()
    }

    /// Returns the exit status, or `None` unless the command exited by itself.
    pub fn code(&self) -> Option<u8> {
        match self.exit.status {
            Status::Code(code) if self.timed_out.is_none() && self.unguarded.is_none() => Some(code),
            _ => None,
        }
    }

    /// Returns whether wgm killed the command at its time limit.
    pub fn timed_out(&self) -> bool {
        self.timed_out.is_some()
    }

    /// Returns whether the status is 127, with which bash reports a program that it cannot find.
    pub fn lacked_a_tool(&self) -> bool {
        self.exit.status == NOT_FOUND
    }
}

/// Runs a command with empty input, and kills it at the timeout or when a guard breaks. `show` gets the redacted output
/// as it comes, with whether it is standard error.
pub async fn run(
    session: &Session,
    command: Command,
    timeout: Option<Duration>,
    redactor: &Redactor,
    mut show: impl FnMut(&[u8], bool),
) -> Result<Ran> {
    let program = command.argv.first().cloned().unwrap_or_default();
    let mut process = session.spawn(command).await?.map_err(|cause| {
        Error::config(format!("cannot run {}", program.display()))
            .caused_by(cause)
            .hint("Gates and hooks are bash commands, so bash must be installed where they run.")
    })?;
    process.feed(Vec::new());
    let control = process.control.clone();
    let expiry = tokio::time::sleep(timeout.unwrap_or(Duration::MAX));
    let guard_breaks = session.guard_breaks();
    tokio::pin!(expiry, guard_breaks);

    let mut out = redactor.stream();
    let mut err = redactor.stream();
    let mut excerpt = Excerpt::default();
    let mut timed_out = None;
    let mut unguarded = None;
    let mut take = |bytes: Vec<u8>, on_stderr: bool| {
        if !on_stderr {
            excerpt.push(&bytes);
        }
        show(&bytes, on_stderr);
    };
    let exit = loop {
        tokio::select! {
            output = process.next() => match output? {
                Output::Stdout(bytes) => take(out.push(bytes), false),
                Output::Stderr(bytes) => take(err.push(bytes), true),
                Output::Exited(exit) => break exit,
            },
            path = &mut guard_breaks, if unguarded.is_none() => {
                unguarded = Some(path.to_owned());
                control.signal(Signal::Kill);
            }
            () = &mut expiry, if timed_out.is_none() => {
                timed_out = timeout;
                control.signal(Signal::Kill);
            }
        }
    };
    take(out.finish(), false);
    take(err.finish(), true);
    Ok(Ran { exit, timed_out, unguarded, output: excerpt.into_text() })
}
