//! A scoring as JUnit XML, with a suite for each tier.

use std::collections::BTreeMap;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{Scenario, Tally};
use crate::error::{Context, Result};

/// Renders a tally as JUnit XML. A scenario under `threshold` is a failure, and one that was not played is skipped.
pub fn junit(tally: &Tally<'_>, threshold: u8) -> Result<String> {
    let mut suites = BTreeMap::new();
    let mut add = |scenario: &Scenario, mut case: TestCase| {
        case.set_classname(scenario.component.as_deref().unwrap_or("scenarios"));
        suites
            .entry(scenario.tier)
            .or_insert_with(|| TestSuite::new(format!("tier {}", scenario.tier)))
            .add_test_case(case);
    };
    for played in &tally.played {
        let mut status = TestCaseStatus::success();
        if played.score() < threshold.into() {
            status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status
                .set_message(format!("scored {}, under {threshold}", played.score()))
                .set_description(played.explanation());
        }
        let mut case = TestCase::new(&played.scenario.name, status);
        case.set_time(played.duration);
        add(played.scenario, case);
    }
    for scenario in tally.not_played() {
        add(scenario, TestCase::new(&scenario.name, TestCaseStatus::skipped()));
    }
    Report::new("wgm validate").add_test_suites(suites.into_values()).to_string().context(|| "cannot write JUnit XML")
}
