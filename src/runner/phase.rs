//! The modes other than build: each asks for one artifact or one answer.

use async_trait::async_trait;

use super::Run;
use super::course::Course;
use super::driver::Iteration;
use super::plan_file::{differ, require_plan};
use super::policy::{Closing, Fault};
use super::sentinel;
use crate::checks::artifact::{self, Patterns, READY};
use crate::config::Settings;
use crate::error::Result;
use crate::journal::{Ending, Event, Feedback, Mode, Outcome};
use crate::plan::Plan;
use crate::workspace::Project;

pub struct Phase {
    /// The plan as the iteration found it.
    before: Option<Plan>,
}

impl Phase {
    pub fn read(settings: &Settings, project: &Project) -> Result<Self> {
        require_plan(settings, project).map(|()| Self { before: None })
    }
}

#[async_trait(?Send)]
impl Course for Phase {
    async fn work(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        self.before = run.plan_before(it);
        let mode = run.settings.mode;
        let patterns = (mode == Mode::Extract).then(|| Patterns::read(run.workspace.project())).transpose()?;
        let brief = run.brief(it, run.prompt(self, it)?);
        let Some(answer) = run.turn(it, brief).await?.filter(|_| it.is_sound()) else { return Ok(()) };
        let fault = match (mode, patterns) {
            (Mode::Plan, _) => artifact::plan_fault(&run.settings.plan, self.before.as_ref(), run.plan.as_ref()),
            (_, Some(before)) => Patterns::read(run.workspace.project())?.fault_since(&before),
            (_, None) => {
                run.recorder.record(Event::Answered { iteration: it.number, text: answer.clone() })?;
                if mode == Mode::Preflight { weigh_readiness(it, &answer) } else { None }
            }
        };
        fault.into_iter().for_each(|fault| it.fail(Fault::Other, Feedback::new(fault)));
        Ok(())
    }

    fn weigh(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        it.seen.plan_changed = differ(&self.before, &run.plan);
        it.seen.closing = sentinel::read(run.workspace.project()).map(|_| Closing::Stop);
        Ok(())
    }
}

/// Returns the fault of an answer that has no score.
fn weigh_readiness(it: &mut Iteration, answer: &str) -> Option<String> {
    let Some(score) = artifact::readiness(answer) else {
        return Some("Phase artifact missing: the answer has no line `readiness: N`".to_owned());
    };
    if score < READY {
        let ending = Ending::fault(Outcome::PreflightFailed, format!("Readiness is {score}, under {READY}"));
        it.end(ending.hint("Close the gaps that the answer names, by hand or with `wgm plan`."));
    }
    None
}
