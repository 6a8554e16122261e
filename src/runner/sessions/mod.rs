//! The run's sessions: what each sees of the project, and how many are kept ready.

mod persistent;

use self::persistent::PersistentSession;
use super::context::RunContext;
use super::guards::GuardedProject;
use super::turn::request::AgentRequest;
use crate::agent::Tier;
use crate::error::Result;
use crate::sandbox::egress::Access;
use crate::sandbox::{Session, View};
use crate::workspace::Fences;

/// Opens the sessions in which agents and checks run, and keeps the agent's own where that lasts for the run.
pub struct Sessions<'a> {
    context: &'a RunContext<'a>,
    /// The agent's lasting session, while no turn has it.
    persistent: Option<PersistentSession>,
}

/// A session for one call of an agent.
pub struct AgentSession {
    pub session: Session,
    /// Whether it has served an earlier turn.
    pub is_reused: bool,
}

impl<'a> Sessions<'a> {
    pub fn new(context: &'a RunContext<'a>) -> Self {
        Self { context, persistent: None }
    }

    /// Returns the view of the project that a check gets.
    pub fn view(&self, project: &GuardedProject) -> View {
        let writable = !self.context.settings.mode.is_read_only();
        View { fences: self.fences(project), writable, mounts: self.context.environment.mounts() }
    }

    /// Returns the view for an agent's turn, which is read-only where the agent's tier is.
    pub fn view_for(&self, project: &GuardedProject, request: &AgentRequest) -> View {
        let tier = self.context.agents.agent(request.role).tier(request.tier);
        View { writable: tier != Tier::ReadOnly, ..self.view(project) }
    }

    /// Opens a fresh session. `ahead` more with the same view are expected to follow.
    pub async fn open(
        &mut self,
        project: &mut GuardedProject<'_>,
        view: &View,
        ahead: usize,
        access: Access,
    ) -> Result<Session> {
        self.end_if_unfit(&view.fences).await?;
        let session = self.context.environment.session(view, ahead, access).await?;
        if let Some(scratch) = session.scratch() {
            project.workspace.fill(scratch)?;
        }
        Ok(session)
    }

    /// Opens a session for a check, on the host or with no way to the model.
    pub async fn open_for_check(
        &mut self,
        project: &mut GuardedProject<'_>,
        on_host: bool,
        view: &View,
        ahead: usize,
    ) -> Result<Session> {
        if on_host {
            return self.context.host_sandbox.session();
        }
        self.open(project, view, ahead, Access::default()).await
    }

    /// Opens or resumes the session for an agent's turn, and gets those of the checks that follow ready.
    pub async fn open_for_agent(
        &mut self,
        project: &mut GuardedProject<'_>,
        iteration: u64,
        request: &AgentRequest,
        view: &View,
        access: Access,
    ) -> Result<AgentSession> {
        let context = self.context;
        let ahead = if iteration == 0 { 1 } else { context.sessions_after(iteration, 0) };
        // The gates and the verifier have none of the agent's own mounts.
        let checks_view = View { mounts: context.environment.mounts(), ..view.clone() };
        let is_building = context.is_builders_turn(iteration, request.role) && view.writable;
        let opened = if is_building && context.agent_session_persists() {
            self.resume_persistent(project, view, access).await?
        } else {
            let is_like_the_next = *view == checks_view && view.writable != context.settings.mode.is_read_only();
            let session = self.open(project, view, if is_like_the_next { ahead } else { 0 }, access).await?;
            AgentSession { session, is_reused: false }
        };
        if view.writable {
            context.environment.sandbox.prepare(&checks_view, ahead);
        }
        if is_building && context.settings.verify {
            context.environment.sandbox.prepare(&View { writable: false, ..checks_view }, 1);
        }
        Ok(opened)
    }

    /// A protected file that a job has just made must not be fenced in, and so pass for the operator's.
    fn fences(&self, project: &GuardedProject) -> Fences {
        match &self.persistent {
            Some(persistent) if self.context.settings.sandbox.enabled && persistent.is_guarded() => {
                persistent.fences().clone()
            }
            _ => project.workspace.fences(),
        }
    }
}
