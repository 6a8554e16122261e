//! A build from a Markdown plan: the agent picks the task, and claims when none is left.

pub(super) mod phase;
pub(super) mod plan_file;
mod tasks;
mod validations;
mod work;

use async_trait::async_trait;

use self::plan_file::{differ, plan_before, require_plan};
use self::tasks::Tasks;
use self::work::Work;
use super::Run;
use super::checking::claim::Claim;
use super::checking::verifier::{Assignment, verify};
use super::iteration::Iteration;
use super::sentinel::Message;
use super::strategy::PlanStrategy;
use crate::config::Settings;
use crate::error::Result;
use crate::host::Host;
use crate::journal::{Alert, Ending, Role, Store};
use crate::plan::{Plan, Task, TaskId};
use crate::text::{first_of, named};
use crate::ui::Tone;
use crate::workspace::{Project, SnapshotId};

/// How many unchecked tasks the report names.
const MAX_UNCHECKED: usize = 200;

/// The strategy for building a Markdown plan.
pub struct Markdown {
    tasks: Tasks,
    work: Work,
    /// The plan as the iteration found it.
    before: Option<Plan>,
    /// The tasks that the iteration has marked done, less any whose validation has failed.
    closed: Vec<TaskId>,
}

impl Markdown {
    pub fn read(settings: &Settings, host: &Host, project: &Project) -> Result<Self> {
        require_plan(settings, project)?;
        let tasks = Tasks::after_last_run(&Store::of(host), settings)?;
        Ok(Self { tasks, work: Work::default(), before: None, closed: Vec::new() })
    }

    /// Returns the agent's claim that the work is done, if it has made one.
    fn claim(&self, run: &Run) -> Result<Option<Claim>> {
        if run.context.sentinel.read() != Some(Message::Done) {
            return Ok(None);
        }
        // A gate shows that nothing is broken. Only these show that something has been done.
        let tests_the_work = run.context.has_holdouts || self.tasks.memory.has_any_own_check();
        if !tests_the_work && run.context.settings.gates.is_empty() {
            return Ok(Some(Claim::Unverifiable));
        }
        let objections = run.project.plan().into_iter().flat_map(|plan| self.tasks.memory.objections(plan));
        let objections: Vec<_> = objections.map(|objection| objection.to_string()).collect();
        if objections.is_empty() && !tests_the_work && !self.work.remains(run)? {
            return Ok(Some(Claim::Unsupported));
        }
        Ok(Some(Claim::Made { objections }))
    }
}

#[async_trait(?Send)]
impl PlanStrategy for Markdown {
    fn guards(&self) -> Vec<String> {
        vec!["No must-have task may leave the plan unfinished, or be done while its validation fails".to_owned()]
    }

    fn makes_claims(&self) -> bool {
        true
    }

    async fn open(&mut self, run: &mut Run<'_>) -> Result<Option<Ending>> {
        self.tasks.open(run)?;
        self.work = Work::recall(run)?;
        Ok(None)
    }

    async fn work(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        self.before = plan_before(&run.project, it);
        let request = run.prompter.request_for(self, it.number)?;
        run.turns().take(it, request).await?;
        self.work.note_turn(run, it)?;
        self.closed = self.tasks.observe(run)?;
        Ok(())
    }

    fn has_checks_in_sandbox(&self) -> bool {
        self.tasks.memory.has_validations()
    }

    /// Validates the tasks that have just been closed, and on a claim every task.
    async fn check(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        // The gates ran the agent's code, which may have edited the plan too.
        self.closed.extend(self.tasks.observe(run)?);
        let memory = &self.tasks.memory;
        let due = if it.is_sound() && self.claim(run)?.as_ref().is_some_and(Claim::is_unopposed) {
            memory.all_validations()
        } else {
            self.closed.iter().flat_map(|id| memory.validations_of(id)).collect()
        };
        let unproven = validations::run_all(run, it, due).await?;
        for id in self.closed.extract_if(.., |id| unproven.contains(id)) {
            self.tasks.memory.reopen(&id);
        }
        Ok(())
    }

    fn assess(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        self.tasks.record(run)?;
        let closed = std::mem::take(&mut self.closed);
        it.seen.plan_changed = differ(self.before.as_ref(), run.project.plan());
        it.seen.closed_a_task = !closed.is_empty();
        it.seen.plan_has_tasks = must_haves(run).next().is_some();
        if it.is_sound() && !closed.is_empty() {
            let message = format!("Marked done: {}", named(&closed, ", "));
            run.context.recorder.alert(Alert::Milestone, "progress".to_owned(), message)?;
        }
        it.claim = self.claim(run)?;
        if !run.context.settings.verify {
            return Ok(());
        }
        if it.claim.as_ref().is_some_and(Claim::is_unopposed) {
            it.to_verify = Some(assignment(run, "the whole plan", must_haves(run), run.project.workspace.start()));
        } else if !closed.is_empty() {
            let tasks = must_haves(run).filter(|task| closed.contains(&task.id));
            it.to_verify = Some(assignment(run, &named(&closed, ", "), tasks, it.before));
        }
        Ok(())
    }

    /// The tasks that no check of their own covers go to the verifier, or else are named in the report.
    async fn uphold(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        if run.context.settings.verify || run.context.has_holdouts {
            return Ok(());
        }
        let unchecked = must_haves(run).filter(|task| !self.tasks.memory.has_own_check(&task.id));
        let title = if it.seen.plan_has_tasks { "the tasks that have no validation" } else { "the whole plan" };
        let unchecked = assignment(run, title, unchecked, run.project.workspace.start());
        if it.seen.plan_has_tasks && unchecked.steps.is_empty() {
            return Ok(());
        }
        if run.context.settings.verify_unchecked && run.context.agents.agent(Role::Verifier).is_adapter() {
            it.to_verify = Some(unchecked);
            return verify(run, it).await;
        }
        if !it.seen.plan_has_tasks {
            return run
                .context
                .recorder
                .caveat("The work is unchecked: the plan has no tasks, and only the gates have passed");
        }
        let tasks = first_of(&unchecked.steps, MAX_UNCHECKED, "; ");
        run.context
            .recorder
            .caveat(format!("These tasks are unchecked, with no validation, holdout or verifier: {tasks}"))
    }

    fn conclude(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        if it.is_done() {
            // Scripts look for these words in the log.
            run.context.recorder.narrator.console.say(Tone::Quiet, "Stop sentinel found");
        }
        Ok(())
    }
}

fn must_haves<'a>(run: &'a Run) -> impl Iterator<Item = &'a Task> {
    run.project.plan().into_iter().flat_map(Plan::must_haves)
}

/// Asks the verifier about these tasks, and shows it what has changed since a snapshot.
fn assignment<'a>(run: &Run, title: &str, tasks: impl Iterator<Item = &'a Task>, since: SnapshotId) -> Assignment {
    Assignment {
        title: title.to_owned(),
        description: format!(
            "These are marked done in {}, which gives their acceptance criteria.",
            run.context.settings.plan
        ),
        steps: tasks.map(|task| task.title.clone()).collect(),
        since,
    }
}
