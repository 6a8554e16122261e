//! Whether the run may call an agent again, and waits that end when it may not.

use std::time::{Duration, Instant};

use super::Run;
use super::halt::{Cause, aborted};
use super::sentinel::Message;
use crate::journal::Ending;

impl Run<'_> {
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
            (self.environment.lane.is_stopped() || self.sentinel.read() == Some(Message::Stop))
                .then(|| self.policy.stopped(&self.counters))
        };
        (self.halt.cause().map(|cause| self.halted(cause)))
            .or_else(|| self.over_budget())
            .or_else(|| self.policy.forbids_turn(&self.counters, self.budget().own(), self.recorder.runtime()))
            .or_else(stop)
            .or_else(|| self.halt.stop_asked.is_cancelled().then(|| self.policy.asked_to_stop(&self.counters)))
    }

    pub(super) fn halted(&self, cause: Cause) -> Ending {
        match cause {
            Cause::Signal { name, number } => aborted(name, number),
            Cause::Deadline => self.policy.out_of_time(&self.counters),
        }
    }
}
