//! TAP, which node:test, tape and bats print, and the same tree of tests as the `spec` reporter of node:test draws it.

use super::collector::{Batch, Collector, OutputParser, UNBUILT};
use super::pattern;
use super::results::Status;

pattern!(TAP_START = r"^(?:TAP version [0-9]+|1\.\.[0-9]+)$");
pattern!(TAP_RESULT = r"^(not )?ok [0-9]+(?: - | |$)(.*?)( ?# (?i:skip|todo)\b.*| # time=.*| in [0-9]+ms)?$");
pattern!(SPEC_RESULT = r"^([✔✖﹣⚠▶]) (.*) \([0-9]+\.[0-9]+ms\)( # .*)?$");
pattern!(COUNT = r"^[#ℹ] (suites|pass|fail|cancelled|duration_ms) ([0-9]+)[.0-9]*$");
pattern!(FILE = r"^(?:/.*|\S+)\.[cm]?[jt]sx?$");

const MAX_DEPTH: usize = 64;

/// Returns whether the name is that of a file. node:test shows a file as one test if it has none, or cannot be loaded.
pub fn is_file(name: &str) -> bool {
    FILE.is_match(name)
}

/// Parses TAP, and the output of node:test's `spec` reporter.
#[derive(Default)]
pub struct Tap {
    is_tap: bool,
    /// The indentation of the block of details that is open.
    details: Option<usize>,
    /// The `spec` reporter is repeating the failures.
    is_repeating: bool,
    groups: Vec<Group>,
    tests: Batch,
    /// Whether the last result went into `tests`.
    ends_with_a_test: bool,
    counts: Counts,
}

struct Group {
    indent: usize,
    name: String,
    has_tests: bool,
    has_failures: bool,
}

/// What node:test counts in its summary.
#[derive(Default)]
struct Counts {
    suites: u64,
    passed: u64,
    failed: u64,
}

impl OutputParser for Tap {
    fn line(&mut self, line: &str, collector: &mut Collector) -> bool {
        let text = line.trim_start_matches(' ');
        let indent = line.len() - text.len();
        if self.details.is_some_and(|open| indent >= open || text.is_empty()) {
            return self.detail(indent, text);
        }
        self.details = None;
        if TAP_START.is_match(line) {
            self.is_tap = true;
        } else if let Some(count) = COUNT.captures(line) {
            self.count(&count[1], count[2].parse().unwrap_or(u64::MAX), collector);
        } else if self.is_tap {
            return self.tap_line(indent, text, collector);
        } else {
            return self.spec_line(indent, text, collector);
        }
        false
    }

    /// Only node:test ends with a summary. Without one, ticks and crosses may be any tool's.
    fn end(&mut self, collector: &mut Collector) {
        if self.is_tap {
            for (name, status) in self.tests.drain(..) {
                collector.add(name, status);
            }
        }
    }
}

impl Tap {
    fn tap_line(&mut self, indent: usize, text: &str, collector: &mut Collector) -> bool {
        if let Some(name) = text.strip_prefix("# Subtest: ") {
            self.open(indent, &unescape(name));
            return true;
        }
        if text == "---" && indent > 0 {
            self.details = Some(indent);
            return true;
        }
        let Some(result) = TAP_RESULT.captures(text) else { return false };
        let is_skipped =
            result.get(3).is_some_and(|note| !note.as_str().contains("time=") && note.as_str().contains('#'));
        let status = if is_skipped {
            Status::Skipped
        } else if result.get(1).is_some() {
            Status::Failed
        } else {
            Status::Passed
        };
        self.result(indent, &unescape(&result[2]), status, collector)
    }

    /// Reads a line of the details under a result, and returns whether every result has such a line.
    fn detail(&mut self, indent: usize, text: &str) -> bool {
        if self.details != Some(indent) {
            return false;
        }
        if text == "type: 'suite'" && std::mem::take(&mut self.ends_with_a_test) {
            self.tests.pop_if(|(_, status)| *status < Status::Failed);
        }
        text == "..." || text.starts_with("duration_ms: ") || text.starts_with("type: ")
    }

    fn spec_line(&mut self, indent: usize, text: &str, collector: &mut Collector) -> bool {
        // There each result follows a line with its place, and its error is indented. Anything else is a new run's.
        if text == "✖ failing tests:" {
            self.is_repeating = true;
        } else if indent == 0 && text.starts_with(['✔', '▶']) {
            self.is_repeating = false;
        }
        if self.is_repeating {
            return false;
        }
        if let Some(result) = SPEC_RESULT.captures(text) {
            let status = match &result[1] {
                _ if result.get(3).is_some() => Status::Skipped,
                "✔" | "▶" => Status::Passed,
                "✖" => Status::Failed,
                _ => Status::Skipped,
            };
            return self.result(indent, &result[2], status, collector);
        }
        if let Some(name) = text.strip_prefix("▶ ") {
            self.open(indent, name);
        }
        false
    }

    fn open(&mut self, indent: usize, name: &str) {
        self.groups.retain(|group| group.indent < indent);
        if self.groups.len() < MAX_DEPTH {
            self.groups.push(Group { indent, name: format!("{name} › "), has_tests: false, has_failures: false });
        }
    }

    /// Records a result, and returns whether it passed. A group is no test, but it can fail by itself, as in a hook.
    fn result(&mut self, indent: usize, name: &str, mut status: Status, collector: &mut Collector) -> bool {
        self.groups.retain(|group| group.indent <= indent);
        let own = self.groups.pop_if(|group| group.indent == indent);
        for group in &mut self.groups {
            group.has_tests = true;
            group.has_failures |= status == Status::Failed;
        }
        self.ends_with_a_test = false;
        if let Some(group) = own.filter(|group| group.has_tests) {
            if status != Status::Failed || group.has_failures {
                return status == Status::Passed;
            }
            status = Status::Error;
        }
        let path = self.groups.iter().map(|group| group.name.as_str());
        if let Some(name) = collector.keep(&Vec::from_iter(path.chain([name]))) {
            self.tests.push((name, status));
            self.ends_with_a_test = true;
        }
        status == Status::Passed
    }

    fn count(&mut self, what: &str, number: u64, collector: &mut Collector) {
        match what {
            "suites" => self.counts.suites = number,
            "pass" => self.counts.passed = number,
            "duration_ms" => std::mem::take(self).close(collector),
            _ => self.counts.failed = self.counts.failed.saturating_add(number),
        }
    }

    fn close(mut self, collector: &mut Collector) {
        let Counts { suites, passed, failed } = self.counts;
        // The `spec` reporter draws a suite with no tests as it draws a test.
        if passed == 0 {
            self.tests.retain(|(_, status)| *status != Status::Passed);
        }
        let named_passed = self.tests.iter().filter(|(_, status)| *status == Status::Passed).count() as u64;
        if named_passed > passed.saturating_add(suites) {
            collector.fault(format!("lists {named_passed} passing tests, but counts {passed}"));
        } else if failed > 0 && self.tests.iter().all(|(_, status)| *status < Status::Failed) {
            collector.fault(format!("counts {failed} failing tests, but names 0"));
        }
        if self.tests.is_empty() {
            collector.add_counted([], passed, 0);
        }
        for (name, status) in self.tests {
            if status == Status::Failed && is_file(&name) {
                collector.unloaded(&name);
                collector.fault(UNBUILT);
            } else {
                collector.add(name, status);
            }
        }
    }
}

fn unescape(name: &str) -> String {
    name.replace("\\#", "#").replace("\\\\", "\\")
}
