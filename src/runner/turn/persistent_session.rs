//! `sandbox.lifetime: run`: the agent's container lasts, and with it its home and its background jobs.
//!
//! The jobs are suspended from the end of a turn until the next, so that snapshots and gates see a project at rest. No
//! guard relies on that, since a process can arrange to be woken: while the container lasts, every view has its fences,
//! it is ended before any container with other mounts is made, and before the checks that grant `success`.

use crate::config::Lifetime;
use crate::error::Result;
use crate::runner::Run;
use crate::runner::driver::Iteration;
use crate::sandbox::container::ContainerEnv;
use crate::sandbox::egress::Access;
use crate::sandbox::{Mount, Session, View};
use crate::workspace::{Author, Fences};

pub struct PersistentSession {
    session: Session,
    fences: Fences,
    toolchains: (Vec<Mount>, Option<ContainerEnv>),
    /// The id and the command of each, when they were last suspended.
    jobs: Vec<String>,
}

impl Run<'_> {
    /// On the host it takes `/proc` to find the jobs again, and to end them.
    pub fn agent_session_persists(&self) -> bool {
        let sandbox = &self.settings.sandbox;
        sandbox.lifetime == Lifetime::Run && (sandbox.enabled || cfg!(target_os = "linux"))
    }

    pub fn jobs(&self) -> &[String] {
        self.persistent_session.as_ref().map_or(&[], |persistent_session| &persistent_session.jobs)
    }

    /// A protected file that a job has just made must not be fenced in, and so pass for the operator's.
    pub fn fences(&self) -> Fences {
        let guarded = |it: &&PersistentSession| self.settings.sandbox.enabled && it.session.broken_guard().is_none();
        self.persistent_session.as_ref().filter(guarded).map_or_else(|| self.workspace.fences(), |it| it.fences.clone())
    }

    /// Before each turn. A container that no longer fits the project is ended, and `view` is then brought up to date.
    pub async fn review_persistent_session(&mut self, it: &mut Iteration, view: &mut View) -> Result<()> {
        if self.persistent_session.is_some() && self.end_unfit_persistent_session(&self.workspace.fences()).await? {
            self.renew_fences(it, Author::Agent, view)?;
        }
        Ok(())
    }

    /// Returns whether it has been ended.
    pub async fn end_unfit_persistent_session(&mut self, fences: &Fences) -> Result<bool> {
        let Some(persistent_session) = &self.persistent_session else { return Ok(false) };
        let why = match persistent_session.session.broken_guard() {
            _ if !persistent_session.session.is_alive() => "it has died".to_owned(),
            Some(path) => format!("{} was replaced on the host", path.display()),
            None if !self.settings.sandbox.enabled => return Ok(false),
            None if persistent_session.fences != *fences => "the hidden or protected paths have changed".to_owned(),
            None if persistent_session.toolchains != self.toolchains() => {
                "the project's toolchains have changed".to_owned()
            }
            None => return Ok(false),
        };
        let session = self.persistent_session.take().map(|persistent_session| persistent_session.session);
        self.end_persistent_session(session, &why).await.map(|()| true)
    }

    /// Ends it for the checks that grant `success`, and returns whether there was one.
    pub async fn dismiss_persistent_session(&mut self, it: &mut Iteration) -> Result<bool> {
        let Some(PersistentSession { session, fences, .. }) = self.persistent_session.take() else { return Ok(false) };
        let _ = self.halt.or(session.clear()).await;
        self.snapshot_and_guard(it, Author::Agent, Some(&View { fences, ..self.view() })).map(|()| true)
    }

    /// Returns once none of its processes is left.
    pub async fn end_persistent_session(&self, session: Option<Session>, why: &str) -> Result<()> {
        if let Some(session) = session {
            // It fails only when the container has gone already.
            let _ = self.halt.or(session.clear()).await;
        }
        self.recorder.notice(format!("The agent's container is replaced, with its home and its jobs, because {why}"))
    }

    /// The lasting session, made ready for a turn, and whether it has served one before. [`Self::keep`] takes it back.
    pub async fn resume_persistent_session(&mut self, view: &View, access: Access) -> Result<(Session, bool)> {
        self.end_unfit_persistent_session(&view.fences).await?;
        if let Some(PersistentSession { mut session, .. }) = self.persistent_session.take() {
            match self.reenter(&mut session, access.clone()).await {
                Ok(()) => return Ok((session, true)),
                Err(error) => self.end_persistent_session(Some(session), &error.to_string()).await?,
            }
        }
        let mut session = self.session(view, 0, access).await?;
        session.make_lasting();
        Ok((session, false))
    }

    async fn reenter(&mut self, session: &mut Session, access: Access) -> Result<()> {
        session.scratch().map_or(Ok(()), |scratch| self.workspace.fill(scratch))?;
        self.environment.connect(session, access).await?;
        session.release().await
    }

    /// Between turns the jobs reach the registries, and no longer the model.
    pub async fn keep(&mut self, mut session: Session, view: &View) -> Result<()> {
        if let Err(error) = self.environment.connect(&mut session, Access::default()).await {
            return self.end_persistent_session(Some(session), &error.to_string()).await;
        }
        if let Some(why) = self.reason_against_jobs() {
            let _ = self.halt.or(session.clear()).await;
            self.tell_once(format!("The agent's jobs end with each turn, because {why}"))?;
        }
        let (fences, toolchains) = (view.fences.clone(), self.toolchains());
        self.persistent_session = Some(PersistentSession { session, fences, toolchains, jobs: Vec::new() });
        Ok(())
    }

    fn reason_against_jobs(&self) -> Option<&'static str> {
        // Where nothing completes the plan, the verifier grants nothing.
        if self.settings.verify && !self.settings.plan_config.is_endless() {
            return Some("one could change what the verifier reads");
        }
        self.workspace.git_reads_unfenced_paths().then_some(
            "your git settings name a path in the project that does not exist, and a job could put code there. \
             Create that path to let them last",
        )
    }

    /// A container that has died is replaced before it is next needed, so neither this nor [`Self::release_jobs`] fails.
    pub async fn hold_jobs(&mut self) {
        if let Some(persistent_session) = &mut self.persistent_session {
            persistent_session.jobs =
                self.halt.or(persistent_session.session.hold()).await.ok().and_then(Result::ok).unwrap_or_default();
        }
    }

    pub async fn release_jobs(&self) {
        if let Some(persistent_session) = &self.persistent_session {
            let _ = self.halt.or(persistent_session.session.release()).await;
        }
    }

    fn toolchains(&self) -> (Vec<Mount>, Option<ContainerEnv>) {
        (
            self.environment.mounts(),
            self.environment.toolchains.as_ref().map(|toolchains| toolchains.build_env().container_env.clone()),
        )
    }
}
