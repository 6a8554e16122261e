//! Vitest: a line for each test if the reporter is `verbose`, then the failures, then the counts.

use super::pattern;
use super::results::Status;
use super::sheet::{Batch, CUT_SHORT, Dialect, STOPPED, Sheet, UNBUILT, count};

pattern!(TEST = r"^ ([✓×↓□]) +(.+ > .+?)(?: [0-9]+ms)?(?: \((?:retry|repeat) x[0-9]+\))*(?: [0-9]+ MB heap used)?$");
pattern!(COUNTS = r"^ +(Test Files|Tests)  (.*) \(([0-9]+)\)$");
pattern!(UNLOADED = r"^ FAIL  .* \[ (.+) \]$");
pattern!(ERRORS = r"^     Errors  [0-9]+ error");

pub fn begins(line: &str) -> bool {
    line.starts_with(" RUN  v")
}

pub fn ends(line: &str) -> bool {
    line.starts_with("   Duration  ") || line.starts_with("No test files found")
}

#[derive(Default)]
pub struct Vitest {
    run: Option<Run>,
}

#[derive(Default)]
struct Run {
    listed: Batch,
    /// From the section that explains the failures, once that has begun.
    explained: Option<Batch>,
    /// Passed and failed.
    counts: Option<(u64, u64)>,
}

impl Dialect for Vitest {
    fn line(&mut self, line: &str, sheet: &mut Sheet) -> bool {
        let Some(run) = &mut self.run else {
            self.run = begins(line).then(Run::default);
            if COUNTS.is_match(line) {
                sheet.fault("printed two summaries of one run");
            }
            return false;
        };
        if !ends(line) {
            return run.line(line, sheet);
        }
        let Run { mut listed, explained, counts } = self.run.take().unwrap_or_default();
        if listed.is_empty() {
            listed = explained.unwrap_or_default();
            // One test can have several errors, each under its name.
            listed.sort();
            listed.dedup();
        }
        let (passed, failed) = counts.unwrap_or_default();
        sheet.add_counted(listed, passed, failed);
        false
    }

    fn end(&mut self, sheet: &mut Sheet) {
        if self.run.is_some() {
            sheet.fault(CUT_SHORT);
        }
    }
}

impl Run {
    fn line(&mut self, line: &str, sheet: &mut Sheet) -> bool {
        let title = line.strip_prefix('⎯').map_or("", |rest| rest.trim_start_matches(['⎯', ' ']));
        if title.starts_with("Failed Suites ") {
            sheet.fault(UNBUILT);
        } else if title.starts_with("Failed Tests ") {
            self.explained.get_or_insert_default();
        } else if ERRORS.is_match(line) {
            sheet.fault("had an error outside any test");
        } else if let Some(counts) = COUNTS.captures(line) {
            let of = |words| count(&counts[2], words);
            let (passed, failed) = (of(&["passed", "expected"]), of(&["failed"]));
            if Ok(passed.saturating_add(failed).saturating_add(of(&["skipped", "todo"]))) != counts[3].parse() {
                sheet.fault(STOPPED);
            }
            self.counts = Some((passed, failed)).filter(|_| &counts[1] == "Tests");
        } else if let Some((explained, name)) = self.explained.as_mut().zip(line.strip_prefix(" FAIL  ")) {
            explained.extend(sheet.keep(&[name.trim_start()]).map(|name| (name, Status::Failed)));
        } else if let Some(file) = UNLOADED.captures(line) {
            sheet.unloaded(&file[1]);
        } else if let Some(test) = TEST.captures(line) {
            let status = match &test[1] {
                "✓" => Status::Passed,
                "×" => Status::Failed,
                _ => Status::Skipped,
            };
            self.listed.extend(sheet.keep(&[&test[2]]).map(|name| (name, status)));
            return status == Status::Passed;
        }
        false
    }
}
