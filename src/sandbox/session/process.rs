//! A command in a session.

use std::ffi::OsString;
use std::sync::{Arc, OnceLock};

use futures_util::FutureExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::sync::oneshot;

use super::{Channel, EndCause, Env, Link};
use crate::error::Result;
use crate::guest::protocol::{CHUNK, Exit, Frame, Limit, Size, Status, Streams, WINDOW};

/// A program to start in a session, with its arguments and variables.
#[derive(Clone, Default)]
pub struct Command {
    pub argv: Vec<OsString>,
    /// Variables to set on top of the session's.
    pub env: Env,
    pub streams: Streams,
    /// Whether other processes outlive this one. By default, every other process in the session is killed before this
    /// one's exit is reported.
    pub spare_others: bool,
}

impl Command {
    /// Makes a command from a program and its arguments, with no shell.
    pub fn new(argv: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { argv: argv.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Makes a command that has bash run text that a user wrote.
    pub fn bash(text: &str) -> Self {
        Self::new(["bash", "-c", text])
    }

    /// Makes a command from text whose exit status judges the work. As in a CI step, any line or part of a
    /// pipeline can fail it.
    pub fn check(text: &str) -> Self {
        Self::new(["bash", "-e", "-o", "pipefail", "-c", text])
    }

    /// Has a bash script start this command, which the script gets as its arguments.
    pub fn wrapped_in(self, script: &str) -> Self {
        Self { argv: [Self::bash(script).argv, vec!["bash".into()], self.argv].concat(), ..self }
    }

    /// Sets one variable for this command.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Sends the command's standard error to its standard output.
    pub fn merged(self) -> Self {
        Self { streams: Streams::Merged, ..self }
    }
}

/// A signal that wgm sends or looks for. These have the same numbers on Linux and macOS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Interrupt = 2,
    Kill = 9,
    Pipe = 13,
    Terminate = 15,
}

/// Reaches a command while something else reads its output.
#[derive(Clone)]
pub struct Control {
    link: Arc<Link>,
    id: u32,
}

impl Control {
    /// Makes a handle on the command with this id.
    pub(super) fn new(link: Arc<Link>, id: u32) -> Self {
        Self { link, id }
    }

    /// Has the guest signal the command, without waiting.
    pub fn signal(&self, signal: Signal) {
        self.link.send(self.id, &Frame::Signal(signal as u8));
    }

    /// Sets the size of the command's terminal.
    pub fn resize(&self, size: Size) {
        self.link.send(self.id, &Frame::Resize(size));
    }
}

/// One event from a running command.
pub enum Output<'a> {
    Stdout(&'a [u8]),
    Stderr(&'a [u8]),
    /// Comes last, after all output.
    Exited(Exit),
}

/// A command that has started. Call [`Self::next`] until it reports the exit.
pub struct Process {
    pub control: Control,
    pub stdin: Option<WriteHalf<Channel>>,
    stdout: Option<ReadHalf<Channel>>,
    stderr: Option<Channel>,
    buffers: [Vec<u8>; 2],
    exit: oneshot::Receiver<Exit>,
    end_cause: Arc<OnceLock<EndCause>>,
    /// Whether jobs that it leaves may keep its streams open. [`Output::Exited`] then does not wait for their end, and
    /// [`Self::last_output`] must follow it.
    pub leaves_jobs: bool,
}

impl Process {
    /// Wraps the two channels of a command that has started: one for its input and output, and one for its errors.
    pub(super) fn new(
        control: Control,
        (stdio, stderr): (Channel, Channel),
        exit: oneshot::Receiver<Exit>,
        end_cause: Arc<OnceLock<EndCause>>,
    ) -> Self {
        let (stdout, stdin) = tokio::io::split(stdio);
        let buffers = [vec![0; CHUNK], vec![0; CHUNK]];
        Self {
            control,
            stdin: Some(stdin),
            stdout: Some(stdout),
            stderr: Some(stderr),
            buffers,
            exit,
            end_cause,
            leaves_jobs: false,
        }
    }

    /// Writes all of standard input in the background, then closes it. The command need not read it.
    pub fn feed(&mut self, input: Vec<u8>) {
        if let Some(mut stdin) = self.stdin.take() {
            tokio::spawn(async move {
                let _ = stdin.write_all(&input).await;
                let _ = stdin.shutdown().await;
            });
        }
    }

    /// Waits for more output, or for the exit. It is cancel-safe, and must not be called again after [`Output::Exited`]
    /// or an error.
    pub async fn next(&mut self) -> Result<Output<'_>> {
        let [out, err] = &mut self.buffers;
        let exit = loop {
            tokio::select! {
                Some(count) = read(&mut self.stdout, out) => if count > 0 { return Ok(Output::Stdout(&out[..count])) },
                Some(count) = read(&mut self.stderr, err) => if count > 0 { return Ok(Output::Stderr(&err[..count])) },
                exit = &mut self.exit, if self.leaves_jobs => break exit,
                else => break (&mut self.exit).await,
            }
        };
        match (exit, self.end_cause.get()) {
            (Ok(exit), _) | (Err(_), Some(&EndCause::Killed(exit))) => Ok(Output::Exited(exit)),
            (Err(_), _) => Err(super::lost(&self.end_cause)),
        }
    }

    /// Returns what it wrote before its end to stdout and to stderr, and [`Self::next`] has not returned. What its jobs
    /// write from now on is thrown away, since a closed pipe would kill them.
    pub async fn last_output(mut self) -> [Vec<u8>; 2] {
        let mut left = [Vec::new(), Vec::new()];
        self.take_received(&mut left);
        if self.stdout.is_some() || self.stderr.is_some() {
            // The guest empties the pipes into the room that has just been made, before it answers anything else.
            let link = &self.control.link;
            link.request(link.next_id(), &Frame::ReadFile("/".into())).await;
            self.take_received(&mut left);
            discard(self.stdout);
            discard(self.stderr);
        }
        left
    }

    fn take_received(&mut self, [out, err]: &mut [Vec<u8>; 2]) {
        take_received(&mut self.stdout, &mut self.buffers[0], out);
        take_received(&mut self.stderr, &mut self.buffers[1], err);
    }
}

fn discard(stream: Option<impl AsyncReadExt + Unpin + Send + 'static>) {
    if let Some(mut stream) = stream {
        tokio::spawn(async move { tokio::io::copy(&mut stream, &mut tokio::io::sink()).await });
    }
}

/// Moves what has already arrived to `into`. It takes at most a window, since a job may never stop writing.
fn take_received(stream: &mut Option<impl AsyncReadExt + Unpin>, buffer: &mut [u8], into: &mut Vec<u8>) {
    let limit = into.len() + WINDOW;
    while into.len() < limit
        && let Some(count) = read(stream, buffer).now_or_never().flatten()
    {
        into.extend_from_slice(&buffer[..count]);
    }
}

/// `None` once the stream has been seen to end.
async fn read(stream: &mut Option<impl AsyncReadExt + Unpin>, buffer: &mut [u8]) -> Option<usize> {
    let count = stream.as_mut()?.read(buffer).await.unwrap_or(0);
    if count == 0 {
        *stream = None;
    }
    Some(count)
}

/// Says how a command ended, in words that complete a sentence such as "The agent …".
pub fn describe(exit: Exit) -> String {
    let status = match exit.status {
        Status::Code(code) => format!("exited with status {code}"),
        Status::Signal(signal) => format!("was killed by signal {signal}"),
    };
    match exit.limit {
        None => status,
        Some(Limit::Memory) => format!("ran out of memory (sandbox.memory) and {status}"),
        Some(Limit::Processes) => format!("reached the limit on processes (sandbox.processes) and {status}"),
        Some(Limit::Disk) => format!("filled its temporary disk (sandbox.tmp) and {status}"),
    }
}
