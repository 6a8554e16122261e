//! Looks after each container, from its creation to its removal, in a task of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use futures_util::TryFutureExt;
use futures_util::future::try_join_all;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::fixtures::{Fixtures, GUEST_PATH};
use super::image::ReadyImage;
use super::owner::Owner;
use super::{QUIET_TIME, Service};
use crate::engine::{Bind, ContainerId, ContainerSpec, Engine, Image, Resources, User};
use crate::error::{Context, Error, Result};
use crate::guest::protocol::{Exit, Limit, Status};
use crate::host::Host;
use crate::sandbox::session::{Env, Fate, Link};
use crate::sandbox::view::Layout;
use crate::sandbox::{Apart, Mount, Session, Signal, View};
use crate::workspace::remove_folder;

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const START_TIME: Duration = Duration::from_secs(120);

/// What the containers of agents and gates are made of.
#[derive(Clone, PartialEq, Eq)]
pub struct Outfit {
    pub image: ReadyImage,
    /// On top of the image's and wgm's own.
    pub env: Env,
    /// Those of `env` that the user asked for, which a project's own image gets too.
    pub user_env: Env,
    /// Folders to put at the front of `PATH`.
    pub path: Vec<PathBuf>,
    /// Folders to put at its end.
    pub path_behind: Vec<PathBuf>,
}

impl Outfit {
    /// With all the variables that a command starts with.
    fn completed(&self, fixtures: &Fixtures) -> Result<Self> {
        let mut env = env_of(&self.image.image);
        env.entry("LANG".into()).or_insert("C.UTF-8".into());
        env.extend(fixtures.env.clone().into_iter().chain(self.env.clone()));
        let path = env.entry("PATH".into()).or_default();
        let folders = self.path.iter().cloned().chain(std::env::split_paths(path)).chain(self.path_behind.clone());
        *path = std::env::join_paths(folders).context(|| "cannot set PATH in the sandbox")?;
        Ok(Self { env, ..self.clone() })
    }
}

pub struct Options {
    pub outfit: Outfit,
    pub resources: Resources,
    /// For the first container, in place of a made-up one.
    pub name: Option<String>,
    pub services: Vec<Arc<Service>>,
}

/// What a container is for.
pub enum Blueprint {
    /// An agent or a gate, in the project.
    Project(Layout),
    Service(Arc<Service>),
    Apart(Apart),
}

pub struct Launcher {
    engine: Engine,
    host: Host,
    owner: Owner,
    fixtures: Fixtures,
    options: Options,
    outfit: Mutex<Outfit>,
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

/// A container that is ready or on its way. Dropping this removes it.
pub struct Parked {
    session: oneshot::Receiver<Result<Session>>,
    wanted: Arc<Notify>,
    begun: Arc<AtomicBool>,
    /// Its own instance of each service, by port.
    services: Vec<(u16, Parked)>,
}

impl Parked {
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

    /// Returns once its mounts can no longer be made.
    pub async fn discard(self) {
        if self.begun.swap(true, Ordering::SeqCst) {
            let _ = self.session.await;
        }
    }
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
        let outfit = Mutex::new(options.outfit.completed(&fixtures)?);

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
            outfit,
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

    fn outfit(&self) -> MutexGuard<'_, Outfit> {
        self.outfit.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn refit(&self, outfit: &Outfit) -> Result<()> {
        outfit.completed(&self.fixtures).map(|outfit| *self.outfit() = outfit)
    }

    pub fn layout(&self, view: &View) -> Layout {
        Layout::new(view, &self.host.cwd)
    }

    pub fn launch_with_services(self: &Arc<Self>, blueprint: Blueprint, delay: Duration) -> Parked {
        let launch = |service: &Arc<Service>| (service.port, self.launch(Blueprint::Service(service.clone()), delay));
        Parked { services: self.options.services.iter().map(launch).collect(), ..self.launch(blueprint, delay) }
    }

    /// Begins after `delay`, or as soon as the container is wanted.
    pub fn launch(self: &Arc<Self>, blueprint: Blueprint, delay: Duration) -> Parked {
        let (mut sender, session) = oneshot::channel();
        let parked = Parked { session, wanted: Arc::default(), begun: Arc::default(), services: Vec::new() };
        let launcher = self.clone();
        let (wanted, begun) = (parked.wanted.clone(), parked.begun.clone());
        self.tasks.spawn(async move {
            tokio::select! {
                _ = tokio::time::timeout(delay, wanted.notified()) => {}
                () = sender.closed() => return,
            }
            if !begun.swap(true, Ordering::SeqCst) {
                launcher.keep(blueprint, sender).await;
            }
        });
        parked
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

    async fn keep(&self, blueprint: Blueprint, sender: oneshot::Sender<Result<Session>>) {
        let number = self.launched.fetch_add(1, Ordering::Relaxed) + 1;
        let scratch = self.owner.folder.join(number.to_string());
        let created = async { self.engine.create(&self.spec(number, &blueprint, &scratch)?).await };
        match self.unless_hung(created).await {
            Ok(id) => {
                if !sender.is_closed() {
                    self.run(&id, blueprint, scratch.clone(), sender).await;
                }
                if let Err(error) = self.unless_hung(self.engine.remove(&id)).await {
                    let _ = self.leftover.set(error);
                }
            }
            Err(error) => drop(sender.send(Err(self.explain(error)))),
        }
        // `close` removes the whole folder, and reports a failure.
        let _ = tokio::task::spawn_blocking(move || remove_folder(&scratch)).await;
    }

    async fn unless_hung<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        self.hung.run_until_cancelled(call).await.unwrap_or_else(|| Err(self.engine.silent()))
    }

    fn spec(&self, number: u32, blueprint: &Blueprint, scratch: &Path) -> Result<ContainerSpec> {
        let (uid, gid) = self.engine.facts().user_for(&self.host);
        let ReadyImage { image, mounts: of_image, .. } = &self.outfit().image.clone();
        let essential = || self.fixtures.essential().cloned().collect();
        let (image, user, mounts) = match blueprint {
            Blueprint::Project(layout) => {
                let mounts = [&of_image[..], &self.fixtures.mounts, &layout.mounts(&self.host.cwd, scratch)?].concat();
                (image, User::Confined(uid, gid), mounts)
            }
            Blueprint::Apart(Apart::Copy { image: own, mounts, .. }) => {
                let (image, of_image) = own.as_ref().map_or((image, &of_image[..]), |own| (own, &[]));
                (image, User::Confined(uid, gid), [of_image, &self.fixtures.mounts, mounts].concat())
            }
            Blueprint::Apart(Apart::Image(image)) => (image, User::OfImage, essential()),
            Blueprint::Service(service) => (&service.image, User::OfImage, essential()),
        };
        // A later mount takes an earlier one's place, so a user's own /etc/hosts wins.
        let mounts: BTreeMap<_, _> = mounts.iter().map(|mount| (&mount.target, mount)).collect();

        // The engine would create the folders that lead to a mount in the home, and make them root's.
        let in_home =
            mounts.keys().flat_map(|target| target.ancestors().skip(1)).filter(|path| path.starts_with(Mount::HOME));
        let unmounted = in_home.filter(|path| !mounts.keys().any(|target| path.starts_with(target)));
        let others: BTreeSet<_> = unmounted.chain(["/tmp", "/var/tmp"].map(Path::new)).collect();
        let temporary =
            [Path::new(Mount::HOME)].into_iter().chain(others.into_iter().filter(|path| *path != Mount::HOME));
        let temporary = temporary.filter(|_| user != User::OfImage);

        let name = matches!(blueprint, Blueprint::Project(_)).then_some(&self.options.name).cloned().flatten();
        let name = name.filter(|_| !self.named.swap(true, Ordering::Relaxed));
        Ok(ContainerSpec {
            name: name.unwrap_or_else(|| format!("wgm-{}-{number}", self.owner.name)),
            image: image.id.clone(),
            program: GUEST_PATH.into(),
            user,
            owner: self.owner.folder.clone(),
            temporary: temporary.map(PathBuf::from).filter(|path| !mounts.contains_key(path)).collect(),
            binds: mounts
                .into_values()
                .map(|mount| Bind {
                    source: mount.source.clone(),
                    target: mount.target.clone(),
                    read_only: mount.read_only,
                })
                .collect(),
            resources: self.options.resources,
        })
    }

    /// Hands the session over, and returns when the container is no longer needed.
    async fn run(
        &self,
        id: &ContainerId,
        blueprint: Blueprint,
        scratch: PathBuf,
        mut sender: oneshot::Sender<Result<Session>>,
    ) {
        let attached = match self.unless_hung(self.engine.start(id)).await {
            Ok(attached) => attached,
            Err(error) => return drop(sender.send(Err(self.explain(error)))),
        };
        let (link, pump) = Link::new(attached.output, attached.input);
        let (env, cwd) = match &blueprint {
            Blueprint::Project(_) => (self.outfit().env.clone(), &self.host.cwd),
            Blueprint::Apart(Apart::Copy { image: None, env, .. }) => {
                (self.outfit().env.clone().into_iter().chain(env.clone()).collect(), &self.host.cwd)
            }
            Blueprint::Apart(Apart::Copy { image: Some(image), .. }) => {
                let env =
                    env_of(image).into_iter().chain(self.fixtures.env.clone()).chain(self.outfit().user_env.clone());
                (env.collect(), &self.host.cwd)
            }
            Blueprint::Apart(Apart::Image(image)) => {
                (env_of(image).into_iter().chain(self.outfit().user_env.clone()).collect(), &image.workdir)
            }
            Blueprint::Service(service) => (env_of(&service.image), &service.image.workdir),
        };
        let (mut session, keeper) = Session::new(link, env, cwd.clone());
        if let Blueprint::Project(layout) = &blueprint {
            (session.anchors, session.scratch) = (layout.guards.clone(), Some(scratch));
        }

        let watched = async {
            let ended = self.hung.run_until_cancelled(async { self.fate(id, pump.await).await }).await;
            let fate = ended.unwrap_or_else(|| Fate::Lost(self.engine.silent()));
            self.failed.fetch_or(matches!(fate, Fate::Lost(_)) && self.has_worked(), Ordering::Relaxed);
            keeper.end(fate);
        };
        let used = async {
            let readied = async {
                let greeting = tokio::time::timeout(START_TIME, self.greet(&session, &blueprint)).await;
                greeting.unwrap_or_else(|_| Err(Error::failed(format!("container {id} does not answer"))))?;
                match &blueprint {
                    Blueprint::Service(service) => service.start(&session).await,
                    _ => Ok(()),
                }
            };
            let readied = tokio::select! {
                readied = readied => readied,
                () = sender.closed() => return,
            };
            drop(sender.send(readied.map(|()| session)));
            keeper.released.cancelled().await;
            if !keeper.link.runs_a_command() {
                self.closing.run_until_cancelled(tokio::time::sleep(QUIET_TIME)).await;
            }
        };
        tokio::pin!(used);
        tokio::select! {
            () = watched => used.await,
            () = &mut used => keeper.link.end(),
        }
    }

    /// Waits for the guest. The first time, it also checks that the project is really there: an
    /// engine in a virtual machine shows a folder that is not shared with it as empty.
    async fn greet(&self, session: &Session, blueprint: &Blueprint) -> Result<()> {
        if !matches!(blueprint, Blueprint::Project(_)) {
            return session.read_file(Path::new("/")).await.map(drop);
        }
        let first = !self.has_worked();
        let entries = first.then(|| std::fs::read_dir(&self.host.cwd).ok()).flatten().into_iter().flatten().flatten();
        let witness = entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
            .map(|entry| entry.path())
            .next();
        let witness = witness.as_deref().unwrap_or(&self.host.cwd);
        match session.read_file(witness).await? {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound && witness.exists() => Err(self.blind()),
            _ => {
                self.project_seen.store(true, Ordering::Relaxed);
                Ok(())
            }
        }
    }

    pub fn has_worked(&self) -> bool {
        self.project_seen.load(Ordering::Relaxed)
    }

    async fn fate(&self, id: &ContainerId, cause: std::io::Error) -> Fate {
        if let Err(error) = self.engine.check().await {
            return Fate::Lost(error);
        }
        if self.engine.ran_out_of_memory(id).await {
            return Fate::Killed(Exit { status: Status::Signal(Signal::Kill as u8), limit: Some(Limit::Memory) });
        }
        let error = Error::failed(format!("container {id} ended unexpectedly")).caused_by(cause);
        Fate::Lost(error.hint("If nothing else stopped it, `wgm doctor` checks the engine and the image."))
    }

    fn explain(&self, error: Error) -> Error {
        self.failed.fetch_or(self.has_worked(), Ordering::Relaxed);
        let text = error.to_string();
        let unseen = text.contains("source path does not exist") || text.contains("statfs ");
        if unseen { self.blind().caused_by(error) } else { error.into_config() }
    }

    fn blind(&self) -> Error {
        Error::config(format!("the engine at {} cannot see this machine's files", self.engine.address())).hint(format!(
            "Use an engine on this machine, or share {} and {} with its virtual machine.",
            self.host.cwd.display(),
            self.host.state_dir.display(),
        ))
    }
}

fn env_of(image: &Image) -> Env {
    let own = image.env.iter().map(|(name, value)| (name.into(), value.into()));
    [("PATH".into(), DEFAULT_PATH.into())].into_iter().chain(own).collect()
}
