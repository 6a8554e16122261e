//! The container sandbox. Creating a container takes a fifth of a second and using a parked one
//! takes two milliseconds, so the next ones are prepared while the agent works.

pub(super) mod certificates;
mod container_env;
mod container_role;
mod fixtures;
pub mod image;
mod launcher;
pub(super) mod owner;
mod parked;
pub mod project;
pub mod prune;
mod service;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;

pub use self::container_env::ContainerEnv;
use self::container_role::ContainerRole;
use self::launcher::Launcher;
pub use self::launcher::Options;
use self::parked::Parked;
pub use self::service::Service;
use super::view::Layout;
use super::{Apart, Sandbox, Session, View};
use crate::engine::Engine;
use crate::error::Result;
use crate::host::Host;

/// The most containers of one layout that wait ready. More would crowd the agent's own work, and sooner where each
/// comes with its services.
const MAX_PARKED: usize = 32;
const MAX_PARKED_WITH_SERVICES: usize = 4;
const MAX_WIDTH: usize = 8;
/// Starting and removing containers is heavy, so it waits until the next command is under way.
const QUIET_TIME: Duration = Duration::from_millis(50);

/// The sandbox that gives each session a fresh container.
pub struct ContainerSandbox {
    launcher: Arc<Launcher>,
    parked: Mutex<VecDeque<(Layout, Parked)>>,
}

impl ContainerSandbox {
    /// Creates the sandbox, with no container yet. It also sweeps up after dead runs, in the background.
    pub fn new(engine: Engine, host: &Host, options: Options) -> Result<Self> {
        Ok(Self { launcher: Arc::new(Launcher::new(engine, host, options)?), parked: Mutex::default() })
    }

    /// Gives every later session this image and these variables, and discards the parked containers.
    pub async fn refit(&self, container_env: &ContainerEnv) -> Result<()> {
        let parked = std::mem::take(&mut *self.parked());
        futures_util::future::join_all(parked.into_iter().map(|(_, parked)| parked.discard())).await;
        self.launcher.refit(container_env)
    }

    fn parked(&self) -> MutexGuard<'_, VecDeque<(Layout, Parked)>> {
        self.parked.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn unpark(&self, layout: &Layout) -> Option<Parked> {
        let mut parked = self.parked();
        let at = parked.iter().position(|(made, _)| made == layout)?;
        parked.remove(at).map(|(_, parked)| parked)
    }

    fn launch(&self, layout: &Layout, delay: Duration) -> Parked {
        self.launcher.launch_with_services(ContainerRole::Project(layout.clone()), delay)
    }

    fn top_up(&self, layout: &Layout, count: usize, delay: Duration) {
        let mut parked = self.parked();
        let most = if self.launcher.has_services() { MAX_PARKED_WITH_SERVICES } else { MAX_PARKED };
        for _ in parked.iter().filter(|(made, _)| made == layout).count()..count.min(most) {
            parked.push_back((layout.clone(), self.launch(layout, delay)));
        }
    }
}

#[async_trait]
impl Sandbox for ContainerSandbox {
    fn prepare(&self, view: &View, count: usize) {
        // Before the first session, start-up is waiting for these.
        let delay = if self.launcher.has_worked() { QUIET_TIME } else { Duration::ZERO };
        self.top_up(&self.launcher.layout(view), count, delay);
    }

    async fn open(&self, view: &View, ahead: usize) -> Result<Session> {
        let layout = self.launcher.layout(view);
        let (fitting, stale) =
            std::mem::take(&mut *self.parked()).into_iter().partition(|(made, _)| made.is_twin_of(&layout));
        *self.parked() = fitting;
        // One that is still being created names paths that the coming command is free to replace.
        futures_util::future::join_all(stale.into_iter().map(|(_, parked)| parked.discard())).await;

        let session = loop {
            let Some(parked) = self.unpark(&layout) else {
                break self.launch(&layout, Duration::ZERO).take().await?;
            };
            // It may have died while it waited, as when the engine was restarted.
            if let Some(session) = parked.take().await.ok().filter(Session::is_alive) {
                break session;
            }
        };
        self.top_up(&layout, ahead, QUIET_TIME);
        Ok(session)
    }

    async fn open_apart(&self, apart: Apart, with_services: bool) -> Result<Session> {
        let launch = if with_services { Launcher::launch_with_services } else { Launcher::launch };
        launch(&self.launcher, ContainerRole::Apart(apart), Duration::ZERO).take().await
    }

    fn width(&self) -> usize {
        std::thread::available_parallelism().map_or(1, usize::from).min(MAX_WIDTH)
    }

    fn has_failed(&self) -> bool {
        self.launcher.has_failed()
    }

    async fn close(&self) -> Result<()> {
        self.parked().clear();
        self.launcher.close().await
    }
}
