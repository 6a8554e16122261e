//! An open-ended goal on the loop: each iteration plans and then executes, and no iteration completes it.

mod folder;
mod memo;
mod phases;
mod schema;
mod staging_dir;
mod starter;

use std::path::{Path, PathBuf};

use async_trait::async_trait;
pub use memo::with_state;
pub use starter::{create_folder, create_workspace};
use tokio::signal::unix::{SignalKind, signal};

use self::folder::Folder;
use self::phases::{Pages, PromptInputs};
use super::Run;
use super::checking::verifier::Assignment;
use super::iteration::Iteration;
use super::strategy::{Next, PlanStrategy};
use crate::config::Settings;
use crate::config::goal::GoalSettings;
use crate::error::{Context as _, Result};
use crate::host::Host;
use crate::journal::goal::{Event as GoalEvent, Phase};
use crate::journal::{Ending, Event, Feedback, Finished, Outcome};
use crate::prompt::{Context, Prompts};
use crate::workspace::{Author, CommitStyle, Options, Project};

const MANUAL: &str = include_str!("starter/manual.md");

/// The strategy for an open-ended goal.
struct Goal {
    settings: GoalSettings,
    host: Host,
    folder: Folder,
    /// The goal's files, as last read.
    pages: Pages,
    /// `None` until the run is open.
    staging_dirs: Option<staging_dir::StagingDirs>,
    /// How many iterations the goal's earlier runs had.
    earlier_iterations: u64,
    /// What is wrong with the form of PLAN.md and of STATE.md, for the next prompt that can put it right.
    plan_faults: Vec<String>,
    state_faults: Vec<String>,
    /// Whether this iteration has changed STATE.md below its title, or has had jobs to wait for.
    has_news: bool,
    is_first: bool,
}

/// Reads the goal's folder, and returns its strategy.
pub(super) fn strategy(
    goal: &GoalSettings,
    run: &Settings,
    host: &Host,
    project: &Project,
) -> Result<Box<dyn PlanStrategy>> {
    let folder = Folder::open(goal, project)?;
    let pages = Pages::read(&folder)?;
    if !run.dry_run {
        memo::write(project, &pages.state)?;
        listen_for_resets(folder.clone())?;
    }
    Ok(Box::new(Goal {
        settings: goal.clone(),
        host: host.clone(),
        earlier_iterations: folder.cursor(),
        folder,
        pages,
        staging_dirs: None,
        plan_faults: Vec::new(),
        state_faults: Vec::new(),
        has_news: false,
        is_first: true,
    }))
}

/// Returns the manual that the agent is given: the one in `file`, or else wgm's own.
pub fn manual(file: Option<&Path>, host: &Host) -> Result<String> {
    let own = file.map(|file| folder::Page::at(file, &Project::open(&host.cwd)?)?.manual()).transpose()?;
    Ok(own.unwrap_or_else(|| MANUAL.to_owned()))
}

/// Turns SIGUSR1 into the file that asks for a reset, so that the request is not lost in a crash.
fn listen_for_resets(folder: Folder) -> Result<()> {
    let mut signals = signal(SignalKind::user_defined1()).context(|| "cannot listen for SIGUSR1")?;
    tokio::spawn(async move {
        while signals.recv().await.is_some() {
            let _ = folder.ask_for_reset().inspect_err(|error| tracing::debug!("no reset: {error}"));
        }
    });
    Ok(())
}

impl Goal {
    /// The number of the run's iteration among all of the goal's.
    fn cursor(&self, iteration: u64) -> u64 {
        self.earlier_iterations + iteration
    }

    /// Returns the run's ending once the goal has had all the iterations that `--max-iters` allows.
    fn past_the_last(&self, run: &Run) -> Option<Ending> {
        let last =
            self.settings.last_iteration.filter(|last| self.cursor(run.context.counters().iterations) >= last.get())?;
        let reason = format!("Reached --max-iters ({last}), counted over all of the goal's runs");
        Some(run.context.policy.ending(Outcome::MaxIterations, reason, &run.context.counters()))
    }

    fn reason_to_reset(&self, run: &Run) -> Result<Option<String>> {
        let GoalSettings { reset_every, token_budget, .. } = self.settings;
        let iterations = run.conversation.iterations();
        let tokens = run.conversation.tokens();
        Ok(match (self.folder.take_reset()?, reset_every, token_budget) {
            (true, ..) => Some("a reset was asked for".to_owned()),
            (_, Some(limit), _) if iterations >= limit.get() => Some(format!("it has reached --reset-every ({limit})")),
            (.., Some(limit)) if tokens >= limit.get() => {
                Some(format!("it has reached --token-budget ({tokens} >= {limit})"))
            }
            _ => None,
        })
    }
}

#[async_trait(?Send)]
impl PlanStrategy for Goal {
    fn prompt(&self, prompts: &Prompts, context: &Context) -> Result<String> {
        let phase = if self.settings.plans { Phase::Plan } else { Phase::Execute };
        self.render(prompts, context, PromptInputs { phase, files: &self.settings.folder, jobs: None, planned: false })
    }

    fn arm(&self, options: &mut Options) {
        options.plan = Some(memo::path());
        options.commit_style = CommitStyle::Whole;
        options.runner_files.extend(self.folder.bookkeeping_in(&self.host.cwd));
    }

    fn guards(&self) -> Vec<String> {
        let planning = self.settings.plans.then_some("The plan phase may change nothing but PLAN.md");
        ["The agent has only a copy of GOAL.md"].into_iter().chain(planning).map(str::to_owned).collect()
    }

    async fn open(&mut self, run: &mut Run<'_>) -> Result<Option<Ending>> {
        memo::note_original(&self.host, &self.settings.state)?;
        self.staging_dirs =
            Some(staging_dir::StagingDirs::open(&self.settings, &self.host, run.context.settings.sandbox.enabled)?);
        self.salvage(run)?;
        if let Some(earlier) = run.context.recorder.history(|history| history.goal.earlier_iterations) {
            self.earlier_iterations = earlier;
            return Ok(self.past_the_last(run));
        }
        self.earlier_iterations = self.folder.cursor();
        if let Some(ending) = self.past_the_last(run) {
            return Ok(Some(ending.hint("Raise it, or leave it out.")));
        }
        run.project.workspace.checkpoint()?;
        run.context.recorder.record(Event::Goal(GoalEvent::Opened { earlier_iterations: self.earlier_iterations }))?;
        let limits = run.context.settings.limits;
        let counts = [limits.max_iterations, limits.max_tokens, self.settings.last_iteration];
        if counts.iter().all(Option::is_none) && limits.max_cost.is_none() && limits.max_runtime.is_none() {
            run.context
                .recorder
                .notice("A goal has no end of its own, and this run has no ceiling. --max-cost sets one")?;
        }
        Ok(None)
    }

    async fn next(&mut self, run: &mut Run<'_>) -> Result<Next> {
        if let Some(ending) = self.past_the_last(run) {
            return Ok(Next::End(ending));
        }
        if !std::mem::take(&mut self.is_first) {
            run.sessions.release_jobs().await;
            if let Some(ending) = run.context.wait(self.settings.idle).await {
                return Ok(Next::End(ending));
            }
        }
        if let Some(reason) = self.reason_to_reset(run)? {
            run.conversation.reset(&reason)?;
        }
        let cursor = self.cursor(run.context.counters().iterations + 1);
        self.folder.set_cursor(cursor)?;
        Ok(Next::Task(Some(format!("{}, iteration {cursor}", self.settings.name))))
    }

    async fn work(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        self.folder.recreate();
        // What the jobs or the user have written in the meantime is not the plan phase's doing.
        run.sessions.hold_jobs().await;
        run.project.snapshot_and_guard(it, Author::Agent, Some(&run.sessions.view(&run.project)))?;
        self.has_news = !run.sessions.jobs().is_empty();
        let planned = self.settings.plans && it.is_sound() && self.plan(run, it).await?;
        // The plan phase may have spent what was left.
        if let Some(ending) = run.context.spending().over_budget()
            && it.is_sound()
        {
            it.end(ending);
        }
        if it.is_sound() {
            self.execute(run, it, planned).await?;
        }
        run.conversation.count_iteration()
    }

    fn assess(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<()> {
        let notes = [&self.host.cwd.join(".wgm"), &self.settings.state, &self.settings.plan];
        let is_note = |path: PathBuf| notes.iter().any(|note| path.starts_with(note));
        let has_worked = it.changes.iter().any(|change| !is_note(self.host.cwd.join(&change.path)));
        it.to_verify = (run.context.settings.verify && has_worked).then(|| Assignment {
            title: format!("iteration {}", self.cursor(it.number)),
            description: format!("These are the agent's notes after it:\n\n{}", schema::bounded(&self.pages.state)),
            steps: vec!["What the notes say that this iteration built or measured is borne out by the files".into()],
            since: it.before,
        });
        it.seen.plan_changed = has_worked || self.has_news || !run.sessions.jobs().is_empty();
        Ok(())
    }

    fn must_land(&mut self, run: &mut Run<'_>, it: &Iteration, finished: &Finished) -> Result<bool> {
        let is_last = self.settings.last_iteration.is_some_and(|last| self.cursor(it.number) >= last.get());
        Ok(it.is_sound() && (run.committer().is_due(finished) || is_last && run.context.settings.commits()))
    }

    fn land(&mut self, run: &mut Run<'_>, finished: &Finished) -> Result<Option<Feedback>> {
        let subject = run.context.recorder.history(|history| history.goal.subject.clone());
        let iteration = finished.row.iteration;
        run.committer().commit(iteration, Some(&subject))
    }
}
