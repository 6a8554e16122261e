//! Starts a run's containers, each in a task of its own, and keeps what they share.

mod life;

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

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
use crate::sandbox::View;
use crate::sandbox::view::Layout;
use crate::workspace::remove_folder;

/// The settings of a container sandbox.
pub struct Options {
    pub container_env: ContainerEnv,
    pub resources: Resources,
    /// The name for the first container in the project, in place of a made-up one.
    pub name: Option<String>,
    /// The companions, of which each session in the project gets its own instances.
    pub services: Vec<Arc<Service>>,
}

/// Creates, watches and removes the containers of one sandbox.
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
    tasks: TaskTracker,
    closing: CancellationToken,
    /// The first container that could not be removed.
    leftover: OnceLock<Error>,
}

impl Launcher {
    /// Writes the files that all containers share. In the background, it sweeps up after dead runs and watches for the
    /// engine to hang.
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

        let tasks = TaskTracker::new();
        let closing = CancellationToken::new();
        let sweeper = engine.clone();
        let swept_host = host.clone();
        let hurry = closing.clone();
        tasks.spawn(async move {
            // Start-up comes first.
            hurry.run_until_cancelled(tokio::time::sleep(Duration::from_secs(1))).await;
            if let Err(error) = super::prune::sweep(&sweeper, &swept_host).await {
                tracing::debug!("no sweep: {error}");
            }
        });
        let hung = CancellationToken::new();
        let watched = engine.clone();
        let alarm = hung.clone();
        let closed = closing.clone();
        tokio::spawn(async move {
            if closed.run_until_cancelled(watched.hangs()).await.is_some() {
                alarm.cancel();
            }
        });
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
            tasks,
            closing,
            leftover: OnceLock::new(),
        })
    }

    fn container_env(&self) -> MutexGuard<'_, ContainerEnv> {
        self.container_env.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Changes the image and variables of the containers that are created from now on.
    pub fn refit(&self, container_env: &ContainerEnv) -> Result<()> {
        let completed = container_env.completed(&self.fixtures)?;
        *self.container_env() = completed;
        Ok(())
    }

    /// Pairs `view` with the host's files as they are now.
    pub fn layout(&self, view: &View) -> Layout {
        Layout::new(view, &self.host.cwd)
    }

    /// Does what [`Self::launch`] does, and also launches an instance of each service for that container.
    pub fn launch_with_services(self: &Arc<Self>, container_role: ContainerRole, delay: Duration) -> Parked {
        let launch =
            |service: &Arc<Service>| (service.port, self.launch(ContainerRole::Service(service.clone()), delay));
        self.launch(container_role, delay).with_services(self.options.services.iter().map(launch).collect())
    }

    /// Orders one container. Its creation begins after `delay`, or as soon as it is wanted.
    pub fn launch(self: &Arc<Self>, container_role: ContainerRole, delay: Duration) -> Parked {
        let (parked, due) = Parked::order(delay);
        let launcher = self.clone();
        self.tasks.spawn(async move {
            if let Some(delivery) = due.await {
                launcher.manage(container_role, delivery).await;
            }
        });
        parked
    }

    /// Returns whether any container has started and seen the project.
    pub fn has_worked(&self) -> bool {
        self.project_seen.load(Ordering::Relaxed)
    }

    /// Returns whether the run has any service, such as a database.
    pub fn has_services(&self) -> bool {
        !self.options.services.is_empty()
    }

    /// Returns whether a container was lost, or failed to start after others had.
    pub fn has_failed(&self) -> bool {
        self.failed.load(Ordering::Relaxed)
    }

    /// Waits until every container has been removed, and then removes the sandbox's folder.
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
