//! Tries a merge before the project takes it. The loop itself does that, in a worktree of its own, with the merge in
//! place of an agent's turn.

use std::num::NonZeroU64;

use async_trait::async_trait;

use super::merge::Merger;
use super::template::LOGS;
use crate::config::{Limits, Settings};
use crate::error::{Error, Result};
use crate::host::Host;
use crate::journal::{Finished, History, Outcome, Scoring, Store};
use crate::runner::holdouts::scenario_runner::Scope;
use crate::runner::iteration::Iteration;
use crate::runner::lanes::lane::{Lane, LaneRole};
use crate::runner::lifecycle::run_lane;
use crate::runner::strategy::PlanStrategy;
use crate::runner::{Run, holdouts};
use crate::workspace::Author;

/// One run of the gates and the holdouts on a commit.
#[derive(Clone, Copy)]
pub struct MergeTrial<'a> {
    pub merger: &'a Merger<'a>,
    /// The commit that the project is at, where relative gates take their baselines.
    pub head: &'a str,
    /// The merge, or `head` itself for the scores that a merge is compared with.
    pub commit: &'a str,
}

impl MergeTrial<'_> {
    /// Returns the holdout scores, or `None` where the project has no holdouts. An error says why a merge is refused.
    pub async fn run(self) -> Result<Option<Scoring>> {
        let Merger { template, worktree, .. } = self.merger;
        if !template.has_checks() {
            return Ok(None);
        }
        if template.trunk.is_lane(worktree) {
            template.trunk.remove(worktree)?;
        } else if worktree.symlink_metadata().is_ok() {
            return Err(Error::failed(format!("{} is in the way", worktree.display())));
        }
        template.trunk.add(worktree, None, self.head)?;
        let host = template.host_in(worktree);
        let tried = self.run_in(&host).await;
        Store::of(&host).remove_project_info();
        let removed = template.trunk.remove(worktree);
        let scoring = tried?;
        removed.map(|()| scoring)
    }

    /// A project whose gates fail still has scores for a merge to keep.
    fn needs_passing_gates(&self) -> bool {
        self.commit != self.head
    }

    async fn run_in(self, host: &Host) -> Result<Option<Scoring>> {
        let Merger { template, batch_context, agents, name, worktree, .. } = self.merger;
        template.furnish(worktree, self.head)?;
        let settings = Settings {
            limits: Limits { max_iterations: Some(NonZeroU64::MIN), ..Limits::default() },
            commit: false,
            checkpoint_interval: None,
            verify: false,
            require_done: false,
            metrics: None,
            notify: None,
            observers: Default::default(),
            fresh: true,
            ..template.settings_in(host)
        };
        let suite = holdouts::suite(&settings, host)?;
        // Only the judge spends here. A trial without one goes ahead even when the ceiling has been reached.
        let spends = suite.as_ref().is_some_and(|suite| suite.needs_judge());
        let settings = Settings { cost_cmd: settings.cost_cmd.clone().filter(|_| spends), ..settings };
        let lane = Lane {
            batch_context: Some((*batch_context).clone()),
            index: spends.then(|| batch_context.shared_budget.add_lane()),
            name: name.clone(),
            role: LaneRole::Merge,
            carried: template.carried(),
        };
        let console = template.log(name)?;
        let ending = run_lane(|_| Ok(Box::new(self)), &settings, agents, host, &console, &lane).await?;

        let store = Store::of(host);
        let history = store.runs().pop().map(|run| History::read(&store, run)).transpose()?;
        let History { last, scoring, .. } = history.map(|(history, _)| history).unwrap_or_default();
        let gates_passed = last.as_ref().is_some_and(|last| !last.counters.last_failed);
        let ran_to_its_end = matches!(ending.outcome, Outcome::MaxIterations | Outcome::BudgetExceeded);
        let is_scored = scoring.is_some() || suite.is_none();
        if ran_to_its_end && is_scored && (gates_passed || !self.needs_passing_gates()) {
            return Ok(scoring);
        }
        let why = last.and_then(|last| last.feedback).map_or(ending.reason, |feedback| feedback.headline);
        Err(Error::failed(format!("{why} (see {LOGS}/{name}.log)")).with_disk_fault(ending.disk_fault))
    }
}

#[async_trait(?Send)]
impl PlanStrategy for MergeTrial<'_> {
    async fn work(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        if self.commit == self.head {
            return Ok(());
        }
        let Merger { template, worktree, .. } = self.merger;
        template.furnish(worktree, self.commit)?;
        // A gate that asks git what has changed would not hear of untracked files.
        template.trunk.move_head(worktree, self.commit)?;
        // `sandbox.setup` may build what the holdouts run, so it has to run again on the merged files.
        run.provisions = Default::default();
        run.project.snapshot_and_guard(it, Author::Agent, None)
    }

    async fn check(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        // They are taken from the run, which would otherwise score again, without the judged scenarios.
        let Some(holdouts) = run.holdouts.take() else { return Ok(()) };
        if it.is_sound() || !self.needs_passing_gates() {
            holdouts.score(&run.project.workspace, it, Scope::Full).await?;
        }
        Ok(())
    }

    fn assess(&mut self, _: &mut Run<'_>, _: &mut Iteration) -> Result<()> {
        Ok(())
    }

    fn must_land(&mut self, _: &mut Run<'_>, _: &Iteration, _: &Finished) -> Result<bool> {
        Ok(false)
    }
}
