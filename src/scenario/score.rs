//! From played scenarios to the scores that the agent may know of.

use std::collections::{BTreeMap, BTreeSet};

use super::{MissKind, Played, Suite};
use crate::config::Settings;
use crate::journal::{Scored, Scoring};

/// The results of the scenarios that have been played in one scoring of a suite.
pub struct Tally<'a> {
    suite: &'a Suite,
    threshold: f64,
    stratified: bool,
    /// The results so far. Those of one tier must be next to each other.
    pub played: Vec<Played<'a>>,
}

impl<'a> Tally<'a> {
    /// Starts an empty tally, with the threshold and the `stratified` choice from the settings.
    pub fn new(suite: &'a Suite, settings: &Settings) -> Self {
        Self { suite, threshold: settings.threshold.into(), stratified: settings.stratified, played: Vec::new() }
    }

    /// Returns whether the mean of what has been played reaches the threshold. If stratified, each tier's must too.
    pub fn holds(&self) -> bool {
        let each_tier = || self.tiers().values().all(|score| *score >= self.threshold);
        mean(self.played.iter()) >= self.threshold && (!self.stratified || each_tier())
    }

    /// Returns the weighted mean score of each tier that has been played.
    pub fn tiers(&self) -> BTreeMap<u8, f64> {
        let tiers = self.played.chunk_by(|a, b| a.scenario.tier == b.scenario.tier);
        tiers.filter_map(|played| Some((played.first()?.scenario.tier, mean(played.iter())))).collect()
    }

    /// Returns the suite's scenarios that have no result yet.
    pub fn not_played(&self) -> impl Iterator<Item = &'a super::Scenario> {
        let played: BTreeSet<_> = self.played.iter().map(|played| &played.scenario.name).collect();
        self.suite.scenarios().iter().filter(move |scenario| !played.contains(&scenario.name))
    }

    /// Summarizes the tally for the journal, with only what the agent may be told. `best` is each scenario's highest
    /// score so far.
    pub fn scoring(&self, iteration: u64, best: &BTreeMap<String, f64>) -> Scoring {
        let scored = |played: &Played| {
            let scenario = played.scenario;
            let score = played.score();
            let kinds = played.misses().map(|miss| miss.kind).filter(|kind| *kind != MissKind::Skipped);
            let had_reached = best.get(&scenario.name).is_some_and(|best| *best >= self.threshold);
            Scored {
                name: scenario.name.clone(),
                tier: scenario.tier,
                score,
                hint: if score < self.threshold { scenario.hint.clone() } else { None },
                misses: BTreeSet::from_iter(kinds).into_iter().map(|kind| kind.name().to_owned()).collect(),
                regressed: had_reached && score < self.threshold,
            }
        };
        let scenarios: Vec<_> = self.played.iter().map(scored).collect();
        Scoring {
            iteration,
            threshold: self.threshold,
            score: mean(self.played.iter()),
            tiers: self.tiers().into_iter().collect(),
            holds: self.holds(),
            not_played: self.not_played().count(),
            rose: !best.is_empty() && scenarios.iter().any(|it| it.score > best.get(&it.name).copied().unwrap_or(0.0)),
            scenarios,
        }
    }
}

fn mean<'a>(played: impl Iterator<Item = &'a Played<'a>>) -> f64 {
    let mut sum = 0.0;
    let mut total_weight = 0.0;
    for played in played {
        sum += played.exact_score() * played.scenario.weight;
        total_weight += played.scenario.weight;
    }
    if total_weight > 0.0 { rounded(sum / total_weight) } else { 0.0 }
}

/// Rounds down to one decimal, so that a score never looks as if it had reached a threshold that it missed.
pub fn rounded(score: f64) -> f64 {
    (score * 10.0 + 1e-9).floor() / 10.0
}
