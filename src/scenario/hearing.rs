//! Prose steps, as they are put to the judge.

use std::sync::Arc;

use async_trait::async_trait;
use minijinja::{Value, context};

use super::live::Live;
use super::start::free_port;
use super::vars::Vars;
use super::{Action, Kind, Miss, MissKind, Scenario, Step, remote, verdict};
use crate::error::Result;
use crate::journal::Ending;
use crate::sandbox::Session;

const REMOTE_PORT: u16 = 61_873;

#[async_trait(?Send)]
pub trait Judge {
    /// Opens a session, passes it to [`Hearing::open_to`], and runs an agent there. The inner error says why that gave
    /// no answer. The outer one ends the scoring.
    async fn ask(&self, hearing: &Hearing<'_>) -> Result<Result<String, String>, Ending>;
}

pub struct Hearing<'a> {
    pub(super) scenario: &'a Scenario,
    pub(super) steps: &'a [Step],
    pub(super) vars: &'a Vars,
    pub(super) image_command: &'a [String],
    pub(super) on_host: bool,
    pub(super) live: &'a Arc<Live>,
}

impl Hearing<'_> {
    /// Lets `session` reach the software, and not the other way round. Returns the variables of the judge's prompt.
    pub async fn open_to(&self, session: &Session) -> Result<Value> {
        let (target, live) = (&self.scenario.target, self.live);
        let port = live.port;
        if target.kind == Kind::Http && !self.on_host {
            session.forward(port, live.session.clone()).await?;
        }
        let remote =
            remote::serve(session, if self.on_host { free_port(0)? } else { REMOTE_PORT }, live.clone()).await?;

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

    /// A score and its misses for each step.
    pub(super) async fn hold(&self, judge: &dyn Judge) -> Result<Vec<(f64, Vec<Miss>)>, Ending> {
        let answer = judge.ask(self).await?;
        let mut verdicts = answer.as_deref().map(verdict::read).unwrap_or_default().into_iter();
        let result = |step: &Step| {
            let expected = match &step.action {
                Action::Prose { expect: Some(expect), .. } => expect,
                _ => "that the action succeeds",
            };
            let unanswered = |why: &str| (0.0, vec![Miss::new(MissKind::NoVerdict, expected, why)]);
            match &answer {
                Err(why) => unanswered(why),
                Ok(_) if step.is_setup => (100.0, Vec::new()),
                Ok(text) => match verdicts.next().flatten() {
                    Some(verdict) => (verdict.score, verdict.misses(expected)),
                    None => unanswered(&format!("the judge gave no readable score for this step:\n{text}")),
                },
            }
        };
        Ok(self.steps.iter().map(result).collect())
    }
}
