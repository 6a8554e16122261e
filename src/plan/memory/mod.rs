//! Every must-have task that the host has seen, so that editing the plan cannot make work vanish.

mod validations;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use self::validations::Pinned;
pub use self::validations::{Editor, Validation};
use super::{Plan, Status, Task, TaskId, words};

/// Rewordings are matched in pairs, so only this many are looked for in one turn.
const MAX_REWORDINGS: usize = 200;

/// The host's own record of every must-have task that it has seen in the plan, and of which were done.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TaskMemory {
    seen: BTreeMap<TaskId, Seen>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Seen {
    title: String,
    /// Whether it was done when it was last seen among the must-haves.
    done: bool,
    ever_done: bool,
    /// The validation that the task is held to. It is `None` until it has been pinned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    validation: Option<Pinned>,
}

/// One reason to refuse a claim that the work is done. It prints as an instruction to the agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Objection {
    pub title: String,
    pub reason: Reason,
    /// Why the task's "done" does not count, if it has one.
    pub doubt: Option<String>,
}

/// The way in which a task stands against a claim that the work is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// It is in the plan, and is not marked done.
    Open,
    Blocked,
    /// It left the plan unfinished.
    Deleted,
    /// It was moved out of the must-haves unfinished.
    Demoted,
}

impl TaskMemory {
    /// Takes in the plan, at the start and after each turn, and returns the tasks that were closed
    /// since. A task closes once: ticking it again, or adding it already ticked, closes nothing.
    pub fn observe(&mut self, plan: &Plan) -> Vec<TaskId> {
        self.follow_rewordings(plan);
        let mut closed = Vec::new();
        for task in plan.must_haves() {
            let done = task.status == Status::Done;
            let first_sight = || Seen { title: String::new(), done, ever_done: done, validation: None };
            let seen = self.seen.entry(task.id.clone()).or_insert_with(first_sight);
            if done && !seen.ever_done {
                closed.push(task.id.clone());
            }
            seen.title.clone_from(&task.title);
            seen.done = done;
            seen.ever_done |= done;
        }
        closed
    }

    /// Takes back the closing of a task whose validation has not passed. It closes again if it is still marked done.
    pub fn reopen(&mut self, id: &TaskId) {
        if let Some(seen) = self.seen.get_mut(id) {
            seen.done = false;
            seen.ever_done = false;
        }
    }

    /// Lists the reasons to refuse a claim of done, given the plan last observed. It is empty when the plan supports
    /// the claim.
    pub fn objections(&self, plan: &Plan) -> Vec<Objection> {
        let present: HashMap<_, _> = plan.tasks().iter().map(|task| (&task.id, task)).collect();
        let unfinished = plan.must_haves().filter(|task| task.status != Status::Done).map(|task| Objection {
            title: task.title.clone(),
            reason: if task.status == Status::Blocked { Reason::Blocked } else { Reason::Open },
            doubt: task.doubt.clone(),
        });
        let mut objections: Vec<_> = unfinished.collect();
        // A heading that has come to group tasks is open while they are. With none open, it must have been set aside.
        // Format 1 took a legend's boxes for tasks, and pinned no validation.
        let is_set_aside = |task: &Task, seen: &Seen| {
            objections.is_empty() && task.status != Status::Done && seen.validation.is_some()
        };
        let dropped = self.seen.iter().filter(|(_, seen)| !seen.done).filter_map(|(id, seen)| {
            let reason = match present.get(id) {
                None => Reason::Deleted,
                Some(task) if !task.must_have => Reason::Demoted,
                Some(task) if is_set_aside(task, seen) => Reason::Deleted,
                Some(_) => return None,
            };
            Some(Objection { title: seen.title.clone(), reason, doubt: None })
        });
        let dropped: Vec<_> = dropped.collect();
        objections.extend(dropped);
        objections
    }

    /// A task that vanished lives on in a new must-have that keeps most of its words. Each new task
    /// stands in for one old task, so a list cannot be folded into one ticked line.
    fn follow_rewordings(&mut self, plan: &Plan) {
        let present: HashSet<_> = plan.tasks().iter().map(|task| &task.id).collect();
        let fresh = plan.must_haves().filter(|task| !self.seen.contains_key(&task.id)).take(MAX_REWORDINGS);
        let fresh: Vec<(&Task, HashSet<_>)> = fresh.map(|task| (task, words(&task.title).collect())).collect();
        let gone = self.seen.iter().filter(|(id, seen)| !seen.done && !present.contains(id)).take(MAX_REWORDINGS);
        let mut pairs = Vec::new();
        for (id, seen) in gone {
            let old: HashSet<_> = words(&seen.title).collect();
            for (task, new) in &fresh {
                let percent_kept = 100 * old.intersection(new).count() / old.len().max(1);
                if percent_kept >= 60 {
                    pairs.push((percent_kept, id.clone(), &task.id));
                }
            }
        }
        pairs.sort_by_key(|(percent_kept, ..)| std::cmp::Reverse(*percent_kept));
        for (_, old, new) in pairs {
            if !self.seen.contains_key(new)
                && let Some(seen) = self.seen.remove(&old)
            {
                self.seen.insert(new.clone(), seen);
            }
        }
    }
}

impl fmt::Display for Objection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = match self.reason {
            Reason::Open => "is not marked done",
            Reason::Blocked => "is blocked",
            Reason::Deleted => "left the plan unfinished: put it back in these words, and mark it done once it is",
            Reason::Demoted => "was moved under Later unfinished: move it back, and mark it done once it is",
        };
        write!(f, "\"{}\" {why}", self.title)?;
        match &self.doubt {
            Some(doubt) => write!(f, ": {doubt}"),
            None => Ok(()),
        }
    }
}
