//! The agent's part of an iteration: attempts, retries, and waits for a usage limit.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::Run;
use super::attempt::{Attempt, Cut, Supervisor};
use super::driver::Iteration;
use super::halt::{Cause, aborted};
use super::policy::{Fault, Policy, Spend};
use super::sentinel::{self, Message};
use crate::agent::{FailureKind, Tier, Turn};
use crate::config::Settings;
use crate::error::{Error, Result};
use crate::journal::{Counters, Ending, Event, Feedback, Mode, Outcome, Usage};
use crate::prompt::{Context, Failure};
use crate::sandbox::egress::Access;
use crate::sandbox::{Env, Session, Status, View, describe};
use crate::workspace::{Author, Workspace};

/// For an agent to be stopped in order, once the run is halted.
const HALT_GRACE: Duration = Duration::from_millis(900);
/// How often the host may take a guard away during one turn.
pub(super) const MAX_REPEATS: u32 = 10;

/// What an agent is asked.
pub struct Brief<'a> {
    pub prompt: String,
    pub env: Env,
    pub view: &'a mut View,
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
    End(Ending),
}

pub fn tier(settings: &Settings) -> Tier {
    if settings.mode.is_read_only() { Tier::ReadOnly } else { Tier::Full }
}

/// `--cost-cmd` has a unit of its own, which dollars cannot be added to.
pub fn spend(usage: Usage, settings: &Settings) -> Spend {
    Spend { cost: usage.cost.filter(|_| settings.cost_cmd.is_none()), tokens: usage.tokens.unwrap_or_default().total() }
}

/// Tells whether a call that has used so much, after `earlier`, takes the run past a ceiling.
pub fn budget_guard(
    policy: &Policy,
    counters: &Counters,
    settings: &Settings,
    earlier: Usage,
) -> impl Fn(Usage) -> Option<Ending> + Sync {
    move |usage| {
        let ending = policy.forbids_turn(counters, spend(earlier + usage, settings), Duration::ZERO);
        ending.filter(|ending| ending.outcome == Outcome::BudgetExceeded)
    }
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
    /// Returns the agent's answer, unless it failed.
    pub(super) async fn work(&mut self, it: &mut Iteration, view: &mut View) -> Result<Option<String>> {
        let mut env = self.env(it.number);
        let manifest = self.settings.commits().then(|| Workspace::manifest(it.number));
        env.extend(
            manifest
                .iter()
                .map(|path| ("WGM_OWNERSHIP_MANIFEST".into(), self.workspace.project().absolute(path).into())),
        );
        let failure = self.feedback.as_ref().map(|it| Failure {
            headline: &it.headline,
            output: &it.output,
            changes: &it.changes,
        });
        let manifest = manifest.map(|path| path.to_string());
        let scoring = self.recorder.history(|history| history.scoring.clone());
        let prompt = self.prompts.render(&Context {
            settings: self.settings,
            iteration: it.number,
            manifest: manifest.as_deref(),
            failure,
            scoring: scoring.as_ref(),
        })?;
        self.ask(it, Brief { prompt, env, view, may_retry: true }).await
    }

    pub(super) async fn ask(&mut self, it: &mut Iteration, brief: Brief<'_>) -> Result<Option<String>> {
        let (mut retries, mut waits, mut repeats) = (0, 0, 0);
        let ledger = self.exposed_ledger(self.settings.sandbox.enabled);
        let answer = loop {
            let pause = match self.attempt(it.number, &brief).await? {
                Verdict::Answered(text) => break Some(text),
                Verdict::End(ending) => break (it.end(ending), None).1,
                Verdict::Repeat(why) if repeats < MAX_REPEATS => {
                    repeats += 1;
                    self.recorder.notice(format!("{why}, so the turn starts again in a new container"))?;
                    self.renew_fences(it, Author::Agent, brief.view)?;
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
                    Some(delay)
                }
                Verdict::Retry(why) | Verdict::GiveUp(why) | Verdict::Repeat(why) => {
                    break (it.fail(Fault::Other, Feedback::new(why)), None).1;
                }
            };
            if let Some(ending) = self.pause(pause.unwrap_or_default()).await {
                break (it.end(ending), None).1;
            }
        };
        self.guard_ledger(it, ledger)?;
        Ok(answer)
    }

    /// Cuts the wait short, and says why, when no further attempt may be made.
    async fn pause(&self, length: Duration) -> Option<Ending> {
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
            (sentinel::read(self.workspace.project()) == Some(Message::Stop))
                .then(|| self.policy.stopped(&self.counters))
        };
        (self.halt.cause().map(|cause| self.halted(cause)))
            .or_else(|| self.policy.forbids_turn(&self.counters, self.unsettled(), self.recorder.runtime()))
            .or_else(stop)
    }

    pub(super) fn halted(&self, cause: Cause) -> Ending {
        match cause {
            Cause::Signal { name, number } => aborted(name, number),
            Cause::Deadline => self.policy.out_of_time(&self.counters),
        }
    }

    /// What agents have reported since the last iteration was recorded.
    pub(super) fn unsettled(&self) -> Spend {
        spend(self.recorder.history(|history| history.unsettled), self.settings)
    }

    /// A lower bound counts toward the ceiling, but must not stand in the ledger as if it were the cost.
    pub(super) fn cost_is_whole(&self) -> bool {
        self.settings.cost_cmd.is_some() || !self.recorder.history(|history| history.unsettled.partial)
    }

    pub(super) fn budget_guard(&self) -> impl Fn(Usage) -> Option<Ending> + Sync {
        budget_guard(&self.policy, &self.counters, self.settings, self.recorder.history(|history| history.unsettled))
    }

    async fn attempt(&mut self, iteration: u64, brief: &Brief<'_>) -> Result<Verdict> {
        let (seat, halt) = (self.policy.seat(&self.counters), self.halt);
        let prompt = self.recorder.redactor.redact(&brief.prompt);
        let budget = self.policy.budget(&self.counters, self.unsettled()).filter(|_| self.settings.cost_cmd.is_none());
        let turn = Turn { tier: tier(self.settings), place: self.site.place, prompt: &prompt, budget };
        let ready = halt.or(async {
            let launch = self.crew.agent(seat).launch(&turn).await?;
            let access = Access { hosts: launch.hosts.clone(), credentials: launch.credentials.clone() };
            let ahead = if iteration == 0 { 1 } else { self.sessions_after(iteration, 0) };
            Ok::<_, Error>((self.session(brief.view, ahead, access).await?, launch))
        });
        let (session, launch) = match ready.await {
            Ok(ready) => ready?,
            Err(cause) => return Ok(Verdict::End(self.halted(cause))),
        };
        let supervisor = Supervisor {
            session: &session,
            place: self.site.place,
            limits: &self.settings.limits,
            halt,
            narrator: Some(&self.recorder.narrator),
            redactor: &self.recorder.redactor,
            over_budget: &self.budget_guard(),
        };
        let mut log = self.logs.log(iteration, "agent");
        let attempt = match halt.or_after(HALT_GRACE, supervisor.run(launch, brief.env.clone(), &mut log)).await {
            Ok(attempt) => attempt?,
            Err(cause) => return Ok(Verdict::End(self.halted(cause))),
        };
        let failure = attempt.report.failure.as_ref().map(|failure| failure.message.clone());
        self.recorder.record(Event::AttemptFinished { iteration, seat, usage: attempt.report.usage, failure })?;
        self.judge(attempt, iteration)
    }

    fn judge(&self, Attempt { exit, cut, report }: Attempt, iteration: u64) -> Result<Verdict> {
        let over_budget = self.budget_guard()(Usage::default());
        let failure = match (cut, report.failure) {
            (Some(Cut::Halted(cause)), _) => return Ok(Verdict::End(self.halted(cause))),
            (Some(Cut::OverBudget(ending)), Some(_)) => return Ok(Verdict::End(over_budget.unwrap_or(ending))),
            (Some(Cut::Unguarded(path)), _) => {
                return Ok(Verdict::Repeat(format!("{} was replaced on the host", path.display())));
            }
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
        View {
            fences: self.workspace.fences(),
            writable: !self.settings.mode.is_read_only(),
            mounts: self.site.mounts(),
        }
    }

    pub(super) async fn session(&mut self, view: &View, ahead: usize, access: Access) -> Result<Session> {
        let session = self.site.session(view, ahead, access).await?;
        session.scratch().map_or(Ok(()), |scratch| self.workspace.fill(scratch))?;
        Ok(session)
    }

    /// How many sandboxed sessions may come before the next agent is at work, once `gates` of them have begun.
    pub(super) fn sessions_after(&self, iteration: u64, gates: usize) -> usize {
        let build = self.settings.mode == Mode::Build;
        let more = self.settings.limits.max_iterations.is_none_or(|limit| iteration < limit.get());
        self.settings.gates.iter().skip(gates).filter(|gate| build && !gate.on_host).count() + usize::from(more)
    }

    /// For the agent and the gates.
    pub(super) fn env(&self, iteration: u64) -> Env {
        let plan = self.workspace.project().absolute(&self.settings.plan);
        Env::from([("WGM_PLAN_FILE".into(), plan.into()), ("WGM_ITER".into(), iteration.to_string().into())])
    }
}
