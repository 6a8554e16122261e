//! The modes other than build: each asks for one artifact or one answer.

use async_trait::async_trait;

use super::plan_file::{differ, plan_before, require_plan};
use crate::agent::Tier;
use crate::checks::artifact::{self, Patterns, READY};
use crate::config::Settings;
use crate::error::Result;
use crate::journal::{Ending, Event, Feedback, Mode, Outcome};
use crate::plan::Plan;
use crate::runner::Run;
use crate::runner::iteration::Iteration;
use crate::runner::policy::{Closing, Fault};
use crate::runner::strategy::PlanStrategy;
use crate::runner::turn::request::AgentRequest;
use crate::scenario::Suite;
use crate::text::{named, one_line};
use crate::ui::Tone;
use crate::workspace::Project;

/// How many more turns a planner gets for mending its files.
const CORRECTIONS: usize = 2;
/// How many characters of a task's title are listed.
const MAX_TITLE: usize = 120;

/// The strategy for one of those modes.
pub struct Phase {
    /// The plan as the iteration found it.
    before: Option<Plan>,
}

impl Phase {
    pub fn read(settings: &Settings, project: &Project) -> Result<Self> {
        require_plan(settings, project)?;
        Ok(Self { before: None })
    }
}

#[async_trait(?Send)]
impl PlanStrategy for Phase {
    async fn work(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        self.before = plan_before(&run.project, it);
        let mode = run.context.settings.mode;
        let patterns =
            if mode == Mode::Extract { Some(Patterns::read(run.project.workspace.project())?) } else { None };
        let request = run.prompter.request_for(self, it.number)?;
        let tier = request.tier;
        let Some(answer) = run.turns().take(it, request).await? else { return Ok(()) };
        if !it.is_sound() {
            return Ok(());
        }
        if mode == Mode::Plan {
            let faults = |run: &Run| scenario_fault(run.context.settings, run.project.workspace.project());
            have_corrected(run, self, it, tier, "Phase artifact invalid", faults).await?;
        }
        let fault = match (mode, patterns) {
            (Mode::Plan, _) => {
                artifact::plan_fault(&run.context.settings.plan, self.before.as_ref(), run.project.plan())
            }
            (_, Some(before)) => Patterns::read(run.project.workspace.project())?.fault_since(&before),
            (_, None) => {
                run.context.recorder.record(Event::Answered { iteration: it.number, text: answer.clone() })?;
                if mode == Mode::Preflight { assess_readiness(it, &answer) } else { None }
            }
        };
        if let Some(fault) = fault {
            it.fail(Fault::Other, Feedback::new(fault));
        }
        Ok(())
    }

    fn assess(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        it.seen.plan_changed = differ(self.before.as_ref(), run.project.plan());
        it.seen.closing = run.context.sentinel.read().map(|_| Closing::Stop);
        Ok(())
    }

    /// Lists the tasks of a plan that has just been written, as the host reads them.
    fn conclude(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        let settings = run.context.settings;
        let Some(plan) = run.project.plan() else { return Ok(()) };
        if settings.mode != Mode::Plan || !it.is_sound() {
            return Ok(());
        }
        let console = &run.context.recorder.narrator.console;
        console.line(&format!("{}: {}", settings.plan, plan.summary()));
        let titles: Vec<_> = plan.must_haves().map(|task| format!("  {}", one_line(&task.title, MAX_TITLE))).collect();
        for line in named(&titles, "\n").lines() {
            console.line(line);
        }
        if settings.limits.max_iterations.is_some_and(|limit| limit.get() == it.number) {
            // Scripts look for these words in the log.
            console.say(Tone::Quiet, &format!("Reached max iterations ({})", it.number));
        }
        Ok(())
    }
}

/// Sends what a planner has written back to it for as long as that has faults. Those that are left in the end fail
/// the iteration, under `headline`.
pub async fn have_corrected(
    run: &mut Run<'_>,
    strategy: &dyn PlanStrategy,
    it: &mut Iteration,
    tier: Tier,
    headline: &str,
    faults: impl Fn(&Run) -> Option<String>,
) -> Result<()> {
    let mut turns = 0;
    while it.is_sound()
        && let Some(faults) = faults(run)
    {
        if turns == CORRECTIONS || run.context.reason_not_to_start().is_some() {
            it.fail(Fault::Other, Feedback::new(format!("{headline}: {faults}")));
            break;
        }
        turns += 1;
        run.context.recorder.notice(format!("The planner is asked to correct this: {faults}"))?;
        run.prompter.set_feedback(Some(Feedback::new("What you wrote has faults. Correct them.").with_output(faults)));
        let request = AgentRequest { tier, ..run.prompter.request_for(strategy, it.number)? };
        run.turns().take(it, request).await?;
    }
    Ok(())
}

/// Returns why a build would refuse the scenarios, if it would.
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
