//! `cargo nextest run`.

use super::collector::{CUT_SHORT, Collector, OutputParser, STOPPED, UniqueBatch, count};
use super::pattern;
use super::results::Status;

pattern!(STARTING = r"^    Starting [0-9]+ tests? across ");
pattern!(TEST = r"^([A-Z0-9 +-]{12}) \[[ 0-9.]+s\] (?:\([ 0-9/─]+\) )?(.+)");
pattern!(SUMMARY = r"^     Summary \[[ 0-9.]+s\] ([0-9]+/)?([0-9]+ tests? run: .*)");

/// Parses the output of cargo-nextest, from its `Starting` line to its `Summary`.
#[derive(Default)]
pub struct Nextest {
    tests: Option<UniqueBatch>,
}

impl OutputParser for Nextest {
    fn line(&mut self, line: &str, collector: &mut Collector) -> bool {
        let Some(tests) = &mut self.tests else {
            if STARTING.is_match(line) {
                self.tests = Some(UniqueBatch::new());
            }
            if SUMMARY.is_match(line) {
                collector.fault("printed two summaries of one run");
            }
            return false;
        };
        if let Some(summary) = SUMMARY.captures(line) {
            if summary.get(1).is_some() {
                collector.fault(format!("{STOPPED} (nextest needs --no-fail-fast)"));
            }
            let ran = count(&summary[2], &["test", "tests"]);
            let passed = count(&summary[2], &["passed"]);
            collector.add_counted(self.tests.take().unwrap_or_default(), passed, ran.saturating_sub(passed));
        } else if let Some(test) = TEST.captures(line).filter(|test| !test[1].contains("SETUP")) {
            let status = match test[1].rsplit(' ').next() {
                Some("PASS" | "LEAK" | "TIMEOUT-PASS" | "TMPASS") => Status::Passed,
                Some("SLOW") => return false,
                _ => Status::Failed,
            };
            // The last try counts.
            if let Some(name) = collector.keep(&[&test[2]]) {
                tests.insert(name, status);
            }
            return status == Status::Passed;
        }
        false
    }

    fn end(&mut self, collector: &mut Collector) {
        if self.tests.is_some() {
            collector.fault(CUT_SHORT);
        }
    }
}
