//! `cargo nextest run`.

use super::pattern;
use super::results::Status;
use super::sheet::{CUT_SHORT, Dialect, STOPPED, Sheet, UniqueBatch, count};

pattern!(STARTING = r"^    Starting [0-9]+ tests? across ");
pattern!(TEST = r"^([A-Z0-9 +-]{12}) \[[ 0-9.]+s\] (?:\([ 0-9/─]+\) )?(.+)");
pattern!(SUMMARY = r"^     Summary \[[ 0-9.]+s\] ([0-9]+/)?([0-9]+ tests? run: .*)");

#[derive(Default)]
pub struct Nextest {
    tests: Option<UniqueBatch>,
}

impl Dialect for Nextest {
    fn line(&mut self, line: &str, sheet: &mut Sheet) -> bool {
        let Some(tests) = &mut self.tests else {
            self.tests = STARTING.is_match(line).then(UniqueBatch::new);
            if SUMMARY.is_match(line) {
                sheet.fault("printed two summaries of one run");
            }
            return false;
        };
        if let Some(summary) = SUMMARY.captures(line) {
            if summary.get(1).is_some() {
                sheet.fault(format!("{STOPPED} (nextest needs --no-fail-fast)"));
            }
            let (ran, passed) = (count(&summary[2], &["test", "tests"]), count(&summary[2], &["passed"]));
            sheet.add_counted(self.tests.take().unwrap_or_default(), passed, ran.saturating_sub(passed));
        } else if let Some(test) = TEST.captures(line).filter(|test| !test[1].contains("SETUP")) {
            let status = match test[1].rsplit(' ').next() {
                Some("PASS" | "LEAK" | "TIMEOUT-PASS" | "TMPASS") => Status::Passed,
                Some("SLOW") => return false,
                _ => Status::Failed,
            };
            // The last try counts.
            tests.extend(sheet.keep(&[&test[2]]).map(|name| (name, status)));
            return status == Status::Passed;
        }
        false
    }

    fn end(&mut self, sheet: &mut Sheet) {
        if self.tests.is_some() {
            sheet.fault(CUT_SHORT);
        }
    }
}
