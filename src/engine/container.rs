//! The life of one hardened container.

use std::collections::HashMap;
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::time::Duration;

use bollard::container::LogOutput;
use bollard::models::{ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig, Mount, MountType};
use bollard::query_parameters::{AttachContainerOptions, CreateContainerOptions, RemoveContainerOptions};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use tokio::io::AsyncWrite;

use super::{Engine, Kind, labels_with, status_of};
use crate::error::{DiskFault, Error, Result};
use crate::guest::protocol::PROCESS_LIMIT_VAR;

/// The label that holds [`ContainerSpec::owner`].
pub(super) const OWNER_LABEL: &str = "wgm.owner";
const EXIT_TIME: Duration = Duration::from_millis(300);
const CPU_PERIOD: i64 = 100_000;

/// The id that the engine gave a container. It is displayed as its first 12 characters.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContainerId(pub(super) String);

impl fmt::Display for ContainerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.12}", self.0)
    }
}

/// What an entrypoint needs in order to prepare its folders as root and then drop to another user. The guest needs KILL
/// to end that user's processes.
const IMAGE_CAPABILITIES: [&str; 9] =
    ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "NET_BIND_SERVICE", "SETGID", "SETPCAP", "SETUID"];

/// The user that a container runs as, which also decides its capabilities.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum User {
    /// Runs as this uid and gid, with no capabilities to speak of and a read-only image.
    Confined(u32, u32),
    /// Runs as whoever the image names, with a writable root. Such a container must be given nothing of the host to
    /// write to.
    OfImage,
}

/// Describes a container to create. It never has a network.
pub struct ContainerSpec<'a> {
    pub name: String,
    pub image: &'a str,
    /// The program that runs as PID 1. Nothing secret belongs here, since anyone who can inspect the container reads
    /// it.
    pub program: &'a Path,
    pub user: User,
    /// The folder whose lock shows that the container's run is alive.
    pub owner: &'a Path,
    pub binds: &'a [Bind],
    /// Empty, writable, executable folders that end with the container. The first is the home.
    pub temporary: &'a [PathBuf],
    pub resources: Resources,
}

/// A bind mount, which shows the host's `source` at `target` in the container.
pub struct Bind {
    pub source: PathBuf,
    pub target: PathBuf,
    pub read_only: bool,
}

/// The limits on what one container may use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Resources {
    pub memory_bytes: u64,
    /// The most processes that may exist at once. `None` sets no limit.
    pub processes: Option<u64>,
    /// The size of each temporary folder, and of `/dev/shm`.
    pub temporary_bytes: u64,
    /// How many cores' worth of time it may use. `None` sets no limit.
    pub cpus: Option<f64>,
}

/// The standard output and input of PID 1.
pub struct Attached {
    pub output: BoxStream<'static, io::Result<Bytes>>,
    pub input: Pin<Box<dyn AsyncWrite + Send>>,
}

impl Engine {
    /// Creates a container, and does not start it.
    pub async fn create(&self, spec: &ContainerSpec<'_>) -> Result<ContainerId> {
        // Podman would copy its own proxy settings in, password and all.
        let mut env: Vec<_> = super::image::proxy_variables().map(|name| format!("{name}=")).collect();
        if !self.facts.enforces_limits
            && let Some(limit) = spec.resources.processes
        {
            env.push(format!("{PROCESS_LIMIT_VAR}={limit}"));
        }
        let body = ContainerCreateBody {
            image: Some(spec.image.to_owned()),
            entrypoint: Some(vec![text(spec.program)?.to_owned()]),
            cmd: Some(vec!["guest".to_owned()]),
            env: Some(env),
            user: match spec.user {
                User::Confined(uid, gid) => Some(format!("{uid}:{gid}")),
                User::OfImage => None,
            },
            // The namespace and its loopback are still made. Docker only skips a hook that takes most of a start.
            network_disabled: (self.facts.kind == Kind::Docker).then_some(true),
            working_dir: Some("/".to_owned()),
            hostname: Some("wgm".to_owned()),
            labels: Some(labels_with(OWNER_LABEL, text(spec.owner)?)),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            open_stdin: Some(true),
            stdin_once: Some(true),
            stop_signal: Some("SIGKILL".to_owned()),
            healthcheck: Some(HealthConfig { test: Some(vec!["NONE".to_owned()]), ..Default::default() }),
            host_config: Some(self.host_config(spec)?),
            ..Default::default()
        };
        let options = CreateContainerOptions { name: Some(spec.name.clone()), ..Default::default() };
        let created = self.api.create_container(Some(options), body).await;
        Ok(ContainerId(created.map_err(|cause| self.error("cannot create a container", cause))?.id))
    }

    fn host_config(&self, spec: &ContainerSpec<'_>) -> Result<HostConfig> {
        let Resources { memory_bytes, processes, temporary_bytes, cpus } = spec.resources;
        let capabilities: &[&str] = match spec.user {
            // Tools that see uid 0 expect to write any file. Without CHOWN every new file stays the caller's.
            User::Confined(0, _) => &["DAC_OVERRIDE", "FOWNER"],
            User::Confined(..) => &[],
            User::OfImage => &IMAGE_CAPABILITIES,
        };
        let mut tmpfs = HashMap::new();
        for (index, path) in spec.temporary.iter().enumerate() {
            let access = match (index, self.facts.kind, spec.user) {
                (0, Kind::Docker, User::Confined(uid, gid)) => format!("mode=755,uid={uid},gid={gid}"),
                (0, Kind::Podman, _) => "mode=755,U".to_owned(),
                _ => "mode=1777".to_owned(),
            };
            let copy = if self.facts.kind == Kind::Podman { ",notmpcopyup" } else { "" };
            tmpfs.insert(text(path)?.to_owned(), format!("rw,exec,nosuid,nodev,size={temporary_bytes},{access}{copy}"));
        }
        // Podman takes each namespace that is not named from containers.conf, which may share the host's.
        let private = (self.facts.kind == Kind::Podman).then(|| "private".to_owned());
        // Any further mapping, such as `keep-id`, would make the user a stranger to the project's files.
        let unmapped = self.facts.kind == Kind::Podman || (self.facts.remaps_users && spec.user != User::OfImage);
        let mut config = HostConfig {
            network_mode: Some("none".to_owned()),
            // A daemon may be set to put an init of its own above the guest, which must be PID 1.
            init: Some(false),
            userns_mode: unmapped.then(|| "host".to_owned()),
            pid_mode: private.clone(),
            ipc_mode: private.clone(),
            uts_mode: private,
            readonly_rootfs: Some(spec.user != User::OfImage),
            cap_drop: Some(vec!["ALL".to_owned()]),
            cap_add: (!capabilities.is_empty()).then(|| capabilities.iter().map(|&name| name.to_owned()).collect()),
            // Lets any user listen on port 80, as Docker does by itself.
            sysctls: (self.facts.kind == Kind::Podman)
                .then(|| HashMap::from([("net.ipv4.ip_unprivileged_port_start".to_owned(), "0".to_owned())])),
            // The other way to read a mount under SELinux would relabel the user's files.
            security_opt: Some(vec!["no-new-privileges".to_owned(), "label=disable".to_owned()]),
            // A log would slow the attach stream eightfold, and store all that passes through it.
            log_config: Some(HostConfigLogConfig { typ: Some("none".to_owned()), config: None }),
            shm_size: Some(temporary_bytes as i64),
            tmpfs: Some(tmpfs),
            ..Default::default()
        };
        if self.facts.enforces_limits {
            config.memory = Some(memory_bytes as i64);
            config.memory_swap = config.memory;
            config.pids_limit = Some(processes.map_or(-1, |limit| limit as i64));
            config.cpu_period = cpus.map(|_| CPU_PERIOD);
            config.cpu_quota = cpus.map(|cpus| (cpus * CPU_PERIOD as f64) as i64);
        }
        for bind in spec.binds {
            self.add_bind(&mut config, bind)?;
        }
        Ok(config)
    }

    /// Adds one bind mount to `config`. Podman joins the fields of a `Mounts` entry with commas and parses the result
    /// again, so a file name could add options of its own. Such a name goes in `Binds`, which splits at colons.
    fn add_bind(&self, config: &mut HostConfig, bind: &Bind) -> Result<()> {
        let source = text(&bind.source)?;
        let target = text(&bind.target)?;
        let has = |marks: &[char]| source.contains(marks) || target.contains(marks);
        if self.facts.kind == Kind::Docker || !has(&[',', '"', '=', '\n', '\r']) {
            config.mounts.get_or_insert_default().push(Mount {
                typ: Some(MountType::BIND),
                source: Some(source.to_owned()),
                target: Some(target.to_owned()),
                read_only: Some(bind.read_only),
                ..Default::default()
            });
        } else if !has(&[':']) {
            let mode = if bind.read_only { "ro" } else { "rw" };
            config.binds.get_or_insert_default().push(format!("{source}:{target}:{mode}"));
        } else {
            return Err(Error::config(format!("Podman cannot mount {:?}", bind.target))
                .hint("Rename it, so that its path has no colon."));
        }
        Ok(())
    }

    /// Starts the container and returns its streams. It attaches first, so that the container never runs without a
    /// stream whose end will end it.
    pub async fn start(&self, id: &ContainerId) -> Result<Attached> {
        let options = AttachContainerOptions {
            stream: true,
            stdin: true,
            stdout: true,
            stderr: true,
            logs: false,
            // Any byte may occur in a frame.
            detach_keys: Some(String::new()),
        };
        let failed = |cause| self.error(format!("cannot start container {id}"), cause);
        let attached = self.api.attach_container(&id.0, Some(options)).await.map_err(failed)?;
        self.api.start_container(&id.0, None).await.map_err(failed)?;
        let output = attached.output.map(|item| match item.map_err(io::Error::other)? {
            LogOutput::StdOut { message } => Ok(message),
            other => {
                let said = other.to_string();
                Err(io::Error::other(Error::failed(said.trim()).with_disk_fault(DiskFault::reported_in(&said))))
            }
        });
        Ok(Attached { output: output.boxed(), input: attached.input })
    }

    /// Returns whether the kernel killed anything in the container for lack of memory.
    pub async fn ran_out_of_memory(&self, id: &ContainerId) -> bool {
        let details = self.api.inspect_container(&id.0, None).await;
        details.is_ok_and(|details| details.state.is_some_and(|state| state.oom_killed == Some(true)))
    }

    /// Kills and removes the container, unless it is gone or going already.
    pub async fn remove(&self, id: &ContainerId) -> Result<()> {
        // A guest whose stream has closed is ending already, and a kill would cost Docker one more run of its runtime.
        // Podman's wait polls, which takes longer than the kill.
        if self.facts.kind == Kind::Docker {
            let _ = tokio::time::timeout(EXIT_TIME, self.api.wait_container(&id.0, None).next()).await;
        }
        let options = RemoveContainerOptions { force: true, v: true, link: false };
        let mut removed = self.api.remove_container(&id.0, Some(options.clone())).await;
        if status_of(&removed) == Some(500) {
            // Podman fails when the container ends by itself just as it is being killed.
            removed = self.api.remove_container(&id.0, Some(options)).await;
        }
        if matches!(status_of(&removed), Some(404 | 409)) {
            return Ok(());
        }
        removed.map_err(|cause| self.error(format!("cannot remove container {id}"), cause))
    }
}

fn text(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| {
        Error::config(format!("an engine cannot mount {path:?}, whose name is not UTF-8")).hint("Rename it.")
    })
}
