//! The two phases of an iteration: what each is given, and what the host takes from it.

use std::path::Path;

use jiff::Timestamp;
use minijinja::context;

use super::folder::{Folder, Page};
use super::staging_dir::StagingDir;
use super::{Goal, MANUAL, memo, schema, starter};
use crate::agent::Tier;
use crate::config::goal::{GOAL_FILE, PLAN_FILE, STATE_FILE};
use crate::error::{Error, Result};
use crate::journal::goal::{Event as GoalEvent, Phase};
use crate::journal::{Event, Feedback};
use crate::prompt::{Context, Prompts};
use crate::runner::Run;
use crate::runner::iteration::Iteration;
use crate::runner::policy::Fault;
use crate::runner::turn::request::AgentRequest;
use crate::sandbox::View;
use crate::workspace::Author;

const MAX_SUBJECT: usize = 72;

/// The text of the goal's files.
pub struct Pages {
    goal: String,
    manual: Option<String>,
    pub state: String,
    plan: String,
}

impl Pages {
    pub fn read(folder: &Folder) -> Result<Self> {
        Ok(Self {
            goal: folder.goal()?,
            manual: folder.manual()?,
            state: folder.state.read()?.unwrap_or_else(|| starter::STATE.to_owned()),
            plan: folder.plan.read()?.unwrap_or_else(|| starter::PLAN.to_owned()),
        })
    }

    fn named(&self) -> [(&'static str, &str); 3] {
        [(GOAL_FILE, &self.goal), (STATE_FILE, &self.state), (PLAN_FILE, &self.plan)]
    }
}

/// What a goal's prompt is told of the phase, besides the goal's files.
pub struct PromptInputs<'a> {
    pub phase: Phase,
    /// The folder in which the agent finds the control files.
    pub files: &'a Path,
    /// `None` where jobs end with their turn.
    pub jobs: Option<&'a [String]>,
    pub planned: bool,
}

impl Goal {
    pub(super) fn render(&self, prompts: &Prompts, context: &Context, prompt_inputs: PromptInputs) -> Result<String> {
        let PromptInputs { phase, files, jobs, planned } = prompt_inputs;
        let more = context! {
            manual => self.pages.manual.as_deref().unwrap_or(MANUAL),
            goal => self.pages.goal.as_str(),
            state => schema::bounded(&self.pages.state),
            plan_text => schema::bounded(&self.pages.plan),
            workspace => self.host.cwd.display().to_string(),
            files => files.display().to_string(),
            faults => if phase == Phase::Plan { &self.plan_faults } else { &self.state_faults }.clone(),
            lasting => jobs.is_some(),
            jobs => jobs.unwrap_or_default().to_vec(),
            phase => phase.name(),
            planned,
            cursor => self.cursor(context.iteration),
            now => format!("{:.0}", Timestamp::now()),
        };
        prompts.render_as("goal.md", context, more)
    }

    /// Returns whether a plan was made. A phase that only fails to make one does not fail the iteration.
    pub(super) async fn plan(&mut self, run: &mut Run<'_>, it: &mut Iteration) -> Result<bool> {
        let (request, mut view) = self.prepare(run, it, Phase::Plan, false)?;
        // On the host there is no telling a job's writes from the agent's.
        if run.context.settings.sandbox.enabled {
            run.sessions.release_jobs().await;
        }
        let mut asking = run.step_outside_iterations(it.number);
        let answer = run.turns().ask(&mut asking, &request, &mut view).await;
        it.waited += asking.waited;
        run.project.snapshot_and_guard(it, Author::Agent, Some(&view))?;
        self.guard_staging_dir(it, Phase::Plan)?;
        let answer = answer?;
        if let Some(Fault::Final(ending)) = asking.seen.fault {
            it.end(ending);
        }
        if !it.is_sound() {
            return Ok(false);
        }

        let written = self.staging_dir(Phase::Plan)?.written(PLAN_FILE, &self.pages.plan).ok().flatten();
        // A manual of the user's own may give the plan any form.
        let is_plan =
            |text: &String| schema::PLAN.is_like(text) || self.pages.manual.is_some() && text.starts_with('#');
        let Some(plan) = written.or(answer.filter(is_plan).map(|text| format!("{}\n", text.trim()))) else {
            let why = asking.feedback.map_or_else(|| "The agent gave none".to_owned(), |it| it.headline);
            self.plan_faults = vec!["The last plan phase gave no plan. Make the plan your last message.".to_owned()];
            run.context.recorder.notice(format!("The iteration goes on with no new plan. {why}"))?;
            return Ok(false);
        };
        let cursor = self.cursor(it.number);
        let plan = self.take(run, (PLAN_FILE, &self.folder.plan), (&self.pages.plan, &plan), cursor)?;
        self.folder.archive(cursor, &plan)?;
        self.plan_faults = if self.pages.manual.is_none() { schema::PLAN.faults(&plan, cursor) } else { Vec::new() };
        for fault in &self.plan_faults {
            run.context.recorder.notice(fault)?;
        }
        self.pages.plan = plan;
        Ok(true)
    }

    /// Runs the execute phase, and takes back the agent's notes.
    pub(super) async fn execute(&mut self, run: &mut Run<'_>, it: &mut Iteration, planned: bool) -> Result<()> {
        let (request, mut view) = self.prepare(run, it, Phase::Execute, planned)?;
        self.staging_dir(Phase::Execute)?.begin_turn(&self.pages.state)?;
        let answer = run.turns().ask(it, &request, &mut view).await;
        // Even after a failure, since the notes may be all that says how far the work got.
        let collected = self.collect(run, it);
        run.project.snapshot_and_guard(it, Author::Agent, Some(&view))?;
        self.guard_staging_dir(it, Phase::Execute)?;
        let answer = answer?.unwrap_or_default();
        collected?;
        let subject = subject(self.cursor(it.number), &run.context.recorder.redactor.redact(&answer));
        run.context.recorder.record(Event::Goal(GoalEvent::Executed { subject }))
    }

    /// Takes what an agent had written to STATE.md when wgm was killed.
    pub(super) fn salvage(&mut self, run: &Run) -> Result<()> {
        let staging_dir = self.staging_dir(Phase::Execute)?;
        if let Some(given) = staging_dir.unfinished_turn()
            && let Ok(Some(state)) = staging_dir.written(STATE_FILE, &given)
        {
            self.take(run, (STATE_FILE, &self.folder.state), (&given, &state), self.folder.cursor())?;
        }
        staging_dir.end_turn()
    }

    /// Reads the user's files again, and lays out the phase's copies.
    fn prepare(&mut self, run: &mut Run, it: &Iteration, phase: Phase, planned: bool) -> Result<(AgentRequest, View)> {
        self.reread(run)?;
        run.context.recorder.record(Event::Goal(GoalEvent::PhaseStarted { phase }))?;
        let staging_dir = self.staging_dir(phase)?;
        self.pages.named().into_iter().try_for_each(|(name, text)| staging_dir.lay(name, text))?;
        let files = staging_dir.path();
        let jobs = run.context.agent_session_persists().then(|| run.sessions.jobs());
        let prompt_inputs = PromptInputs { phase, files, jobs, planned };
        let mut request = run.prompter.request(
            it.number,
            run.prompter.render(it.number, |context| self.render(run.context.prompts, context, prompt_inputs))?,
        );
        request.tier = if phase == Phase::Plan { Tier::ReadOnly } else { Tier::Full };
        let paths = [("WGM_GOAL_FILE", GOAL_FILE), ("WGM_STATE_FILE", STATE_FILE), ("WGM_PLAN_FILE", PLAN_FILE)];
        request.env.extend(paths.map(|(variable, name)| (variable.into(), files.join(name).into())));
        request.env.insert("WGM_PHASE".into(), phase.name().into());
        request.env.insert("WGM_GOAL_ITER".into(), self.cursor(it.number).to_string().into());
        let mut view = run.sessions.view_for(&run.project, &request);
        view.mounts.extend(staging_dir.mounts());
        Ok((request, view))
    }

    /// A file that is caught in the middle of an edit must not end a run of days.
    fn reread(&mut self, run: &mut Run) -> Result<()> {
        match Pages::read(&self.folder) {
            Ok(pages) if pages.goal == self.pages.goal => self.pages = pages,
            Ok(pages) => {
                self.pages = pages;
                let recorder = run.context.recorder;
                if run.context.settings.sandbox.enabled {
                    recorder.notice("GOAL.md has changed, and the new text applies from here on")?;
                } else {
                    recorder.caveat(
                        "GOAL.md has changed, and the new text applies. With the sandbox off, wgm cannot tell that \
                         the edit was yours",
                    )?;
                }
            }
            Err(error) => run
                .context
                .recorder
                .notice_once(format!("The goal's files stand as they were last read, because {error}"))?,
        }
        Ok(())
    }

    fn collect(&mut self, run: &mut Run, it: &Iteration) -> Result<()> {
        let staging_dir = self.staging_dir(Phase::Execute)?;
        let cursor = self.cursor(it.number);
        if let Ok(Some(plan)) = staging_dir.written(PLAN_FILE, &self.pages.plan) {
            self.take(run, (PLAN_FILE, &self.folder.plan), (&self.pages.plan, &plan), cursor)?;
        }
        let (state, faults) = match staging_dir.written(STATE_FILE, &self.pages.state) {
            Ok(Some(state)) => {
                let state = self.take(run, (STATE_FILE, &self.folder.state), (&self.pages.state, &state), cursor)?;
                let faults = self.pages.manual.is_none().then(|| schema::STATE.faults(&state, cursor));
                let faults = faults.into_iter().flatten().chain(schema::excess(&state)).collect();
                (state, faults)
            }
            Ok(None) => (self.pages.state.clone(), Vec::from_iter(schema::excess(&self.pages.state))),
            Err(error) => (self.pages.state.clone(), vec![format!("STATE.md stays as it was, because {error}.")]),
        };
        staging_dir.end_turn()?;
        for stray in staging_dir.strays() {
            run.context.recorder.notice_once(format!(
                "The agent has written outside the workspace. That file is {}",
                stray.display()
            ))?;
        }
        if faults.is_empty() && state == self.pages.state && it.is_sound() {
            run.context.recorder.notice("The agent left STATE.md unchanged")?;
        }
        for fault in &faults {
            run.context.recorder.notice(fault)?;
        }
        self.has_news |= schema::substance(&state) != schema::substance(&self.pages.state);
        let copied = memo::write(run.project.workspace.project(), &state);
        self.pages.state = state;
        self.state_faults = faults;
        copied.or_else(|error| run.context.recorder.caveat(format!("`wgm undo` will not restore STATE.md: {error}")))
    }

    /// Puts the agent's version of a file in the place of the one that it was given, and returns it as it is saved.
    fn take(&self, run: &Run, (name, page): (&str, &Page), (given, new): (&str, &str), cursor: u64) -> Result<String> {
        let new = run.context.recorder.redactor.redact(new);
        if let Some(edited) = page.read().unwrap_or_else(|_| page.salvage()).filter(|now| now != given && *now != new) {
            let path = self.folder.set_aside(name, cursor, &edited)?;
            run.context
                .recorder
                .notice(format!("{name} was edited while the agent rewrote it. That edit is now in {path}"))?;
        }
        page.write(&new)?;
        Ok(new)
    }

    /// Fails the iteration if the agent has changed a file that its phase may not. In the sandbox, mounts prevent that.
    fn guard_staging_dir(&self, it: &mut Iteration, phase: Phase) -> Result<()> {
        let staging_dir = self.staging_dir(phase)?;
        for (name, given) in self.pages.named().into_iter().filter(|(name, _)| staging_dir.fixed.contains(name)) {
            if !matches!(staging_dir.written(name, given), Ok(None)) {
                let rule = format!("The {} phase may not change {name}, so the change is discarded", phase.name());
                it.fail(Fault::Other, Feedback::new(rule));
            }
        }
        Ok(())
    }

    fn staging_dir(&self, phase: Phase) -> Result<&StagingDir> {
        let staging_dirs = self.staging_dirs.as_ref().ok_or_else(|| Error::failed("the goal has not been opened"))?;
        Ok(if phase == Phase::Plan { &staging_dirs.planning } else { &staging_dirs.working })
    }
}

/// Makes a commit's subject from the first line of the agent's answer.
fn subject(cursor: u64, answer: &str) -> String {
    let line = answer.lines().map(|line| line.trim_matches(['#', '*', ' ', '\t'])).find(|line| !line.is_empty());
    let subject = line.map_or_else(|| format!("Iteration {cursor}"), |line| format!("Iteration {cursor}: {line}"));
    subject.chars().filter(|c| !c.is_control()).take(MAX_SUBJECT).collect::<String>().trim_end().to_owned()
}
