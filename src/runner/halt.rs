//! What ends a run from outside: a signal, a reader that has gone, or the deadline.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::error::{Context, Result};
use crate::journal::{Ending, Outcome};
use crate::ui::Console;

/// However stuck it is, wgm exits this long after a signal. Its guests then end by themselves.
const LAST_RESORT: Duration = Duration::from_millis(1900);
/// For containers to be removed, and notifications sent, after a signal.
const HURRIED_CLOSE: Duration = Duration::from_millis(1400);
/// What many lanes get on top of each wait after a signal, since one engine has to remove all their containers.
const SLACK_FOR_LANES: Duration = Duration::from_millis(950);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Signal { name: &'static str, number: u8 },
    Deadline,
}

impl Cause {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Signal { number, .. } => 128 + number,
            Self::Deadline => 1,
        }
    }
}

#[derive(Clone)]
pub struct Halt {
    cause: watch::Sender<Option<Cause>>,
    signalled: Arc<OnceLock<Instant>>,
    /// By `wgm stop`, which lets the current iteration finish.
    pub stop_asked: CancellationToken,
    in_background: bool,
    slack: Duration,
}

impl Halt {
    /// Takes over the process's signals.
    pub fn listen(console: &Console) -> Result<Self> {
        Self::listen_with(Duration::ZERO, console)
    }

    /// The same, for a process with many runs. Each of those takes a [`Self::branch`].
    pub fn listen_for_lanes(console: &Console) -> Result<Self> {
        Self::listen_with(SLACK_FOR_LANES, console)
    }

    fn listen_with(slack: Duration, console: &Console) -> Result<Self> {
        let halt = Self {
            cause: watch::Sender::new(None),
            signalled: Arc::default(),
            stop_asked: CancellationToken::new(),
            in_background: console.is_unattended,
            slack,
        };
        let kinds = [
            ("SIGHUP", SignalKind::hangup()),
            ("SIGINT", SignalKind::interrupt()),
            ("SIGTERM", SignalKind::terminate()),
        ];
        // `nohup` asks for SIGHUP to be ignored, and a run that is not on a terminal has none to lose.
        let on_terminal = std::io::IsTerminal::is_terminal(&std::io::stdout());
        for (name, kind) in kinds.into_iter().skip(usize::from(!on_terminal)) {
            let mut signals = signal(kind).context(|| format!("cannot listen for {name}"))?;
            let (halt, number) = (halt.clone(), kind.as_raw_value() as u8);
            tokio::spawn(async move {
                signals.recv().await;
                halt.signalled.get_or_init(Instant::now);
                halt.cause.send_replace(Some(Cause::Signal { name, number }));
                tokio::time::sleep(LAST_RESORT + slack).await;
                std::process::exit(128 + i32::from(number));
            });
        }
        let mut stops = signal(SignalKind::user_defined2()).context(|| "cannot listen for SIGUSR2")?;
        let stop_asked = halt.stop_asked.clone();
        tokio::spawn(async move { stops.recv().await.inspect(|()| stop_asked.cancel()) });
        halt.raise_after(
            console.closed.clone().cancelled_owned(),
            Cause::Signal { name: "a closed standard output", number: 13 },
        );
        Ok(halt)
    }

    /// One that is halted whenever this one is, and may have a deadline of its own.
    pub fn branch(&self) -> Self {
        let mut changes = self.cause.subscribe();
        let cause = watch::Sender::new(*changes.borrow_and_update());
        let follower = cause.clone();
        tokio::spawn(async move {
            while changes.changed().await.is_ok() {
                follower.send_replace(*changes.borrow_and_update());
            }
        });
        Self { cause, ..self.clone() }
    }

    pub fn set_deadline(&self, left: Duration) {
        self.raise_after(tokio::time::sleep(left), Cause::Deadline);
    }

    fn raise_after(&self, event: impl Future<Output = ()> + Send + 'static, cause: Cause) {
        let sender = self.cause.clone();
        tokio::spawn(async move {
            event.await;
            sender.send_modify(|current| *current = current.or(Some(cause)));
        });
    }

    pub fn cause(&self) -> Option<Cause> {
        *self.cause.borrow()
    }

    /// A background run gets SIGTERM from `wgm restart` and at a shutdown.
    pub fn is_suspended(&self) -> bool {
        self.in_background && matches!(self.cause(), Some(Cause::Signal { name: "SIGTERM", .. }))
    }

    /// Whether this ending is only a pause.
    pub fn suspends(&self, ending: &Ending) -> bool {
        self.is_suspended() && matches!(ending.outcome, Outcome::Aborted | Outcome::Error)
    }

    pub async fn wait(&self) -> Cause {
        let mut changes = self.cause.subscribe();
        loop {
            if let Some(cause) = self.cause() {
                return cause;
            }
            let _ = changes.changed().await;
        }
    }

    /// Drops `work` when the run is halted.
    pub async fn or<T>(&self, work: impl Future<Output = T>) -> Result<T, Cause> {
        tokio::select! {
            biased;
            cause = self.wait() => Err(cause),
            done = work => Ok(done),
        }
    }

    /// Drops `work` when it goes on for `grace` after the run is halted.
    pub async fn or_after<T>(&self, grace: Duration, work: impl Future<Output = T>) -> Result<T, Cause> {
        let late = async {
            let cause = self.wait().await;
            tokio::time::sleep(grace).await;
            cause
        };
        tokio::select! {
            cause = late => Err(cause),
            done = work => Ok(done),
        }
    }

    /// Drops `work` on a signal, but not at the deadline.
    pub async fn or_signal<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.until_after_signal(Duration::ZERO, work).await
    }

    /// For cleaning up. Drops `work` when it is still going a while after a signal came.
    pub async fn hurry<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.until_after_signal(HURRIED_CLOSE + self.slack, work).await
    }

    async fn until_after_signal<T>(&self, grace: Duration, work: impl Future<Output = T>) -> Option<T> {
        let mut changes = self.cause.subscribe();
        let late = async {
            let _ = changes.wait_for(|cause| matches!(cause, Some(Cause::Signal { .. }))).await.map(drop);
            tokio::time::sleep_until((self.signalled.get().copied().unwrap_or_else(Instant::now) + grace).into()).await;
        };
        tokio::select! {
            biased;
            done = work => Some(done),
            () = late => None,
        }
    }
}

pub fn aborted(name: &str, number: u8) -> Ending {
    Ending { exit_code: 128 + number, ..Ending::fault(Outcome::Aborted, format!("Stopped by {name}")) }
}
