//! `cargo test`: a heading for each test binary, and under it what libtest prints.

use super::collector::{CUT_SHORT, Collector, OutputParser, STOPPED, UNBUILT, UniqueBatch, count};
use super::pattern;
use super::results::Status;

pattern!(HEADING = r"^ +(?:Running (?:unittests )?(\S.*) \((?:.*/)?([^/]+)-[0-9a-f]{16}\)|(Doc-tests \S+))$");
pattern!(RUNNING = r"^running [0-9]+ tests?$");
// Output that libtest does not capture can stand on either side.
pattern!(TEST = r"test (\S+|\S.* \(line [0-9]+\))(?: - (?:should panic|compile fail|compile))? \.\.\. (.*)");
pattern!(LINE_NUMBER = r" \(line [0-9]+\)$");
pattern!(UNBUILT_TEST = r#" \(test "([^"]+)"\)"#);
pattern!(TARGETS_FAILED = r"^error: [0-9]+ targets? failed:$");

/// Parses the output of `cargo test`, one test binary at a time.
#[derive(Default)]
pub struct Cargo {
    /// The current test binary, as a prefix for its tests' names. It is empty under `--quiet`.
    binary: String,
    suite: Option<Suite>,
    binary_has_failures: bool,
    /// Only with `--no-fail-fast` does cargo end with a list of the binaries that failed.
    awaits_list: bool,
}

#[derive(Default)]
struct Suite {
    size: u64,
    tests: UniqueBatch,
    /// What the tests printed comes next, so no more results do.
    is_over: bool,
    /// The list that the summary follows.
    failures: Option<Vec<String>>,
}

impl OutputParser for Cargo {
    fn line(&mut self, line: &str, collector: &mut Collector) -> bool {
        let is_in_test_output = self.suite.as_ref().is_some_and(|suite| suite.is_over);
        if !is_in_test_output && let Some(heading) = HEADING.captures(line) {
            if self.suite.take().is_some() {
                collector.fault(CUT_SHORT);
            }
            let parts = [2, 1, 3].into_iter().filter_map(|group| heading.get(group));
            self.binary = parts.flat_map(|part| [part.as_str(), " "]).collect();
            self.binary_has_failures = false;
        } else if let Some(suite) = &mut self.suite {
            let summary = line.strip_prefix("test result: ").unwrap_or_default();
            if summary.is_empty() || count(summary, &["passed", "failed", "ignored", "measured"]) != suite.size {
                return suite.line(line, collector);
            }
            self.close(summary, collector);
        } else if RUNNING.is_match(line) {
            self.suite = Some(Suite { size: count(line, &["test", "tests"]), ..Suite::default() });
        } else if line.starts_with("test result: ") {
            collector.fault("printed two summaries of one test binary");
        } else if line.starts_with("error: test failed") || line.starts_with("error: doctest failed") {
            self.awaits_list = true;
            if !std::mem::take(&mut self.binary_has_failures) {
                collector.fault("has a test binary that failed without naming a test");
            }
        } else if TARGETS_FAILED.is_match(line) {
            self.awaits_list = false;
        } else if line.starts_with("error: could not compile") || line.starts_with("error: failed to run custom build")
        {
            collector.fault(UNBUILT);
            if let Some(target) = UNBUILT_TEST.captures(line) {
                collector.unloaded(&target[1].replace('-', "_"));
            }
        }
        false
    }

    fn end(&mut self, collector: &mut Collector) {
        if self.suite.is_some() {
            collector.fault(CUT_SHORT);
        } else if self.awaits_list {
            collector.fault(format!("{STOPPED} (cargo test needs --no-fail-fast)"));
        }
    }
}

impl Cargo {
    fn close(&mut self, summary: &str, collector: &mut Collector) {
        let Suite { mut tests, failures, .. } = self.suite.take().unwrap_or_default();
        let failed = count(summary, &["failed"]);
        tests.extend(failures.into_iter().flatten().map(|name| (name, Status::Failed)));
        self.binary_has_failures |= failed > 0;
        // A doctest is named by its line, which any edit above it moves.
        let named = |(name, status): (String, _)| {
            Some((collector.keep(&[&self.binary, &LINE_NUMBER.replace(&name, "")])?, status))
        };
        let tests: Vec<_> = tests.into_iter().filter_map(named).collect();
        collector.add_counted(tests, count(summary, &["passed"]), failed);
    }
}

impl Suite {
    fn line(&mut self, line: &str, collector: &mut Collector) -> bool {
        if line == "failures:" || line == "successes:" {
            self.is_over = true;
            self.failures = if line == "failures:" { Some(Vec::new()) } else { None };
        } else if let Some(failures) = &mut self.failures
            && let Some(name) = line.strip_prefix("    ")
        {
            if let Some(name) = collector.keep(&[name]) {
                failures.push(name);
            }
        } else if self.is_over {
            if !line.is_empty() {
                self.failures = None;
            }
        } else if let Some(test) = TEST.captures(line)
            && let Some(name) = collector.keep(&[&test[1]])
        {
            let status = match &test[2] {
                "FAILED" => Status::Failed,
                rest if rest.starts_with("ignored") || rest.starts_with("bench:") => Status::Skipped,
                _ => Status::Passed,
            };
            let known = self.tests.entry(name).or_insert(status);
            *known = status.max(*known);
            return &test[2] == "ok";
        }
        false
    }
}
