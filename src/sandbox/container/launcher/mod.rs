//! Starts a run's containers, each in a task of its own, and keeps what they share.

mod life;

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use tokio::sync::RwLock;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::container_role::ContainerRole;
use super::fixtures::Fixtures;
use super::owner::Owner;
use super::parked::Parked;
use super::{ContainerEnv, Service};
use crate::engine::{Engine, Resources};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::sandbox::view::Layout;
use crate::sandbox::{Pause, View};
use crate::workspace::remove_folder;

pub struct Options {
    pub container_env: ContainerEnv,
    pub resources: Resources,
    /// For the first container, in place of a made-up one.
    pub name: Option<String>,
    pub services: Vec<Arc<Service>>,
}

pub struct Launcher {
    engine: Engine,
    host: Host,
    owner: Owner,
    fixtures: Fixtures,
    options: Options,
    container_env: Mutex<ContainerEnv>,
    launched: AtomicU32,
    named: AtomicBool,
    project_seen: AtomicBool,
    /// Set when a container is lost, or fails to start after others have.
    failed: AtomicBool,
    /// Cancelled when the engine has stopped answering.
    hung: CancellationToken,
    /// Read-locked for each container whose mounts are being made.
    mounting: Arc<RwLock<()>>,
    tasks: TaskTracker,
    closing: CancellationToken,
    /// The first container that could not be removed.
    leftover: OnceLock<Error>,
}

impl Launcher {
    pub fn new(engine: Engine, host: &Host, options: Options) -> Result<Self> {
        let architecture = &engine.facts().architecture;
        if architecture != std::env::consts::ARCH {
            return Err(Error::config(format!(
                "the engine runs {architecture} containers, and this wgm is for {}",
                std::env::consts::ARCH
            ))
            .hint(format!("Install wgm for {architecture}, or use an engine of this machine's own architecture.")));
        }
        let owner = Owner::create(host)?;
        let fixtures = Fixtures::write(&owner.folder, host, engine.facts().user_for(host), &options.services)?;
        let container_env = Mutex::new(options.container_env.completed(&fixtures)?);

        let (tasks, closing) = (TaskTracker::new(), CancellationToken::new());
        let (sweeper, swept_host, hurry) = (engine.clone(), host.clone(), closing.clone());
        tasks.spawn(async move {
            // Start-up comes first.
            hurry.run_until_cancelled(tokio::time::sleep(Duration::from_secs(1))).await;
            super::prune::sweep(&sweeper, &swept_host).await.inspect_err(|error| tracing::debug!("no sweep: {error}"))
        });
        let hung = CancellationToken::new();
        let (watched, alarm, closed) = (engine.clone(), hung.clone(), closing.clone());
        tokio::spawn(async move { closed.run_until_cancelled(watched.hangs()).await.map(|()| alarm.cancel()) });
        Ok(Self {
            engine,
            host: host.clone(),
            owner,
            fixtures,
            options,
            container_env,
            launched: AtomicU32::new(0),
            named: AtomicBool::new(false),
            project_seen: AtomicBool::new(false),
            failed: AtomicBool::new(false),
            hung,
            mounting: Arc::default(),
            tasks,
            closing,
            leftover: OnceLock::new(),
        })
    }

    fn container_env(&self) -> MutexGuard<'_, ContainerEnv> {
        self.container_env.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn refit(&self, container_env: &ContainerEnv) -> Result<()> {
        container_env.completed(&self.fixtures).map(|container_env| *self.container_env() = container_env)
    }

    pub fn layout(&self, view: &View) -> Layout {
        Layout::new(view, &self.host.cwd)
    }

    pub fn launch_with_services(self: &Arc<Self>, container_role: ContainerRole, delay: Duration) -> Parked {
        let launch =
            |service: &Arc<Service>| (service.port, self.launch(ContainerRole::Service(service.clone()), delay));
        self.launch(container_role, delay).with_services(self.options.services.iter().map(launch).collect())
    }

    /// Begins after `delay`, or as soon as the container is wanted.
    pub fn launch(self: &Arc<Self>, container_role: ContainerRole, delay: Duration) -> Parked {
        let ((parked, due), launcher) = (Parked::order(delay), self.clone());
        self.tasks.spawn(async move {
            if let Some(delivery) = due.await {
                launcher.keep(container_role, delivery).await;
            }
        });
        parked
    }

    pub fn has_worked(&self) -> bool {
        self.project_seen.load(Ordering::Relaxed)
    }

    /// `None` while any container is being made.
    pub fn pause(&self) -> Option<Pause> {
        self.mounting.clone().try_write_owned().ok().map(|lock| Pause { _lock: lock })
    }

    pub fn has_services(&self) -> bool {
        !self.options.services.is_empty()
    }

    pub fn has_failed(&self) -> bool {
        self.failed.load(Ordering::Relaxed)
    }

    pub async fn close(&self) -> Result<()> {
        self.closing.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        match self.leftover.get() {
            // The folder stays, as the proof that the container's run is over.
            Some(error) => {
                Err(error.duplicate().hint("`wgm devcontainer prune`, or the next run, removes what is left."))
            }
            None => remove_folder(&self.owner.folder).map_err(|cause| {
                Error::failed(format!("cannot remove {}", self.owner.folder.display())).caused_by(cause)
            }),
        }
    }
}
