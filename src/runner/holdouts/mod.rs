//! The holdouts' part in an iteration.

pub(super) mod judge;
pub(super) mod scenario_runner;
pub(super) mod validate;

use self::judge::AgentJudge;
use self::scenario_runner::Scope;
use super::driver::Iteration;
use super::policy::Trend;
use super::{Agents, Environment, EnvironmentSpec, Run};
use crate::config::Settings;
use crate::error::Result;
use crate::host::Host;
use crate::journal::{Event, Outcome, Scoring};
use crate::scenario::Suite;
use crate::ui::Console;

/// Read before anything is spent, so that a bad file is found first.
pub fn suite(settings: &Settings, host: &Host) -> Result<Option<Suite>> {
    settings.scored_holdouts().map(|folder| Suite::load(&host.cwd, folder)).transpose()
}

/// A site for the scenarios alone, where the run's own has no engine and they need one.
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

impl Run<'_> {
    /// `None` when nothing has been scored.
    pub(super) async fn play_holdouts(&self, it: &mut Iteration, scope: Scope) -> Result<Option<Scoring>> {
        let Some(scenario_runner) = &self.scenario_runner else { return Ok(None) };
        let (recorder, original) = (self.recorder, scenario_runner.original(&self.workspace.fences()));
        let judge = AgentJudge {
            agent: Some(self.agents.judge()),
            environment: scenario_runner.environment,
            prompts: self.prompts,
            halt: self.halt,
            redactor: &recorder.redactor,
            logs: self.logs,
            iteration: it.number,
            budget: self.budget(),
            judge_usage: Default::default(),
            record: &|event| recorder.record(event),
            original: &original,
            scratch: &scenario_runner.scratch,
            folder: Default::default(),
        };
        let held = self.halt.or(scenario_runner.hold(&original, scope, &judge, &recorder.narrator.console)).await;
        judge.charge_lost_calls()?;
        let tally = match held.unwrap_or_else(|cause| Err(self.halted(cause))) {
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

    /// The same, and the scores count for the iteration.
    pub(super) async fn score(&self, it: &mut Iteration, scope: Scope) -> Result<Option<Scoring>> {
        let Some(scoring) = self.play_holdouts(it, scope).await? else { return Ok(None) };
        it.seen.holdouts = Some(match &scoring {
            Scoring { rose: true, .. } => Trend::Rose,
            Scoring { holds: true, .. } => Trend::Holds,
            _ => Trend::Flat,
        });
        self.record_scoring(&scoring).map(|()| Some(scoring))
    }

    pub(super) fn record_scoring(&self, scoring: &Scoring) -> Result<()> {
        self.recorder.record(Event::Scored(scoring.clone()))?;
        scoring.append_to_table(self.workspace.project()).or_else(|error| self.recorder.notice(error.to_string()))
    }
}
