//! The software under test, once it has been started.

use std::sync::Arc;
use std::time::Duration;

use super::expect::Seen;
use super::http::{self, Built};
use super::terminal::Terminal;
use super::{Miss, MissKind};
use crate::error::Result;
use crate::sandbox::{Command, Daemon, Env, Output, Session, Signal, describe};

/// Of a response, or of a command's output.
pub const MAX_OUTPUT_BYTES: usize = 16 << 20;

/// The outer error is the engine's, and the inner one the software's.
pub type Tried<T> = Result<Result<T, Miss>>;

pub struct Live {
    pub session: Arc<Session>,
    pub env: Env,
    pub port: u16,
    pub timeout: Duration,
    pub daemon: Option<Daemon>,
    pub terminal: Option<Terminal>,
}

impl Miss {
    pub(super) fn endless(kind: MissKind) -> Self {
        Self::new(kind, format!("at most {} MiB", MAX_OUTPUT_BYTES >> 20), "more than that, so wgm stopped reading")
    }
}

impl Live {
    pub fn command(&self) -> Command {
        Command { env: self.env.clone(), spare_others: true, ..Command::default() }
    }

    pub async fn request(&self, request: Built) -> Tried<Seen> {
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

    pub async fn run(&self, command: &str, stdin: String) -> Tried<Seen> {
        let mut process = match self.session.spawn_text(command, self.command()).await? {
            Ok(process) => process,
            Err(cause) => return Ok(Err(Miss::new(MissKind::ExitCode, "a command that starts", cause.to_string()))),
        };
        process.feed(stdin.into_bytes());
        let control = process.control.clone();
        let collected = async {
            let (mut out, mut err) = (Vec::new(), Vec::new());
            while out.len() + err.len() <= MAX_OUTPUT_BYTES {
                match process.next().await? {
                    Output::Stdout(bytes) => out.extend(bytes),
                    Output::Stderr(bytes) => err.extend(bytes),
                    Output::Exited(exit) => {
                        let [stdout, stderr] = [out, err].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
                        return Ok(Ok(Seen::Exited { exit, stdout, stderr }));
                    }
                }
            }
            Ok(Err(Miss::endless(MissKind::Output)))
        };
        let collected = tokio::time::timeout(self.timeout, collected).await;
        control.signal(Signal::Kill);
        collected.unwrap_or_else(|_| Ok(Err(Miss::timeout("an exit", self.timeout))))
    }

    pub fn screen(&self) -> Seen {
        // In this order, the text of a program that has ended is its last.
        let exit = self.daemon.as_ref().and_then(Daemon::exit);
        Seen::Screen { exit, text: self.terminal.as_ref().map(Terminal::text).unwrap_or_default() }
    }
}
