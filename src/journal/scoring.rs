//! One scoring of the holdouts. It holds only what the agent may be told, so every view of it is safe to show.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::text::named;
use crate::workspace::{Project, ProjectPath};

const TABLE: &str = ".wgm/scores.md";
const HEADER: &str = "| Iteration | Tier | Score | Note | Main category |\n|---|---|---|---|---|\n";
const MAX_LISTED: usize = 40;

/// The scores of the holdout scenarios after one iteration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scoring {
    pub iteration: u64,
    pub threshold: f64,
    /// The weighted mean of the scenarios that were played.
    pub score: f64,
    /// Each tier that was played, with its score.
    pub tiers: Vec<(u8, f64)>,
    /// Whether those that were played are good enough.
    pub holds: bool,
    /// How many scenarios were not played, because they wait for a claim or for a lower tier.
    pub not_played: usize,
    /// Whether any scenario has done better than ever before in this run.
    pub rose: bool,
    pub scenarios: Vec<Scored>,
}

/// The score of one scenario, with what the agent may be told of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scored {
    pub name: String,
    pub tier: u8,
    pub score: f64,
    /// The scenario's hint, if it has one and scored under the threshold.
    pub hint: Option<String>,
    /// The kinds of its misses, each named once.
    pub misses: Vec<String>,
    /// It had reached the threshold earlier in this run.
    pub regressed: bool,
}

impl Scoring {
    /// Returns whether every scenario was played, and the scores are good enough.
    pub fn converged(&self) -> bool {
        self.holds && self.not_played == 0
    }

    /// Describes the score against the threshold, as in `60, under 95`.
    pub fn summary(&self) -> String {
        format!("{}, {}", self.score, self.note())
    }

    fn note(&self) -> String {
        let threshold = self.threshold;
        let low_tier = self.tiers.iter().find(|(_, score)| *score < threshold);
        let mut note = if self.converged() {
            "converged".to_owned()
        } else if self.holds {
            format!("at or above {threshold}")
        } else if let Some((tier, score)) = low_tier
            && self.score >= threshold
        {
            format!("but tier {tier} is at {score}, under {threshold}")
        } else {
            format!("under {threshold}")
        };
        if self.not_played > 0 {
            note += &format!("; {} not played yet", self.not_played);
        }
        note
    }

    /// Describes the failing scenarios, one on each line, with regressions first.
    pub fn failures(&self) -> String {
        let mut failing: Vec<_> = self.scenarios.iter().filter(|scenario| scenario.score < self.threshold).collect();
        failing.sort_by_key(|scenario| !scenario.regressed);
        let line = |Scored { name, tier, score, hint, misses, regressed }: &Scored| {
            let regressed = if *regressed { "Regression: " } else { "" };
            let hint = hint.as_ref().map(|hint| format!(" Hint: {hint}")).unwrap_or_default();
            format!("{regressed}{name} (tier {tier}) scored {score}; kind of miss: {}.{hint}", misses.join(", "))
        };
        named(&Vec::from_iter(failing.into_iter().map(line)), "\n")
    }

    /// Adds a row for this scoring to the table in `.wgm/scores.md`.
    pub fn append_to_table(&self, project: &Project) -> Result<()> {
        let path = ProjectPath::fixed(TABLE);
        let mut counts = BTreeMap::new();
        for kind in self.scenarios.iter().flat_map(|scenario| &scenario.misses) {
            *counts.entry(kind.as_str()).or_insert(0) += 1;
        }
        let category = counts.into_iter().max_by_key(|(_, count)| *count).map_or("", |(kind, _)| kind);
        let regressed = self.scenarios.iter().filter(|scenario| scenario.regressed).take(MAX_LISTED);
        let regressions: String = regressed.map(|scenario| format!("; regression: {}", cell(&scenario.name))).collect();
        let header = if project.read_tail(&path, 1)?.is_empty() { HEADER } else { "" };
        let Self { iteration, score, .. } = self;
        let note = self.note();
        let tier = self.tiers.last().map_or(1, |(tier, _)| *tier);
        project
            .append(&path, format!("{header}| {iteration} | {tier} | {score} | {note}{regressions} | {category} |\n"))
    }
}

/// Escapes text so that a Markdown table shows it as it is.
fn cell(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars().filter(|c| !c.is_control()) {
        if "\\|<>[]*`&".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}
