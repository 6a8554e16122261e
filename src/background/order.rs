//! What a run can be told from outside, and the signal that says it.

use futures_util::future::select_all;
use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};

use crate::error::{Context, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// After the current iteration.
    Stop,
    StopNow,
    /// At once, leaving a background run ready to resume. A shutdown sends this too.
    Suspend,
}

impl Order {
    pub const fn signal(self) -> Signal {
        match self {
            Self::Stop => Signal::USR2,
            Self::StopNow => Signal::INT,
            Self::Suspend => Signal::TERM,
        }
    }
}

pub struct Orders(Vec<(Order, unix::Signal)>);

impl Orders {
    pub fn listen() -> Result<Self> {
        let listen = |order: Order| unix::signal(SignalKind::from_raw(order.signal().as_raw())).map(|it| (order, it));
        let all: Result<_, _> = [Order::Stop, Order::StopNow, Order::Suspend].into_iter().map(listen).collect();
        all.map(Self).context(|| "cannot listen for signals")
    }

    pub async fn next(&mut self) -> Order {
        select_all(self.0.iter_mut().map(|(order, signal)| Box::pin(async { (signal.recv().await, *order).1 }))).await.0
    }
}
