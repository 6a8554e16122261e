//! What a supervisor and its worker leave in the project's store for each other, and for `wgm status`.

use std::fs;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::journal::{Holder, Presence, Store};
use crate::workspace::write_atomic;

const FILE: &str = "shift.json";
const MAX_DELAY: Duration = Duration::from_secs(300);
/// How many crashes in a row, with no iteration finished, make the supervisor give up. Each may have cost a turn that
/// nothing recorded.
const MAX_CRASHES: u32 = 10;
/// How many refused starts make the supervisor give up. A refusal, as when the engine is not up yet, costs nothing.
/// This many take over seven hours.
const MAX_REFUSALS: u32 = 100;

/// The stored state of a background run, from `wgm start` to the end of the run, across restarts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SupervisorState {
    pub began: Timestamp,
    /// The arguments of the run, as the worker is given them.
    pub arguments: Vec<String>,
    /// How many times the supervisor has started another worker.
    pub restarts: u32,
    pub phase: Phase,
    /// When the phase was entered.
    pub noted: Timestamp,
}

/// The step that a background run has reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "snake_case")]
pub enum Phase {
    /// A worker has been started. One that crashes leaves the phase at this.
    Working,
    /// The last worker ended with no outcome, and the supervisor waits before it starts the next.
    Waiting { reason: String },
    /// The worker ended before its run began.
    Refused { exit_code: u8, reason: String },
    /// The supervisor starts no more workers, since too many failed or the project's folder is gone.
    GaveUp { reason: String },
    /// The worker's command has returned this exit code.
    Ended { exit_code: u8 },
}

/// The two processes of a background run. Each holds a lock in the project's store, which shows that it is alive.
#[derive(Clone, Copy)]
pub enum ProcessRole {
    Supervisor,
    Worker,
}

/// Counts the failures since an iteration last finished, which set the delay before the next worker.
#[derive(Default)]
pub struct Backoff {
    crashes: u32,
    refusals: u32,
}

impl SupervisorState {
    /// Returns the state of a run that begins now.
    pub fn new(arguments: Vec<String>) -> Self {
        Self { began: Timestamp::now(), arguments, restarts: 0, phase: Phase::Working, noted: Timestamp::now() }
    }

    /// Reads the stored state. Returns `None` if there is none, or if it cannot be read.
    pub fn read(store: &Store) -> Option<Self> {
        serde_json::from_slice(&fs::read(store.folder().join(FILE)).ok()?).ok()
    }

    /// Moves to a phase, and writes the whole state to the store.
    pub fn enter(&mut self, phase: Phase, store: &Store) -> Result<()> {
        self.phase = phase;
        self.noted = Timestamp::now();
        write_atomic(&store.folder().join(FILE), serde_json::to_vec(self).context(|| "cannot encode a run's state")?)
    }

    /// Returns whether a worker was at work, or about to be started again, when the state was written.
    pub fn is_unfinished(&self) -> bool {
        matches!(self.phase, Phase::Working | Phase::Waiting { .. })
    }
}

impl ProcessRole {
    /// Takes this role's lock, which is held until the result is dropped. Fails if another process has it.
    pub fn take(self, store: &Store) -> Result<Presence> {
        store.make()?;
        let path = store.folder().join(self.name());
        Presence::take(&path)
            .context(|| format!("cannot lock {}", path.display()))?
            .ok_or_else(|| Error::config(format!("this project already has a {}", self.name())))
    }

    /// Returns the process that has this role in the project, if any has.
    pub fn holder(self, store: &Store) -> Option<Holder> {
        Presence::holder(&store.folder().join(self.name()))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Supervisor => "supervisor",
            Self::Worker => "worker",
        }
    }
}

impl Backoff {
    /// Counts a failure, and returns how long to wait before the next worker, or `None` to give up.
    pub fn after(&mut self, was_refused: bool) -> Option<Duration> {
        if was_refused {
            self.refusals += 1;
        } else {
            self.crashes += 1;
        }
        let delay = Duration::from_secs(2u64.saturating_pow(self.crashes + self.refusals - 1)).min(MAX_DELAY);
        if self.crashes < MAX_CRASHES && self.refusals < MAX_REFUSALS { Some(delay) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delays(was_refused: bool) -> Vec<u64> {
        let mut backoff = Backoff::default();
        std::iter::from_fn(|| backoff.after(was_refused)).map(|delay| delay.as_secs()).collect()
    }

    #[test]
    fn delays_double_up_to_a_cap_and_crashes_are_given_up_on_sooner_than_refusals() {
        assert_eq!(delays(false), [1, 2, 4, 8, 16, 32, 64, 128, 256]);
        assert_eq!(delays(true)[8..11], [256, 300, 300]);
        assert_eq!(delays(true).iter().sum::<u64>() / 3600, 7);
    }
}
