//! What differs between the plans: who picks the task, what becomes of an iteration, and when the work is done.

use async_trait::async_trait;

use super::driver::Iteration;
use super::markdown::Markdown;
use super::markdown::phase::Phase;
use super::{Run, goal, graph, spec};
use crate::config::{PlanConfig, Settings};
use crate::error::Result;
use crate::host::Host;
use crate::journal::{Ending, Feedback, Finished, Mode};
use crate::prompt::{Context, Prompts};
use crate::workspace::{Options, Project};

pub enum Next {
    /// With its title, where the host has picked it.
    Task(Option<String>),
    End(Ending),
}

/// The driver calls these in the order in which they stand.
#[async_trait(?Send)]
pub(super) trait PlanStrategy {
    /// The prompt of the coming iteration, or of the first in a dry run.
    fn prompt(&self, prompts: &Prompts, context: &Context) -> Result<String> {
        prompts.render(context)
    }

    /// Adds to the rules that the workspace keeps, such as its protected paths.
    fn arm(&self, _: &mut Options) {}

    /// Those rules and its own, in words, for the report.
    fn guards(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether an iteration can claim that the work is done.
    fn makes_claims(&self) -> bool {
        false
    }

    /// Once for each start and resumption, before any agent is called.
    async fn open(&mut self, _: &mut Run<'_>) -> Result<Option<Ending>> {
        Ok(None)
    }

    /// Whatever is due between two iterations happens here.
    async fn next(&mut self, _: &mut Run<'_>) -> Result<Next> {
        Ok(Next::Task(None))
    }

    /// The agent's part, through [`Run::turn`].
    async fn work(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()>;

    /// Whether the plan has checks of its own that run in the sandbox, beyond those that the settings list.
    fn has_checks_in_sandbox(&self) -> bool {
        false
    }

    /// The plan's own checks. They follow the gates, however those went, and are repeated with them on a fresh install.
    async fn check(&mut self, _: &mut Run<'_>, _: &mut Iteration) -> Result<()> {
        Ok(())
    }

    /// Says whether there was progress, what the verifier is to look at, and whether the work is claimed done.
    fn assess(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()>;

    /// The last test of a claim that every other check has upheld. To fail the iteration is to refuse the claim.
    async fn uphold(&mut self, _: &mut Run<'_>, _: &mut Iteration) -> Result<()> {
        Ok(())
    }

    /// The last word on the iteration, after every check and however far it got.
    fn conclude(&mut self, _: &mut Run<'_>, _: &mut Iteration) -> Result<()> {
        Ok(())
    }

    /// Whether the iteration, now judged, needs [`Self::land`]. Whatever that must know is recorded here.
    fn must_land(&mut self, run: &mut Run<'_>, it: &Iteration, finished: &Finished) -> Result<bool> {
        Ok(it.is_sound() && run.commit_is_due(finished))
    }

    /// Commits or reverts, and returns why it could not. After a crash it is called again, straight after `open`.
    fn land(&mut self, run: &mut Run<'_>, finished: &Finished) -> Result<Option<Feedback>> {
        run.commit(finished.row.iteration)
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
