//! What a run can be told from outside, and the signal that says it.

use futures_util::future::select_all;
use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};

use crate::error::{Context, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ControlSignal {
    /// After the current iteration.
    Stop,
    StopNow,
    /// At once, leaving a background run ready to resume. A shutdown sends this too.
    Suspend,
}

impl ControlSignal {
    pub const fn signal(self) -> Signal {
        match self {
            Self::Stop => Signal::USR2,
            Self::StopNow => Signal::INT,
            Self::Suspend => Signal::TERM,
        }
    }
}

pub struct ControlSignals(Vec<(ControlSignal, unix::Signal)>);

impl ControlSignals {
    pub fn listen() -> Result<Self> {
        let listen = |control_signal: ControlSignal| {
            unix::signal(SignalKind::from_raw(control_signal.signal().as_raw())).map(|it| (control_signal, it))
        };
        let all: Result<_, _> =
            [ControlSignal::Stop, ControlSignal::StopNow, ControlSignal::Suspend].into_iter().map(listen).collect();
        all.map(Self).context(|| "cannot listen for signals")
    }

    pub async fn next(&mut self) -> ControlSignal {
        select_all(
            self.0
                .iter_mut()
                .map(|(control_signal, signal)| Box::pin(async { (signal.recv().await, *control_signal).1 })),
        )
        .await
        .0
    }
}
