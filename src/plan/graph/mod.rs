//! The feature graph: features.json, and which feature comes next.

mod export;
mod feature;
mod file;
pub mod json;
mod legacy;
mod replan;
#[cfg(test)]
mod tests;

pub use feature::Feature;
pub use file::{MAX_BYTES, read_text};
use indexmap::IndexMap;
pub use replan::{Replanned, Update};

use crate::error::Result;
use crate::journal::graph::{FeatureState, Status};

/// The features of a features.json and their dependencies. It is always valid: its ids are unique, its dependencies
/// exist, and it has no cycle.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Graph {
    /// The file's keys in order, with their text. That of `features` is `None`.
    top: IndexMap<String, Option<String>>,
    /// The features by id, in the file's order.
    features: IndexMap<String, Feature>,
}

/// The status that a feature must reach before those that depend on it can start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unlock {
    #[default]
    Verified,
    /// Either `passed` or `verified` will do.
    Passed,
}

/// The number of a graph's features in each status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub verified: usize,
    pub passed: usize,
    pub blocked: usize,
    pub total: usize,
}

impl Tally {
    /// Returns how many features are not done, including those that are blocked.
    pub fn left(self) -> usize {
        self.total - self.verified - self.passed
    }
}

impl Graph {
    /// Returns the features in the file's order.
    pub fn features(&self) -> impl Iterator<Item = &Feature> {
        self.features.values()
    }

    /// Looks a feature up by its id.
    pub fn get(&self, id: &str) -> Option<&Feature> {
        self.features.get(id)
    }

    /// Picks the pending feature to work on next, among those that wait for no other. The lowest priority number wins,
    /// and then the id in plain string order.
    pub fn next(&self, unlock: Unlock) -> Option<&Feature> {
        let mut best: Option<&Feature> = None;
        for feature in self.features().filter(|feature| feature.state.status == Status::Pending) {
            let is_better = best.is_none_or(|best| (feature.priority, &feature.id) < (best.priority, &best.id));
            if is_better && self.awaited(feature, unlock).next().is_none() {
                best = Some(feature);
            }
        }
        best
    }

    /// Counts the features by status.
    pub fn tally(&self) -> Tally {
        let count = |status| self.features().filter(|feature| feature.state.status == status).count();
        let [verified, passed, blocked] = [Status::Verified, Status::Passed, Status::Blocked].map(count);
        Tally { verified, passed, blocked, total: self.features.len() }
    }

    /// Says why each feature that is not done cannot start. The causes come before those that only wait for them.
    pub fn obstacles(&self, unlock: Unlock) -> Vec<String> {
        let mut open: Vec<_> = self.features().filter(|feature| !feature.is_done()).collect();
        open.sort_by_key(|feature| feature.state.status == Status::Pending);
        let explain = |feature: &Feature| match (feature.state.status, &feature.state.blocked_reason) {
            (Status::Pending, _) => {
                let awaited = self.awaited(feature, unlock).next()?;
                Some(format!("{} waits for {}, which is {}", feature.id, awaited.id, awaited.state.status))
            }
            (Status::Blocked, Some(reason)) => Some(format!("{} is blocked: {reason}", feature.id)),
            (status, _) => Some(format!("{} is {status}, and only a pending feature is picked", feature.id)),
        };
        open.into_iter().filter_map(explain).collect()
    }

    /// Sets the state of the feature with this id. It does nothing when there is no such feature.
    pub fn stand(&mut self, id: &str, state: FeatureState) -> Result<()> {
        let Some(feature) = self.features.get_mut(id) else { return Ok(()) };
        feature.set_state(state)
    }

    /// Returns the dependencies that `feature` still waits for.
    fn awaited<'a>(&'a self, feature: &'a Feature, unlock: Unlock) -> impl Iterator<Item = &'a Feature> {
        let unlocks = move |status| status == Status::Verified || (status, unlock) == (Status::Passed, Unlock::Passed);
        feature.depends_on.iter().filter_map(|id| self.get(id)).filter(move |needed| !unlocks(needed.state.status))
    }
}
