//! What became of a swarm.

use std::time::Duration;

use serde::Serialize;

use super::layout::Stream;
use crate::journal::{Cost, Outcome, Usage};
use crate::runner::lanes::batch_state::End;
use crate::runner::lanes::pool::Account;

/// Reports the result of a whole swarm. The field names are those of its JSON.
#[derive(Serialize)]
pub struct Summary {
    pub lanes: Vec<Row>,
    /// The swarm took this long by the clock.
    pub wall_ms: u64,
    /// This is the sum of the lanes' run times.
    pub lane_ms: u64,
    /// This is the sum of the times for which agents were at work.
    pub agent_ms: u64,
    pub peak_concurrency: usize,
    pub usage: Usage,
    /// This is what all lanes spent, in the unit of `--max-cost`.
    pub cost: Cost,
    pub exit_code: u8,
}

/// Reports the result of one lane.
#[derive(Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub stream: Stream,
    pub status: Status,
    pub commits: usize,
    pub iterations: u64,
    pub outcome: Option<Outcome>,
    pub reason: String,
    /// This says whether the lane was merged, and is `None` if no merge was tried.
    pub merged: Option<bool>,
    pub not_merged_because: Option<String>,
    pub worktree_kept: bool,
    pub usage: Usage,
    pub duration_ms: u64,
    pub agent_ms: u64,
    /// The lane's agent may have done more than answer the probe.
    #[serde(skip)]
    pub has_worked: bool,
    /// The lane ended on a claim of done that nothing refused.
    #[serde(skip)]
    pub has_claimed: bool,
}

/// Gives the verdict on a lane. It is `Ok` only if its run ended with exit code 0 and its branch has a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Status {
    #[serde(rename = "ok")]
    Ok,
    #[serde(rename = "FAIL")]
    Fail,
    #[serde(rename = "skipped")]
    Skipped,
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Row {
    /// Builds the row of a lane that never started.
    pub(super) fn skipped(stream: Stream, reason: String) -> Self {
        Self {
            stream,
            status: Status::Skipped,
            commits: 0,
            iterations: 0,
            outcome: None,
            reason,
            merged: None,
            not_merged_because: None,
            worktree_kept: false,
            usage: Usage::default(),
            duration_ms: 0,
            agent_ms: 0,
            has_worked: false,
            has_claimed: false,
        }
    }

    /// Builds the row of a lane that has ended, with `commits` commits on its branch.
    pub(super) fn ran(stream: Stream, End { ending, .. }: End, account: &Account, commits: usize) -> Self {
        let is_sound = ending.exit_code == 0;
        let failure = account.history.last.as_ref().and_then(|last| last.feedback.as_ref()?.headline.lines().next());
        let reason = match failure {
            _ if is_sound && commits == 0 => "it made no commit".to_owned(),
            Some(failure) if !is_sound => format!("{}. Its last iteration: {failure}", ending.reason),
            _ => ending.reason,
        };
        Self {
            status: if is_sound && commits > 0 { Status::Ok } else { Status::Fail },
            commits,
            iterations: account.history.last.as_ref().map_or(0, |last| last.row.iteration),
            outcome: Some(ending.outcome),
            usage: account.usage(),
            duration_ms: milliseconds(account.history.runtime),
            agent_ms: milliseconds(account.agent_time),
            has_claimed: account.history.last.as_ref().is_some_and(|last| last.counters.claim_stands),
            has_worked: !account.history.iterations.is_empty(),
            ..Self::skipped(stream, reason)
        }
    }
}

impl Summary {
    /// Adds up the rows. `signal` is the exit code of the signal that ended the swarm, if one did.
    pub(super) fn new(lanes: Vec<Row>, wall: Duration, peak: usize, cost: Cost, signal: Option<u8>) -> Self {
        let is_good = lanes.iter().any(|lane| lane.status == Status::Ok)
            && lanes.iter().all(|lane| lane.status != Status::Fail && lane.merged != Some(false));
        Self {
            wall_ms: milliseconds(wall),
            lane_ms: lanes.iter().map(|lane| lane.duration_ms).sum(),
            agent_ms: lanes.iter().map(|lane| lane.agent_ms).sum(),
            peak_concurrency: peak,
            usage: lanes.iter().fold(Usage::default(), |all, lane| all + lane.usage),
            cost,
            exit_code: signal.unwrap_or(u8::from(!is_good)),
            lanes,
        }
    }
}

fn milliseconds(time: Duration) -> u64 {
    time.as_millis() as u64
}
