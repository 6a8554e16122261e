//! How much of a project's plan is done, from the plan itself.

use std::path::Path;

use serde::Serialize;

use super::ProjectStatus;
use crate::config::graph::GraphSettings;
use crate::error::Result;
use crate::journal::{Features, PlanKind, Subject};
use crate::plan::graph::{Graph, Tally};
use crate::plan::{Plan, Status};
use crate::workspace::{Project, ProjectPath};

/// A larger plan goes uncounted, so that it cannot hold up the rest.
const MAX_PLAN_BYTES: u64 = 256 << 10;

/// The progress of a Markdown plan's must-have tasks.
#[derive(Clone, Debug, Serialize)]
pub struct Tasks {
    pub done: usize,
    pub total: usize,
    /// The title of the first task in progress, or else of the first pending one. The agent picks its task, and this is
    /// the likeliest.
    pub first_open: Option<String>,
    pub blocked: Vec<BlockedTask>,
}

/// A must-have task that the plan marks as blocked, with the reason that it gives.
#[derive(Clone, Debug, Serialize)]
pub struct BlockedTask {
    pub title: String,
    pub reason: String,
}

impl Tasks {
    /// Counts the tasks of a run's plan. Returns `None` unless that is a readable Markdown plan with a must-have task.
    pub(super) fn read(subject: &Subject, workspace: &Path) -> Option<Self> {
        if subject.kind != PlanKind::Markdown {
            return None;
        }
        let path = subject.plan.as_ref()?;
        let plan = Plan::parse(&Project::open(workspace).ok()?.read_text(path, MAX_PLAN_BYTES).ok()??);
        let open = plan.must_haves().filter(|task| !matches!(task.status, Status::Done | Status::Blocked));
        let blocked = plan.must_haves().filter(|task| task.status == Status::Blocked);
        let blocked =
            blocked.map(|task| BlockedTask { title: task.title.clone(), reason: task.why_blocked().to_owned() });
        let tasks = Self {
            blocked: blocked.collect(),
            done: plan.must_haves().filter(|task| task.status == Status::Done).count(),
            total: plan.must_haves().count(),
            first_open: open.min_by_key(|task| task.status != Status::InProgress).map(|task| task.title.clone()),
        };
        if tasks.total > 0 { Some(tasks) } else { None }
    }
}

impl ProjectStatus {
    /// Counts the features in the graph itself, which may have been edited since the last run, or have had none. An
    /// overview goes by the journals instead, since a graph can be large.
    pub fn count_features(&mut self) -> Result<()> {
        let subject = self.run.as_ref().and_then(|run| run.subject.as_ref()).filter(|it| it.kind == PlanKind::Graph);
        let named = subject.and_then(|subject| subject.plan.as_ref()).map(ProjectPath::as_path);
        let Ok(project) = Project::open(&self.path) else { return Ok(()) };
        let file = GraphSettings::file(&project, named)?;
        if project.exists(&file) {
            let Tally { verified, passed, blocked, total } = Graph::read(&project, &file)?.tally();
            self.features = Some(Features { verified, passed, blocked, total });
        }
        Ok(())
    }
}
