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
const FORCED_EXIT: Duration = Duration::from_millis(1900);
/// After a signal, there is this long to remove containers and send notifications.
const HURRIED_CLOSE: Duration = Duration::from_millis(1400);
/// What many lanes get on top of each wait after a signal, since one engine has to remove all their containers.
const SLACK_FOR_LANES: Duration = Duration::from_millis(950);

/// Says why a run was halted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// A signal arrived. A closed standard output counts as signal 13, SIGPIPE.
    Signal { name: &'static str, number: u8 },
    /// The time given to [`Halt::set_deadline`] ran out.
    Deadline,
}

impl Cause {
    /// Returns 128 plus the number of a signal, and 1 for the deadline.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Signal { number, .. } => 128 + number,
            Self::Deadline => 1,
        }
    }
}

/// Tells a run that it must end now, and cuts work short when that happens. Clones share the same state.
#[derive(Clone)]
pub struct Halt {
    cause: watch::Sender<Option<Cause>>,
    signalled: Arc<OnceLock<Instant>>,
    /// This is cancelled by SIGUSR2, which `wgm stop` sends. It lets the current iteration finish.
    pub stop_asked: CancellationToken,
    in_background: bool,
    slack: Duration,
}

impl Halt {
    /// Takes over the process's signals.
    pub fn listen(console: &Console) -> Result<Self> {
        Self::listen_with(Duration::ZERO, console)
    }

    /// Takes over the signals of a process with many runs. Each of those takes a [`Self::branch`].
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
        for (name, kind) in kinds {
            if kind == SignalKind::hangup() && !on_terminal {
                continue;
            }
            let mut signals = signal(kind).context(|| format!("cannot listen for {name}"))?;
            let halt = halt.clone();
            let number = kind.as_raw_value() as u8;
            tokio::spawn(async move {
                signals.recv().await;
                halt.signalled.get_or_init(Instant::now);
                halt.cause.send_replace(Some(Cause::Signal { name, number }));
                tokio::time::sleep(FORCED_EXIT + slack).await;
                std::process::exit(128 + i32::from(number));
            });
        }
        let mut stops = signal(SignalKind::user_defined2()).context(|| "cannot listen for SIGUSR2")?;
        let stop_asked = halt.stop_asked.clone();
        tokio::spawn(async move {
            if stops.recv().await.is_some() {
                stop_asked.cancel();
            }
        });
        halt.raise_after(
            console.closed.clone().cancelled_owned(),
            Cause::Signal { name: "a closed standard output", number: 13 },
        );
        Ok(halt)
    }

    /// Returns a `Halt` that is halted whenever this one is, and may have a deadline of its own.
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

    /// Halts the run once `left` has passed, unless it has been halted by then.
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

    /// Returns why the run has been halted, or `None` if it has not.
    pub fn cause(&self) -> Option<Cause> {
        *self.cause.borrow()
    }

    /// Returns whether a background run has had SIGTERM, as it does from `wgm restart` and at a shutdown.
    pub fn is_suspended(&self) -> bool {
        self.in_background && matches!(self.cause(), Some(Cause::Signal { name: "SIGTERM", .. }))
    }

    /// Returns whether this ending is only a pause: the run was aborted, or met an error, while it was being suspended.
    pub fn suspends(&self, ending: &Ending) -> bool {
        self.is_suspended() && matches!(ending.outcome, Outcome::Aborted | Outcome::Error)
    }

    /// Waits until the run is halted, and returns why.
    pub async fn wait(&self) -> Cause {
        let mut changes = self.cause.subscribe();
        loop {
            if let Some(cause) = self.cause() {
                return cause;
            }
            let _ = changes.changed().await;
        }
    }

    /// Runs `work`, and drops it when the run is halted.
    pub async fn or<T>(&self, work: impl Future<Output = T>) -> Result<T, Cause> {
        tokio::select! {
            biased;
            cause = self.wait() => Err(cause),
            done = work => Ok(done),
        }
    }

    /// Runs `work`, and drops it if it goes on for `grace` after the run is halted.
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

    /// Runs `work`, and drops it on a signal, but not at the deadline.
    pub async fn or_signal<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.until_after_signal(Duration::ZERO, work).await
    }

    /// Runs clean-up `work`, and drops it if it is still going a short while after a signal came.
    pub async fn hurry<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.until_after_signal(HURRIED_CLOSE + self.slack, work).await
    }

    async fn until_after_signal<T>(&self, grace: Duration, work: impl Future<Output = T>) -> Option<T> {
        let mut changes = self.cause.subscribe();
        let late = async {
            let _ = changes.wait_for(|cause| matches!(cause, Some(Cause::Signal { .. }))).await;
            tokio::time::sleep_until((self.signalled.get().copied().unwrap_or_else(Instant::now) + grace).into()).await;
        };
        tokio::select! {
            biased;
            done = work => Some(done),
            () = late => None,
        }
    }
}

/// Returns the ending of a run that this signal has stopped.
pub fn aborted(name: &str, number: u8) -> Ending {
    Ending { exit_code: 128 + number, ..Ending::fault(Outcome::Aborted, format!("Stopped by {name}")) }
}
