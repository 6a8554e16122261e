//! Each holdout scenario's last score. Most scorings leave some scenarios out, so the last scoring does not tell.

use indexmap::IndexMap;
use serde::Serialize;

use crate::journal::{Scored, Scoring};

/// The last score of one holdout scenario.
#[derive(Clone, Debug, Serialize)]
pub struct ScenarioScore {
    #[serde(flatten)]
    pub scored: Scored,
    /// The iteration in which it was last played, from 1.
    pub number: u64,
}

/// Collects each scenario's last score from a run's scorings.
#[derive(Default)]
pub(super) struct ScenarioScores {
    by_name: IndexMap<String, ScenarioScore>,
}

impl ScenarioScores {
    /// Takes in the scores of a scoring. One that played every scenario replaces all the earlier scores.
    pub fn add(&mut self, scoring: Scoring) {
        // The folder is read again when a run resumes, so a scenario may have left it.
        if scoring.not_played == 0 {
            self.by_name.clear();
        }
        for scored in scoring.scenarios {
            self.by_name.insert(scored.name.clone(), ScenarioScore { scored, number: scoring.iteration });
        }
    }

    /// Returns one score for each scenario.
    pub fn into_list(self) -> Vec<ScenarioScore> {
        self.by_name.into_values().collect()
    }
}
