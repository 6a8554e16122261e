//! What a run can be told from outside, and the signal that says it.

use futures_util::future::select_all;
use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};

use crate::error::{Context, Result};

/// A request to end a run, which another process sends as a Unix signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ControlSignal {
    /// Ends the run after the current iteration.
    Stop,
    /// Ends the run at once, as Ctrl+C does.
    StopNow,
    /// Ends the process at once, and leaves a background run ready to resume. A shutdown sends this too.
    Suspend,
}

impl ControlSignal {
    /// Returns the Unix signal that carries this request.
    pub const fn signal(self) -> Signal {
        match self {
            Self::Stop => Signal::USR2,
            Self::StopNow => Signal::INT,
            Self::Suspend => Signal::TERM,
        }
    }
}

/// A listener for every kind of [`ControlSignal`].
pub struct ControlSignals(Vec<(ControlSignal, unix::Signal)>);

impl ControlSignals {
    /// Starts to listen. From now on these signals no longer end the process by themselves.
    pub fn listen() -> Result<Self> {
        let listen = |control_signal: ControlSignal| {
            unix::signal(SignalKind::from_raw(control_signal.signal().as_raw())).map(|it| (control_signal, it))
        };
        let all: Result<_, _> =
            [ControlSignal::Stop, ControlSignal::StopNow, ControlSignal::Suspend].into_iter().map(listen).collect();
        all.map(Self).context(|| "cannot listen for signals")
    }

    /// Waits for the next control signal.
    pub async fn next(&mut self) -> ControlSignal {
        let waits = self.0.iter_mut().map(|(control_signal, signal)| {
            Box::pin(async {
                signal.recv().await;
                *control_signal
            })
        });
        let (received, _, _) = select_all(waits).await;
        received
    }
}
