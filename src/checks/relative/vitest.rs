//! Vitest: a line for each test if the reporter is `verbose`, then the failures, then the counts.

use super::collector::{Batch, CUT_SHORT, Collector, OutputParser, STOPPED, UNBUILT, count};
use super::pattern;
use super::results::Status;

pattern!(TEST = r"^ ([✓×↓□]) +(.+ > .+?)(?: [0-9]+ms)?(?: \((?:retry|repeat) x[0-9]+\))*(?: [0-9]+ MB heap used)?$");
pattern!(COUNTS = r"^ +(Test Files|Tests)  (.*) \(([0-9]+)\)$");
pattern!(UNLOADED = r"^ FAIL  .* \[ (.+) \]$");
pattern!(ERRORS = r"^     Errors  [0-9]+ error");

/// Returns whether this line opens a run of Vitest.
pub fn begins(line: &str) -> bool {
    line.starts_with(" RUN  v")
}

/// Returns whether this line closes a run of Vitest.
pub fn ends(line: &str) -> bool {
    line.starts_with("   Duration  ") || line.starts_with("No test files found")
}

/// Parses the output of Vitest, one run at a time.
#[derive(Default)]
pub struct Vitest {
    run: Option<Run>,
}

#[derive(Default)]
struct Run {
    listed: Batch,
    /// From the section that explains the failures, once that has begun.
    explained: Option<Batch>,
    /// How many tests passed and how many failed, by Vitest's own count.
    counts: Option<(u64, u64)>,
}

impl OutputParser for Vitest {
    fn line(&mut self, line: &str, collector: &mut Collector) -> bool {
        let Some(run) = &mut self.run else {
            if begins(line) {
                self.run = Some(Run::default());
            }
            if COUNTS.is_match(line) {
                collector.fault("printed two summaries of one run");
            }
            return false;
        };
        if !ends(line) {
            return run.line(line, collector);
        }
        let Run { mut listed, explained, counts } = self.run.take().unwrap_or_default();
        if listed.is_empty() {
            listed = explained.unwrap_or_default();
            // One test can have several errors, each under its name.
            listed.sort();
            listed.dedup();
        }
        let (passed, failed) = counts.unwrap_or_default();
        collector.add_counted(listed, passed, failed);
        false
    }

    fn end(&mut self, collector: &mut Collector) {
        if self.run.is_some() {
            collector.fault(CUT_SHORT);
        }
    }
}

impl Run {
    fn line(&mut self, line: &str, collector: &mut Collector) -> bool {
        let title = line.strip_prefix('⎯').map_or("", |rest| rest.trim_start_matches(['⎯', ' ']));
        if title.starts_with("Failed Suites ") {
            collector.fault(UNBUILT);
        } else if title.starts_with("Failed Tests ") {
            self.explained.get_or_insert_default();
        } else if ERRORS.is_match(line) {
            collector.fault("had an error outside any test");
        } else if let Some(counts) = COUNTS.captures(line) {
            let of = |words| count(&counts[2], words);
            let passed = of(&["passed", "expected"]);
            let failed = of(&["failed"]);
            if Ok(passed.saturating_add(failed).saturating_add(of(&["skipped", "todo"]))) != counts[3].parse() {
                collector.fault(STOPPED);
            }
            self.counts = if &counts[1] == "Tests" { Some((passed, failed)) } else { None };
        } else if let Some(explained) = &mut self.explained
            && let Some(name) = line.strip_prefix(" FAIL  ")
        {
            if let Some(name) = collector.keep(&[name.trim_start()]) {
                explained.push((name, Status::Failed));
            }
        } else if let Some(file) = UNLOADED.captures(line) {
            collector.unloaded(&file[1]);
        } else if let Some(test) = TEST.captures(line) {
            let status = match &test[1] {
                "✓" => Status::Passed,
                "×" => Status::Failed,
                _ => Status::Skipped,
            };
            if let Some(name) = collector.keep(&[&test[2]]) {
                self.listed.push((name, status));
            }
            return status == Status::Passed;
        }
        false
    }
}
