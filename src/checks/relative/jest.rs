//! Jest: a heading for each file, under it a tree of its tests if `--verbose` is on, and then the failures.

use std::collections::BTreeSet;

use super::collector::{Batch, CUT_SHORT, Collector, OutputParser, STOPPED, UNBUILT, count};
use super::results::Status;
use super::{pattern, vitest};

pattern!(HEADING = r"^ ?(PASS|FAIL) +(\S.*?\.[a-z]+)(?: \([^()]*\))?$");
pattern!(TIME = r" \([0-9.]+ ?m?s\)$");
const MAX_DEPTH: usize = 64;

/// Parses the output of Jest, one test file at a time.
#[derive(Default)]
pub struct Jest {
    file: Option<File>,
    tests: Batch,
    /// Jest is repeating the failures, or Vitest, whose headings look the same, is at work.
    is_ignoring: bool,
    after_suites: bool,
}

struct File {
    name: String,
    failed: bool,
    /// The `describe` blocks around the next line, until a blank line ends the tree.
    groups: Option<Vec<String>>,
    has_tree: bool,
    /// One test can have several errors, each under its name.
    explained: BTreeSet<String>,
}

impl OutputParser for Jest {
    fn line(&mut self, line: &str, collector: &mut Collector) -> bool {
        let after_suites = std::mem::take(&mut self.after_suites);
        if let Some(suites) = line.strip_prefix("Test Suites: ") {
            self.after_suites = true;
            self.is_ignoring = false;
            self.file = None;
            if count(suites, &["failed", "skipped", "passed"]) < count(suites, &["total"]) {
                collector.fault(STOPPED);
            }
        } else if after_suites && line.starts_with("Tests: ") {
            collector.add_counted(self.tests.drain(..), count(line, &["passed"]), count(line, &["failed"]));
        } else if line == "Summary of all failing tests" || vitest::begins(line) {
            self.is_ignoring = true;
        } else if self.is_ignoring {
            self.is_ignoring = !vitest::ends(line);
        } else if let Some(heading) = HEADING.captures(line) {
            let name = heading[2].trim_start_matches("./").to_owned();
            let failed = &heading[1] == "FAIL";
            self.file =
                Some(File { name, failed, groups: Some(Vec::new()), has_tree: false, explained: BTreeSet::new() });
        } else if let Some(file) = &mut self.file
            && let Some((name, status)) = file.line(line, collector)
        {
            let passed = status == Status::Passed;
            self.tests.push((name, status));
            return passed;
        }
        false
    }

    fn end(&mut self, collector: &mut Collector) {
        if !self.tests.is_empty() {
            collector.fault(CUT_SHORT);
        }
    }
}

impl File {
    fn line(&mut self, line: &str, collector: &mut Collector) -> Option<(String, Status)> {
        if let Some(title) = line.strip_prefix("  ● ") {
            self.groups = None;
            if title == "Test suite failed to run" {
                collector.fault(UNBUILT);
                collector.unloaded(&self.name);
            } else if self.failed && !self.has_tree && title != "Console" {
                let name = collector.keep(&[&self.name, " › ", title])?;
                if self.explained.insert(name.clone()) {
                    return Some((name, Status::Failed));
                }
            }
            return None;
        }
        let text = line.trim_start_matches(' ');
        if line.is_empty() {
            self.groups = None;
        }
        let groups = self.groups.as_mut()?;
        let depth = ((line.len() - text.len()) / 2).checked_sub(1)?;
        if text.is_empty() || depth >= MAX_DEPTH {
            return None;
        }
        groups.truncate(depth);
        let marks = [
            ("✓ ", Status::Passed),
            ("✕ ", Status::Failed),
            ("○ skipped ", Status::Skipped),
            ("✎ todo ", Status::Skipped),
        ];
        let Some((title, status)) = marks.iter().find_map(|(mark, status)| Some((text.strip_prefix(mark)?, *status)))
        else {
            groups.push(format!("{text} › "));
            return None;
        };
        self.has_tree = true;
        Some((collector.keep(&[&self.name, " › ", &groups.concat(), &TIME.replace(title, "")])?, status))
    }
}
