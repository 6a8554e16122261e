//! The holdouts' part in an iteration.

pub(super) mod judge;
pub(super) mod scenario_runner;
pub(super) mod validate;

use self::judge::AgentJudge;
use self::scenario_runner::{ScenarioRunner, Scope};
use super::context::RunContext;
use super::iteration::Iteration;
use super::policy::Trend;
use super::{Agents, Environment, EnvironmentSpec};
use crate::config::Settings;
use crate::error::Result;
use crate::host::Host;
use crate::journal::{Event, Outcome, Scoring};
use crate::scenario::Suite;
use crate::ui::Console;
use crate::workspace::Workspace;

/// Reads the scenarios. That comes before anything is spent, so that a bad file is found first.
pub fn suite(settings: &Settings, host: &Host) -> Result<Option<Suite>> {
    settings.scored_holdouts().map(|folder| Suite::load(&host.cwd, folder)).transpose()
}

/// Opens an environment for the scenarios alone, where the run's own has no engine and they need one.
pub async fn own_environment(
    suite: Option<&Suite>,
    settings: &Settings,
    agents: &Agents,
    host: &Host,
    console: &Console,
) -> Result<Option<Environment>> {
    let Some(suite) = suite else { return Ok(None) };
    let Some(settings) = &scenario_runner::contained(settings, host).await? else { return Ok(None) };
    let judge = suite.needs_judge().then(|| agents.judge());
    if let Some(judge) = judge {
        judge.check(super::agents::place(settings)).await?;
    }
    Environment::open_in(&Default::default(), EnvironmentSpec::new(settings, judge), host, console, |_| {})
        .await
        .map(Some)
}

/// Plays a run's holdout scenarios, with its judge and within its budget.
pub struct HoldoutScorer<'a> {
    pub context: &'a RunContext<'a>,
    pub runner: ScenarioRunner<'a, 'a>,
}

impl HoldoutScorer<'_> {
    /// Plays the scenarios, and records nothing of their scores. Returns `None` when nothing has been scored.
    pub async fn play(&self, workspace: &Workspace, it: &mut Iteration, scope: Scope) -> Result<Option<Scoring>> {
        let recorder = self.context.recorder;
        let original = self.runner.original(&workspace.fences());
        let spending = self.context.spending();
        let judge = AgentJudge {
            agent: Some(self.context.agents.judge()),
            environment: self.runner.environment,
            prompts: self.context.prompts,
            halt: self.context.halt,
            redactor: &recorder.redactor,
            logs: self.context.logs,
            iteration: it.number,
            budget: spending.budget(),
            judge_usage: Default::default(),
            record: &|event| recorder.record(event),
            original: &original,
            scratch: &self.runner.scratch,
            folder: Default::default(),
        };
        let held = self.context.halt.or(self.runner.hold(&original, scope, &judge, &recorder.narrator.console)).await;
        judge.charge_lost_calls()?;
        let tally = match held.unwrap_or_else(|cause| Err(self.context.halted(cause))) {
            Ok(Some(tally)) => tally,
            // The policy sees the same spend, and ends the run in order.
            Err(ending) if ending.outcome != Outcome::BudgetExceeded => {
                it.end(ending);
                return Ok(None);
            }
            Ok(None) | Err(_) => return Ok(None),
        };
        Ok(Some(recorder.history(|history| tally.scoring(it.number, &history.best_scores))))
    }

    /// Plays the scenarios, and has their scores count for the iteration.
    pub async fn score(&self, workspace: &Workspace, it: &mut Iteration, scope: Scope) -> Result<Option<Scoring>> {
        let Some(scoring) = self.play(workspace, it, scope).await? else { return Ok(None) };
        it.seen.holdouts = Some(match &scoring {
            Scoring { rose: true, .. } => Trend::Rose,
            Scoring { holds: true, .. } => Trend::Holds,
            _ => Trend::Flat,
        });
        self.record(workspace, &scoring)?;
        Ok(Some(scoring))
    }

    /// Writes the scores to the journal, and to the project's table of scores.
    pub fn record(&self, workspace: &Workspace, scoring: &Scoring) -> Result<()> {
        self.context.recorder.record(Event::Scored(scoring.clone()))?;
        scoring.append_to_table(workspace.project()).or_else(|error| self.context.recorder.notice(error.to_string()))
    }
}
