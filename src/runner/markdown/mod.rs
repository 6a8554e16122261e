//! A build from a Markdown plan: the agent picks the task, and claims when none is left.

pub(super) mod phase;
pub(super) mod plan_file;

use async_trait::async_trait;

use self::plan_file::{differ, require_plan};
use super::Run;
use super::checking::claim::Claim;
use super::checking::verifier::Assignment;
use super::course::Course;
use super::driver::Iteration;
use super::sentinel::{self, Message};
use crate::config::Settings;
use crate::error::{Context, Result};
use crate::journal::{Alert, Ending, Event};
use crate::plan::{Plan, TaskId, TaskMemory};
use crate::text::named;
use crate::workspace::Project;

#[derive(Default)]
pub struct Markdown {
    tasks: TaskMemory,
    /// The plan as the iteration found it.
    before: Option<Plan>,
}

impl Markdown {
    pub fn read(settings: &Settings, project: &Project) -> Result<Self> {
        require_plan(settings, project).map(|()| Self::default())
    }

    /// Returns the tasks that have been closed since the last look.
    fn remember_tasks(&mut self, run: &Run) -> Result<Vec<TaskId>> {
        let Some(plan) = &run.plan else { return Ok(Vec::new()) };
        let before = self.tasks.clone();
        let closed = self.tasks.observe(plan);
        if self.tasks != before {
            let memory = serde_json::to_value(&self.tasks).context(|| "cannot record the plan")?;
            run.recorder.record(Event::PlanSeen { memory })?;
        }
        Ok(closed)
    }

    fn claim(&self, run: &Run) -> Claim {
        if run.settings.gates.is_empty() && run.exam.is_none() {
            return Claim::Unverifiable;
        }
        let objections = run.plan.iter().flat_map(|plan| self.tasks.objections(plan));
        Claim::Made { objections: objections.map(|objection| objection.to_string()).collect() }
    }
}

#[async_trait(?Send)]
impl Course for Markdown {
    fn guards(&self) -> Vec<String> {
        vec!["No must-have task may leave the plan unfinished".to_owned()]
    }

    async fn open(&mut self, run: &mut Run<'_>) -> Result<Option<Ending>> {
        let memory = run.recorder.history(|history| history.plan_memory.clone());
        let tasks = memory.map(serde_json::from_value).transpose();
        self.tasks = tasks.context(|| "cannot read what the journal holds of the plan")?.unwrap_or_default();
        self.remember_tasks(run).map(|_| None)
    }

    async fn work(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        self.before = run.plan_before(it);
        let brief = run.brief(it, run.prompt(self, it)?);
        run.turn(it, brief).await.map(drop)
    }

    fn weigh(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        let closed = self.remember_tasks(run)?;
        (it.seen.plan_changed, it.seen.closed_a_task) = (differ(&self.before, &run.plan), !closed.is_empty());
        if it.is_sound() && !closed.is_empty() {
            let (title, message) = ("progress".to_owned(), format!("Marked done: {}", named(&closed, ", ")));
            run.recorder.record(Event::Alerted { alert: Alert::Milestone, title, message })?;
        }
        it.claim = (sentinel::read(run.workspace.project()) == Some(Message::Done)).then(|| self.claim(run));

        let claims = it.claim.as_ref().is_some_and(Claim::is_unopposed);
        if run.settings.verify && (claims || !closed.is_empty()) {
            let tasks = run.plan.iter().flat_map(Plan::must_haves).filter(|task| claims || closed.contains(&task.id));
            let steps: Vec<_> = tasks.map(|task| task.title.clone()).collect();
            it.to_verify = Some(Assignment {
                title: if claims { "the whole plan".to_owned() } else { named(&closed, ", ") },
                description: format!(
                    "These are marked done in {}, which gives their acceptance criteria.",
                    run.settings.plan
                ),
                steps,
                since: if claims { run.workspace.start() } else { it.before },
            });
        }
        Ok(())
    }
}
