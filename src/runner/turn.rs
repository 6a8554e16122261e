//! The agent's part of an iteration: attempts, retries, and waits for a usage limit.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::Run;
use super::attempt::{Attempt, Cut, Supervisor};
use super::conversation::partner;
use super::course::Course;
use super::driver::Iteration;
use super::halt::{Cause, aborted};
use super::policy::Fault;
use super::sentinel::{self, Message};
use crate::agent::{FailureKind, Tier, Turn};
use crate::config::{Feed, Settings};
use crate::error::{Error, Result};
use crate::journal::{Ending, Event, Feedback, Mode, Outcome, Seat, Usage};
use crate::prompt::{Context, Failure};
use crate::sandbox::egress::Access;
use crate::sandbox::{Env, Limit, Session, Status, View, describe};
use crate::workspace::{Author, ProjectPath, Workspace};

/// For an agent to be stopped in order, once the run is halted.
const HALT_GRACE: Duration = Duration::from_millis(900);
/// How often the host may take a guard away during one turn.
pub(super) const MAX_REPEATS: u32 = 10;
/// How many characters of an answer the journal keeps.
const MAX_SUMMARY: usize = 1000;

/// What an agent is asked.
pub struct Brief {
    pub prompt: String,
    pub env: Env,
    pub seat: Seat,
    /// A read-only agent gets a read-only project, and on the host its changes are undone.
    pub tier: Tier,
    pub may_retry: bool,
}

/// What came of one attempt.
enum Verdict {
    Answered(String),
    Retry(String),
    /// Another attempt at the same prompt would fail in the same way.
    GiveUp(String),
    Wait {
        resets_at: Option<Timestamp>,
        message: String,
    },
    Repeat(String),
    /// The conversation could not be resumed, and has been reset.
    Anew,
    End(Ending),
}

pub fn tier(settings: &Settings) -> Tier {
    if settings.mode.is_read_only() { Tier::ReadOnly } else { Tier::Full }
}

/// The end of the run, where no attempt can succeed without the operator.
pub fn refused(role: &str, crate::agent::Failure { kind, message }: &crate::agent::Failure) -> Option<Ending> {
    let (what, fix) = match kind {
        FailureKind::BadLogin { fix } => ("login was refused", fix.as_str()),
        FailureKind::NoCredit => ("account has no credit", "Add credit to it, or use another login."),
        _ => return None,
    };
    Some(Ending::fault(Outcome::AuthFailed, format!("The {role}'s {what}: {message}")).hint(fix))
}

impl Run<'_> {
    /// Renders a prompt with what every template is told: the iteration, the last failure and the scores.
    pub(super) fn with_context<T>(&self, it: &Iteration, render: impl FnOnce(&Context) -> T) -> T {
        let failure = self.feedback.as_ref().map(|feedback| Failure {
            headline: &feedback.headline,
            output: &feedback.output,
            changes: &feedback.changes,
        });
        let manifest = self.manifest(it).map(|path| path.to_string());
        let scoring = self.recorder.history(|history| history.scoring.clone());
        let (manifest, scoring) = (manifest.as_deref(), scoring.as_ref());
        render(&Context { settings: self.settings, iteration: it.number, manifest, failure, scoring })
    }

    pub(super) fn prompt(&self, course: &dyn Course, it: &Iteration) -> Result<String> {
        self.with_context(it, |context| course.prompt(self.prompts, context))
    }

    /// For the agent whose iteration it is. Another role changes the seat and the tier.
    pub(super) fn brief(&self, it: &Iteration, prompt: String) -> Brief {
        let mut env = self.env(it.number);
        let manifest = self.manifest(it).map(|path| self.workspace.project().absolute(&path));
        env.extend(manifest.map(|path| ("WGM_OWNERSHIP_MANIFEST".into(), path.into())));
        Brief { prompt, env, seat: self.policy.seat(&self.counters), tier: tier(self.settings), may_retry: true }
    }

    fn manifest(&self, it: &Iteration) -> Option<ProjectPath> {
        let commits_whole = matches!(self.settings.feed, Feed::Graph(_) | Feed::Goal(_));
        (self.settings.commits() && !commits_whole).then(|| Workspace::manifest(it.number))
    }

    /// Asks an agent, then takes the snapshot and applies the guards. Returns the answer, unless the agent failed.
    pub(super) async fn turn(&mut self, it: &mut Iteration, brief: Brief) -> Result<Option<String>> {
        let mut view = self.view_for(&brief);
        let answer = self.ask(it, &brief, &mut view).await;
        self.survey(it, Author::Agent, Some(&view))?;
        answer
    }

    /// The caller takes the snapshot. Any background jobs are suspended for it.
    pub(super) async fn ask(&mut self, it: &mut Iteration, brief: &Brief, view: &mut View) -> Result<Option<String>> {
        let converses = self.is_at_work(it.number, brief) && self.agent_converses();
        if converses {
            view.mounts.extend(self.join_conversation(brief.seat)?);
        }
        let (mut retries, mut waits, mut repeats) = (0, 0, 0);
        let ledger = self.exposed_ledger(self.settings.sandbox.enabled);
        let answer = loop {
            self.review_residence(it, view).await?;
            let verdict = self.attempt(it.number, brief, view, converses).await;
            self.charge_lost_call()?;
            let pause = match verdict? {
                Verdict::Answered(text) => break Some(text),
                Verdict::Anew => None,
                Verdict::End(ending) => {
                    it.end(ending);
                    break None;
                }
                Verdict::Repeat(why) if repeats < MAX_REPEATS => {
                    repeats += 1;
                    self.recorder.notice(format!("{why}, so the turn starts again in a new container"))?;
                    self.renew_fences(it, Author::Agent, view)?;
                    None
                }
                Verdict::Wait { resets_at, message } => {
                    let left =
                        resets_at.map(|time| time.duration_since(Timestamp::now()).try_into().unwrap_or_default());
                    let wait = self.policy.limit_wait(left, waits);
                    (waits, it.waited) = (waits + 1, it.waited + wait);
                    let until = Timestamp::now().checked_add(wait).unwrap_or(Timestamp::MAX);
                    self.recorder.record(Event::WaitingForUsageLimit { until, message })?;
                    Some(wait)
                }
                Verdict::Retry(why)
                    if brief.may_retry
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
                Verdict::Retry(why) | Verdict::GiveUp(why) | Verdict::Repeat(why) => {
                    it.fail(Fault::Other, Feedback::new(why));
                    if converses {
                        self.reset_conversation("the agent failed in it")?;
                    }
                    break None;
                }
            };
            if let Some(ending) = self.pause(pause.unwrap_or_default()).await {
                it.end(ending);
                break None;
            }
        };
        self.hold_jobs().await;
        self.guard_ledger(it, ledger)?;
        Ok(answer)
    }

    /// Cuts the wait short, and says why, when no further attempt may be made.
    pub(super) async fn pause(&self, length: Duration) -> Option<Ending> {
        let (began, console) = (Instant::now(), &self.recorder.narrator.console);
        loop {
            let (ending, left) = (self.reason_not_to_start(), length.saturating_sub(began.elapsed()));
            console.countdown(ending.is_none().then_some(left).filter(|left| !left.is_zero()));
            if ending.is_some() || left.is_zero() {
                return ending;
            }
            let _ = self.halt.or(tokio::time::sleep(left.min(Duration::from_secs(1)))).await;
        }
    }

    pub(super) fn reason_not_to_start(&self) -> Option<Ending> {
        let stop = || {
            (self.site.lane.is_stopped() || sentinel::read(self.workspace.project()) == Some(Message::Stop))
                .then(|| self.policy.stopped(&self.counters))
        };
        (self.halt.cause().map(|cause| self.halted(cause)))
            .or_else(|| self.policy.forbids_turn(&self.counters, self.pooled(), self.recorder.runtime()))
            .or_else(stop)
            .or_else(|| self.halt.stop_asked.is_cancelled().then(|| self.policy.asked_to_stop(&self.counters)))
    }

    pub(super) fn halted(&self, cause: Cause) -> Ending {
        match cause {
            Cause::Signal { name, number } => aborted(name, number),
            Cause::Deadline => self.policy.out_of_time(&self.counters),
        }
    }

    /// Whether it is the agent whose iteration this is. The probe and the other roles share nothing with that one.
    fn is_at_work(&self, iteration: u64, brief: &Brief) -> bool {
        iteration > 0 && self.settings.mode == Mode::Build && matches!(brief.seat, Seat::Main | Seat::Frugal)
    }

    /// Also says whether the session has served a turn before.
    async fn agents_session(
        &mut self,
        iteration: u64,
        brief: &Brief,
        view: &View,
        access: Access,
    ) -> Result<(Session, bool)> {
        let ahead = if iteration == 0 { 1 } else { self.sessions_after(iteration, 0) };
        let plain = View { mounts: self.site.mounts(), ..view.clone() };
        let works = self.is_at_work(iteration, brief) && view.writable;
        let is_like_the_next = *view == plain && view.writable != self.settings.mode.is_read_only();
        let opened = match works && self.agent_resides() {
            true => self.reside(view, access).await?,
            false => (self.session(view, if is_like_the_next { ahead } else { 0 }, access).await?, false),
        };
        // The gates and the verifier have none of the agent's own mounts.
        if view.writable {
            self.site.sandbox.prepare(&plain, ahead);
        }
        if works && self.settings.verify {
            self.site.sandbox.prepare(&View { writable: false, ..plain }, 1);
        }
        Ok(opened)
    }

    async fn attempt(&mut self, iteration: u64, brief: &Brief, view: &View, converses: bool) -> Result<Verdict> {
        let (seat, halt, agent) = (brief.seat, self.halt, self.crew.agent(brief.seat));
        let prompt = self.recorder.redactor.redact(&brief.prompt);
        let budget = self.policy.budget(&self.counters, self.pooled()).filter(|_| self.settings.cost_cmd.is_none());
        let turn = Turn { tier: brief.tier, place: self.site.place, prompt: &prompt, budget };
        let ready = halt.or(async {
            let launch = agent.launch_in(&turn, converses.then(|| self.memory.thread())).await?;
            let access = Access { hosts: launch.hosts.clone(), credentials: launch.credentials.clone() };
            let opened = self.agents_session(iteration, brief, view, access).await?;
            Ok::<_, Error>((self.serve(&opened.0, view, iteration, seat).await?, opened, launch))
        });
        let (served, (session, is_used), launch) = match ready.await {
            Ok(ready) => ready?,
            Err(cause) => return Ok(Verdict::End(self.halted(cause))),
        };
        let role = (!matches!(seat, Seat::Main | Seat::Frugal)).then(|| seat.to_string());
        let mut env = brief.env.clone();
        env.extend(served.env.clone());
        env.extend(role.iter().map(|role| ("WGM_ROLE".into(), role.into())));
        let mut log = self.logs.log(iteration, role.as_deref().unwrap_or("agent"));
        self.recorder.record(Event::AttemptStarted { iteration, seat })?;
        let watched = async {
            let supervisor = Supervisor {
                session: &session,
                place: self.site.place,
                limits: &self.settings.limits,
                halt,
                narrator: Some(&self.recorder.narrator),
                redactor: &self.recorder.redactor,
                over_budget: &self.meter(iteration, seat),
            };
            supervisor.run(launch, env, &mut log).await
        };
        let attempt = match halt.or_after(HALT_GRACE, watched).await {
            // An earlier turn may have left the container unfit to start an agent.
            Ok(Err(error)) if is_used => {
                let _ = halt.or(session.clear()).await;
                return Ok(Verdict::Repeat(error.to_string()));
            }
            Ok(attempt) => attempt?,
            Err(cause) => return Ok(Verdict::End(self.halted(cause))),
        };
        let _ = halt.or(served.stop()).await;
        let failure = attempt.report.failure.as_ref().map(|failure| failure.message.clone());
        let summary = self.recorder.redactor.redact(&attempt.report.final_text).chars().take(MAX_SUMMARY).collect();
        self.recorder.record(Event::AttemptFinished {
            iteration,
            seat,
            usage: attempt.report.usage,
            failure,
            summary,
            conversation: attempt.report.conversation.as_ref().map(|conversation| conversation.id.clone()),
            out_of_turns: attempt.report.out_of_turns,
        })?;
        if session.is_lasting() {
            match (&attempt.cut, attempt.exit.limit) {
                (Some(Cut::Lost(_) | Cut::Unguarded(_)), _) => drop(halt.or(session.clear()).await),
                (_, Some(Limit::Disk | Limit::Processes)) => self.end_residence(Some(session), "it is full").await?,
                _ => self.keep(session, view).await?,
            }
        }
        let conversation = attempt.report.conversation.clone().filter(|_| converses);
        let was_lost = converses && conversation.is_none() && self.memory.thread().resumes.is_some();
        let is_own_end = attempt.cut.is_none();
        if let Some(conversation) = conversation {
            self.memory.note(partner(agent, self.site.place), conversation, attempt.report.usage)?;
        }
        match self.judge(attempt, iteration)? {
            Verdict::Retry(why) if was_lost && is_own_end => {
                self.reset_conversation(&format!("it could not be resumed. {why}")).map(|()| Verdict::Anew)
            }
            verdict => Ok(verdict),
        }
    }

    fn judge(&self, Attempt { exit, cut, report }: Attempt, iteration: u64) -> Result<Verdict> {
        let over_budget = self.budget_guard()(Usage::default());
        let failure = match (cut, report.failure) {
            (Some(Cut::Halted(cause)), _) => return Ok(Verdict::End(self.halted(cause))),
            (Some(Cut::OverBudget(ending)), Some(_)) => return Ok(Verdict::End(over_budget.unwrap_or(ending))),
            (Some(Cut::Unguarded(path)), _) => {
                return Ok(Verdict::Repeat(format!("{} was replaced on the host", path.display())));
            }
            (Some(Cut::Lost(why)), _) => return Ok(Verdict::Repeat(why)),
            (Some(Cut::TimedOut(limit)), _) => {
                return Ok(Verdict::Retry(format!("Agent timed out after {}s", limit.as_secs())));
            }
            _ if exit.limit.is_some() => return Ok(Verdict::GiveUp(format!("The agent {}", describe(exit)))),
            (Some(Cut::Silent(limit)), _) => {
                self.recorder.notice(format!(
                    "The agent was silent for {}s. It has been ended, and its work is judged as it stands",
                    limit.as_secs()
                ))?;
                None
            }
            (Some(Cut::HungAfterResult), failure) => {
                self.recorder.notice("The agent gave its result and did not exit, so it has been ended")?;
                failure
            }
            (None, _) if matches!(exit.status, Status::Signal(_)) => {
                return Ok(Verdict::Retry(format!("The agent {}", describe(exit))));
            }
            (None, Some(failure)) if exit.status == Status::Code(127) && iteration == 0 => {
                let error = Error::config(format!("cannot start the agent: {failure}"));
                return Err(error.hint(super::attempt::missing_agent_hint(self.site.place)));
            }
            (_, failure) => failure,
        };
        if report.out_of_turns {
            self.recorder.notice("The agent has used all its turns (maxTurns), and its work is judged as it stands")?;
        }
        let Some(failure) = failure else { return Ok(Verdict::Answered(report.final_text)) };
        if let Some(ending) = refused("agent", &failure) {
            return Ok(Verdict::End(ending));
        }
        let message = failure.message;
        Ok(match failure.kind {
            FailureKind::UsageLimit { resets_at } => Verdict::Wait { resets_at, message },
            // Claude Code ends its own turn at the ceiling, and calls that an error.
            _ => over_budget.map_or(Verdict::Retry(format!("Agent failed: {message}")), Verdict::End),
        })
    }

    pub(super) fn view(&self) -> View {
        View { fences: self.fences(), writable: !self.settings.mode.is_read_only(), mounts: self.site.mounts() }
    }

    pub(super) fn view_for(&self, brief: &Brief) -> View {
        View { writable: self.crew.agent(brief.seat).tier(brief.tier) != Tier::ReadOnly, ..self.view() }
    }

    /// One that nothing has used.
    pub(super) async fn session(&mut self, view: &View, ahead: usize, access: Access) -> Result<Session> {
        self.end_unfit_residence(&view.fences).await?;
        let session = self.site.session(view, ahead, access).await?;
        session.scratch().map_or(Ok(()), |scratch| self.workspace.fill(scratch))?;
        Ok(session)
    }

    /// How many sandboxed sessions may come before the next agent is at work, once so many checks have begun.
    pub(super) fn sessions_after(&self, iteration: u64, begun: usize) -> usize {
        let build = self.settings.mode == Mode::Build;
        let more = self.settings.limits.max_iterations.is_none_or(|limit| iteration < limit.get());
        let more = more && !self.agent_resides() && !self.agent_converses();
        let evaluators = match &self.settings.feed {
            Feed::Spec(spec) => vec![spec.evaluators_on_host; spec.scripts().count()],
            _ => Vec::new(),
        };
        let on_host = self.settings.gates.iter().map(|gate| gate.on_host).chain(evaluators);
        on_host.skip(begun).filter(|on_host| build && !on_host).count() + usize::from(more)
    }

    /// For the agent and the gates.
    pub(super) fn env(&self, iteration: u64) -> Env {
        let plan = self.settings.plan.absolute(self.workspace.project().root());
        Env::from([("WGM_PLAN_FILE".into(), plan.into()), ("WGM_ITER".into(), iteration.to_string().into())])
    }
}
