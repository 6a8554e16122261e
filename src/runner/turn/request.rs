//! What an agent is asked, and the variables that come with it.

use crate::agent::Tier;
use crate::config::Settings;
use crate::error::Result;
use crate::journal::Role;
use crate::prompt::{Context, Failure};
use crate::runner::Run;
use crate::runner::driver::Iteration;
use crate::runner::strategy::PlanStrategy;
use crate::sandbox::Env;
use crate::workspace::{ProjectPath, Workspace};

pub struct AgentRequest {
    pub prompt: String,
    pub env: Env,
    pub role: Role,
    /// A read-only agent gets a read-only project, and on the host its changes are undone.
    pub tier: Tier,
    pub may_retry: bool,
}

pub fn tier(settings: &Settings) -> Tier {
    if settings.mode.is_read_only() { Tier::ReadOnly } else { Tier::Full }
}

impl Run<'_> {
    /// Renders a prompt with what every template is told: the iteration, the last failure and the scores.
    pub fn with_context<T>(&self, it: &Iteration, render: impl FnOnce(&Context) -> T) -> T {
        let failure = self.feedback.as_ref().map(|feedback| Failure {
            headline: &feedback.headline,
            output: &feedback.output,
            changes: &feedback.changes,
        });
        let manifest = self.manifest(it).map(|path| path.to_string());
        let scoring = self.recorder.history(|history| history.scoring.clone());
        let (manifest, scoring) = (manifest.as_deref(), scoring.as_ref());
        render(&Context { settings: self.settings, iteration: it.number, manifest, failure, scoring })
    }

    pub fn prompt(&self, strategy: &dyn PlanStrategy, it: &Iteration) -> Result<String> {
        self.with_context(it, |context| strategy.prompt(self.prompts, context))
    }

    /// For the agent whose iteration it is. Another role changes the seat and the tier.
    pub fn request(&self, it: &Iteration, prompt: String) -> AgentRequest {
        let mut env = self.env(it.number);
        let manifest = self.manifest(it).map(|path| self.workspace.project().absolute(&path));
        env.extend(manifest.map(|path| ("WGM_OWNERSHIP_MANIFEST".into(), path.into())));
        AgentRequest { prompt, env, role: self.policy.role(&self.counters), tier: tier(self.settings), may_retry: true }
    }

    fn manifest(&self, it: &Iteration) -> Option<ProjectPath> {
        self.settings.wants_manifest().then(|| Workspace::manifest(it.number))
    }

    /// For the agent and the gates.
    pub fn env(&self, iteration: u64) -> Env {
        let plan = self.settings.plan.absolute(self.workspace.project().root());
        Env::from([("WGM_PLAN_FILE".into(), plan.into()), ("WGM_ITER".into(), iteration.to_string().into())])
    }
}
