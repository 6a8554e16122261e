//! The run's sessions: what each sees, and how many are kept ready.

use super::request::AgentRequest;
use crate::agent::Tier;
use crate::error::Result;
use crate::journal::Mode;
use crate::runner::Run;
use crate::sandbox::egress::Access;
use crate::sandbox::{Session, View};

impl Run<'_> {
    pub fn view(&self) -> View {
        View { fences: self.fences(), writable: !self.settings.mode.is_read_only(), mounts: self.environment.mounts() }
    }

    pub fn view_for(&self, request: &AgentRequest) -> View {
        View { writable: self.agents.agent(request.role).tier(request.tier) != Tier::ReadOnly, ..self.view() }
    }

    /// One that nothing has used.
    pub async fn session(&mut self, view: &View, ahead: usize, access: Access) -> Result<Session> {
        self.end_unfit_persistent_session(&view.fences).await?;
        let session = self.environment.session(view, ahead, access).await?;
        session.scratch().map_or(Ok(()), |scratch| self.workspace.fill(scratch))?;
        Ok(session)
    }

    /// Also says whether the session has served a turn before.
    pub async fn agents_session(
        &mut self,
        iteration: u64,
        request: &AgentRequest,
        view: &View,
        access: Access,
    ) -> Result<(Session, bool)> {
        let ahead = if iteration == 0 { 1 } else { self.sessions_after(iteration, 0) };
        let plain = View { mounts: self.environment.mounts(), ..view.clone() };
        let works = self.is_at_work(iteration, request) && view.writable;
        let is_like_the_next = *view == plain && view.writable != self.settings.mode.is_read_only();
        let opened = match works && self.agent_session_persists() {
            true => self.resume_persistent_session(view, access).await?,
            false => (self.session(view, if is_like_the_next { ahead } else { 0 }, access).await?, false),
        };
        // The gates and the verifier have none of the agent's own mounts.
        if view.writable {
            self.environment.sandbox.prepare(&plain, ahead);
        }
        if works && self.settings.verify {
            self.environment.sandbox.prepare(&View { writable: false, ..plain }, 1);
        }
        Ok(opened)
    }

    /// How many sandboxed sessions may come before the next agent is at work, once so many checks have begun.
    pub fn sessions_after(&self, iteration: u64, begun: usize) -> usize {
        let more = self.settings.limits.max_iterations.is_none_or(|limit| iteration < limit.get());
        let more = more && !self.agent_session_persists() && !self.agent_converses();
        self.checks_on_host().skip(begun).filter(|on_host| !on_host).count() + usize::from(more)
    }

    pub fn checks_in_sandbox(&self) -> bool {
        self.checks_on_host().any(|on_host| !on_host)
    }

    /// For each check that follows a turn, in order.
    fn checks_on_host(&self) -> impl Iterator<Item = bool> {
        let checks =
            self.settings.gates.iter().map(|gate| gate.on_host).chain(self.settings.plan_config.checks_on_host());
        checks.filter(|_| self.settings.mode == Mode::Build)
    }
}
