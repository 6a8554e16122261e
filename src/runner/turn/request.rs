//! What an agent is asked, and the variables that come with it.

use crate::agent::Tier;
use crate::config::Settings;
use crate::error::Result;
use crate::journal::{Feedback, Role};
use crate::prompt::{Context, Failure};
use crate::runner::context::RunContext;
use crate::runner::strategy::PlanStrategy;
use crate::sandbox::Env;
use crate::workspace::{ProjectPath, Workspace};

/// All that one turn of an agent is given.
pub struct AgentRequest {
    pub prompt: String,
    pub env: Env,
    pub role: Role,
    /// A read-only agent gets a read-only project, and on the host its changes are undone.
    pub tier: Tier,
    pub may_retry: bool,
}

/// Returns the most that the builder may do in this mode.
pub fn tier(settings: &Settings) -> Tier {
    if settings.mode.is_read_only() { Tier::ReadOnly } else { Tier::Full }
}

/// Writes the prompts and the requests, and holds what the next of them must say went wrong.
pub struct Prompter<'a> {
    context: &'a RunContext<'a>,
    feedback: Option<Feedback>,
}

impl<'a> Prompter<'a> {
    pub fn new(context: &'a RunContext<'a>) -> Self {
        Self { context, feedback: None }
    }

    /// Replaces what the next prompt says went wrong.
    pub fn set_feedback(&mut self, feedback: Option<Feedback>) {
        self.feedback = feedback;
    }

    /// Adds a failure to the next prompt, ahead of those that it has.
    pub fn prepend_feedback(&mut self, failure: Feedback) {
        let feedback = self.feedback.get_or_insert_default();
        feedback.headline = format!("{}\n{}", failure.headline, feedback.headline).trim_end().to_owned();
        feedback.output = failure.output + &feedback.output;
    }

    /// Renders a prompt with what every template is told: the iteration, the last failure and the scores.
    pub fn render<T>(&self, iteration: u64, render: impl FnOnce(&Context) -> T) -> T {
        let failure = self.feedback.as_ref().map(|feedback| Failure {
            headline: &feedback.headline,
            output: &feedback.output,
            changes: &feedback.changes,
        });
        let manifest = self.manifest(iteration).map(|path| path.to_string());
        let scoring = self.context.recorder.history(|history| history.scoring.clone());
        render(&Context {
            settings: self.context.settings,
            iteration,
            manifest: manifest.as_deref(),
            failure,
            scoring: scoring.as_ref(),
        })
    }

    /// Returns the builder's request, with the prompt that the plan's strategy writes.
    pub fn request_for(&self, strategy: &dyn PlanStrategy, iteration: u64) -> Result<AgentRequest> {
        let prompt = self.render(iteration, |context| strategy.prompt(self.context.prompts, context))?;
        Ok(self.request(iteration, prompt))
    }

    /// Returns the builder's request with this prompt. For another role, change its role and its tier.
    pub fn request(&self, iteration: u64, prompt: String) -> AgentRequest {
        let mut env = self.context.variables(iteration);
        if let Some(manifest) = self.manifest(iteration) {
            env.insert("WGM_OWNERSHIP_MANIFEST".into(), self.context.project.absolute(&manifest).into());
        }
        let role = self.context.policy.role(&self.context.counters());
        AgentRequest { prompt, env, role, tier: tier(self.context.settings), may_retry: true }
    }

    fn manifest(&self, iteration: u64) -> Option<ProjectPath> {
        self.context.settings.wants_manifest().then(|| Workspace::manifest(iteration))
    }
}
