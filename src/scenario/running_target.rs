//! The software under test, once it has been started.

use std::sync::Arc;
use std::time::Duration;

use super::expect::Observation;
use super::http::{self, BuiltRequest};
use super::terminal::Terminal;
use super::{Miss, MissKind};
use crate::error::Result;
use crate::sandbox::{Command, Daemon, Env, Output, Session, Signal, describe};

/// The most bytes that are read of a response, or of a command's output.
pub const MAX_OUTPUT_BYTES: usize = 16 << 20;

/// The result of acting on the software. The outer error is the engine's, and the inner one the software's.
pub type Tried<T> = Result<Result<T, Miss>>;

/// The software under test in its session, and the means to act on it.
pub struct RunningTarget {
    pub session: Arc<Session>,
    pub env: Env,
    pub port: u16,
    /// The time limit for each request or command.
    pub timeout: Duration,
    /// The service or terminal program, once started. A plain command-line target has none.
    pub daemon: Option<Daemon>,
    /// The keyboard and screen, if the target is a terminal program.
    pub terminal: Option<Terminal>,
}

impl Miss {
    /// Makes the miss for a body or an output that is longer than [`MAX_OUTPUT_BYTES`].
    pub(super) fn endless(kind: MissKind) -> Self {
        Self::new(kind, format!("at most {} MiB", MAX_OUTPUT_BYTES >> 20), "more than that, so wgm stopped reading")
    }
}

impl RunningTarget {
    /// Returns a command with the scenario's variables and no program yet.
    pub fn command(&self) -> Command {
        Command { env: self.env.clone(), spare_others: true, ..Command::default() }
    }

    /// Sends a request to the service, within the time limit. If the service has died, the miss says how.
    pub async fn request(&self, request: BuiltRequest) -> Tried<Observation> {
        let answered = async {
            Ok(match self.session.connect(self.port).await? {
                Ok(channel) => http::send(channel, request).await,
                Err(cause) => Err(Miss::new(MissKind::Connection, "an HTTP response", cause.to_string())),
            })
        };
        let answered = tokio::time::timeout(self.timeout, answered).await;
        let answered = answered.unwrap_or_else(|_| Ok(Err(Miss::timeout("a whole response", self.timeout))))?;
        Ok(match (answered, &self.daemon) {
            (Err(miss), Some(daemon)) if miss.kind == MissKind::Connection => {
                // A crash closes the connection a moment before its exit is known.
                let _ = daemon.until(Duration::from_millis(300), || async { Ok(daemon.exit().is_some()) }).await;
                let fate = daemon.exit().map(|exit| format!("; the service {}", describe(exit))).unwrap_or_default();
                Err(Miss { observed: miss.observed + &fate, ..miss })
            }
            (answered, _) => answered,
        })
    }

    /// Runs a command beside the software and collects its output. It is killed at the limit of time or of output.
    pub async fn run(&self, command: &str, stdin: String) -> Tried<Observation> {
        let mut process = match self.session.spawn_text(command, self.command()).await? {
            Ok(process) => process,
            Err(cause) => return Ok(Err(Miss::new(MissKind::ExitCode, "a command that starts", cause.to_string()))),
        };
        process.feed(stdin.into_bytes());
        let control = process.control.clone();
        let collected = async {
            let mut out = Vec::new();
            let mut err = Vec::new();
            while out.len() + err.len() <= MAX_OUTPUT_BYTES {
                match process.next().await? {
                    Output::Stdout(bytes) => out.extend(bytes),
                    Output::Stderr(bytes) => err.extend(bytes),
                    Output::Exited(exit) => {
                        let [stdout, stderr] = [out, err].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
                        return Ok(Ok(Observation::Exited { exit, stdout, stderr }));
                    }
                }
            }
            Ok(Err(Miss::endless(MissKind::Output)))
        };
        let collected = tokio::time::timeout(self.timeout, collected).await;
        control.signal(Signal::Kill);
        collected.unwrap_or_else(|_| Ok(Err(Miss::timeout("an exit", self.timeout))))
    }

    /// Returns what the terminal shows now, and how its program ended if it has.
    pub fn screen(&self) -> Observation {
        // In this order, the text of a program that has ended is its last.
        let exit = self.daemon.as_ref().and_then(Daemon::exit);
        Observation::Screen { exit, text: self.terminal.as_ref().map(Terminal::text).unwrap_or_default() }
    }
}
