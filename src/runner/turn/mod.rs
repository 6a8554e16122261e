//! The agent's part of an iteration: attempts, retries, and waits for a usage limit.

pub(super) mod attempt;
pub(super) mod conversation;
pub(super) mod outcome;
pub(super) mod persistent_session;
pub(super) mod probe;
pub(super) mod request;
pub(super) mod sessions;

use std::time::Duration;

use self::attempt::{Attempt, KillReason, Watcher, access};
use self::conversation::partner;
use self::outcome::AttemptOutcome;
use self::request::AgentRequest;
use super::Run;
use super::driver::Iteration;
use super::policy::Fault;
use super::spending::limit_wait;
use crate::agent::Turn;
use crate::error::{Error, Result};
use crate::journal::{Event, Feedback, Mode, Role};
use crate::sandbox::{Limit, Session, View};
use crate::workspace::Author;

/// For an agent to be stopped in order, once the run is halted.
const HALT_GRACE: Duration = Duration::from_millis(900);
/// How often the host may take a guard away during one turn.
pub(super) const MAX_REPEATS: u32 = 10;
/// How many characters of an answer the journal keeps.
const MAX_SUMMARY: usize = 1000;

impl Run<'_> {
    /// Asks an agent, then takes the snapshot and applies the guards. Returns the answer, unless the agent failed.
    pub(super) async fn turn(&mut self, it: &mut Iteration, request: AgentRequest) -> Result<Option<String>> {
        let mut view = self.view_for(&request);
        let answer = self.ask(it, &request, &mut view).await;
        self.snapshot_and_guard(it, Author::Agent, Some(&view))?;
        answer
    }

    /// The caller takes the snapshot. Any background jobs are suspended for it.
    pub(super) async fn ask(
        &mut self,
        it: &mut Iteration,
        request: &AgentRequest,
        view: &mut View,
    ) -> Result<Option<String>> {
        let converses = self.is_at_work(it.number, request) && self.agent_converses();
        if converses {
            view.mounts.extend(self.join_conversation(request.role)?);
        }
        let (mut retries, mut waits, mut repeats) = (0, 0, 0);
        let ledger = self.exposed_ledger(self.settings.sandbox.enabled);
        let answer = loop {
            self.review_persistent_session(it, view).await?;
            let outcome = self.attempt(it.number, request, view, converses).await;
            self.charge_lost_call()?;
            let pause = match outcome? {
                AttemptOutcome::Answered(text) => break Some(text),
                AttemptOutcome::Anew => None,
                AttemptOutcome::End(ending) => {
                    it.end(ending);
                    break None;
                }
                AttemptOutcome::Repeat(why) if repeats < MAX_REPEATS => {
                    repeats += 1;
                    self.recorder.notice(format!("{why}, so the turn starts again in a new container"))?;
                    self.renew_fences(it, Author::Agent, view)?;
                    None
                }
                AttemptOutcome::Wait { resets_at, message } => {
                    let (wait, until) = limit_wait(&self.policy, resets_at, waits);
                    (waits, it.waited) = (waits + 1, it.waited + wait);
                    self.recorder.record(Event::WaitingForUsageLimit { until, message })?;
                    Some(wait)
                }
                AttemptOutcome::Retry(why)
                    if request.may_retry
                        && let Some(delay) = self.policy.retry_delay(retries + 1, fastrand::f64()) =>
                {
                    retries += 1;
                    let (of, delay_ms) = (self.settings.retry.max_retries, delay.as_millis() as u64);
                    self.recorder.record(Event::Retrying { retry: retries, of, delay_ms, after: why })?;
                    self.hooks.notify("retry", it.number);
                    // The conversation may be the cause, as when it has outgrown the model.
                    if converses && retries == of {
                        self.reset_conversation("the agent keeps failing in it")?;
                    }
                    Some(delay)
                }
                AttemptOutcome::Retry(why) | AttemptOutcome::GiveUp(why) | AttemptOutcome::Repeat(why) => {
                    it.fail(Fault::Other, Feedback::new(why));
                    if converses {
                        self.reset_conversation("the agent failed in it")?;
                    }
                    break None;
                }
            };
            if let Some(ending) = self.pause(pause.unwrap_or_default()).await {
                it.seen.agent_failed = retries > 0;
                it.end(ending);
                break None;
            }
        };
        self.hold_jobs().await;
        self.guard_ledger(it, ledger)?;
        Ok(answer)
    }

    /// Whether it is the agent whose iteration this is. The probe and the other roles share nothing with that one.
    pub(super) fn is_at_work(&self, iteration: u64, request: &AgentRequest) -> bool {
        iteration > 0 && self.settings.mode == Mode::Build && matches!(request.role, Role::Main | Role::Frugal)
    }

    async fn attempt(
        &mut self,
        iteration: u64,
        request: &AgentRequest,
        view: &View,
        converses: bool,
    ) -> Result<AttemptOutcome> {
        let (role, halt, agent) = (request.role, self.halt, self.agents.agent(request.role));
        let prompt = self.recorder.redactor.redact(&request.prompt);
        let budget = self.budget().left();
        let turn = Turn { tier: request.tier, place: self.environment.place, prompt: &prompt, budget };
        let ready = halt.or(async {
            let launch = agent.launch_in(&turn, converses.then(|| self.memory.thread())).await?;
            let opened = self.agents_session(iteration, request, view, access(&launch)).await?;
            Ok::<_, Error>((self.serve(&opened.0, view, iteration, role).await?, opened, launch))
        });
        let (served, (session, is_used), launch) = match ready.await {
            Ok(ready) => ready?,
            Err(cause) => return Ok(AttemptOutcome::End(self.halted(cause))),
        };
        let role_name = (!matches!(role, Role::Main | Role::Frugal)).then(|| role.to_string());
        let mut env = request.env.clone();
        env.extend(served.env.clone());
        env.extend(role_name.iter().map(|name| ("WGM_ROLE".into(), name.into())));
        let mut log = self.logs.log(iteration, role_name.as_deref().unwrap_or("agent"));
        self.recorder.record(Event::AttemptStarted { iteration, role })?;
        let watched = async {
            let watcher = Watcher {
                session: &session,
                place: self.environment.place,
                limits: &self.settings.limits,
                halt,
                narrator: Some(&self.recorder.narrator),
                redactor: &self.recorder.redactor,
                over_budget: &self.meter(iteration, role),
            };
            watcher.run(launch, env, &mut log).await
        };
        let attempt = match halt.or_after(HALT_GRACE, watched).await {
            // An earlier turn may have left the container unfit to start an agent.
            Ok(Err(error)) if is_used => {
                let _ = halt.or(session.clear()).await;
                return Ok(AttemptOutcome::Repeat(error.to_string()));
            }
            Ok(attempt) => attempt?,
            Err(cause) => return Ok(AttemptOutcome::End(self.halted(cause))),
        };
        let _ = halt.or(served.stop()).await;
        self.record_attempt(iteration, role, &attempt)?;
        if session.is_lasting() {
            self.keep_if_fit(session, view, &attempt).await?;
        }
        let conversation = attempt.report.conversation.clone().filter(|_| converses);
        let was_lost = converses && conversation.is_none() && self.memory.thread().resumes.is_some();
        let is_own_end = attempt.kill_reason.is_none();
        if let Some(conversation) = conversation {
            self.memory.note(partner(agent, self.environment.place), conversation, attempt.report.usage)?;
        }
        match self.outcome(attempt, iteration)? {
            AttemptOutcome::Retry(why) if was_lost && is_own_end => {
                self.reset_conversation(&format!("it could not be resumed. {why}")).map(|()| AttemptOutcome::Anew)
            }
            outcome => Ok(outcome),
        }
    }

    fn record_attempt(&self, iteration: u64, role: Role, Attempt { report, .. }: &Attempt) -> Result<()> {
        self.recorder.record(Event::AttemptFinished {
            iteration,
            role,
            usage: report.usage,
            failure: report.failure.as_ref().map(|failure| failure.message.clone()),
            summary: self.recorder.redactor.redact(&report.final_text).chars().take(MAX_SUMMARY).collect(),
            conversation: report.conversation.as_ref().map(|conversation| conversation.id.clone()),
            out_of_turns: report.out_of_turns,
        })
    }

    async fn keep_if_fit(&mut self, session: Session, view: &View, attempt: &Attempt) -> Result<()> {
        match (&attempt.kill_reason, attempt.exit.limit) {
            (Some(KillReason::Lost(_) | KillReason::Unguarded(_)), _) => drop(self.halt.or(session.clear()).await),
            (_, Some(Limit::Disk | Limit::Processes)) => {
                self.end_persistent_session(Some(session), "it is full").await?
            }
            _ => self.keep(session, view).await?,
        }
        Ok(())
    }
}
