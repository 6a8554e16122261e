//! Docker and Podman, through their API. What differs between them is probed once into [`Facts`],
//! and nothing outside this folder asks which one it is talking to.

mod build_network;
mod client;
mod container;
mod discover;
mod facts;
mod image;
mod inventory;
mod kind;
mod service;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bollard::Docker;
use bollard::errors::Error as ApiError;

pub use container::{Attached, Bind, ContainerId, ContainerSpec, Resources, User};
pub use discover::{known_sockets, peek};
pub use facts::Facts;
pub use image::{Build, Image};
pub use inventory::{ContainerEntry, ContainerState, ImageEntry};
pub use kind::{Kind, Preference};

use crate::error::{DiskFault, Error, Result};
use crate::host::Host;

/// The label on every container and image that wgm creates.
const LABEL: &str = "wgm.devcontainer";
const PING_INTERVAL: Duration = Duration::from_secs(5);
const MAX_MISSED_PINGS: u32 = 4;

/// A connection to one engine. Clones share it.
#[derive(Clone)]
pub struct Engine {
    api: Docker,
    facts: Arc<Facts>,
    address: Arc<str>,
    service: Option<Arc<service::Service>>,
}

impl Engine {
    /// Returns what was found out about the engine on connecting.
    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// Returns the URL of the engine's API, such as `unix:///var/run/docker.sock`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Fails, with the next step, when the engine has stopped answering.
    pub async fn check(&self) -> Result<()> {
        let answer = tokio::time::timeout(discover::PING_TIME, self.api.ping()).await;
        let answer = answer.unwrap_or(Err(ApiError::RequestTimeoutError));
        answer.map_err(|cause| self.error("cannot reach the engine", cause))?;
        Ok(())
    }

    /// Returns once the engine has answered nothing for about a minute. Its streams may well still be open.
    pub async fn hangs(&self) {
        let mut misses = 0;
        while misses < MAX_MISSED_PINGS {
            tokio::time::sleep(PING_INTERVAL).await;
            misses = if self.check().await.is_ok() { 0 } else { misses + 1 };
        }
    }

    /// Returns the error to report when the engine has stopped answering.
    pub fn silent(&self) -> Error {
        self.error("cannot reach the engine", ApiError::RequestTimeoutError)
    }

    /// Returns a connection that works, if the engine is back. A service that wgm started is started again.
    pub async fn again(&self, host: &Host) -> Result<Self> {
        match self.check().await {
            Err(_) if self.service.is_some() => Self::connect(host, Preference::Podman).await,
            Err(error) => Err(error),
            Ok(()) => Ok(self.clone()),
        }
    }

    fn error(&self, action: impl Into<String>, cause: ApiError) -> Error {
        match cause {
            ApiError::DockerResponseServerError { message, .. } | ApiError::DockerStreamError { error: message } => {
                Error::failed(action).caused_by(message.trim()).with_disk_fault(DiskFault::reported_in(&message))
            }
            ApiError::JsonDataError { .. } | ApiError::JsonSerdeError { .. } => Error::failed(action).caused_by(cause),
            _ => Error::config(format!("{} at {} stopped answering", self.facts.kind, self.address))
                .caused_by(root_cause(&cause))
                .hint(
                    "Start the engine again, then repeat the command. The project's files are as the agent left them.",
                ),
        }
    }
}

/// Returns the text of the innermost error. The layers above it name only the HTTP client's parts.
fn root_cause(error: &ApiError) -> String {
    let chain = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    chain.last().map(ToString::to_string).unwrap_or_default()
}

fn status_of<T>(result: &Result<T, ApiError>) -> Option<u16> {
    match result {
        Err(ApiError::DockerResponseServerError { status_code, .. }) => Some(*status_code),
        _ => None,
    }
}

fn labels_with(name: &str, value: &str) -> HashMap<String, String> {
    HashMap::from([(LABEL.to_owned(), "1".to_owned()), (name.to_owned(), value.to_owned())])
}
