//! Jest: a heading for each file, under it a tree of its tests if `--verbose` is on, and then the failures.

use std::collections::BTreeSet;

use super::results::Status;
use super::sheet::{Batch, CUT_SHORT, Dialect, STOPPED, Sheet, UNBUILT, count};
use super::{pattern, vitest};

pattern!(HEADING = r"^ ?(PASS|FAIL) +(\S.*?\.[a-z]+)(?: \([^()]*\))?$");
pattern!(TIME = r" \([0-9.]+ ?m?s\)$");
const MAX_DEPTH: usize = 64;

#[derive(Default)]
pub struct Jest {
    file: Option<File>,
    tests: Batch,
    /// Jest is repeating the failures, or Vitest, whose headings look the same, is at work.
    is_deaf: bool,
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

impl Dialect for Jest {
    fn line(&mut self, line: &str, sheet: &mut Sheet) -> bool {
        let after_suites = std::mem::take(&mut self.after_suites);
        if let Some(suites) = line.strip_prefix("Test Suites: ") {
            (self.after_suites, self.is_deaf, self.file) = (true, false, None);
            if count(suites, &["failed", "skipped", "passed"]) < count(suites, &["total"]) {
                sheet.fault(STOPPED);
            }
        } else if after_suites && line.starts_with("Tests: ") {
            sheet.add_counted(self.tests.drain(..), count(line, &["passed"]), count(line, &["failed"]));
        } else if line == "Summary of all failing tests" || vitest::begins(line) {
            self.is_deaf = true;
        } else if self.is_deaf {
            self.is_deaf = !vitest::ends(line);
        } else if let Some(heading) = HEADING.captures(line) {
            let (name, failed) = (heading[2].trim_start_matches("./").to_owned(), &heading[1] == "FAIL");
            self.file =
                Some(File { name, failed, groups: Some(Vec::new()), has_tree: false, explained: BTreeSet::new() });
        } else if let Some(test) = self.file.as_mut().and_then(|file| file.line(line, sheet)) {
            let passed = test.1 == Status::Passed;
            self.tests.push(test);
            return passed;
        }
        false
    }

    fn end(&mut self, sheet: &mut Sheet) {
        if !self.tests.is_empty() {
            sheet.fault(CUT_SHORT);
        }
    }
}

impl File {
    fn line(&mut self, line: &str, sheet: &mut Sheet) -> Option<(String, Status)> {
        if let Some(title) = line.strip_prefix("  ● ") {
            self.groups = None;
            if title == "Test suite failed to run" {
                sheet.fault(UNBUILT);
                sheet.unloaded(&self.name);
            } else if self.failed && !self.has_tree && title != "Console" {
                let name = sheet.keep(&[&self.name, " › ", title])?;
                return self.explained.insert(name.clone()).then_some((name, Status::Failed));
            }
            return None;
        }
        let text = line.trim_start_matches(' ');
        let depth = ((line.len() - text.len()) / 2).checked_sub(1).filter(|_| !text.is_empty());
        self.groups.take_if(|_| line.is_empty());
        let (groups, depth) = self.groups.as_mut().zip(depth.filter(|depth| *depth < MAX_DEPTH))?;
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
        Some((sheet.keep(&[&self.name, " › ", &groups.concat(), &TIME.replace(title, "")])?, status))
    }
}
