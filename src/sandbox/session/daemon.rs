//! A command that runs in the background until its session ends, such as a server.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::{Output, Process, Session};
use crate::error::Result;
use crate::guest::protocol::{Exit, Status};

const LOG_BYTES: usize = 8 << 10;
/// A command that exits with status 0 may have left a server behind, which gets this long to listen.
const AFTER_EXIT: Duration = Duration::from_secs(3);

#[derive(Default)]
struct State {
    log: VecDeque<u8>,
    exit: Option<Exit>,
}

/// A handle on a command in the background. Its output is read for as long as it runs, so that it never blocks on a
/// full pipe.
pub struct Daemon(watch::Receiver<State>);

/// Why a [`Daemon`] did not become ready.
pub enum Unready {
    Ended(Exit),
    TimedOut,
}

impl Daemon {
    /// Starts reading the process's output in the background. `observe` sees all the output. Standard input stays open,
    /// since some servers end when it closes.
    pub fn watch(mut process: Process, mut observe: impl FnMut(&[u8]) + Send + 'static) -> Self {
        let (sender, receiver) = watch::channel(State::default());
        tokio::spawn(async move {
            loop {
                match process.next().await {
                    Ok(Output::Stdout(bytes) | Output::Stderr(bytes)) => {
                        observe(bytes);
                        sender.send_modify(|State { log, .. }| {
                            log.extend(&bytes[bytes.len().saturating_sub(LOG_BYTES)..]);
                            log.drain(..log.len().saturating_sub(LOG_BYTES));
                        });
                    }
                    Ok(Output::Exited(exit)) => return sender.send_modify(|state| state.exit = Some(exit)),
                    Err(_) => return,
                }
            }
        });
        Self(receiver)
    }

    /// Returns how the command ended, or `None` if no exit has been seen.
    pub fn exit(&self) -> Option<Exit> {
        self.0.borrow().exit
    }

    /// Returns the last 8 KiB of what it has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&Vec::from(self.0.borrow().log.clone())).into_owned()
    }

    /// Polls `is_ready` until it says yes, the command ends or `limit` has passed.
    pub async fn until<F>(&self, limit: Duration, mut is_ready: impl FnMut() -> F) -> Result<Result<(), Unready>>
    where
        F: Future<Output = Result<bool>>,
    {
        let began = Instant::now();
        let polled = async {
            let mut ended = None;
            while !is_ready().await? {
                if let Some(exit) = self.exit()
                    && (exit.status != Status::Code(0) || ended.get_or_insert_with(Instant::now).elapsed() > AFTER_EXIT)
                {
                    return Ok(Err(Unready::Ended(exit)));
                }
                // A quick start is seen at once, and a slow one is not slowed further by the asking.
                let pause = (began.elapsed() / 10).clamp(Duration::from_millis(3), Duration::from_millis(100));
                tokio::time::sleep(pause).await;
            }
            Ok(Ok(()))
        };
        let polled = tokio::time::timeout(limit, polled).await;
        polled.unwrap_or_else(|_| Ok(Err(self.exit().map_or(Unready::TimedOut, Unready::Ended))))
    }
}

impl Session {
    /// Returns whether anything listens on this port of the session's loopback.
    pub async fn accepts(&self, port: u16) -> Result<bool> {
        Ok(self.connect(port).await?.is_ok())
    }
}
