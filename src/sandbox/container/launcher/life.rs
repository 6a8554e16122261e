//! One container, from its creation to its removal.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::Launcher;
use crate::engine::{Attached, ContainerId, ContainerSpec, User};
use crate::error::{Error, Result};
use crate::guest::protocol::{Exit, Limit, Status};
use crate::sandbox::container::QUIET_TIME;
use crate::sandbox::container::container_role::{ContainerConfig, ContainerRole, SharedConfig};
use crate::sandbox::container::fixtures::GUEST_PATH;
use crate::sandbox::container::parked::SessionSender;
use crate::sandbox::session::{EndCause, Link};
use crate::sandbox::{Session, Signal};
use crate::workspace::remove_folder;

const START_TIME: Duration = Duration::from_secs(120);

impl Launcher {
    /// Creates and starts one container, sends its session or the error to `delivery`, and removes it after its use.
    pub(super) async fn manage(&self, container_role: ContainerRole, delivery: SessionSender) {
        let number = self.launched.fetch_add(1, Ordering::Relaxed) + 1;
        let scratch = self.owner.folder.join(number.to_string());

        match self.unless_hung(self.create(number, &container_role, &scratch)).await {
            Ok((id, container_config)) => {
                if !delivery.is_closed() {
                    match self.unless_hung(self.engine.start(&id)).await {
                        Ok(attached) => {
                            self.run(&id, attached, (container_role, container_config), &scratch, delivery).await;
                        }
                        Err(error) => {
                            let _ = delivery.send(Err(self.explain(error)));
                        }
                    }
                }
                if let Err(error) = self.unless_hung(self.engine.remove(&id)).await {
                    let _ = self.leftover.set(error);
                }
            }
            Err(error) => {
                let _ = delivery.send(Err(self.explain(error)));
            }
        }
        // `close` removes the whole folder, and reports a failure.
        let _ = tokio::task::spawn_blocking(move || remove_folder(&scratch)).await;
    }

    async fn unless_hung<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        self.hung.run_until_cancelled(call).await.unwrap_or_else(|| Err(self.engine.silent()))
    }

    async fn create(
        &self,
        number: u32,
        container_role: &ContainerRole,
        scratch: &Path,
    ) -> Result<(ContainerId, ContainerConfig)> {
        let shared_config = SharedConfig {
            container_env: self.container_env().clone(),
            fixtures: &self.fixtures,
            project: &self.host.cwd,
        };
        let container_config = container_role.configure(shared_config, scratch)?;
        let (uid, gid) = self.engine.facts().user_for(&self.host);
        let is_first =
            || matches!(container_role, ContainerRole::Project(_)) && !self.named.swap(true, Ordering::Relaxed);
        let name = match &self.options.name {
            Some(name) if is_first() => name.clone(),
            _ => format!("wgm-{}-{number}", self.owner.name),
        };
        let spec = ContainerSpec {
            name,
            image: &container_config.image,
            program: Path::new(GUEST_PATH),
            user: if container_config.is_confined { User::Confined(uid, gid) } else { User::OfImage },
            owner: &self.owner.folder,
            binds: &container_config.binds,
            temporary: &container_config.temporary,
            resources: self.options.resources,
        };
        let id = self.engine.create(&spec).await?;
        Ok((id, container_config))
    }

    /// Hands the session over, and returns when the container is no longer needed.
    async fn run(
        &self,
        id: &ContainerId,
        attached: Attached,
        (container_role, container_config): (ContainerRole, ContainerConfig),
        scratch: &Path,
        mut delivery: SessionSender,
    ) {
        let (link, pump) = Link::new(attached.output, attached.input);
        let (mut session, handle) = Session::new(link, container_config.env, container_config.cwd);
        if let ContainerRole::Project(layout) = &container_role {
            session.guards = layout.guards.clone();
            session.scratch = Some(scratch.to_owned());
        }

        let watched = async {
            let ended = self.hung.run_until_cancelled(async { self.end_cause(id, pump.await).await }).await;
            let end_cause = ended.unwrap_or_else(|| EndCause::Lost(self.engine.silent()));
            self.failed.fetch_or(matches!(end_cause, EndCause::Lost(_)) && self.has_worked(), Ordering::Relaxed);
            handle.end(end_cause);
        };
        let used = async {
            let readied = async {
                let greeting = tokio::time::timeout(START_TIME, self.greet(&session, &container_role)).await;
                greeting.unwrap_or_else(|_| Err(Error::failed(format!("container {id} does not answer"))))?;
                match &container_role {
                    ContainerRole::Service(service) => service.start(&session).await,
                    _ => Ok(()),
                }
            };
            let readied = tokio::select! {
                readied = readied => readied,
                () = delivery.closed() => return,
            };
            let result = match readied {
                Ok(()) => Ok(session),
                Err(error) => {
                    // Dropping the session releases the container.
                    drop(session);
                    Err(error)
                }
            };
            // If nobody waits any more, the session is dropped here.
            let _ = delivery.send(result);
            handle.released.cancelled().await;
            if !handle.link.runs_a_command() {
                self.closing.run_until_cancelled(tokio::time::sleep(QUIET_TIME)).await;
            }
        };
        tokio::pin!(used);
        tokio::select! {
            () = watched => used.await,
            () = &mut used => handle.link.end(),
        }
    }

    /// Waits for the guest. The first time, it also checks that the project is really there: an
    /// engine in a virtual machine shows a folder that is not shared with it as empty.
    async fn greet(&self, session: &Session, container_role: &ContainerRole) -> Result<()> {
        if !matches!(container_role, ContainerRole::Project(_)) {
            // Any answer shows that the guest is there, even that a folder cannot be read as a file.
            let _ = session.read_file(Path::new("/")).await?;
            return Ok(());
        }
        let mut witness = None;
        if !self.has_worked()
            && let Ok(entries) = std::fs::read_dir(&self.host.cwd)
        {
            let is_no_link = |entry: &std::fs::DirEntry| entry.file_type().is_ok_and(|kind| !kind.is_symlink());
            witness = entries.flatten().find(is_no_link).map(|entry| entry.path());
        }
        let witness = witness.as_deref().unwrap_or(&self.host.cwd);
        match session.read_file(witness).await? {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound && witness.exists() => {
                Err(self.cannot_see_files())
            }
            _ => {
                self.project_seen.store(true, Ordering::Relaxed);
                Ok(())
            }
        }
    }

    /// Finds out why the stream to a container has ended.
    async fn end_cause(&self, id: &ContainerId, cause: std::io::Error) -> EndCause {
        if let Err(error) = self.engine.check().await {
            return EndCause::Lost(error);
        }
        if self.engine.ran_out_of_memory(id).await {
            return EndCause::Killed(Exit { status: Status::Signal(Signal::Kill as u8), limit: Some(Limit::Memory) });
        }
        let error = Error::failed(format!("container {id} ended unexpectedly")).caused_by(cause);
        EndCause::Lost(error.hint("If nothing else stopped it, `wgm doctor` checks the engine and the image."))
    }

    fn explain(&self, error: Error) -> Error {
        let text = error.to_string();
        // The image was there a moment ago, and a run that resumes builds it again.
        let lost_image = text.to_lowercase().contains("no such image");
        self.failed.fetch_or(self.has_worked() || lost_image, Ordering::Relaxed);
        let unseen = text.contains("source path does not exist") || text.contains("statfs ");
        if unseen { self.cannot_see_files().caused_by(error) } else { error.into_config() }
    }

    fn cannot_see_files(&self) -> Error {
        Error::config(format!("the engine at {} cannot see this machine's files", self.engine.address())).hint(format!(
            "Use an engine on this machine, or share {} and {} with its virtual machine.",
            self.host.cwd.display(),
            self.host.state_dir.display(),
        ))
    }
}
