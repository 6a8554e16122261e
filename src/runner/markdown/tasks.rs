//! What the host remembers of the plan's tasks, kept in the run's journal.

use crate::config::Settings;
use crate::error::{Context, Result};
use crate::journal::{Event, History, Store};
use crate::plan::{Editor, TaskId, TaskMemory};
use crate::runner::Run;
use crate::text::named;

/// The host's memory of the tasks, with what it needs to keep that in the journal.
#[derive(Default)]
pub struct Tasks {
    pub memory: TaskMemory,
    /// The memory as the journal last had it.
    recorded: TaskMemory,
    /// That of the last run of this plan, until this run has begun.
    earlier: Option<TaskMemory>,
}

impl Tasks {
    /// `--fresh` takes the plan as it stands. Any other run knows what an agent did to its validations in the last.
    pub fn after_last_run(store: &Store, settings: &Settings) -> Result<Self> {
        if settings.fresh || settings.dry_run {
            return Ok(Self::default());
        }
        let subject = settings.subject();
        for run in store.runs().into_iter().rev() {
            // A journal that cannot be read is reported by whatever must resume it.
            let Ok((history, _)) = History::read(store, run) else { continue };
            if history.subject.as_ref() == Some(&subject) && history.plan_memory.is_some() {
                return Ok(Self { earlier: decode(history.plan_memory)?, ..Self::default() });
            }
        }
        Ok(Self::default())
    }

    /// Takes in the plan as the run finds it when it begins or resumes.
    pub fn open(&mut self, run: &Run) -> Result<()> {
        let own = decode(run.context.recorder.history(|history| history.plan_memory.clone()))?;
        let is_new = own.is_none();
        self.recorded = own.unwrap_or_default();
        self.memory = self.recorded.clone();
        let Some(plan) = run.project.plan() else { return Ok(()) };

        let was_cut_off =
            run.context.recorder.history(|history| history.iterations.values().any(|span| span.after.is_none()));
        // A task that was marked done while the run was down is left for the next iteration to validate and close.
        for id in self.memory.observe(plan) {
            self.memory.reopen(&id);
        }
        self.memory.pin_validations(plan, if was_cut_off { Editor::Unknown } else { Editor::User });
        if let Some(earlier) = self.earlier.take()
            && is_new
        {
            self.memory.inherit_validations(&earlier);
        }
        self.name_altered_validations(run)?;
        self.record(run)
    }

    /// Takes in the plan after a turn, and returns the tasks that have been closed since the last look.
    pub fn observe(&mut self, run: &Run) -> Result<Vec<TaskId>> {
        let Some(plan) = run.project.plan() else { return Ok(Vec::new()) };
        let closed = self.memory.observe(plan);
        if self.memory.pin_validations(plan, Editor::Agent) {
            self.name_altered_validations(run)?;
        }
        Ok(closed)
    }

    /// Writes the memory to the journal, if it has changed.
    pub fn record(&mut self, run: &Run) -> Result<()> {
        if self.memory == self.recorded {
            return Ok(());
        }
        let memory = serde_json::to_value(&self.memory).context(|| "cannot record the plan")?;
        self.recorded = self.memory.clone();
        run.context.recorder.record(Event::PlanSeen { memory })
    }

    fn name_altered_validations(&self, run: &Run) -> Result<()> {
        let altered = self.memory.altered_validations();
        if altered.is_empty() {
            return Ok(());
        }
        run.context.recorder.caveat(format!(
            "The `validation:` of these tasks was changed during a turn, so the host keeps to the one that it first saw: {}. \
             To accept the plan as it stands, start with --fresh",
            named(&altered, "; ")
        ))
    }
}

fn decode(memory: Option<serde_json::Value>) -> Result<Option<TaskMemory>> {
    memory.map(serde_json::from_value).transpose().context(|| "cannot read what the journal holds of the plan")
}
