//! What an attempt's end calls for.

use jiff::Timestamp;

use super::attempt::{Attempt, KillReason, missing_agent_hint};
use crate::agent::{Failure, FailureKind};
use crate::error::{Error, Result};
use crate::journal::{Ending, Mode, Outcome};
use crate::runner::Run;
use crate::sandbox::{Status, describe};

pub enum AttemptOutcome {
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

/// The end of the run, where no attempt can succeed without the operator.
pub fn refused(role: &str, Failure { kind, message }: &Failure) -> Option<Ending> {
    let (what, fix) = match kind {
        FailureKind::BadLogin { fix } => ("login was refused", fix.as_str()),
        FailureKind::NoCredit => ("account has no credit", "Add credit to it, or use another login."),
        _ => return None,
    };
    Some(Ending::fault(Outcome::AuthFailed, format!("The {role}'s {what}: {message}")).hint(fix))
}

impl Run<'_> {
    pub fn outcome(&self, Attempt { exit, kill_reason, report }: Attempt, iteration: u64) -> Result<AttemptOutcome> {
        let over_budget = self.over_budget();
        let failure = match (kill_reason, report.failure) {
            (Some(KillReason::Halted(cause)), _) => return Ok(AttemptOutcome::End(self.halted(cause))),
            (Some(KillReason::OverBudget(ending)), Some(_)) => {
                return Ok(AttemptOutcome::End(over_budget.unwrap_or(ending)));
            }
            (Some(KillReason::Unguarded(path)), _) => {
                return Ok(AttemptOutcome::Repeat(format!("{} was replaced on the host", path.display())));
            }
            (Some(KillReason::Lost(why)), _) => return Ok(AttemptOutcome::Repeat(why)),
            (Some(KillReason::TimedOut(limit)), _) => {
                return Ok(AttemptOutcome::Retry(format!("Agent timed out after {}s", limit.as_secs())));
            }
            _ if exit.limit.is_some() => return Ok(AttemptOutcome::GiveUp(format!("The agent {}", describe(exit)))),
            // These modes have no artifact to judge.
            (Some(KillReason::Silent(limit)), _)
                if matches!(self.settings.mode, Mode::Grill | Mode::Analyze | Mode::Review) =>
            {
                return Ok(AttemptOutcome::GiveUp(format!(
                    "The agent was silent for {}s, and gave no answer",
                    limit.as_secs()
                )));
            }
            (Some(KillReason::Silent(limit)), _) => {
                self.recorder.notice(format!(
                    "The agent was silent for {}s. It has been ended, and its work is judged as it stands",
                    limit.as_secs()
                ))?;
                None
            }
            (Some(KillReason::HungAfterResult), failure) => {
                self.recorder.notice("The agent gave its result and did not exit, so it has been ended")?;
                failure
            }
            (None, _) if matches!(exit.status, Status::Signal(_)) => {
                return Ok(AttemptOutcome::Retry(format!("The agent {}", describe(exit))));
            }
            (None, Some(failure)) if exit.status == Status::Code(127) && iteration == 0 => {
                let error = Error::config(format!("cannot start the agent: {failure}"));
                return Err(error.hint(missing_agent_hint(self.environment.place)));
            }
            (_, failure) => failure,
        };
        if report.out_of_turns {
            self.recorder.notice("The agent has used all its turns (maxTurns), and its work is judged as it stands")?;
        }
        let Some(failure) = failure else { return Ok(AttemptOutcome::Answered(report.final_text)) };
        if let Some(ending) = refused("agent", &failure) {
            return Ok(AttemptOutcome::End(ending));
        }
        let message = failure.message;
        Ok(match failure.kind {
            FailureKind::UsageLimit { resets_at } => AttemptOutcome::Wait { resets_at, message },
            // Claude Code ends its own turn at the ceiling, and calls that an error.
            _ => over_budget.map_or(AttemptOutcome::Retry(format!("Agent failed: {message}")), AttemptOutcome::End),
        })
    }
}
