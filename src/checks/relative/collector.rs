//! The interface of a tool's parser, and the collector in which a parser notes what it finds.

use indexmap::IndexMap;

use super::pattern;
use super::results::{Listing, Results, Status, Tool};

/// The memory that one tool's names may take, which is enough for about half a million tests.
const MAX_BYTES: usize = 96 << 20;
/// What a name takes besides its text.
const OVERHEAD: usize = 96;
/// The fault of a runner that gave up at its first failure.
pub const STOPPED: &str = "stopped at a failure, which hides the later tests";
/// The fault of output that ends in the middle of a run.
pub const CUT_SHORT: &str = "ended before its summary of the tests";
/// The fault of a run in which some tests did not compile or import.
pub const UNBUILT: &str = "could not build or load all of the tests";

/// A parser for the output of one tool. It is given every line, including those that other tools printed.
pub trait OutputParser: Send {
    /// Reads one line, and returns whether it says no more than that a test began or passed.
    fn line(&mut self, line: &str, collector: &mut Collector) -> bool;

    /// Finishes at the end of the output, and notes a fault if a run was cut short.
    fn end(&mut self, collector: &mut Collector);
}

/// Collects the results and the first fault that one parser finds, in bounded memory.
#[derive(Default)]
pub struct Collector {
    listing: Listing,
    fault: Option<String>,
    bytes: usize,
}

/// A list of results that wait for the tool's own count of them.
pub type Batch = Vec<(String, Status)>;
/// A [`Batch`] with one entry for each name, for a tool that names each test several times.
pub type UniqueBatch = IndexMap<String, Status>;

impl Collector {
    /// Notes why tests may be missing. Only the first fault is kept.
    pub fn fault(&mut self, fault: impl Into<String>) {
        self.fault.get_or_insert_with(|| fault.into());
    }

    /// Joins `parts` into a name, and counts it against the memory limit. Every name that a parser keeps comes from
    /// here. Past the limit, it notes a fault and returns `None`.
    pub fn keep(&mut self, parts: &[&str]) -> Option<String> {
        self.bytes = self.bytes.saturating_add(parts.iter().map(|part| part.len()).sum::<usize>() + OVERHEAD);
        if self.bytes > MAX_BYTES {
            self.fault("lists more tests than wgm can compare");
            return None;
        }
        Some(parts.concat())
    }

    /// Counts one result of the test with this name.
    pub fn add(&mut self, name: String, status: Status) {
        *self.listing.named.entry(status).or_default().entry(name).or_default() += 1;
    }

    /// Notes a file, module or package whose tests could not be built or loaded.
    pub fn unloaded(&mut self, name: &str) {
        if let Some(name) = self.keep(&[name]) {
            self.listing.unloaded.insert(name);
        }
    }

    /// Notes tests of which only the numbers are known. One such failure cannot be told from another, which is a fault.
    pub fn add_unnamed(&mut self, passed: u64, failed: u64) {
        self.add_counted([], passed, failed);
        if failed > 0 {
            let failures = self.listing.named.entry(Status::Failed).or_default();
            let count = failures.entry("tests that the runner only counts".to_owned()).or_default();
            *count = count.saturating_add(failed).min(u32::MAX.into());
        }
    }

    /// Adds a batch of results, and notes a fault if they contradict the tool's own counts. A test can print a line
    /// that looks like a result, but that does not change the tool's count.
    pub fn add_counted(&mut self, batch: impl IntoIterator<Item = (String, Status)>, passed: u64, failed: u64) {
        let mut named_passed = 0;
        let mut named_failed = 0;
        for (name, status) in batch {
            named_passed += u64::from(status == Status::Passed);
            named_failed += u64::from(status >= Status::Failed);
            self.add(name, status);
        }
        if named_passed > passed {
            self.fault(format!("lists {named_passed} passing tests, but counts {passed}"));
        } else if named_failed < failed {
            self.fault(format!("counts {failed} failing tests, but names {named_failed}"));
        }
        self.listing.unnamed = self.listing.unnamed.saturating_add(passed.saturating_sub(named_passed));
    }

    /// Moves what was collected into `results`, under `tool`. A fault that is already there stays.
    pub fn merge_into(self, tool: Tool, results: &mut Results) {
        if results.fault.is_none() {
            results.fault = self.fault;
        }
        if self.listing != Listing::default() {
            results.tools.insert(tool, self.listing);
        }
    }
}

/// Adds up the numbers before these words, in a summary such as `1 failed, 2 passed`.
pub fn count(summary: &str, words: &[&str]) -> u64 {
    pattern!(COUNT = r"([0-9]+) ([a-z]+)");
    let wanted = COUNT.captures_iter(summary).filter(|found| words.contains(&&found[2]));
    wanted.fold(0, |sum, found| sum.saturating_add(found[1].parse().unwrap_or(u64::MAX)))
}
