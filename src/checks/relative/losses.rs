//! Which of the tests that a gate once showed no longer run, whether they passed or not.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::results::{Listing, Results, Status, Tool};
use super::{pattern, tap};

// The parts of a name that can differ from run to run: parameters, UUIDs, and numbers in decimal or hex.
pattern!(
    VARYING = r"\[.*\]$|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\w*[0-9]{3}\w*|\b(?:0x)?[0-9a-f]*[0-9][0-9a-f]*\b"
);

impl Results {
    /// Returns how many tests passed or failed, over all tools.
    pub fn runs(&self) -> u64 {
        self.tools.values().fold(0, |sum, listing| sum.saturating_add(listing.runs()))
    }

    /// Returns whether a test ran, or a file of tests could not be loaded.
    pub fn shows_tests(&self) -> bool {
        self.tools.values().any(|listing| listing.runs() > 0 || !listing.unloaded.is_empty())
    }

    /// Returns whether any test runs. node:test passes a file whose tests have all been filtered out, which is not
    /// enough.
    pub fn runs_a_test(&self, start: &Self) -> bool {
        self.tools.iter().any(|(tool, now)| now.tests_run(*tool, start.listing(*tool)) > 0)
    }

    /// Returns whether these results name their tests at least as well as `start` did.
    pub fn is_as_detailed_as(&self, start: &Self) -> bool {
        self.tools.iter().all(|(tool, now)| now.unnamed <= start.listing(*tool).unnamed)
    }

    /// Lists the tests that failed and passed on no other try, and the files of tests that could not be loaded.
    pub fn failures(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for listing in self.tools.values() {
            let failed = listing.with(Status::Failed).map(|(name, _)| name);
            names.extend(failed.filter(|name| listing.count(Status::Passed, name) == 0).chain(&listing.unloaded));
        }
        names.into_iter().map(String::as_str).collect()
    }

    /// Lists the tests that ran in `start` and do not now. Those that have no name share one entry.
    pub fn lost_since(&self, start: &Self) -> Vec<String> {
        start.tools.iter().flat_map(|(tool, before)| self.listing(*tool).lost_since(*tool, before)).collect()
    }
}

impl Listing {
    fn names(&self) -> BTreeSet<&str> {
        self.with(Status::Passed).chain(self.with(Status::Failed)).map(|(name, _)| name.as_str()).collect()
    }

    fn tests_run(&self, tool: Tool, before: &Self) -> u64 {
        let is_emptied = |name: &&str| {
            tool == Tool::Tap && tap::is_file(name) && before.runs_of(name) == 0 && !before.unloaded.contains(*name)
        };
        self.runs() - self.names().into_iter().filter(is_emptied).map(|name| self.runs_of(name)).sum::<u64>()
    }

    fn lost_since(&self, tool: Tool, before: &Self) -> Vec<String> {
        let mut missing = self.missing_names(before);
        // A test that is no longer named may be among those that are now only counted.
        let names_no_pass = self.unnamed > 0 && self.total(Status::Passed) == 0;
        if names_no_pass || missing.values().sum::<u64>() <= self.unnamed.saturating_sub(before.unnamed) {
            missing.retain(|name, _| self.count(Status::Skipped, name) > 0);
        }
        let unexplained = before.runs().saturating_sub(self.runs()).saturating_sub(missing.values().sum());
        let mut lost = Vec::from_iter(missing.into_keys().map(str::to_owned));
        lost.extend(before.unloaded.iter().filter(|file| !self.has_loaded(file, tool, before)).cloned());
        if unexplained > 0 {
            lost.push(format!("{unexplained} of the {} tests that were counted", before.runs()));
        }
        lost
    }

    /// How many runs each name has lost. A new name of the same shape stands in for one that is gone.
    fn missing_names<'a>(&self, before: &'a Self) -> BTreeMap<&'a str, u64> {
        let mut newcomers = BTreeMap::<_, u64>::new();
        for name in self.names() {
            *newcomers.entry(shape(name)).or_default() += self.runs_of(name).saturating_sub(before.runs_of(name));
        }
        let mut missing = BTreeMap::new();
        for name in before.names() {
            let mut lost = before.runs_of(name).saturating_sub(self.runs_of(name));
            if lost > 0
                && self.count(Status::Skipped, name) == 0
                && let Some(spare) = newcomers.get_mut(&shape(name))
            {
                let replaced = lost.min(*spare);
                *spare -= replaced;
                lost -= replaced;
            }
            if lost > 0 {
                missing.insert(name, lost);
            }
        }
        missing
    }

    /// Whether tests now run from a file that could not be loaded. Where names do not tell, more tests must run.
    fn has_loaded(&self, file: &str, tool: Tool, before: &Self) -> bool {
        if tool == Tool::Tap || self.unnamed > 0 || file.ends_with("conftest.py") {
            return self.tests_run(tool, before) > before.runs();
        }
        let is_in_file = |name: &str| {
            let mut rests = name.match_indices(file).map(|(at, _)| &name[at + file.len()..]);
            rests.any(|rest| rest.starts_with([':', ' ', '.', '/']))
        };
        self.names().into_iter().any(is_in_file)
    }
}

fn shape(name: &str) -> Cow<'_, str> {
    VARYING.replace_all(name, "#")
}
