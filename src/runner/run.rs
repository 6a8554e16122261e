//! The parts of a run in progress, and the steps that borrow them.

use super::checking::gates::CheckRunner;
use super::commit::Committer;
use super::context::RunContext;
use super::environment::provision::{Provisioner, Provisions};
use super::graph::Server;
use super::guards::GuardedProject;
use super::holdouts::HoldoutScorer;
use super::iteration::Iteration;
use super::sessions::Sessions;
use super::turn::TurnRunner;
use super::turn::conversation::ConversationState;
use super::turn::request::Prompter;

/// A run in progress, whatever its plan. Each part owns its own state, and a step borrows only the parts that it needs.
pub struct Run<'a> {
    pub context: &'a RunContext<'a>,
    pub project: GuardedProject<'a>,
    pub sessions: Sessions<'a>,
    pub prompter: Prompter<'a>,
    pub conversation: ConversationState<'a>,
    pub provisions: Provisions,
    /// `None` when there are no holdouts to play.
    pub holdouts: Option<HoldoutScorer<'a>>,
    /// The project's dev server, where the plan has one.
    pub server: Option<Server<'a>>,
}

impl<'a> Run<'a> {
    /// Returns the step that calls an agent.
    pub fn turns(&mut self) -> TurnRunner<'_, 'a> {
        TurnRunner {
            context: self.context,
            project: &mut self.project,
            sessions: &mut self.sessions,
            conversation: &mut self.conversation,
            server: self.server.as_ref(),
        }
    }

    /// Returns the step that runs gates and commands like them.
    pub fn checks(&mut self) -> CheckRunner<'_, 'a> {
        CheckRunner { context: self.context, project: &mut self.project, sessions: &mut self.sessions }
    }

    /// Returns the step that builds toolchains and installs dependencies.
    pub fn provisioner(&mut self) -> Provisioner<'_, 'a> {
        Provisioner {
            context: self.context,
            project: &mut self.project,
            sessions: &mut self.sessions,
            prompter: &mut self.prompter,
            state: &mut self.provisions,
        }
    }

    /// Returns the step that commits and reverts.
    pub fn committer(&mut self) -> Committer<'_, 'a> {
        Committer { context: self.context, project: &mut self.project }
    }

    /// Begins work that is no iteration, such as the probe or a baseline. What it spends counts toward the next one.
    pub fn step_outside_iterations(&self, number: u64) -> Iteration {
        Iteration::new(number, self.project.workspace.latest())
    }
}
