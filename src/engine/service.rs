//! Podman's API service, for a machine that has Podman and no socket.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use bollard::Docker;
use futures_util::StreamExt;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::process::{Child, Command};
use tokio_util::task::AbortOnDropHandle;

use crate::error::{Context, DiskFault, Error, Result};
use crate::host::Host;

/// The service ends by itself this long after its last client, so a killed wgm does not leave it running.
const IDLE_SECONDS: &str = "3";
const START_TIME: Duration = Duration::from_secs(30);

/// A `podman system service` that wgm started on a private socket. Dropping this ends it.
pub struct Service {
    child: Child,
    folder: TempDir,
    _client: Option<AbortOnDropHandle<()>>,
}

impl Service {
    /// Returns a path, with a `*` in it, that stands for the socket of every service that a wgm may start.
    pub fn any_socket() -> PathBuf {
        std::env::temp_dir().join("wgm-*/podman.sock")
    }

    /// Starts the service, and returns once its socket accepts connections.
    pub async fn start(program: &Path, host: &Host) -> Result<Self> {
        let failed = || format!("`{} system service` did not start", program.display());
        // A socket's path is limited to about 100 bytes, which the state directory may exceed.
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("wgm-").permissions(private).tempdir().context(failed)?;
        let log = folder.path().join("log");
        let child = Command::new(program)
            .args(["system", "service", "--time", IDLE_SECONDS, &address_in(&folder)])
            .env_clear()
            .envs(&host.vars)
            .current_dir("/")
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(std::fs::File::create(&log).context(failed)?)
            // Ctrl+C must not end it before wgm has removed its containers.
            .process_group(0)
            .spawn()
            .context(failed)?;
        let mut service = Self { child, folder, _client: None };

        let socket = socket_in(&service.folder);
        let listening = async {
            while tokio::net::UnixStream::connect(&socket).await.is_err() {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        };
        tokio::select! {
            () = listening => Ok(service),
            _ = tokio::time::timeout(START_TIME, service.child.wait()) => {
                let said = std::fs::read_to_string(log).unwrap_or_default();
                Err(Error::config(failed()).caused_by(said.trim()).with_disk_fault(DiskFault::reported_in(&said)))
            }
        }
    }

    /// Returns the `unix://` URL of its socket.
    pub fn address(&self) -> String {
        address_in(&self.folder)
    }

    /// Holds one request open, so that the service is never idle while wgm lives.
    pub fn kept_awake(mut self, api: Docker) -> Self {
        let filters = [("type".to_owned(), vec!["system".to_owned()])].into();
        let options = bollard::query_parameters::EventsOptions { filters: Some(filters), ..Default::default() };
        self._client = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                api.events(Some(options.clone())).count().await;
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        })));
        self
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        // Rootless Podman runs itself again in a user namespace, and can pass on only a signal that it may catch.
        if let Some(pid) = self.child.id().and_then(|id| Pid::from_raw(id as i32)) {
            let _ = kill_process(pid, Signal::TERM);
        }
    }
}

fn socket_in(folder: &TempDir) -> PathBuf {
    folder.path().join("podman.sock")
}

fn address_in(folder: &TempDir) -> String {
    format!("unix://{}", socket_in(folder).display())
}
