//! The agent's part of an iteration: attempts, retries, and waits for a usage limit.

pub(super) mod attempt;
pub(super) mod conversation;
pub(super) mod outcome;
pub(super) mod probe;
pub(super) mod request;

use std::time::Duration;

use self::attempt::{Attempt, KillReason, Watcher, access};
use self::conversation::ConversationState;
use self::outcome::AttemptOutcome;
use self::request::AgentRequest;
use super::context::RunContext;
use super::graph::{Served, Server};
use super::guards::GuardedProject;
use super::iteration::Iteration;
use super::policy::Fault;
use super::sessions::{AgentSession, Sessions};
use super::spending::limit_wait;
use crate::agent::{Launch, Turn};
use crate::error::Result;
use crate::journal::{Event, Feedback, Role};
use crate::sandbox::{Limit, Session, View};
use crate::workspace::Author;

/// How long an agent has to stop in order, once the run is halted.
const HALT_GRACE: Duration = Duration::from_millis(900);
/// How often the host may take a guard away during one turn.
pub(super) const MAX_REPEATS: u32 = 10;
/// How many characters of an answer the journal keeps.
const MAX_SUMMARY: usize = 1000;

/// Calls an agent until it has answered, or until no further attempt may be made.
pub struct TurnRunner<'r, 'a> {
    pub context: &'a RunContext<'a>,
    pub project: &'r mut GuardedProject<'a>,
    pub sessions: &'r mut Sessions<'a>,
    pub conversation: &'r mut ConversationState<'a>,
    pub server: Option<&'r Server<'a>>,
}

/// An attempt whose session is open and whose command is ready to start.
struct Prepared {
    launch: Launch,
    opened: AgentSession,
    served: Served,
}

impl TurnRunner<'_, '_> {
    /// Asks an agent, then takes the snapshot and applies the guards. Returns the answer, unless the agent failed.
    pub async fn take(mut self, it: &mut Iteration, request: AgentRequest) -> Result<Option<String>> {
        let mut view = self.sessions.view_for(self.project, &request);
        let answer = self.ask(it, &request, &mut view).await;
        self.project.snapshot_and_guard(it, Author::Agent, Some(&view))?;
        answer
    }

    /// Asks an agent, and leaves the snapshot to the caller. Any background jobs are suspended for it.
    pub async fn ask(&mut self, it: &mut Iteration, request: &AgentRequest, view: &mut View) -> Result<Option<String>> {
        let context = self.context;
        let converses = context.is_builders_turn(it.number, request.role) && context.agent_converses();
        if converses {
            view.mounts.extend(self.conversation.join(request.role)?);
        }
        let mut retries = 0;
        let mut waits = 0;
        let mut repeats = 0;
        let ledger = self.project.copy_ledger(context.settings.sandbox.enabled);
        let answer = loop {
            self.sessions.review_persistent(self.project, it, view).await?;
            let outcome = self.attempt(it.number, request, view, converses).await;
            context.spending().charge_lost_call()?;
            let delay = match outcome? {
                AttemptOutcome::Answered(text) => break Some(text),
                AttemptOutcome::ConversationReset => Duration::ZERO,
                AttemptOutcome::End(ending) => {
                    it.end(ending);
                    break None;
                }
                AttemptOutcome::Repeat(why) if repeats < MAX_REPEATS => {
                    repeats += 1;
                    context.recorder.notice(format!("{why}, so the turn starts again in a new container"))?;
                    self.project.renew_fences(it, Author::Agent, view)?;
                    Duration::ZERO
                }
                AttemptOutcome::Wait { resets_at, message } => {
                    let (wait, until) = limit_wait(&context.policy, resets_at, waits);
                    waits += 1;
                    it.waited += wait;
                    context.recorder.record(Event::WaitingForUsageLimit { until, message })?;
                    wait
                }
                AttemptOutcome::Retry(why)
                    if request.may_retry
                        && let Some(delay) = context.policy.retry_delay(retries + 1, fastrand::f64()) =>
                {
                    retries += 1;
                    let of = context.settings.retry.max_retries;
                    let delay_ms = delay.as_millis() as u64;
                    context.recorder.record(Event::Retrying { retry: retries, of, delay_ms, after: why })?;
                    context.hooks.notify("retry", it.number);
                    // The conversation may be the cause, as when it has outgrown the model.
                    if converses && retries == of {
                        self.conversation.reset("the agent keeps failing in it")?;
                    }
                    delay
                }
                AttemptOutcome::Retry(why) | AttemptOutcome::GiveUp(why) | AttemptOutcome::Repeat(why) => {
                    it.fail(Fault::Other, Feedback::new(why));
                    if converses {
                        self.conversation.reset("the agent failed in it")?;
                    }
                    break None;
                }
            };
            if let Some(ending) = context.wait(delay).await {
                it.seen.agent_failed = retries > 0;
                it.end(ending);
                break None;
            }
        };
        self.sessions.hold_jobs().await;
        self.project.guard_ledger(it, ledger)?;
        Ok(answer)
    }

    /// Calls the agent once, and says what is to follow.
    async fn attempt(
        &mut self,
        iteration: u64,
        request: &AgentRequest,
        view: &View,
        converses: bool,
    ) -> Result<AttemptOutcome> {
        let context = self.context;
        let role = request.role;
        let Prepared { launch, opened, served } =
            match context.halt.or(self.prepare(iteration, request, view, converses)).await {
                Ok(prepared) => prepared?,
                Err(cause) => return Ok(AttemptOutcome::End(context.halted(cause))),
            };
        let AgentSession { session, is_reused } = opened;
        let mut env = request.env.clone();
        env.extend(served.env.clone());
        let mut log_name = "agent".to_owned();
        if !matches!(role, Role::Main | Role::Frugal) {
            log_name = role.to_string();
            env.insert("WGM_ROLE".into(), role.to_string().into());
        }
        let mut log = context.logs.log(iteration, &log_name);
        context.recorder.record(Event::AttemptStarted { iteration, role })?;

        let spending = context.spending();
        let watcher = Watcher {
            session: &session,
            place: context.environment.place,
            limits: &context.settings.limits,
            halt: context.halt,
            narrator: Some(&context.recorder.narrator),
            redactor: &context.recorder.redactor,
            over_budget: &spending.meter(iteration, role),
        };
        let attempt = match context.halt.or_after(HALT_GRACE, watcher.run(launch, env, &mut log)).await {
            // An earlier turn may have left the container unfit to start an agent.
            Ok(Err(error)) if is_reused => {
                self.sessions.end_processes(&session).await;
                return Ok(AttemptOutcome::Repeat(error.to_string()));
            }
            Ok(attempt) => attempt?,
            Err(cause) => return Ok(AttemptOutcome::End(context.halted(cause))),
        };
        let _ = context.halt.or(served.stop()).await;
        self.record_attempt(iteration, role, &attempt)?;
        if session.is_lasting() {
            self.keep_if_fit(session, view, &attempt).await?;
        }

        let mut failed_to_resume = false;
        if converses {
            match attempt.report.conversation.clone() {
                Some(conversation) => self.conversation.note(role, conversation, attempt.report.usage)?,
                None => {
                    failed_to_resume = self.conversation.thread().resumes.is_some() && attempt.kill_reason.is_none()
                }
            }
        }
        match AttemptOutcome::of(context, attempt, iteration)? {
            AttemptOutcome::Retry(why) if failed_to_resume => {
                self.conversation.reset(&format!("it could not be resumed. {why}"))?;
                Ok(AttemptOutcome::ConversationReset)
            }
            outcome => Ok(outcome),
        }
    }

    async fn prepare(
        &mut self,
        iteration: u64,
        request: &AgentRequest,
        view: &View,
        converses: bool,
    ) -> Result<Prepared> {
        let context = self.context;
        let prompt = context.recorder.redactor.redact(&request.prompt);
        let budget = context.spending().budget().left();
        let turn = Turn { tier: request.tier, place: context.environment.place, prompt: &prompt, budget };
        let thread = if converses { Some(self.conversation.thread()) } else { None };
        let launch = context.agents.agent(request.role).launch_in(&turn, thread).await?;
        let opened = self.sessions.open_for_agent(self.project, iteration, request, view, access(&launch)).await?;
        let served = match self.server {
            Some(server) => server.serve(context, &opened.session, view, iteration, request.role).await?,
            None => Served::default(),
        };
        Ok(Prepared { launch, opened, served })
    }

    fn record_attempt(&self, iteration: u64, role: Role, Attempt { report, .. }: &Attempt) -> Result<()> {
        let recorder = self.context.recorder;
        recorder.record(Event::AttemptFinished {
            iteration,
            role,
            usage: report.usage,
            failure: report.failure.as_ref().map(|failure| failure.message.clone()),
            summary: recorder.redactor.redact(&report.final_text).chars().take(MAX_SUMMARY).collect(),
            conversation: report.conversation.as_ref().map(|conversation| conversation.id.clone()),
            out_of_turns: report.out_of_turns,
        })
    }

    /// Keeps a lasting session for the next turn, unless it is lost, unguarded or full.
    async fn keep_if_fit(&mut self, session: Session, view: &View, attempt: &Attempt) -> Result<()> {
        if matches!(attempt.kill_reason, Some(KillReason::Lost(_) | KillReason::Unguarded(_))) {
            self.sessions.end_processes(&session).await;
            return Ok(());
        }
        if matches!(attempt.exit.limit, Some(Limit::Disk | Limit::Processes)) {
            return self.sessions.replace(session, "it is full").await;
        }
        self.sessions.keep(self.project, session, view).await
    }
}
