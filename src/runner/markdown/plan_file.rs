//! The Markdown plan's file, which any step may change and none may delete.

use crate::config::Settings;
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::runner::guards::GuardedProject;
use crate::runner::iteration::Iteration;
use crate::workspace::{Project, ProjectPath};

const MAX_PLAN_BYTES: u64 = 16 << 20;
/// A task takes about 2 kB of memory, however short it is.
const MAX_TASKS: usize = 100_000;

pub fn read_plan(project: &Project, path: &ProjectPath) -> Result<Option<Plan>> {
    match project.read_text(path, MAX_PLAN_BYTES)? {
        // No task would be found in it, so any claim of done would stand.
        Some(text) if text.contains('\0') => Err(Error::not_text(path)),
        text => match text.as_deref().map(Plan::parse) {
            Some(plan) if plan.tasks().len() > MAX_TASKS => {
                Err(Error::config(format!("{path} has more than {MAX_TASKS} tasks")).hint("Shorten it."))
            }
            plan => Ok(plan),
        },
    }
}

/// Reads the run's Markdown plan. Returns `None` if it is missing, or if the run follows another kind of plan.
pub fn current_plan(settings: &Settings, project: &Project) -> Result<Option<Plan>> {
    settings.markdown_plan().map_or(Ok(None), |path| read_plan(project, path))
}

/// Fails if the mode needs a plan and there is none.
pub fn require_plan(settings: &Settings, project: &Project) -> Result<()> {
    if settings.mode.needs_plan() && !settings.dry_run && !has_words(current_plan(settings, project)?.as_ref()) {
        return Err(Error::failed(format!("there is no plan: {} is missing or empty", settings.plan))
            .hint("Write one, or have the agent write it: wgm plan --request \"what you want\""));
    }
    Ok(())
}

/// Whether more than white space differs between two plans.
pub fn differ(before: Option<&Plan>, after: Option<&Plan>) -> bool {
    before.map(Plan::fingerprint) != after.map(Plan::fingerprint)
}

/// Whether there is a plan, and it is not blank.
pub fn has_words(plan: Option<&Plan>) -> bool {
    plan.is_some_and(|plan| !plan.is_blank())
}

/// Returns the plan as the iteration found it. One that a crash cut off is judged against where it first began.
pub fn plan_before(project: &GuardedProject, it: &Iteration) -> Option<Plan> {
    if !it.is_resumed {
        return project.plan().cloned();
    }
    let workspace = &project.workspace;
    let bytes = workspace.snapshots().read(it.before, workspace.plan_file()?, MAX_PLAN_BYTES).ok()??;
    Some(Plan::parse(&String::from_utf8_lossy(&bytes)))
}
