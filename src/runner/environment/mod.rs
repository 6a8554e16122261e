//! Where a run's commands happen: the sandbox that the settings ask for, and its ways out.

pub(super) mod install;
pub(super) mod provision;
pub(super) mod services;
pub(super) mod shell;
pub(super) mod toolchains;

use std::sync::Arc;

use self::toolchains::{ToolchainBuilder, Toolchains};
use super::halt::{Cause, Halt};
use super::lanes::Lane;
use crate::agent::{Agent, Install, Place};
use crate::config::Settings;
use crate::engine::{self, Engine, Resources};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::sandbox::container::image::{Images, Layer, Progress};
use crate::sandbox::container::{ContainerSandbox, Options};
use crate::sandbox::egress::{Access, Egress, HostRule, Refusal};
use crate::sandbox::{Exposure, HostSandbox, Mount, Sandbox, Session, View, refuse_forbidden};
use crate::toolchain::CacheSet;
use crate::ui::Console;

const DEFAULT_TEMPORARY_BYTES: u64 = 8 << 30;

/// Holds the sandbox in which a run's commands happen, with its mounts, toolchains and network access.
pub struct Environment {
    pub sandbox: Arc<dyn Sandbox>,
    /// This is the container engine, or `None` with the sandbox off.
    pub engine: Option<Engine>,
    /// This says whether agents run on the host or in a container, and there whether as root.
    pub place: Place,
    /// These are the mounts that the user and the agents ask for.
    mounts: Vec<Mount>,
    /// This keeps the image in step with the project. It is `None` with the sandbox off.
    pub(super) toolchains: Option<Toolchains>,
    /// This describes the sandbox for the operator: its engine and image, or why there is none.
    pub description: String,
    /// This holds what the run shares with others in its process.
    pub(super) lane: Lane,
    egress: Option<Egress>,
    /// Every session may reach these hosts.
    hosts: Vec<HostRule>,
    service_names: Vec<String>,
}

/// Says what an [`Environment`] is opened for: the settings, and the agents that it must be able to run.
pub struct EnvironmentSpec<'a> {
    pub settings: &'a Settings,
    pub agents: Vec<&'a Agent>,
    /// The first container gets this name.
    pub name: Option<String>,
}

impl<'a> EnvironmentSpec<'a> {
    /// Creates a spec that gives no container a name.
    pub fn new(settings: &'a Settings, agents: impl IntoIterator<Item = &'a Agent>) -> Self {
        Self { settings, agents: Vec::from_iter(agents), name: None }
    }
}

impl Environment {
    /// Opens an environment for a command that is not a run. It warns of each host that is refused.
    pub async fn open(spec: EnvironmentSpec<'_>, host: &Host, console: &Console) -> Result<Self> {
        let refusals = console.clone();
        Self::open_in(&Lane::default(), spec, host, console, move |refusal| refusals.warn(&refusal.to_string())).await
    }

    /// Opens an environment, runs `work` in it, and closes it. The outer error is the signal that cut it short.
    /// `if_unclosed` decides whether work that succeeded fails when its containers cannot be removed.
    pub async fn visit<T, E: From<Error>>(
        spec: EnvironmentSpec<'_>,
        host: &Host,
        console: &Console,
        halt: &Halt,
        work: impl AsyncFnOnce(&Self) -> Result<T, E>,
        if_unclosed: impl FnOnce(Error) -> Result<(), E>,
    ) -> Result<Result<T, E>, Cause> {
        let environment = match halt.or(Self::open(spec, host, console)).await? {
            Ok(environment) => environment,
            Err(error) => return Ok(Err(error.into())),
        };
        let done = halt.or(work(&environment)).await;
        let closed = halt.hurry(environment.sandbox.close()).await;
        if matches!(done, Ok(Ok(_)))
            && let Some(Err(error)) = closed
            && let Err(error) = if_unclosed(error)
        {
            return Ok(Err(error));
        }
        done
    }

    /// Finds the engine, or takes the one that the other lanes have, and builds what is missing of the image. No
    /// container is started yet.
    pub async fn open_in(
        lane: &Lane,
        spec: EnvironmentSpec<'_>,
        host: &Host,
        console: &Console,
        on_refusal: impl Fn(Refusal) + Send + Sync + 'static,
    ) -> Result<Self> {
        let EnvironmentSpec { settings, agents, name } = spec;
        let wanted = &settings.sandbox;
        if !wanted.enabled {
            if !settings.services.is_empty() && !wanted.nested {
                console.warn("with the sandbox off, the agent and the gates get no `services:`; start those yourself");
            }
            let why = if wanted.nested { "none of its own, since wgm is already in one" } else { "off" };
            return Ok(Self {
                sandbox: Arc::new(HostSandbox::new(host)),
                engine: None,
                place: Place::Host,
                mounts: Vec::new(),
                toolchains: None,
                description: why.to_owned(),
                lane: lane.clone(),
                egress: None,
                hosts: Vec::new(),
                service_names: Vec::new(),
            });
        }
        let mut mounts = checked_mounts(settings, host)?;
        let egress = Egress::new(host, wanted.network, on_refusal)?;
        let engine = lane.engine(host, wanted.engine).await?;
        let facts = engine.facts().clone();

        let mut layers = Vec::new();
        let mut path = Vec::new();
        for agent in agents {
            match agent.install(&facts.architecture) {
                Install::Nothing => {}
                Install::Mount { mount, path: folder } => {
                    mounts.push(mount);
                    path.push(folder);
                }
                Install::Layer { name, recipe } => layers.push(Layer { name: name.to_owned(), lines: recipe }),
            }
        }
        layers.sort_by(|a, b| a.name.cmp(&b.name));
        layers.dedup();
        let progress = |progress: Progress<'_>| console.progress(progress);
        let images = Images { engine: &engine, host, network: wanted.build_network.as_deref(), progress: &progress };
        let builder = ToolchainBuilder::new(settings, &images, console, (layers, path)).await?;
        let build_env = builder.build_env(None, CacheSet::Kept).await?;
        let services = services::resolve(settings, &images).await?;

        let asked = wanted.resources;
        if !facts.enforces_limits && (asked.memory.is_some() || asked.cpus.is_some()) {
            console.warn(
                "this engine ignores sandbox.memory and sandbox.cpus: a rootless engine needs cgroups v2 for them",
            );
        }
        let resources = Resources {
            memory_bytes: asked.memory.map_or(facts.memory_bytes / 4 * 3, Into::into),
            processes: asked.processes.map(Into::into),
            temporary_bytes: asked.tmp.map_or(DEFAULT_TEMPORARY_BYTES, Into::into),
            cpus: asked.cpus,
        };
        let description = format!("{facts}, image {}", build_env.container_env.image.name);
        let options = Options { container_env: build_env.container_env.clone(), resources, name, services };
        let sandbox = Arc::new(ContainerSandbox::new(engine.clone(), host, options)?);
        Ok(Self {
            toolchains: Some(Toolchains::new(builder, build_env, sandbox.clone())),
            sandbox,
            engine: Some(engine),
            place: Place::Sandbox { root: facts.user_for(host).0 == 0 },
            mounts,
            description,
            lane: lane.clone(),
            egress: Some(egress),
            hosts: HostRule::registries().into_iter().chain(wanted.allow.iter().cloned()).collect(),
            service_names: settings.services.keys().cloned().collect(),
        })
    }

    /// Returns the mounts of every view: the caches and the dependency folders, and then the user's and the agents',
    /// which may replace them.
    pub fn mounts(&self) -> Vec<Mount> {
        let kept = self.toolchains.iter().flat_map(|toolchains| toolchains.build_env().mounts.clone());
        kept.chain(self.mounts.iter().cloned()).collect()
    }

    /// Opens a fresh session that can reach the registries, the hosts that the user allows, and `access`.
    pub async fn session(&self, view: &View, ahead: usize, access: Access) -> Result<Session> {
        if let Some(toolchains) = &self.toolchains {
            toolchains.make_mount_points();
        }
        let mut session = self.sandbox.open(view, ahead).await?;
        self.connect(&mut session, access).await?;
        Ok(session)
    }

    /// Lets `session` reach the registries, the hosts that the user allows, and `access`. With the sandbox off, it does
    /// nothing.
    pub async fn connect(&self, session: &mut Session, mut access: Access) -> Result<()> {
        if let Some(egress) = &self.egress {
            access.hosts.extend(self.hosts.iter().cloned());
            access.local_names.clone_from(&self.service_names);
            session.connect_to(&egress.routes(&access)).await?;
        }
        Ok(())
    }
}

/// Returns the user's mounts, resolved. It fails if one of them, or the project itself, would give the machine away.
pub fn checked_mounts(settings: &Settings, host: &Host) -> Result<Vec<Mount>> {
    let sockets = engine::known_sockets(host);
    refuse_forbidden(&host.cwd, Exposure::Project, host, &sockets)?;
    let source = settings.source.iter().map(|source| Mount::read_only(source, source));
    let mounts = settings.sandbox.mounts.iter().cloned().chain(source);
    mounts
        .map(|mount| {
            refuse_forbidden(&mount.source, Exposure::Mount, host, &sockets)?;
            mount.resolved(&host.cwd)
        })
        .collect()
}
