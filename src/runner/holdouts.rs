//! The holdouts' part in an iteration.

use std::cell::Cell;

use super::driver::Iteration;
use super::judge::Bench;
use super::policy::Trend;
use super::{Crew, Needs, Run, Site};
use crate::config::Settings;
use crate::error::Result;
use crate::host::Host;
use crate::journal::{Event, Mode, Outcome, Scoring};
use crate::scenario::Suite;
use crate::ui::Console;

/// Read before anything is spent, so that a bad file is found first.
pub fn suite(settings: &Settings, host: &Host) -> Result<Option<Suite>> {
    let folder = settings.scenarios.as_ref().filter(|_| settings.mode == Mode::Build);
    folder.map(|folder| Suite::load(&host.cwd, folder)).transpose()
}

/// A site for the scenarios alone, where the run's own has no engine and they need one.
pub async fn own_site(
    suite: Option<&Suite>,
    settings: &Settings,
    crew: &Crew,
    host: &Host,
    console: &Console,
) -> Result<Option<Site>> {
    let Some(suite) = suite else { return Ok(None) };
    let Some(settings) = &super::exam::contained(settings, host).await? else { return Ok(None) };
    let judge = suite.needs_judge().then(|| crew.judge());
    if let Some(judge) = judge {
        judge.check(super::crew::place(settings)).await?;
    }
    Site::open(Needs { settings, agents: Vec::from_iter(judge), name: None }, host, console, |_| {}).await.map(Some)
}

impl Run<'_> {
    /// Judged scenarios cost tokens, so they are played only `in_full`. `None` when nothing has been scored.
    pub(super) async fn score(&self, it: &mut Iteration, in_full: bool) -> Result<Option<Scoring>> {
        let Some(exam) = &self.exam else { return Ok(None) };
        let (recorder, original) = (self.recorder, exam.original(&self.workspace.fences()));
        let judge = Bench {
            agent: Some(self.crew.judge()),
            settings: self.settings,
            site: exam.site,
            prompts: self.prompts,
            halt: self.halt,
            lane: &self.site.lane,
            redactor: &recorder.redactor,
            logs: self.logs,
            iteration: it.number,
            policy: self.policy,
            counters: &self.counters,
            spent: Cell::new(recorder.history(|history| history.unsettled)),
            record: &|event| recorder.record(event),
            original: &original,
            replicas: &exam.replicas,
            folder: Default::default(),
        };
        let held = self.halt.or(exam.hold(&original, in_full, &judge, &recorder.narrator.console)).await;
        let tally = match held.unwrap_or_else(|cause| Err(self.halted(cause))) {
            Ok(Some(tally)) => tally,
            // The policy sees the same spend, and ends the run in order.
            Err(ending) if ending.outcome != Outcome::BudgetExceeded => {
                it.end(ending);
                return Ok(None);
            }
            Ok(None) | Err(_) => return Ok(None),
        };
        let scoring = recorder.history(|history| tally.scoring(it.number, &history.best_scores));
        it.seen.holdouts = Some(match &scoring {
            Scoring { rose: true, .. } => Trend::Rose,
            Scoring { holds: true, .. } => Trend::Holds,
            _ => Trend::Flat,
        });
        recorder.record(Event::Scored(scoring.clone()))?;
        if let Err(error) = scoring.append_to_table(self.workspace.project()) {
            recorder.notice(error.to_string())?;
        }
        Ok(Some(scoring))
    }
}
