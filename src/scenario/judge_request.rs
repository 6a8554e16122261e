//! Prose steps, as they are put to the judge.

use std::sync::Arc;

use async_trait::async_trait;
use minijinja::{Value, context};

use super::running_target::RunningTarget;
use super::start::free_port;
use super::vars::Vars;
use super::{Action, Kind, Miss, Scenario, Step, remote, verdict};
use crate::error::{Error, Result};
use crate::journal::Ending;
use crate::sandbox::Session;

const REMOTE_PORT: u16 = 61_873;

/// An agent that carries out the prose steps of a scenario and scores them.
#[async_trait(?Send)]
pub trait Judge {
    /// Opens a session, passes it to [`JudgeRequest::open_to`], runs an agent there, and returns its answer.
    async fn ask(&self, judge_request: &JudgeRequest<'_>) -> Result<String, Interruption>;

    /// Waits before a scenario is played again, after the judge has failed at it `failures` times. Returns the run's
    /// ending when no retry is left.
    async fn wait_to_retry(&self, failures: u64, why: &str) -> Result<(), Ending>;
}

/// The reason why a scenario has no score. Neither cause is a fault of the software under test.
pub enum Interruption {
    /// The judge failed, and another attempt may succeed. The text completes "The judge …". It has none of the judge's
    /// own words, which could quote the scenario.
    JudgeFailed(String),
    /// The run must end in this way.
    Ended(Ending),
}

impl From<Ending> for Interruption {
    fn from(ending: Ending) -> Self {
        Self::Ended(ending)
    }
}

impl From<Error> for Interruption {
    fn from(error: Error) -> Self {
        Self::Ended(error.into())
    }
}

/// Consecutive prose steps that go to the judge together, with what it needs to reach the software.
pub struct JudgeRequest<'a> {
    pub(super) scenario: &'a Scenario,
    pub(super) steps: &'a [Step],
    pub(super) vars: &'a Vars,
    pub(super) image_command: &'a [String],
    pub(super) on_host: bool,
    pub(super) running: &'a Arc<RunningTarget>,
}

impl JudgeRequest<'_> {
    /// Lets `session` reach the software, and not the other way round. Returns the variables of the judge's prompt.
    pub async fn open_to(&self, session: &Session) -> Result<Value> {
        let target = &self.scenario.target;
        let running = self.running;
        let port = running.port;
        if target.kind == Kind::Http && !self.on_host {
            session.forward(port, running.session.clone()).await?;
        }
        let remote =
            remote::serve(session, if self.on_host { free_port(0)? } else { REMOTE_PORT }, running.clone()).await?;

        let fill = |text: &String| self.vars.fill(text).unwrap_or_else(|_| text.clone());
        let prose = |step: &Step| match &step.action {
            Action::Prose { action, expect } => context! {action => fill(action), expect => expect.as_ref().map(fill)},
            _ => Value::default(),
        };
        let (setup, steps): (Vec<_>, Vec<_>) = self.steps.iter().partition(|step| step.is_setup);
        let image_command = shlex::try_join(self.image_command.iter().map(String::as_str)).unwrap_or_default();
        let earlier = self.scenario.steps.iter().take_while(|step| !std::ptr::eq(*step, self.steps.as_ptr()));
        Ok(context! {
            name => self.scenario.name.as_str(),
            description => self.scenario.description.as_str(),
            kind => format!("{:?}", target.kind).to_lowercase(),
            program => target.start.as_ref().unwrap_or(&image_command).as_str(),
            url => format!("http://localhost:{port}{}", target.prefix),
            remote,
            earlier => Vec::from_iter(earlier.map(Step::title)),
            setup => Vec::from_iter(setup.into_iter().map(prose)),
            steps => Vec::from_iter(steps.into_iter().map(prose)),
            categories => verdict::CATEGORIES.to_vec(),
        })
    }

    /// Asks the judge, and returns a score and the misses for each step.
    pub(super) async fn score_with(&self, judge: &dyn Judge) -> Result<Vec<(f64, Vec<Miss>)>, Interruption> {
        let answer = judge.ask(self).await?;
        let mut verdicts = verdict::read(&answer).into_iter();
        let result = |step: &Step| {
            if step.is_setup {
                return Ok((100.0, Vec::new()));
            }
            let Some(verdict) = verdicts.next().flatten() else {
                return Err(Interruption::JudgeFailed("gave no readable score for a step".to_owned()));
            };
            let expected = match &step.action {
                Action::Prose { expect: Some(expect), .. } => expect,
                _ => "that the action succeeds",
            };
            Ok((verdict.score, verdict.misses(expected)))
        };
        self.steps.iter().map(result).collect()
    }
}
