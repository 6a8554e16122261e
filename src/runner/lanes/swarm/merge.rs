//! Merges one lane into the project. The result is checked by the loop itself, in a worktree of its own, with the merge
//! in place of an agent's turn.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;

use super::fold::fold;
use super::layout::Stream;
use super::outfit::{LOGS, Outfit};
use super::{MAX_NOTE_BYTES, Terms};
use crate::config::{Limits, Settings};
use crate::error::{Error, Result};
use crate::journal::{Feedback, Finished, History, Outcome, Store};
use crate::runner::course::Course;
use crate::runner::driver::Iteration;
use crate::runner::lanes::lane::{Lane, Role, Team};
use crate::runner::lifecycle::run_lane;
use crate::runner::{Crew, Run};
use crate::text::named;
use crate::workspace::Author;
use crate::workspace::worktree::Merge;

pub struct Merger<'a> {
    pub outfit: &'a Outfit<'a>,
    pub team: &'a Arc<Team>,
    pub crew: &'a Crew,
    pub terms: &'a Terms,
    pub name: String,
    pub worktree: PathBuf,
}

impl Merger<'_> {
    /// An error says why the lane stays on its branch. The project is then as it was.
    pub async fn merge(&self, stream: &Stream, its_plan: Option<&str>) -> Result<()> {
        let (trunk, plan) = (self.outfit.trunk, &self.outfit.plan);
        let folded = || -> Result<_> {
            let ours = trunk.project().read_text(plan, MAX_NOTE_BYTES)?;
            let folded = ours.as_ref().zip(its_plan).map(|(ours, theirs)| fold(&self.terms.plan, ours, theirs));
            Ok(folded.filter(|folded| !ours.is_some_and(|ours| ours.lines().eq(folded.lines()))))
        };
        let head = self.head()?;
        match trunk.merge(&head, &stream.branch)? {
            Merge::Contained => {}
            Merge::Conflicts(paths) => return Err(Error::failed(format!("it conflicts in {}", named(&paths, ", ")))),
            Merge::Clean { mut tree } => {
                let mut is_folded = false;
                if let Some(folded) = folded()?
                    && trunk.is_committed(plan)?
                {
                    (tree, is_folded) = (trunk.with_file(&tree, plan, &folded)?, true);
                }
                let task = stream.task.as_ref().map(|task| format!("\n{task}\n")).unwrap_or_default();
                let message = format!("Merge branch '{}'\n{task}", stream.branch);
                let commit = trunk.commit_merge(&tree, &head, &stream.branch, &message)?;
                self.check(&head, &commit).await?;
                if self.head()? != head {
                    return Err(Error::failed("HEAD was moved while the gates ran"));
                }
                trunk.advance(&commit)?;
                if is_folded {
                    return Ok(());
                }
            }
        }
        if let Err(error) = folded().and_then(|text| text.map_or(Ok(()), |text| trunk.project().write(plan, text))) {
            self.team.console.warn(&format!("the plan lacks the edits of {}: {error}", stream.branch));
        }
        Ok(())
    }

    fn head(&self) -> Result<String> {
        match self.outfit.trunk.head()? {
            (branch, commit) if branch == self.terms.branch => Ok(commit),
            _ => Err(Error::failed("the project is no longer on the branch that the swarm started from")),
        }
    }

    async fn check(&self, head: &str, commit: &str) -> Result<()> {
        let trunk = self.outfit.trunk;
        if self.outfit.settings.gates.is_empty() {
            return Ok(());
        }
        if trunk.is_lane(&self.worktree) {
            trunk.remove(&self.worktree)?;
        } else if self.worktree.symlink_metadata().is_ok() {
            return Err(Error::failed(format!("{} is in the way", self.worktree.display())));
        }
        trunk.add(&self.worktree, None, head)?;
        let checked = self.run_gates(head, commit).await;
        Store::of(&self.outfit.host_in(&self.worktree)).remove_nameplate();
        checked.and(trunk.remove(&self.worktree))
    }

    async fn run_gates(&self, head: &str, commit: &str) -> Result<()> {
        self.outfit.furnish(&self.worktree, head)?;
        let host = self.outfit.host_in(&self.worktree);
        let settings = Settings {
            limits: Limits { max_iterations: Some(NonZeroU64::MIN), ..Limits::default() },
            commit: false,
            checkpoint_interval: None,
            verify: false,
            require_done: false,
            metrics: None,
            notify: None,
            cost_cmd: None,
            observers: Default::default(),
            fresh: true,
            ..self.outfit.settings_in(&host)
        };
        let lane = Lane {
            team: Some(self.team.clone()),
            index: None,
            name: self.name.clone(),
            role: Role::Merge,
            carried: self.outfit.carried(),
        };
        let console = self.outfit.log(&self.name)?;
        let ending =
            run_lane(|_| Ok(Box::new(Merging { merger: self, commit })), &settings, self.crew, &host, &console, &lane)
                .await?;
        if ending.outcome == Outcome::MaxIterations && ending.exit_code == 0 {
            return Ok(());
        }
        let store = Store::of(&host);
        let last = store.runs().pop().and_then(|run| History::read(&store, run).ok()?.0.last);
        let why = last.and_then(|last| last.feedback).map_or(ending.reason, |Feedback { headline, .. }| headline);
        Err(Error::failed(format!("{why} (see {LOGS}/{}.log)", self.name)))
    }
}

struct Merging<'a> {
    merger: &'a Merger<'a>,
    commit: &'a str,
}

#[async_trait(?Send)]
impl Course for Merging<'_> {
    async fn work(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        self.merger.outfit.furnish(&self.merger.worktree, self.commit)?;
        run.survey(it, Author::Agent, None)
    }

    fn weigh(&mut self, _: &mut Run<'_>, _: &mut Iteration) -> Result<()> {
        Ok(())
    }

    fn must_land(&mut self, _: &mut Run<'_>, _: &Iteration, _: &Finished) -> Result<bool> {
        Ok(false)
    }
}
