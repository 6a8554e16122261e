//! No sandbox: commands run on this machine, under a guest that ends them all when wgm goes.

use std::path::PathBuf;
use std::process::Stdio;

use async_trait::async_trait;
use tokio_util::io::ReaderStream;
use tokio_util::task::TaskTracker;

use super::session::{EndCause, Env, Link};
use super::{Apart, Sandbox, Session, View};
use crate::error::{Context, Error, Result};
use crate::guest::protocol::CHUNK;
use crate::host::Host;

/// The [`Sandbox`] for a run with no container. It isolates nothing, and only makes sure that commands end.
pub struct HostSandbox {
    env: Env,
    project: PathBuf,
    guests: TaskTracker,
}

impl HostSandbox {
    /// The hidden subcommand under which wgm is the guest.
    pub const GUEST_COMMAND: &str = "__guest";

    /// Creates a sandbox whose commands start in the project, with the host's variables.
    pub fn new(host: &Host) -> Self {
        Self { env: host.vars.clone(), project: host.cwd.clone(), guests: TaskTracker::new() }
    }

    /// Starts a guest process, and returns a session with it in the project's folder.
    pub fn session(&self) -> Result<Session> {
        self.session_in(self.project.clone())
    }

    fn session_in(&self, cwd: PathBuf) -> Result<Session> {
        let failed = || "cannot start wgm's supervisor process";
        let mut guest = tokio::process::Command::new(Host::own_program().context(failed)?)
            .arg0("wgm")
            .arg(Self::GUEST_COMMAND)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            // Ctrl+C goes to wgm alone, which then stops the commands in order.
            .process_group(0)
            .spawn()
            .context(failed)?;
        let (output, input) = guest.stdout.take().zip(guest.stdin.take()).ok_or_else(|| Error::failed(failed()))?;
        let (link, pump) = Link::new(ReaderStream::with_capacity(output, CHUNK), input);
        let (session, handle) = Session::new(link, self.env.clone(), cwd);
        self.guests.spawn(async move {
            if let Some(cause) = handle.released.run_until_cancelled(pump).await {
                handle.end(EndCause::Lost(Error::failed("wgm's supervisor process ended early").caused_by(cause)));
            }
            handle.link.end();
            guest.wait().await
        });
        Ok(session)
    }
}

#[async_trait]
impl Sandbox for HostSandbox {
    fn prepare(&self, _: &View, _: usize) {}

    async fn open(&self, _: &View, _: usize) -> Result<Session> {
        self.session()
    }

    async fn open_apart(&self, apart: Apart, _: bool) -> Result<Session> {
        let copy = match apart {
            Apart::Copy { mounts, .. } => mounts.into_iter().rfind(|mount| mount.target == self.project),
            Apart::Image(_) => None,
        };
        self.session_in(copy.ok_or_else(|| Error::failed("only an engine can run an image"))?.source)
    }

    async fn close(&self) -> Result<()> {
        self.guests.close();
        self.guests.wait().await;
        Ok(())
    }
}
