//! Each holdout scenario's last score. Most scorings leave some scenarios out, so the last scoring does not tell.

use indexmap::IndexMap;
use serde::Serialize;

use crate::journal::{Scored, Scoring};

#[derive(Clone, Debug, Serialize)]
pub struct ScenarioScore {
    #[serde(flatten)]
    pub scored: Scored,
    /// The iteration in which it was last played, from 1.
    pub number: u64,
}

#[derive(Default)]
pub(super) struct ScenarioScores {
    by_name: IndexMap<String, ScenarioScore>,
}

impl ScenarioScores {
    pub fn add(&mut self, scoring: Scoring) {
        // The folder is read again when a run resumes, so a scenario may have left it.
        if scoring.not_played == 0 {
            self.by_name.clear();
        }
        for scored in scoring.scenarios {
            self.by_name.insert(scored.name.clone(), ScenarioScore { scored, number: scoring.iteration });
        }
    }

    pub fn into_list(self) -> Vec<ScenarioScore> {
        self.by_name.into_values().collect()
    }
}
