//! `sandbox.lifetime: run`: the agent's container lasts, and with it its home and its background jobs.
//!
//! The jobs are suspended from the end of a turn until the next, so that snapshots and gates see a project at rest. No
//! guard relies on that, since a process can arrange to be woken: while the container lasts, every view has its fences,
//! it is ended before any container with other mounts is made, and before the checks that grant `success`.

use crate::config::Lifetime;
use crate::error::Result;
use crate::runner::Run;
use crate::runner::driver::Iteration;
use crate::sandbox::container::Outfit;
use crate::sandbox::egress::Access;
use crate::sandbox::{Mount, Session, View};
use crate::workspace::{Author, Fences};

pub struct Residence {
    session: Session,
    fences: Fences,
    equipment: (Vec<Mount>, Option<Outfit>),
    /// The id and the command of each, when they were last suspended.
    jobs: Vec<String>,
}

impl Run<'_> {
    /// On the host it takes `/proc` to find the jobs again, and to end them.
    pub fn agent_resides(&self) -> bool {
        let sandbox = &self.settings.sandbox;
        sandbox.lifetime == Lifetime::Run && (sandbox.enabled || cfg!(target_os = "linux"))
    }

    pub fn jobs(&self) -> &[String] {
        self.residence.as_ref().map_or(&[], |residence| &residence.jobs)
    }

    /// A protected file that a job has just made must not be fenced in, and so pass for the operator's.
    pub fn fences(&self) -> Fences {
        let guarded = |it: &&Residence| self.settings.sandbox.enabled && it.session.broken_guard().is_none();
        self.residence.as_ref().filter(guarded).map_or_else(|| self.workspace.fences(), |it| it.fences.clone())
    }

    /// Before each turn. A container that no longer fits the project is ended, and `view` is then brought up to date.
    pub async fn review_residence(&mut self, it: &mut Iteration, view: &mut View) -> Result<()> {
        if self.residence.is_some() && self.end_unfit_residence(&self.workspace.fences()).await? {
            self.renew_fences(it, Author::Agent, view)?;
        }
        Ok(())
    }

    /// Returns whether it has been ended.
    pub async fn end_unfit_residence(&mut self, fences: &Fences) -> Result<bool> {
        let Some(residence) = &self.residence else { return Ok(false) };
        let why = match residence.session.broken_guard() {
            _ if !residence.session.is_alive() => "it has died".to_owned(),
            Some(path) => format!("{} was replaced on the host", path.display()),
            None if !self.settings.sandbox.enabled => return Ok(false),
            None if residence.fences != *fences => "the hidden or protected paths have changed".to_owned(),
            None if residence.equipment != self.equipment() => "the project's toolchains have changed".to_owned(),
            None => return Ok(false),
        };
        let session = self.residence.take().map(|residence| residence.session);
        self.end_residence(session, &why).await.map(|()| true)
    }

    /// Ends it for the checks that grant `success`, and returns whether there was one.
    pub async fn dismiss_residence(&mut self, it: &mut Iteration) -> Result<bool> {
        let Some(Residence { session, fences, .. }) = self.residence.take() else { return Ok(false) };
        let _ = self.halt.or(session.clear()).await;
        self.survey(it, Author::Agent, Some(&View { fences, ..self.view() })).map(|()| true)
    }

    /// Returns once none of its processes is left.
    pub async fn end_residence(&self, session: Option<Session>, why: &str) -> Result<()> {
        if let Some(session) = session {
            // It fails only when the container has gone already.
            let _ = self.halt.or(session.clear()).await;
        }
        self.recorder.notice(format!("The agent's container is replaced, with its home and its jobs, because {why}"))
    }

    /// The lasting session, made ready for a turn, and whether it has served one before. [`Self::keep`] takes it back.
    pub async fn reside(&mut self, view: &View, access: Access) -> Result<(Session, bool)> {
        self.end_unfit_residence(&view.fences).await?;
        if let Some(Residence { mut session, .. }) = self.residence.take() {
            match self.reenter(&mut session, access.clone()).await {
                Ok(()) => return Ok((session, true)),
                Err(error) => self.end_residence(Some(session), &error.to_string()).await?,
            }
        }
        let mut session = self.session(view, 0, access).await?;
        session.make_lasting();
        Ok((session, false))
    }

    async fn reenter(&mut self, session: &mut Session, access: Access) -> Result<()> {
        session.scratch().map_or(Ok(()), |scratch| self.workspace.fill(scratch))?;
        self.site.connect(session, access).await?;
        session.release().await
    }

    /// Between turns the jobs reach the registries, and no longer the model.
    pub async fn keep(&mut self, mut session: Session, view: &View) -> Result<()> {
        if let Err(error) = self.site.connect(&mut session, Access::default()).await {
            return self.end_residence(Some(session), &error.to_string()).await;
        }
        if let Some(why) = self.reason_against_jobs() {
            let _ = self.halt.or(session.clear()).await;
            self.tell_once(format!("The agent's jobs end with each turn, because {why}"))?;
        }
        let (fences, equipment) = (view.fences.clone(), self.equipment());
        self.residence = Some(Residence { session, fences, equipment, jobs: Vec::new() });
        Ok(())
    }

    fn reason_against_jobs(&self) -> Option<&'static str> {
        // Where nothing completes the plan, the verifier grants nothing.
        if self.settings.verify && !self.settings.feed.is_endless() {
            return Some("one could change what the verifier reads");
        }
        self.workspace.git_reads_unfenced_paths().then_some(
            "your git settings name a path in the project that does not exist, and a job could put code there. \
             Create that path to let them last",
        )
    }

    /// A container that has died is replaced before it is next needed, so neither this nor [`Self::release_jobs`] fails.
    pub async fn hold_jobs(&mut self) {
        if let Some(residence) = &mut self.residence {
            residence.jobs = self.halt.or(residence.session.hold()).await.ok().and_then(Result::ok).unwrap_or_default();
        }
    }

    pub async fn release_jobs(&self) {
        if let Some(residence) = &self.residence {
            let _ = self.halt.or(residence.session.release()).await;
        }
    }

    fn equipment(&self) -> (Vec<Mount>, Option<Outfit>) {
        (self.site.mounts(), self.site.equipment.as_ref().map(|equipment| equipment.kit().outfit.clone()))
    }
}
