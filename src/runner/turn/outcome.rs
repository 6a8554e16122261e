//! What an attempt's end calls for.

use jiff::Timestamp;

use super::attempt::{Attempt, KillReason, missing_agent_hint};
use crate::agent::{Failure, FailureKind};
use crate::error::{Error, Result};
use crate::journal::{Ending, Mode, Outcome};
use crate::runner::context::RunContext;
use crate::sandbox::{Status, describe};

/// What is to follow one call of an agent.
pub enum AttemptOutcome {
    /// The agent has finished, with this last message.
    Answered(String),
    /// It failed for this reason, and another attempt may do better.
    Retry(String),
    /// Another attempt at the same prompt would fail in the same way.
    GiveUp(String),
    /// A usage limit has been reached, and is waited out.
    Wait { resets_at: Option<Timestamp>, message: String },
    /// Its container was lost or unguarded, which costs no retry.
    Repeat(String),
    /// The conversation could not be resumed, and has been reset.
    ConversationReset,
    /// The run ends.
    End(Ending),
}

/// Returns the end of the run, where no attempt can succeed without the operator.
pub fn refused(role: &str, Failure { kind, message }: &Failure) -> Option<Ending> {
    let (what, fix) = match kind {
        FailureKind::BadLogin { fix } => ("login was refused", fix.as_str()),
        FailureKind::NoCredit => ("account has no credit", "Add credit to it, or use another login."),
        _ => return None,
    };
    Some(Ending::fault(Outcome::AuthFailed, format!("The {role}'s {what}: {message}")).hint(fix))
}

impl AttemptOutcome {
    /// Decides what is to follow an attempt, from how it ended and what the agent reported.
    pub fn of(context: &RunContext, Attempt { exit, kill_reason, report }: Attempt, iteration: u64) -> Result<Self> {
        let over_budget = context.spending().over_budget();
        let failure = match (kill_reason, report.failure) {
            (Some(KillReason::Halted(cause)), _) => return Ok(Self::End(context.halted(cause))),
            (Some(KillReason::OverBudget(ending)), Some(_)) => {
                return Ok(Self::End(over_budget.unwrap_or(ending)));
            }
            (Some(KillReason::Unguarded(path)), _) => {
                return Ok(Self::Repeat(format!("{} was replaced on the host", path.display())));
            }
            (Some(KillReason::Lost(why)), _) => return Ok(Self::Repeat(why)),
            (Some(KillReason::TimedOut(limit)), _) => {
                return Ok(Self::Retry(format!("Agent timed out after {}s", limit.as_secs())));
            }
            _ if exit.limit.is_some() => return Ok(Self::GiveUp(format!("The agent {}", describe(exit)))),
            // These modes have no artifact to judge.
            (Some(KillReason::Silent(limit)), _)
                if matches!(context.settings.mode, Mode::Grill | Mode::Analyze | Mode::Review) =>
            {
                return Ok(Self::GiveUp(format!("The agent was silent for {}s, and gave no answer", limit.as_secs())));
            }
            (Some(KillReason::Silent(limit)), _) => {
                context.recorder.notice(format!(
                    "The agent was silent for {}s. It has been ended, and its work is judged as it stands",
                    limit.as_secs()
                ))?;
                None
            }
            (Some(KillReason::HungAfterResult), failure) => {
                context.recorder.notice("The agent gave its result and did not exit, so it has been ended")?;
                failure
            }
            (None, _) if matches!(exit.status, Status::Signal(_)) => {
                return Ok(Self::Retry(format!("The agent {}", describe(exit))));
            }
            (None, Some(failure)) if exit.status == Status::Code(127) && iteration == 0 => {
                let error = Error::config(format!("cannot start the agent: {failure}"));
                return Err(error.hint(missing_agent_hint(context.environment.place)));
            }
            (_, failure) => failure,
        };
        if report.out_of_turns {
            context
                .recorder
                .notice("The agent has used all its turns (maxTurns), and its work is judged as it stands")?;
        }
        let Some(failure) = failure else { return Ok(Self::Answered(report.final_text)) };
        if let Some(ending) = refused("agent", &failure) {
            return Ok(Self::End(ending));
        }
        let message = failure.message;
        Ok(match failure.kind {
            FailureKind::UsageLimit { resets_at } => Self::Wait { resets_at, message },
            // Claude Code ends its own turn at the ceiling, and calls that an error.
            _ => over_budget.map_or(Self::Retry(format!("Agent failed: {message}")), Self::End),
        })
    }
}
