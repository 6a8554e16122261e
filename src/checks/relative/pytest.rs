//! pytest's short summary, which follows all that the tests printed, and its closing counts.

use super::collector::{CUT_SHORT, Collector, OutputParser, STOPPED, UNBUILT, UniqueBatch, count};
use super::pattern;
use super::results::Status;

pattern!(QUIET_PROGRESS = r"^[.FEsxXRu,-]+ +\[ *[0-9]+%\]$");
pattern!(
    COUNTS = r"^(?:=+ )?((?:[0-9]+ (?:passed|failed|skipped|deselected|xfailed|xpassed|errors?|warnings?)(?:, [0-9]+ [a-z ]+)*)|no tests ran) in [0-9.]+s(?: \([0-9:]+\))?(?: =+)?$"
);

/// Parses the output of pytest. Only the outermost session counts.
#[derive(Default)]
pub struct Pytest {
    /// Sessions that have begun and not ended. A test that runs pytest itself prints one inside another.
    depth: usize,
    has_ended_one: bool,
    summary: Option<Summary>,
}

#[derive(Default)]
struct Summary {
    tests: UniqueBatch,
    unloaded: Vec<String>,
    fault: Option<&'static str>,
}

impl OutputParser for Pytest {
    fn line(&mut self, line: &str, collector: &mut Collector) -> bool {
        let title = line.strip_prefix('=').map(|rest| rest.trim_matches(['=', ' ']));
        if title == Some("test session starts") {
            self.depth += 1;
        } else if title == Some("short test summary info") {
            self.summary = Some(Summary::default());
        } else if let Some(counts) = COUNTS.captures(line) {
            let Summary { tests, unloaded, fault } = self.summary.take().unwrap_or_default();
            if self.depth == 0 && self.has_ended_one {
                collector.fault("printed two summaries of one session");
            }
            self.depth = self.depth.saturating_sub(1);
            if self.depth == 0 {
                self.has_ended_one = true;
                if let Some(fault) = fault {
                    collector.fault(fault);
                }
                for file in &unloaded {
                    collector.unloaded(file);
                }
                let failed = count(&counts[1], &["failed", "error", "errors"]);
                collector.add_counted(tests, count(&counts[1], &["passed"]), failed);
            }
        } else if let Some(summary) = &mut self.summary {
            return summary.line(line, collector);
        } else if self.depth == 0 && QUIET_PROGRESS.is_match(line) {
            self.depth = 1;
        } else if line.starts_with("!!!") && line.contains(" _pytest.outcomes.Exit") {
            collector.fault(CUT_SHORT);
        } else if line.starts_with("ImportError while loading conftest ") {
            collector.unloaded("conftest.py");
        }
        false
    }

    fn end(&mut self, collector: &mut Collector) {
        if self.depth > 0 || self.summary.is_some() {
            collector.fault(format!("{CUT_SHORT} (pytest prints none with -qq)"));
        }
        let uncounted = self.summary.take().unwrap_or_default();
        for (name, status) in uncounted.tests {
            collector.add(name, status);
        }
        for file in &uncounted.unloaded {
            collector.unloaded(file);
        }
    }
}

impl Summary {
    fn line(&mut self, line: &str, collector: &mut Collector) -> bool {
        let (word, rest) = line.split_once(' ').unwrap_or_default();
        let mut name = [without_message(rest), ""];
        let status = match word {
            "PASSED" => Status::Passed,
            "XFAIL" | "XPASS" => Status::Skipped,
            "FAILED" => Status::Failed,
            "ERROR" if self.tests.contains_key(name[0]) => {
                name[1] = " (teardown)";
                Status::Error
            }
            "ERROR" if name[0].contains("::") => Status::Failed,
            // Only the subtests that fail are listed.
            _ if word.starts_with("SUBFAIL") => {
                name = [without_message(line), ""];
                Status::Error
            }
            "ERROR" => {
                self.fault.get_or_insert(UNBUILT);
                if let Some(file) = collector.keep(&name) {
                    self.unloaded.push(file);
                }
                return false;
            }
            _ => {
                if word.starts_with("!!!") {
                    self.fault.get_or_insert(STOPPED);
                }
                return false;
            }
        };
        if let Some(name) = collector.keep(&name) {
            let known = self.tests.entry(name).or_insert(status);
            *known = status.max(*known);
        }
        status == Status::Passed
    }
}

/// A test's parameters, in brackets, may hold the dash that sets the message off.
fn without_message(text: &str) -> &str {
    let Some(dash) = text.find(" - ") else { return text };
    let has_parameters = text[..dash].split_once("::").is_some_and(|(_, test)| test.contains('['));
    if has_parameters { text.find("] - ").map_or(text, |end| &text[..=end]) } else { &text[..dash] }
}
