//! The Markdown plan's file, which any step may change and none may delete.

use crate::config::Settings;
use crate::error::{Error, Result};
use crate::plan::Plan;
use crate::runner::Run;
use crate::runner::driver::Iteration;
use crate::workspace::{Change, ChangeKind, Project, ProjectPath, SnapshotId};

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

/// `None` too when the run follows another kind of plan.
pub fn current_plan(settings: &Settings, project: &Project) -> Result<Option<Plan>> {
    settings.markdown_plan().map_or(Ok(None), |path| read_plan(project, path))
}

pub fn require_plan(settings: &Settings, project: &Project) -> Result<()> {
    if settings.mode.needs_plan() && !settings.dry_run && !has_words(&current_plan(settings, project)?) {
        return Err(Error::failed(format!("there is no plan: {} is missing or empty", settings.plan))
            .hint("Write one, or have the agent write it: wgm plan --request \"what you want\""));
    }
    Ok(())
}

pub fn differ(before: &Option<Plan>, after: &Option<Plan>) -> bool {
    before.as_ref().map(Plan::fingerprint) != after.as_ref().map(Plan::fingerprint)
}

fn has_words(plan: &Option<Plan>) -> bool {
    plan.as_ref().is_some_and(|plan| !plan.is_blank())
}

impl Run<'_> {
    /// Follows a step that changed the project from `before`.
    pub fn reread_plan(&mut self, it: &mut Iteration, before: SnapshotId) -> Result<()> {
        let Some(path) = self.settings.markdown_plan() else { return Ok(()) };
        let plan = read_plan(self.workspace.project(), path).unwrap_or_default();
        if has_words(&self.plan) && !has_words(&plan) || self.plan.is_some() && plan.is_none() {
            // Its text is elsewhere when its path is a symlink.
            let paths: Vec<_> = [path].into_iter().chain(self.workspace.plan_file()).cloned().collect();
            let restored = self.workspace.restore(before, Some(&paths))?;
            self.report_set_aside(&restored.set_aside)?;
            let change = Change { path: path.clone(), kind: ChangeKind::Deleted };
            return self.put_back(it, &[change], restored.discarded, "The plan may not be deleted or emptied");
        }
        self.plan = plan;
        Ok(())
    }

    /// An iteration that a crash cut off is judged against where it first began.
    pub fn plan_before(&self, it: &Iteration) -> Option<Plan> {
        if !it.is_resumed {
            return self.plan.clone();
        }
        let bytes = self.workspace.snapshots().read(it.before, self.workspace.plan_file()?, MAX_PLAN_BYTES).ok()??;
        Some(Plan::parse(&String::from_utf8_lossy(&bytes)))
    }
}
