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
/// In a row, with no iteration finished. Each may have cost a turn that nothing recorded.
const MAX_CRASHES: u32 = 10;
/// A start that is refused, as when the engine is not up yet, costs nothing. These many take over seven hours.
const MAX_REFUSALS: u32 = 100;

/// The time from a `wgm start` to the end of its run, across restarts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SupervisorState {
    pub began: Timestamp,
    pub arguments: Vec<String>,
    pub restarts: u32,
    pub phase: Phase,
    /// When the phase was entered.
    pub noted: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "is", rename_all = "snake_case")]
pub enum Phase {
    /// A worker that crashes leaves it so.
    Working,
    Waiting {
        reason: String,
    },
    /// The worker ended before its run began.
    Refused {
        exit_code: u8,
        reason: String,
    },
    GaveUp {
        reason: String,
    },
    Ended {
        exit_code: u8,
    },
}

#[derive(Clone, Copy)]
pub enum ProcessRole {
    Supervisor,
    Worker,
}

/// The failures since an iteration last finished.
#[derive(Default)]
pub struct Backoff {
    crashes: u32,
    refusals: u32,
}

impl SupervisorState {
    pub fn new(arguments: Vec<String>) -> Self {
        Self { began: Timestamp::now(), arguments, restarts: 0, phase: Phase::Working, noted: Timestamp::now() }
    }

    pub fn read(store: &Store) -> Option<Self> {
        serde_json::from_slice(&fs::read(store.folder().join(FILE)).ok()?).ok()
    }

    pub fn enter(&mut self, phase: Phase, store: &Store) -> Result<()> {
        (self.phase, self.noted) = (phase, Timestamp::now());
        write_atomic(&store.folder().join(FILE), serde_json::to_vec(self).context(|| "cannot encode a run's state")?)
    }

    pub fn is_unfinished(&self) -> bool {
        matches!(self.phase, Phase::Working | Phase::Waiting { .. })
    }
}

impl ProcessRole {
    pub fn take(self, store: &Store) -> Result<Presence> {
        store.make()?;
        let path = store.folder().join(self.name());
        Presence::take(&path)
            .context(|| format!("cannot lock {}", path.display()))?
            .ok_or_else(|| Error::config(format!("this project already has a {}", self.name())))
    }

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
    /// How long to wait before the next worker, or `None` to give up.
    pub fn after(&mut self, was_refused: bool) -> Option<Duration> {
        *(if was_refused { &mut self.refusals } else { &mut self.crashes }) += 1;
        let delay = Duration::from_secs(2u64.saturating_pow(self.crashes + self.refusals - 1)).min(MAX_DELAY);
        (self.crashes < MAX_CRASHES && self.refusals < MAX_REFUSALS).then_some(delay)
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
