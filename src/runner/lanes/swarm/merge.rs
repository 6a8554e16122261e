//! Merges one lane into the project, if the result passes the gates and lowers no score.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::fold::fold;
use super::layout::Stream;
use super::template::WorktreeTemplate;
use super::trial::MergeTrial;
use super::{MAX_NOTE_BYTES, Terms};
use crate::error::{Error, Result};
use crate::journal::Scoring;
use crate::runner::Agents;
use crate::runner::lanes::lane::BatchContext;
use crate::text::named;
use crate::workspace::worktree::Merge;

/// A scenario that scores this cannot have fallen.
const FULL_SCORE: f64 = 100.0;

/// Merges the lanes' branches into the project one at a time, and checks each merge before it moves the project's
/// branch.
pub struct Merger<'a> {
    pub template: &'a WorktreeTemplate<'a>,
    pub batch_context: &'a Arc<BatchContext>,
    pub agents: &'a Agents,
    pub terms: &'a Terms,
    /// This names the lane that checks the merges.
    pub name: String,
    /// Each merge is checked in a worktree at this path.
    pub worktree: PathBuf,
    /// These are the holdout scores of the commits that the project has been at, kept so that none is scored twice.
    pub scores: RefCell<BTreeMap<String, Scoring>>,
}

impl Merger<'_> {
    /// Merges the lane's branch, and the edits in its plan. An error says why the lane stays on its branch, and the
    /// project is then as it was.
    pub async fn merge(&self, stream: &Stream, its_plan: Option<&str>) -> Result<()> {
        let trunk = self.template.trunk;
        let plan = &self.template.plan;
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
                    tree = trunk.with_file(&tree, plan, &folded)?;
                    is_folded = true;
                }
                let task = stream.task.as_ref().map(|task| format!("\n{task}\n")).unwrap_or_default();
                let message = format!("Merge branch '{}'\n{task}", stream.branch);
                let commit = trunk.commit_merge(&tree, &head, &stream.branch, &message)?;
                let scoring = self.check(&head, &commit).await?;
                if self.head()? != head {
                    return Err(Error::failed("HEAD was moved while the gates ran"));
                }
                trunk.advance(&commit)?;
                if let Some(scoring) = scoring {
                    self.scores.borrow_mut().insert(commit, scoring);
                }
                if is_folded {
                    return Ok(());
                }
            }
        }
        let written = match folded() {
            Ok(Some(text)) => trunk.project().write(plan, text),
            Ok(None) => Ok(()),
            Err(error) => Err(error),
        };
        if let Err(error) = written {
            self.batch_context.console.warn(&format!("the plan lacks the edits of {}: {error}", stream.branch));
        }
        Ok(())
    }

    /// Returns the project's commit, and fails if the project has changed branch.
    fn head(&self) -> Result<String> {
        match self.template.trunk.head()? {
            (branch, commit) if branch == self.terms.branch => Ok(commit),
            _ => Err(Error::failed("the project is no longer on the branch that the swarm started from")),
        }
    }

    /// Holds the merge `commit` to the gates, and to the holdout scores of `head`. Returns its own scores.
    async fn check(&self, head: &str, commit: &str) -> Result<Option<Scoring>> {
        let trial = MergeTrial { merger: self, head, commit };
        let Some(after) = trial.run().await? else { return Ok(None) };
        if after.not_played == 0 && after.scenarios.iter().all(|scenario| scenario.score >= FULL_SCORE) {
            return Ok(Some(after));
        }
        let before = self.scores_of(head).await?;
        let fallen = fallen_scores(&before, &after);
        if fallen.is_empty() {
            return Ok(Some(after));
        }
        Err(Error::failed(format!("it lowers a holdout score: {}", named(&fallen, ", "))))
    }

    async fn scores_of(&self, head: &str) -> Result<Scoring> {
        if let Some(known) = self.scores.borrow().get(head) {
            return Ok(known.clone());
        }
        let scoring = MergeTrial { merger: self, head, commit: head }.run().await?;
        let scoring = scoring.ok_or_else(|| Error::failed("the holdouts could not be scored without it"))?;
        self.scores.borrow_mut().insert(head.to_owned(), scoring.clone());
        Ok(scoring)
    }
}

/// Describes each scenario that does worse `after` than `before`. One that is no longer played has lost its score.
fn fallen_scores(before: &Scoring, after: &Scoring) -> Vec<String> {
    let mut fallen = Vec::new();
    for was in &before.scenarios {
        let now = after.scenarios.iter().find(|now| now.name == was.name).map_or(0.0, |now| now.score);
        if now < was.score {
            fallen.push(format!("{} from {} to {now}", was.name, was.score));
        }
    }
    fallen
}
