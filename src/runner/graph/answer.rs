//! What the coder says of its own turn. It can give a feature up, but it cannot make one pass.

use serde::Deserialize;

use crate::checks::block;

#[derive(Debug, Default, Deserialize)]
pub struct Answer {
    feature: String,
    pub outcome: Claimed,
    #[serde(default)]
    pub summary: String,
    #[serde(default)]
    blockers: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Claimed {
    #[default]
    Implemented,
    Partial,
    Blocked,
}

impl Answer {
    /// A block that is missing, broken or about another feature leaves the iteration to the checks.
    pub fn read(text: &str, feature: &str) -> Self {
        block::last(text, "ralph-result").ok().filter(|answer: &Self| answer.feature == feature).unwrap_or_default()
    }

    pub fn obstacle(&self) -> String {
        let given = [self.blockers.join("; "), self.summary.clone()].into_iter().find(|text| !text.trim().is_empty());
        given.unwrap_or_else(|| "it gave no reason".to_owned())
    }
}
