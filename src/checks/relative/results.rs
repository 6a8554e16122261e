//! What one run of a gate showed, and how it falls short of an earlier one.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

/// The tests that one run of a gate showed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Results {
    /// Each tool's tests are kept apart, so that what one tool prints cannot stand in for the tests of another.
    pub(super) tools: BTreeMap<Tool, Listing>,
    /// Why tests may be missing. It completes a sentence such as "The gate …".
    pub fault: Option<String>,
}

/// A tool or a report format that wgm can read results from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Tool {
    Cargo,
    Nextest,
    Pytest,
    Go,
    Jest,
    Vitest,
    Tsc,
    Junit,
    Unittest,
    Tap,
    /// Any runner of which only the closing counts are read.
    Counted,
}

/// The result of one test. The variants are ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Passed,
    Skipped,
    Failed,
    /// A failure that is no test, such as a type error, and so is free to vanish.
    Error,
}

/// The tests that one tool showed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Listing {
    /// How often each name has each status. Names need not be unique.
    pub named: BTreeMap<Status, BTreeMap<String, u64>>,
    /// Passing tests that the tool only counted.
    pub unnamed: u64,
    /// The files, modules or packages whose tests could not be built or loaded.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unloaded: BTreeSet<String>,
}

impl Listing {
    /// Returns each name that has this status, with how often it has it.
    pub fn with(&self, status: Status) -> impl Iterator<Item = (&String, &u64)> {
        self.named.get(&status).into_iter().flatten()
    }

    /// Returns how often this name has this status.
    pub fn count(&self, status: Status, name: &str) -> u64 {
        self.named.get(&status).and_then(|names| names.get(name)).copied().unwrap_or(0)
    }

    /// Returns how many named results have this status.
    pub fn total(&self, status: Status) -> u64 {
        self.with(status).map(|(_, count)| count).sum()
    }

    /// Returns how often this name passed or failed. A skip is not a run.
    pub fn runs_of(&self, name: &str) -> u64 {
        self.count(Status::Passed, name) + self.count(Status::Failed, name)
    }

    /// Returns how many tests passed or failed, including those that were only counted.
    pub fn runs(&self) -> u64 {
        self.unnamed.saturating_add(self.total(Status::Passed) + self.total(Status::Failed))
    }

    fn regressions(&self, before: &Self, found: &mut Vec<Regression>) {
        for status in [Status::Failed, Status::Error] {
            let new = self.with(status).filter(|(name, count)| **count > before.count(status, name));
            found.extend(new.map(|(name, _)| Regression::Failed(name.clone())));
        }
        let only_failed = before.with(Status::Failed).filter(|(name, _)| before.count(Status::Passed, name) == 0);
        let names = before.with(Status::Passed).chain(only_failed).map(|(name, _)| name);
        let missing: Vec<_> = names.filter(|name| self.runs_of(name) < before.runs_of(name)).collect();
        // A test that is no longer named may be among those that are now only counted.
        if missing.len() as u64 > self.unnamed.saturating_sub(before.unnamed) {
            found.extend(missing.into_iter().map(|name| {
                let is_skipped = self.count(Status::Skipped, name) > before.count(Status::Skipped, name);
                if is_skipped { Regression::Skipped(name.clone()) } else { Regression::Gone(name.clone()) }
            }));
        } else if self.runs() < before.runs() {
            found.push(Regression::Fewer { before: before.runs(), now: self.runs() });
        }
    }
}

/// One way in which a gate's results are worse than its baseline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Regression {
    /// This test or error fails more often than it did.
    Failed(String),
    /// This test ran before, and is now skipped.
    Skipped(String),
    /// This test ran before, and is now not listed. It may be skipped, since some tools do not name those.
    Gone(String),
    /// Fewer tests ran, and their names do not tell which are missing.
    Fewer { before: u64, now: u64 },
}

impl fmt::Display for Regression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(name) => write!(f, "fails: {name}"),
            Self::Skipped(name) => write!(f, "is skipped: {name}"),
            Self::Gone(name) => write!(f, "no longer runs: {name}"),
            Self::Fewer { before, now } => write!(f, "tests no longer run: there were {before}, and there are {now}"),
        }
    }
}

impl Results {
    /// Makes results with no tests, for output that could not be read.
    pub(super) fn unread(fault: String) -> Self {
        Self { fault: Some(fault), ..Self::default() }
    }

    /// Returns what this tool showed, which may be nothing.
    pub(super) fn listing(&self, tool: Tool) -> &Listing {
        static NOTHING: Listing = Listing { named: BTreeMap::new(), unnamed: 0, unloaded: BTreeSet::new() };
        self.tools.get(&tool).unwrap_or(&NOTHING)
    }

    /// Forgets the files that this tool could not build or load.
    pub(super) fn forget_unloaded(&mut self, tool: Tool) {
        self.tools.entry(tool).and_modify(|listing| listing.unloaded.clear());
    }

    /// Takes in how the command ended. A status that no listed failure explains is a fault, as is any breakdown.
    pub(super) fn ended(&mut self, failure: Option<String>, broke_down: bool) {
        let Some(failure) = failure else { return };
        if broke_down {
            self.fault = Some(failure);
        } else if self.failing() == 0 {
            self.fault.get_or_insert(format!("{failure}, and wgm can read no failing test in its output"));
        }
    }

    /// Returns how many tests passed, including those that were only counted.
    pub fn passing(&self) -> u64 {
        self.tools.values().fold(0, |sum, listing| sum.saturating_add(listing.runs() - listing.total(Status::Failed)))
    }

    /// Returns how many failures there are, including errors that are not tests.
    pub fn failing(&self) -> u64 {
        self.tools.values().map(|listing| listing.total(Status::Failed) + listing.total(Status::Error)).sum()
    }

    /// Returns whether some passing tests were only counted.
    pub fn has_unnamed(&self) -> bool {
        self.tools.values().any(|listing| listing.unnamed > 0)
    }

    /// Lists every way in which these results are worse than `baseline`, tool by tool.
    pub fn regressions(&self, baseline: &Self) -> Vec<Regression> {
        let mut found = Vec::new();
        for tool in self.tools.keys().chain(baseline.tools.keys().filter(|tool| !self.tools.contains_key(tool))) {
            self.listing(*tool).regressions(baseline.listing(*tool), &mut found);
        }
        found
    }
}
