//! What the coder says of its own turn. It can give a feature up, but it cannot make one pass.

use serde::Deserialize;

use crate::checks::block;

/// Holds the `ralph-result` block of the coder's final message.
#[derive(Debug, Default, Deserialize)]
pub struct Answer {
    feature: String,
    pub outcome: Claimed,
    #[serde(default)]
    pub summary: String,
    #[serde(default)]
    blockers: Vec<String>,
}

/// Says how far the coder claims to have come with its feature.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Claimed {
    #[default]
    Implemented,
    Partial,
    Blocked,
}

impl Answer {
    /// Reads the last block in `text`. One that is missing, broken or about another feature counts as `Implemented`,
    /// which leaves the iteration to the checks.
    pub fn read(text: &str, feature: &str) -> Self {
        block::last(text, "ralph-result").ok().filter(|answer: &Self| answer.feature == feature).unwrap_or_default()
    }

    /// Returns the coder's reason for not finishing: its blockers, or else its summary.
    pub fn obstacle(&self) -> String {
        let given = [self.blockers.join("; "), self.summary.clone()].into_iter().find(|text| !text.trim().is_empty());
        given.unwrap_or_else(|| "it gave no reason".to_owned())
    }
}
