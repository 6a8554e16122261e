//! Each task's validation commands as the host first saw them. An agent that rewrites one does not change what runs.

use serde::{Deserialize, Serialize};

use super::TaskMemory;
use crate::plan::{Plan, Task, TaskId};

/// Who may have edited the plan since the host last read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Editor {
    User,
    Agent,
    /// Either of them, as after a turn that a crash cut off.
    Unknown,
}

/// One command that a task's `validation:` has the host run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Validation {
    pub task: TaskId,
    pub command: String,
}

/// The validation that the host holds a task to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Pinned {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    commands: Vec<String>,
    /// What the plan says instead, after an edit that was not the user's.
    #[serde(skip_serializing_if = "Option::is_none")]
    altered_to: Option<Vec<String>>,
    /// The agent added the task. Its commands are run, but they are no evidence, since it could have chosen `true`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    by_agent: bool,
}

impl Pinned {
    fn new(task: &Task, editor: Editor) -> Self {
        Self { commands: task.validations.clone(), altered_to: None, by_agent: editor == Editor::Agent }
    }

    /// The commands that the plan had when the host last read it.
    fn in_plan(&self) -> &[String] {
        self.altered_to.as_ref().unwrap_or(&self.commands)
    }

    fn is_evidence(&self) -> bool {
        !self.by_agent && !self.commands.is_empty()
    }
}

impl TaskMemory {
    /// Takes in the validations of a plan that has just been observed. Returns whether one was newly altered.
    pub fn pin_validations(&mut self, plan: &Plan, editor: Editor) -> bool {
        let mut is_altered = false;
        for task in plan.must_haves() {
            let Some(seen) = self.seen.get_mut(&task.id) else { continue };
            match &mut seen.validation {
                Some(pinned) if pinned.in_plan() == task.validations => {}
                Some(pinned) if pinned.commands == task.validations => pinned.altered_to = None,
                Some(pinned) if editor != Editor::User => {
                    pinned.altered_to = Some(task.validations.clone());
                    is_altered = true;
                }
                unpinned => *unpinned = Some(Pinned::new(task, editor)),
            }
        }
        is_altered
    }

    /// Keeps what an earlier run pinned, wherever the plan still has the commands that its agent put there.
    pub fn inherit_validations(&mut self, earlier: &Self) {
        for (id, seen) in &mut self.seen {
            let same_task = earlier.seen.get(id).filter(|was| was.title == seen.title);
            if let Some(was) = same_task.and_then(|was| was.validation.as_ref())
                && let Some(now) = &mut seen.validation
                && was.altered_to.as_ref() == Some(&now.commands)
            {
                *now = was.clone();
            }
        }
    }

    /// Returns the titles of the tasks whose validation in the plan is not the one that the host runs.
    pub fn altered_validations(&self) -> Vec<&str> {
        let is_altered = |pinned: &Pinned| pinned.altered_to.is_some();
        let altered = self.seen.values().filter(|seen| seen.validation.as_ref().is_some_and(is_altered));
        altered.map(|seen| seen.title.as_str()).collect()
    }

    /// Returns whether any task that has been seen has a command.
    pub fn has_validations(&self) -> bool {
        let mut pinned = self.seen.values().filter_map(|seen| seen.validation.as_ref());
        pinned.any(|pinned| !pinned.commands.is_empty())
    }

    /// Returns the commands of every task that has been seen, whether or not the plan still has it.
    pub fn all_validations(&self) -> Vec<Validation> {
        self.seen.keys().flat_map(|id| self.validations_of(id)).collect()
    }

    /// Returns the commands that the host holds this task to, which may differ from those now in the plan.
    pub fn validations_of(&self, id: &TaskId) -> Vec<Validation> {
        let commands = self.pinned(id).into_iter().flat_map(|pinned| &pinned.commands);
        commands.map(|command| Validation { task: id.clone(), command: command.clone() }).collect()
    }

    /// Returns whether the task has a validation that the agent did not choose.
    pub fn has_own_check(&self, id: &TaskId) -> bool {
        self.pinned(id).is_some_and(Pinned::is_evidence)
    }

    /// Returns whether any task has a validation that the agent did not choose.
    pub fn has_any_own_check(&self) -> bool {
        self.seen.keys().any(|id| self.has_own_check(id))
    }

    fn pinned(&self, id: &TaskId) -> Option<&Pinned> {
        self.seen.get(id)?.validation.as_ref()
    }
}
