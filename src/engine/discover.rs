//! Finds the first engine that answers.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bollard::{API_DEFAULT_VERSION, ClientVersion, Docker};

use super::facts::{Cache, kind_of};
use super::service::Service;
use super::{Engine, Facts, Kind, Preference, client};
use crate::error::{Context, Error, Result};
use crate::host::Host;

/// How long an engine has to answer a ping.
pub(super) const PING_TIME: Duration = Duration::from_secs(10);
/// How long the engine may take to begin any answer.
const REQUEST_SECONDS: u64 = 120;
/// Docker 20.10 and Podman 4.2. Podman's later versions still send attach streams as this one does.
const OLDEST_API: ClientVersion = ClientVersion { major_version: 1, minor_version: 41 };

enum Candidate {
    Address(String),
    /// Podman's program, which can serve the API on a private socket.
    Service(PathBuf),
}

impl Engine {
    /// Connects to the first engine that answers and that `preference` accepts. The error says why each was passed
    /// over.
    pub async fn connect(host: &Host, preference: Preference) -> Result<Self> {
        let mut refusals = Vec::new();
        let mut disk_fault = None;
        for candidate in candidates(host, preference) {
            match Self::open(host, candidate).await {
                Ok(engine) if preference.accepts(engine.facts.kind) => return Ok(engine),
                Ok(engine) => refusals.push(format!("{} is {}", engine.address, engine.facts.kind)),
                Err(error) => {
                    disk_fault = disk_fault.or(error.disk_fault());
                    refusals.push(error.to_string());
                }
            }
        }
        let (missing, install) = match preference {
            Preference::Auto => ("no container engine is available", "Podman or Docker"),
            Preference::Podman => ("the container engine podman is unavailable", "Podman"),
            Preference::Docker => ("the container engine docker is unavailable", "Docker"),
        };
        let mut error = Error::config(missing).with_disk_fault(disk_fault);
        if !refusals.is_empty() {
            error = error.caused_by(refusals.join("; "));
        }
        Err(error
            .hint(format!("Install and start {install}, or point CONTAINER_HOST or DOCKER_HOST at its socket."))
            .hint("Or pass --no-devcontainer to run on this machine, with no sandbox."))
    }

    async fn open(host: &Host, candidate: Candidate) -> Result<Self> {
        let (address, service, identity) = match candidate {
            Candidate::Address(address) => (address.clone(), None, socket_of(&address)),
            Candidate::Service(program) => {
                let service = Service::start(&program, host).await?;
                (service.address(), Some(service), Some(program))
            }
        };
        let (api, served) = ping(&address, host).await?;
        let facts =
            Facts::cached(&api, Cache::of(host, identity.as_deref(), &served)).await.context(|| address.clone())?;
        let version = match facts.kind {
            _ if served < OLDEST_API => {
                return Err(Error::config(format!("{address} is older than Docker 20.10 or Podman 4.2")));
            }
            Kind::Podman => OLDEST_API,
            Kind::Docker if served < *API_DEFAULT_VERSION => served,
            Kind::Docker => *API_DEFAULT_VERSION,
        };
        let connect =
            if address.starts_with("unix://") { Docker::connect_with_unix } else { Docker::connect_with_http };
        let api = client::logged(connect(&address, REQUEST_SECONDS, &version).context(|| address.clone())?);
        let service = service.map(|service| Arc::new(service.kept_awake(api.clone())));
        Ok(Self { api, facts: Arc::new(facts), address: address.into(), service })
    }
}

/// Returns the kind of engine that a run would use. Starts and writes nothing.
pub async fn peek(host: &Host, preference: Preference) -> Option<Kind> {
    for candidate in candidates(host, preference) {
        let kind = match candidate {
            Candidate::Service(_) => Some(Kind::Podman),
            Candidate::Address(address) => kind_at(&address, host).await,
        };
        if let Some(kind) = kind.filter(|kind| preference.accepts(*kind)) {
            return Some(kind);
        }
    }
    None
}

async fn kind_at(address: &str, host: &Host) -> Option<Kind> {
    let (api, served) = ping(address, host).await.ok()?;
    match Cache::of(host, socket_of(address).as_deref(), &served).and_then(|cache| cache.read()) {
        Some(facts) => Some(facts.kind),
        None => api.version().await.ok().as_ref().map(kind_of),
    }
}

fn socket_of(address: &str) -> Option<PathBuf> {
    address.strip_prefix("unix://").map(PathBuf::from)
}

/// Lists every place where an engine's socket may be, whether or not one is there now.
pub fn known_sockets(host: &Host) -> Vec<PathBuf> {
    let named = ["CONTAINER_HOST", "DOCKER_HOST"].map(|name| socket_of(host.var(name)?));
    let own = host.which("podman").map(|_| Service::any_socket());
    named.into_iter().flatten().chain(podman_sockets(host)).chain(docker_sockets(host)).chain(own).collect()
}

/// Pings `address`, and returns a client that names no API version, and the newest version that the engine serves.
async fn ping(address: &str, host: &Host) -> Result<(Docker, ClientVersion)> {
    let wants_tls = ["DOCKER_TLS_VERIFY", "DOCKER_TLS"].iter().any(|name| host.var(name).is_some());
    match address.split_once("://") {
        Some(("unix" | "http", _)) => {}
        Some(("tcp", _)) if !wants_tls => {}
        _ => {
            return Err(Error::config(format!(
                "{address}: wgm takes only unix:// and tcp:// without TLS, for an engine that sees this machine's files"
            )));
        }
    }
    let api = client::logged(Docker::connect_with_host(address).context(|| address)?);
    let info = api
        .clone()
        .with_timeout(PING_TIME)
        .ping_info()
        .await
        .map_err(|error| super::root_cause(&error))
        .context(|| address)?;
    let version = info.api_version.as_deref().and_then(|text| {
        let (major, minor) = text.split_once('.')?;
        Some(ClientVersion { major_version: major.parse().ok()?, minor_version: minor.parse().ok()? })
    });
    Ok((api, version.ok_or_else(|| Error::config(format!("{address} is not a container engine")))?))
}

/// Lists where to look for an engine, in order. Variables come first, and each replaces the search for its kind of
/// engine.
fn candidates(host: &Host, preference: Preference) -> Vec<Candidate> {
    let podman = host.var("CONTAINER_HOST");
    let docker = host.var("DOCKER_HOST");
    let existing = |paths: Vec<PathBuf>| {
        let paths = paths.into_iter().filter(|path| path.exists());
        paths.map(|path| Candidate::Address(format!("unix://{}", path.display())))
    };
    let mut found = Vec::new();
    if let Some(address) = podman
        && preference.accepts(Kind::Podman)
    {
        found.push(Candidate::Address(address.to_owned()));
    }
    // DOCKER_HOST is often pointed at Podman, so it is asked whatever the preference.
    if let Some(address) = docker {
        found.push(Candidate::Address(address.to_owned()));
    }
    if podman.is_none() && preference.accepts(Kind::Podman) {
        found.extend(existing(podman_sockets(host)));
        if cfg!(target_os = "linux")
            && let Some(program) = host.which("podman")
        {
            found.push(Candidate::Service(program));
        }
    }
    if docker.is_none() && preference.accepts(Kind::Docker) {
        let context = bollard::context::current_context_name();
        let address = context.and_then(|name| bollard::context::host_for_context(&name, "").ok());
        if let Some(address) = address
            && !address.is_empty()
        {
            found.push(Candidate::Address(address));
        }
        found.extend(existing(docker_sockets(host)));
    }
    found
}

fn podman_sockets(host: &Host) -> Vec<PathBuf> {
    let machine = host.home.join(".local/share/containers/podman/machine");
    let mut paths = vec![runtime_dir(host).join("podman/podman.sock")];
    if host.uid == 0 {
        paths.push("/run/podman/podman.sock".into());
    }
    if let Some(dir) = host.var("TMPDIR") {
        paths.push(Path::new(dir).join("podman/podman-machine-default-api.sock"));
    }
    paths.extend([machine.join("podman.sock"), machine.join("qemu/podman.sock")]);
    paths
}

fn docker_sockets(host: &Host) -> Vec<PathBuf> {
    let in_home = [
        ".docker/run/docker.sock",
        ".docker/desktop/docker.sock",
        ".colima/default/docker.sock",
        ".config/colima/default/docker.sock",
        ".orbstack/run/docker.sock",
        ".rd/docker.sock",
    ];
    let system = [runtime_dir(host).join("docker.sock"), "/var/run/docker.sock".into()];
    system.into_iter().chain(in_home.map(|path| host.home.join(path))).collect()
}

fn runtime_dir(host: &Host) -> PathBuf {
    host.var("XDG_RUNTIME_DIR").map_or_else(|| format!("/run/user/{}", host.uid).into(), PathBuf::from)
}
