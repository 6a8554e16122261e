//! Python's unittest: a line for each test if it is verbose, then the failures, then the counts.

use super::collector::{CUT_SHORT, Collector, OutputParser, UNBUILT, UniqueBatch};
use super::pattern;
use super::results::Status;

pattern!(TEST = r"^(\w+) \(([\w.<>]*)\)( \.\.\. .*)?$");
pattern!(SKIPPED = r#"(?:skipped ['"].*['"]|expected failure)$"#);
pattern!(FAILURE = r"^(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\w+) \(([\w.<>]*)\)");
pattern!(RAN = r"^Ran ([0-9]+) tests? in [0-9.]+s$");
pattern!(VERDICT = r"^(?:OK|FAILED|NO TESTS RAN)(?: \(.*\))?$");
pattern!(NOT_RUN = r"(?:skipped|expected failures)=([0-9]+)");

const RULE: &str = "======================================================================";
const SET_UPS: [&str; 2] = ["setUpClass", "setUpModule"];
const TEAR_DOWNS: [&str; 2] = ["tearDownClass", "tearDownModule"];
/// The class of the stand-in for a module that could not be imported.
const UNIMPORTED: &str = "unittest.loader._FailedTest";

/// Parses the output of `python -m unittest`, verbose or not.
#[derive(Default)]
pub struct Unittest {
    tests: UniqueBatch,
    /// The test that began last. What it prints comes between its name and its result.
    current: Option<String>,
    /// A name on a line of its own, which is a test's if a docstring and three dots follow.
    undecided: Option<String>,
    is_after_rule: bool,
    /// The failures have begun, so no more tests do.
    is_over: bool,
    /// Modules that could not be imported, each of which unittest counts as a test.
    unimported: u64,
    ran: Option<u64>,
}

impl OutputParser for Unittest {
    fn line(&mut self, line: &str, collector: &mut Collector) -> bool {
        let is_after_rule = std::mem::replace(&mut self.is_after_rule, line == RULE);
        if is_after_rule && let Some(failure) = FAILURE.captures(line) {
            self.fail(&failure[1], &failure[2], collector);
        } else if let Some(ran) = RAN.captures(line) {
            self.ran = ran[1].parse().ok();
        } else if self.ran.is_some() && VERDICT.is_match(line) {
            std::mem::take(self).close(line, collector);
        } else if !self.is_over {
            return self.progress(line, collector);
        }
        false
    }

    fn end(&mut self, collector: &mut Collector) {
        if !self.tests.is_empty() {
            collector.fault(CUT_SHORT);
        }
        for (name, status) in self.tests.drain(..) {
            collector.add(name, status);
        }
    }
}

impl Unittest {
    /// Reads a line from before the failures, and returns whether it says only that a test passed.
    fn progress(&mut self, line: &str, collector: &mut Collector) -> bool {
        if let Some(test) = TEST.captures(line) {
            self.current = None;
            self.undecided = None;
            if is_a_test(&test[1], &test[2]) {
                self.undecided = collector.keep(&[&full_name(&test[1], &test[2])]);
            }
            if test.get(3).is_none() {
                return false;
            }
        }
        if let Some(name) = self.undecided.take()
            && line.contains(" ... ")
        {
            self.tests.entry(name.clone()).or_insert(Status::Passed);
            self.current = Some(name);
        }
        // The results of subtests are indented.
        if !line.starts_with(' ')
            && SKIPPED.is_match(line)
            && let Some(name) = self.current.take()
        {
            self.tests.insert(name, Status::Skipped);
        }
        line.ends_with(" ... ok") && self.current.take().is_some()
    }

    fn fail(&mut self, method: &str, place: &str, collector: &mut Collector) {
        self.is_over = true;
        if let Some(module) = place.strip_prefix(UNIMPORTED) {
            self.unimported += 1;
            collector.unloaded(module.strip_prefix('.').unwrap_or(method));
            collector.fault(UNBUILT);
        } else if SET_UPS.contains(&method) {
            collector.unloaded(place);
            collector.fault(UNBUILT);
        } else if let Some(name) = collector.keep(&[&full_name(method, place)]) {
            if TEAR_DOWNS.contains(&method) {
                collector.add(name, Status::Error);
            } else {
                self.tests.insert(name, Status::Failed);
            }
        }
    }

    /// The verdict's counts include subtests, so they serve only for the tests that have no line of their own.
    fn close(self, verdict: &str, collector: &mut Collector) {
        let named = |status| self.tests.values().filter(|known| **known == status).count() as u64;
        let not_run = NOT_RUN.captures_iter(verdict).filter_map(|found| found[1].parse().ok());
        let unnamed_skips = not_run.fold(0, u64::saturating_add).saturating_sub(named(Status::Skipped));
        let ran = self.ran.unwrap_or_default().saturating_sub(self.unimported);
        let unnamed = ran.saturating_sub(self.tests.len() as u64).saturating_sub(unnamed_skips);
        let passed = (named(Status::Passed) + unnamed).min(ran.saturating_sub(named(Status::Failed)));
        collector.add_counted(self.tests, passed, 0);
    }
}

fn is_a_test(method: &str, place: &str) -> bool {
    !SET_UPS.contains(&method) && !TEAR_DOWNS.contains(&method) && !place.starts_with(UNIMPORTED)
}

/// From Python 3.11 on, the place ends with the method.
fn full_name(method: &str, place: &str) -> String {
    let class = place.strip_suffix(&format!(".{method}")).unwrap_or(place);
    if class.is_empty() { method.to_owned() } else { format!("{class}.{method}") }
}
