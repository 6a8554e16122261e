//! The claim on a container that is started ahead of its use.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::TryFutureExt;
use futures_util::future::try_join_all;
use tokio::sync::{Notify, oneshot};

use crate::error::{Error, Result};
use crate::sandbox::Session;

/// Takes the session to whoever holds the [`Parked`].
pub type SessionSender = oneshot::Sender<Result<Session>>;

/// A container that is ready or on its way. Dropping this removes it.
pub struct Parked {
    session: oneshot::Receiver<Result<Session>>,
    wanted: Arc<Notify>,
    begun: Arc<AtomicBool>,
    /// Its own instance of each service, by port.
    services: Vec<(u16, Parked)>,
}

impl Parked {
    /// Returns the claim on a container, and a future for whoever makes it. The future ends when the container is to be
    /// made: after `delay`, or as soon as it is wanted. It gives `None` for one that has been given up by then.
    pub fn order(delay: Duration) -> (Self, impl Future<Output = Option<SessionSender>>) {
        let (mut delivery, session) = oneshot::channel();
        let parked = Self { session, wanted: Arc::default(), begun: Arc::default(), services: Vec::new() };
        let wanted = parked.wanted.clone();
        let begun = parked.begun.clone();
        let due = async move {
            tokio::select! {
                _ = tokio::time::timeout(delay, wanted.notified()) => {}
                () = delivery.closed() => return None,
            }
            let was_discarded = begun.swap(true, Ordering::SeqCst);
            if was_discarded { None } else { Some(delivery) }
        };
        (parked, due)
    }

    /// Attaches the container's own instances of the services, each with its port.
    pub fn with_services(self, services: Vec<(u16, Parked)>) -> Self {
        Self { services, ..self }
    }

    /// Waits for the container and its services, forwards their ports, and returns its session.
    pub async fn take(mut self) -> Result<Session> {
        let services = std::mem::take(&mut self.services).into_iter();
        let services = services.map(|(port, parked)| parked.take_alone().map_ok(move |service| (port, service)));
        let (session, services) = tokio::try_join!(self.take_alone(), try_join_all(services))?;
        let forwarding = services.into_iter().map(|(port, service)| session.forward(port, Arc::new(service)));
        try_join_all(forwarding).await?;
        Ok(session)
    }

    async fn take_alone(self) -> Result<Session> {
        self.wanted.notify_one();
        self.session.await.unwrap_or_else(|_| Err(Error::failed("the sandbox has been closed")))
    }

    /// Gives the container up, and returns once its mounts can no longer be made.
    pub async fn discard(self) {
        if self.begun.swap(true, Ordering::SeqCst) {
            let _ = self.session.await;
        }
    }
}
