//! From played scenarios to the scores that the agent may know of.

use std::collections::{BTreeMap, BTreeSet};

use super::{MissKind, Played, Suite};
use crate::config::Settings;
use crate::journal::{Scored, Scoring};

pub struct Tally<'a> {
    suite: &'a Suite,
    threshold: f64,
    stratified: bool,
    pub played: Vec<Played<'a>>,
}

impl<'a> Tally<'a> {
    pub fn new(suite: &'a Suite, settings: &Settings) -> Self {
        Self { suite, threshold: settings.threshold.into(), stratified: settings.stratified, played: Vec::new() }
    }

    /// Whether all that has been played is good enough: as a whole, or tier by tier.
    pub fn holds(&self) -> bool {
        let each_tier = || self.tiers().values().all(|score| *score >= self.threshold);
        mean(self.played.iter()) >= self.threshold && (!self.stratified || each_tier())
    }

    pub fn tiers(&self) -> BTreeMap<u8, f64> {
        let tiers = self.played.chunk_by(|a, b| a.scenario.tier == b.scenario.tier);
        tiers.filter_map(|played| Some((played.first()?.scenario.tier, mean(played.iter())))).collect()
    }

    pub fn not_played(&self) -> impl Iterator<Item = &'a super::Scenario> {
        let played: BTreeSet<_> = self.played.iter().map(|played| &played.scenario.name).collect();
        self.suite.scenarios().iter().filter(move |scenario| !played.contains(&scenario.name))
    }

    /// `best` is each scenario's highest score so far.
    pub fn scoring(&self, iteration: u64, best: &BTreeMap<String, f64>) -> Scoring {
        let scored = |played: &Played| {
            let (scenario, score) = (played.scenario, played.score());
            let kinds = played.misses().map(|miss| miss.kind).filter(|kind| *kind != MissKind::Skipped);
            let had_reached = best.get(&scenario.name).is_some_and(|best| *best >= self.threshold);
            Scored {
                name: scenario.name.clone(),
                tier: scenario.tier,
                score,
                hint: scenario.hint.clone().filter(|_| score < self.threshold),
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
    let weighted = played.map(|played| (played.exact_score() * played.scenario.weight, played.scenario.weight));
    let (sum, weight) = weighted.fold((0.0, 0.0), |total, one| (total.0 + one.0, total.1 + one.1));
    if weight > 0.0 { rounded(sum / weight) } else { 0.0 }
}

/// Down to one decimal, so that a score never looks as if it had reached a threshold that it missed.
pub fn rounded(score: f64) -> f64 {
    (score * 10.0 + 1e-9).floor() / 10.0
}
