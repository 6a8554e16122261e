//! `go test -v` and `go test -json`. Go counts nothing, so a result stands only for a test that was seen to start.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::Deserialize;

use super::collector::{CUT_SHORT, Collector, OutputParser};
use super::pattern;
use super::results::Status;

// What a test prints without a line break stands in front. What it logs is indented.
pattern!(RUN = r"^(?:\S.*)?=== RUN   (\S+)$");
pattern!(RESULT = r"--- (PASS|FAIL|SKIP): (\S+) \([0-9.]+s\)$");
pattern!(PACKAGE = r"^(ok  |FAIL)\t(\S+)(?:\t| \[(?:build|setup) failed\]$)");
pattern!(TEST_BUILD = r"^# \S+ \[(\S+)\.test\]$");

const UNLISTED: &str = "does not list its tests (go test needs -v)";

/// Parses the output of `go test`, one package at a time.
#[derive(Default)]
pub struct Go {
    /// The open packages, by name under `-json`. With `-v` there is one, under an empty key, since its name comes last.
    packages: BTreeMap<String, Package>,
    /// Packages with errors in the build of their tests. `go vet` reports those too, and runs none.
    with_errors: BTreeSet<String>,
    has_run_a_package: bool,
    has_listed_a_test: bool,
}

#[derive(Default)]
struct Package {
    tests: IndexMap<String, Option<Status>>,
    /// Whether the test binary printed its own `FAIL`, which it does not after a panic.
    printed_fail: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: Option<String>,
    #[serde(default)]
    output: String,
}

impl OutputParser for Go {
    fn line(&mut self, line: &str, collector: &mut Collector) -> bool {
        if line.starts_with("{\"Time\":") {
            return serde_json::from_str(line).is_ok_and(|event| self.event(event, collector));
        }
        if let Some(run) = RUN.captures(line) {
            self.start("", &run[1], collector);
            return line.starts_with("=== RUN");
        }
        if let Some(result) = RESULT.captures(line) {
            if self.packages.is_empty() && line.starts_with("--- FAIL") {
                collector.fault(UNLISTED);
            }
            return self.result("", &result[2], &result[1]);
        }
        if let Some(build) = TEST_BUILD.captures(line)
            && let Some(package) = collector.keep(&[&build[1]])
        {
            self.with_errors.insert(package);
        }
        if let Some(package) = PACKAGE.captures(line) {
            self.close("", &package[2], &package[1] == "FAIL", collector);
        }
        self.output("", line);
        line.starts_with("=== PAUSE ") || line.starts_with("=== CONT ")
    }

    fn end(&mut self, collector: &mut Collector) {
        if !self.packages.is_empty() {
            collector.fault(CUT_SHORT);
        } else if self.has_run_a_package && !self.has_listed_a_test {
            collector.fault(UNLISTED);
        }
    }
}

impl Go {
    fn event(&mut self, Event { action, package, test, output }: Event, collector: &mut Collector) -> bool {
        match (action.as_str(), test) {
            ("run", Some(test)) => self.start(&package, &test, collector),
            ("pass" | "fail" | "skip", Some(test)) => {
                self.result(&package, &test, &action.to_uppercase());
            }
            ("pass" | "fail", None) => self.close(&package, &package, action == "fail", collector),
            ("output", None) => self.output(&package, output.trim_end()),
            _ => {}
        }
        output.is_empty() || output.starts_with("=== ") || output.starts_with("--- PASS")
    }

    fn start(&mut self, key: &str, test: &str, collector: &mut Collector) {
        let Some((key, test)) = collector.keep(&[key]).zip(collector.keep(&[test])) else { return };
        let package = self.packages.entry(key).or_default();
        package.tests.entry(test).or_default();
        package.printed_fail = false;
        self.has_listed_a_test = true;
    }

    /// Records the result of a test that was seen to start, and returns whether it passed.
    fn result(&mut self, key: &str, test: &str, word: &str) -> bool {
        let status = match word {
            "PASS" => Status::Passed,
            "SKIP" => Status::Skipped,
            _ => Status::Failed,
        };
        let known = self.packages.get_mut(key).and_then(|package| package.tests.get_mut(test));
        let Some(known) = known else { return false };
        *known = Some(status).max(*known);
        status == Status::Passed
    }

    fn output(&mut self, key: &str, line: &str) {
        if let Some(package) = self.packages.get_mut(key) {
            package.printed_fail |= line.ends_with("FAIL");
        }
    }

    fn close(&mut self, key: &str, name: &str, failed: bool, collector: &mut Collector) {
        let Package { tests, printed_fail } = self.packages.remove(key).unwrap_or_default();
        let is_explained = printed_fail && tests.values().any(|status| *status == Some(Status::Failed));
        if failed && !is_explained || tests.values().any(Option::is_none) {
            collector.fault(format!("could not build the tests of {name}, or run them to their end"));
        }
        if failed && tests.is_empty() && self.with_errors.contains(name) {
            collector.unloaded(name);
        }
        self.has_run_a_package = true;
        for (test, status) in tests {
            if let Some((name, status)) = collector.keep(&[name, " ", &test]).zip(status) {
                collector.add(name, status);
            }
        }
    }
}
