//! `sandbox.lifetime: run`: the agent's container lasts, and with it its home and its background jobs.
//!
//! The jobs are suspended from the end of a turn until the next, so that snapshots and gates see a project at rest. No
//! guard relies on that, since a process can arrange to be woken: while the container lasts, every view has its fences,
//! it is ended before any container with other mounts is made, and before the checks that grant `success`.

use super::{AgentSession, Sessions};
use crate::error::Result;
use crate::runner::guards::GuardedProject;
use crate::runner::iteration::Iteration;
use crate::sandbox::container::ContainerEnv;
use crate::sandbox::egress::Access;
use crate::sandbox::{Mount, Session, View};
use crate::workspace::{Author, Fences};

/// The agent's session between two turns, with what it was made from.
pub(super) struct PersistentSession {
    session: Session,
    fences: Fences,
    toolchains: SessionToolchains,
    /// The id and the command of each job, as of when they were last suspended.
    jobs: Vec<String>,
}

/// The mounts and the image that give a session the project's toolchains.
#[derive(PartialEq)]
struct SessionToolchains {
    mounts: Vec<Mount>,
    container_env: Option<ContainerEnv>,
}

impl PersistentSession {
    /// Whether all of its mounts still guard what they were made to.
    pub fn is_guarded(&self) -> bool {
        self.session.broken_guard().is_none()
    }

    pub fn fences(&self) -> &Fences {
        &self.fences
    }
}

impl Sessions<'_> {
    /// Lists the agent's background jobs, each as its id and its command.
    pub fn jobs(&self) -> &[String] {
        self.persistent.as_ref().map_or(&[], |persistent| &persistent.jobs)
    }

    /// Suspends the agent's jobs. It cannot fail, since a container that has died is replaced before it is next needed.
    pub async fn hold_jobs(&mut self) {
        let Some(persistent) = &mut self.persistent else { return };
        persistent.jobs = match self.context.halt.or(persistent.session.hold()).await {
            Ok(Ok(jobs)) => jobs,
            _ => Vec::new(),
        };
    }

    /// Lets the agent's jobs go on.
    pub async fn release_jobs(&self) {
        if let Some(persistent) = &self.persistent {
            let _ = self.context.halt.or(persistent.session.release()).await;
        }
    }

    /// Ends the lasting session before a turn if it no longer fits the project, and then brings `view` up to date.
    pub async fn review_persistent(
        &mut self,
        project: &mut GuardedProject<'_>,
        it: &mut Iteration,
        view: &mut View,
    ) -> Result<()> {
        if self.persistent.is_some() && self.end_if_unfit(&project.workspace.fences()).await? {
            project.renew_fences(it, Author::Agent, view)?;
        }
        Ok(())
    }

    /// Ends the lasting session for the checks that grant `success`, and returns whether there was one.
    pub async fn dismiss_persistent(&mut self, project: &mut GuardedProject<'_>, it: &mut Iteration) -> Result<bool> {
        let Some(PersistentSession { session, fences, .. }) = self.persistent.take() else { return Ok(false) };
        self.end_processes(&session).await;
        let view = View { fences, ..self.view(project) };
        project.snapshot_and_guard(it, Author::Agent, Some(&view))?;
        Ok(true)
    }

    /// Takes the lasting session back after a turn. Between turns its jobs reach the registries, but not the model.
    pub async fn keep(&mut self, project: &GuardedProject<'_>, mut session: Session, view: &View) -> Result<()> {
        if let Err(error) = self.context.environment.connect(&mut session, Access::default()).await {
            return self.replace(session, &error.to_string()).await;
        }
        if let Some(why) = self.reason_against_jobs(project) {
            self.end_processes(&session).await;
            self.context.recorder.notice_once(format!("The agent's jobs end with each turn, because {why}"))?;
        }
        let fences = view.fences.clone();
        self.persistent = Some(PersistentSession { session, fences, toolchains: self.toolchains(), jobs: Vec::new() });
        Ok(())
    }

    /// Ends a lasting session, and tells the user why the next turn gets another.
    pub async fn replace(&self, session: Session, why: &str) -> Result<()> {
        self.end_processes(&session).await;
        drop(session);
        let text = format!("The agent's container is replaced, with its home and its jobs, because {why}");
        self.context.recorder.notice(text)
    }

    /// Returns once none of the session's processes is left. That fails only when its container has gone already.
    pub async fn end_processes(&self, session: &Session) {
        let _ = self.context.halt.or(session.clear()).await;
    }

    /// Makes the lasting session ready for a turn, or opens one. [`Self::keep`] takes it back.
    pub(super) async fn resume_persistent(
        &mut self,
        project: &mut GuardedProject<'_>,
        view: &View,
        access: Access,
    ) -> Result<AgentSession> {
        self.end_if_unfit(&view.fences).await?;
        if let Some(PersistentSession { mut session, .. }) = self.persistent.take() {
            match self.reenter(project, &mut session, access.clone()).await {
                Ok(()) => return Ok(AgentSession { session, is_reused: true }),
                Err(error) => self.replace(session, &error.to_string()).await?,
            }
        }
        let mut session = self.open(project, view, 0, access).await?;
        session.make_lasting();
        Ok(AgentSession { session, is_reused: false })
    }

    /// Ends the lasting session if it has died or no longer fits the project, and returns whether it did.
    pub(super) async fn end_if_unfit(&mut self, fences: &Fences) -> Result<bool> {
        let Some(why) = self.why_unfit(fences) else { return Ok(false) };
        if let Some(persistent) = self.persistent.take() {
            self.replace(persistent.session, &why).await?;
        }
        Ok(true)
    }

    fn why_unfit(&self, fences: &Fences) -> Option<String> {
        let persistent = self.persistent.as_ref()?;
        if !persistent.session.is_alive() {
            return Some("it has died".to_owned());
        }
        if let Some(path) = persistent.session.broken_guard() {
            return Some(format!("{} was replaced on the host", path.display()));
        }
        if !self.context.settings.sandbox.enabled {
            return None;
        }
        if persistent.fences != *fences {
            return Some("the hidden or protected paths have changed".to_owned());
        }
        if persistent.toolchains != self.toolchains() {
            return Some("the project's toolchains have changed".to_owned());
        }
        None
    }

    async fn reenter(&self, project: &mut GuardedProject<'_>, session: &mut Session, access: Access) -> Result<()> {
        if let Some(scratch) = session.scratch() {
            project.workspace.fill(scratch)?;
        }
        self.context.environment.connect(session, access).await?;
        session.release().await
    }

    fn reason_against_jobs(&self, project: &GuardedProject) -> Option<&'static str> {
        let settings = self.context.settings;
        // Where nothing completes the plan, the verifier grants nothing.
        if settings.verify && !settings.plan_config.rules().is_endless {
            return Some("one could change what the verifier reads");
        }
        if project.workspace.git_reads_unfenced_paths() {
            return Some(
                "your git settings name a path in the project that does not exist, and a job could put code there. \
                 Create that path to let them last",
            );
        }
        None
    }

    fn toolchains(&self) -> SessionToolchains {
        let environment = self.context.environment;
        let container_env = environment.toolchains.as_ref().map(|it| it.build_env().container_env.clone());
        SessionToolchains { mounts: environment.mounts(), container_env }
    }
}
