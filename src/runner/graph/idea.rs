//! `wgm plan --idea`: a PRD, a spec and a graph.

use async_trait::async_trait;
use minijinja::context;

use super::documents;
use crate::config::graph::GraphSettings;
use crate::error::{Error, Result};
use crate::journal::graph::FeatureState;
use crate::plan::graph::{Graph, MAX_BYTES};
use crate::prompt::{Context, Prompts};
use crate::runner::Run;
use crate::runner::iteration::Iteration;
use crate::runner::markdown::phase::have_corrected;
use crate::runner::strategy::PlanStrategy;
use crate::runner::turn::request::AgentRequest;
use crate::workspace::Project;

/// The strategy for planning a feature graph from an idea.
pub struct Idea {
    settings: GraphSettings,
    has_prd: bool,
}

impl Idea {
    pub fn new(settings: &GraphSettings, project: &Project) -> Result<Self> {
        if !settings.prd_only && project.exists(&settings.file) {
            return Err(Error::config(format!(
                "{} already exists, and planning would lose its statuses",
                settings.file
            ))
            .hint("Delete it, or name another specDir in ralph.config.json, or another file with --plan."));
        }
        Ok(Self { settings: settings.clone(), has_prd: project.exists(&settings.in_spec_dir("PRD.md")) })
    }

    fn faults(&self, project: &Project) -> Vec<String> {
        let documents = ["PRD.md", "app_spec.txt"].into_iter().take(if self.settings.prd_only { 1 } else { 2 });
        let is_blank =
            |path: &_| project.read_text(path, MAX_BYTES).ok().flatten().is_none_or(|text| text.trim().is_empty());
        let missing = documents.map(|name| self.settings.in_spec_dir(name)).filter(is_blank);
        let graph = if self.settings.prd_only { None } else { self.graph_fault(project) };
        missing.map(|path| format!("{path} is missing or empty")).chain(graph).collect()
    }

    fn graph_fault(&self, project: &Project) -> Option<String> {
        let graph = match Graph::read(project, &self.settings.file) {
            Ok(graph) => graph,
            Err(error) => return Some(error.to_string()),
        };
        let started = graph.features().find(|feature| feature.state != FeatureState::default())?;
        Some(format!("feature {:?} must be pending, with no attempts and no verification", started.id))
    }
}

#[async_trait(?Send)]
impl PlanStrategy for Idea {
    fn prompt(&self, prompts: &Prompts, context: &Context) -> Result<String> {
        let GraphSettings { idea, prd_only, .. } = &self.settings;
        let more = context! { idea => idea.as_deref(), prd_only => *prd_only, has_prd => self.has_prd, ..documents(&self.settings) };
        prompts.render_as("idea.md", context, more)
    }

    async fn work(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        let tier = self.settings.tier;
        let request = AgentRequest { tier, ..run.prompter.request_for(self, it.number)? };
        run.turns().take(it, request).await?;
        let faults =
            |run: &Run| Some(self.faults(run.project.workspace.project()).join("\n")).filter(|all| !all.is_empty());
        have_corrected(run, self, it, tier, "Phase artifact missing", faults).await
    }

    fn assess(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        it.seen.plan_changed = !it.changes.is_empty();
        if !it.is_sound() {
            return Ok(());
        }
        let next_step = if self.settings.prd_only {
            format!("Edit {}, then repeat the command without --prd-only", self.settings.in_spec_dir("PRD.md"))
        } else {
            format!("Read it over, then run: wgm build --plan {}", self.settings.file)
        };
        run.context.recorder.notice(next_step)
    }
}
