//! The modes other than build: each asks for one artifact or one answer.

use async_trait::async_trait;

use super::plan_file::{differ, require_plan};
use crate::agent::Tier;
use crate::checks::artifact::{self, Patterns, READY};
use crate::config::Settings;
use crate::error::Result;
use crate::journal::{Ending, Event, Feedback, Mode, Outcome};
use crate::plan::Plan;
use crate::runner::Run;
use crate::runner::driver::Iteration;
use crate::runner::policy::{Closing, Fault};
use crate::runner::strategy::PlanStrategy;
use crate::runner::turn::request::AgentRequest;
use crate::scenario::Suite;
use crate::workspace::Project;

/// How many more turns a planner gets for mending its files.
const CORRECTIONS: usize = 2;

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
impl PlanStrategy for Phase {
    async fn work(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        self.before = run.plan_before(it);
        let mode = run.settings.mode;
        let patterns = (mode == Mode::Extract).then(|| Patterns::read(run.workspace.project())).transpose()?;
        let request = run.request(it, run.prompt(self, it)?);
        let tier = request.tier;
        let Some(answer) = run.turn(it, request).await?.filter(|_| it.is_sound()) else { return Ok(()) };
        if mode == Mode::Plan {
            let faults = |run: &Run| scenario_fault(run.settings, run.workspace.project());
            run.have_corrected(self, it, tier, "Phase artifact invalid", faults).await?;
        }
        let fault = match (mode, patterns) {
            (Mode::Plan, _) => artifact::plan_fault(&run.settings.plan, self.before.as_ref(), run.plan.as_ref()),
            (_, Some(before)) => Patterns::read(run.workspace.project())?.fault_since(&before),
            (_, None) => {
                run.recorder.record(Event::Answered { iteration: it.number, text: answer.clone() })?;
                if mode == Mode::Preflight { assess_readiness(it, &answer) } else { None }
            }
        };
        fault.into_iter().for_each(|fault| it.fail(Fault::Other, Feedback::new(fault)));
        Ok(())
    }

    fn assess(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        it.seen.plan_changed = differ(&self.before, &run.plan);
        it.seen.closing = run.sentinel.read().map(|_| Closing::Stop);
        Ok(())
    }
}

impl Run<'_> {
    /// Sends what a planner has written back to it for as long as that has faults. Those that are left in the end fail
    /// the iteration, under `headline`.
    pub async fn have_corrected(
        &mut self,
        strategy: &dyn PlanStrategy,
        it: &mut Iteration,
        tier: Tier,
        headline: &str,
        faults: impl Fn(&Run) -> Option<String>,
    ) -> Result<()> {
        let mut turns = 0;
        while let Some(faults) = faults(self).filter(|_| it.is_sound()) {
            if turns == CORRECTIONS || self.reason_not_to_start().is_some() {
                it.fail(Fault::Other, Feedback::new(format!("{headline}: {faults}")));
                break;
            }
            turns += 1;
            self.recorder.notice(format!("The planner is asked to correct this: {faults}"))?;
            self.feedback = Some(Feedback::new("What you wrote has faults. Correct them.").with_output(faults));
            let request = AgentRequest { tier, ..self.request(it, self.prompt(strategy, it)?) };
            self.turn(it, request).await?;
        }
        Ok(())
    }
}

/// Why a build would refuse the scenarios.
fn scenario_fault(settings: &Settings, project: &Project) -> Option<String> {
    let error = Suite::load(project.root(), &settings.planned_scenarios(project)?).err()?;
    Some([&[error.to_string()], error.hints()].concat().join("\n"))
}

/// Returns the fault of an answer that has no score.
fn assess_readiness(it: &mut Iteration, answer: &str) -> Option<String> {
    let Some(score) = artifact::readiness(answer) else {
        return Some("Phase artifact missing: the answer has no line `readiness: N`".to_owned());
    };
    if score < READY {
        let ending = Ending::fault(Outcome::PreflightFailed, format!("Readiness is {score}, under {READY}"));
        it.end(ending.hint("Close the gaps that the answer names, by hand or with `wgm plan`."));
    }
    None
}
