//! What differs between the plans: who picks the task, what becomes of an iteration, and when the work is done.

use async_trait::async_trait;

use super::iteration::Iteration;
use super::markdown::Markdown;
use super::markdown::phase::Phase;
use super::{Run, goal, graph, spec};
use crate::config::{PlanConfig, Settings};
use crate::error::Result;
use crate::host::Host;
use crate::journal::{Ending, Feedback, Finished, Mode};
use crate::prompt::{Context, Prompts};
use crate::workspace::{Options, Project};

/// What follows the last iteration.
pub enum Next {
    /// Another iteration, with the title of its task where the host has picked one.
    Task(Option<String>),
    End(Ending),
}

/// How one kind of plan drives the loop. The driver calls these methods in the order in which they stand.
#[async_trait(?Send)]
pub(super) trait PlanStrategy {
    /// Renders the prompt of the coming iteration, or of the first in a dry run.
    fn prompt(&self, prompts: &Prompts, context: &Context) -> Result<String> {
        prompts.render(context)
    }

    /// Adds to the rules that the workspace keeps, such as its protected paths.
    fn arm(&self, _: &mut Options) {}

    /// Describes those rules and its own, for the report.
    fn guards(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether an iteration can claim that the work is done.
    fn makes_claims(&self) -> bool {
        false
    }

    /// Gets ready, once for each start and resumption and before any agent is called. It may end the run.
    async fn open(&mut self, _: &mut Run<'_>) -> Result<Option<Ending>> {
        Ok(None)
    }

    /// Does whatever is due between two iterations, and says what comes next.
    async fn next(&mut self, _: &mut Run<'_>) -> Result<Next> {
        Ok(Next::Task(None))
    }

    /// Has the agent take its turn, through [`Run::turns`].
    async fn work(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()>;

    /// Whether the plan has checks of its own that run in the sandbox, beyond those that the settings list.
    fn has_checks_in_sandbox(&self) -> bool {
        false
    }

    /// Runs the plan's own checks. They follow the gates, however those went, and are repeated on a fresh install.
    async fn check(&mut self, _: &mut Run<'_>, _: &mut Iteration) -> Result<()> {
        Ok(())
    }

    /// Says whether there was progress, what the verifier is to look at, and whether the work is claimed done.
    fn assess(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()>;

    /// Puts a claim that every other check has upheld to a last test. To fail the iteration is to refuse the claim.
    async fn uphold(&mut self, _: &mut Run<'_>, _: &mut Iteration) -> Result<()> {
        Ok(())
    }

    /// Has the last word on the iteration, after every check and however far it got.
    fn conclude(&mut self, _: &mut Run<'_>, _: &mut Iteration) -> Result<()> {
        Ok(())
    }

    /// Whether the iteration, now judged, needs [`Self::land`]. Whatever that must know is recorded here.
    fn must_land(&mut self, run: &mut Run<'_>, it: &Iteration, finished: &Finished) -> Result<bool> {
        Ok(it.is_sound() && run.committer().is_due(finished))
    }

    /// Commits or reverts, and returns why it could not. After a crash it is called again, straight after `open`.
    fn land(&mut self, run: &mut Run<'_>, finished: &Finished) -> Result<Option<Feedback>> {
        run.committer().commit(finished.row.iteration, None)
    }
}

/// Reads the plan, so that its faults are found before the lock is taken or anything is spent.
pub(super) fn of(settings: &Settings, host: &Host, project: &Project) -> Result<Box<dyn PlanStrategy>> {
    match &settings.plan_config {
        PlanConfig::Markdown if settings.mode == Mode::Build => Ok(Box::new(Markdown::read(settings, host, project)?)),
        PlanConfig::Markdown => Ok(Box::new(Phase::read(settings, project)?)),
        PlanConfig::Graph(graph) => graph::strategy(graph, settings, host, project),
        PlanConfig::Spec(spec) => spec::strategy(spec, settings, host, project),
        PlanConfig::Goal(goal) => goal::strategy(goal, settings, host, project),
    }
}
