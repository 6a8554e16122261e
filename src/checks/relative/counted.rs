//! Runners of which wgm reads only the closing counts: Mocha, AVA, Jasmine, RSpec, Minitest and PHPUnit.

use super::collector::{Collector, OutputParser, count};
use super::pattern;

pattern!(MOCHA = r"^  [0-9]+ (?:passing \([0-9]+[a-z]+\)|failing)$");
pattern!(AVA = r"^  ([0-9]+) tests? (passed|failed)$");
pattern!(JASMINE_OR_RSPEC = r"^[0-9]+ (?:spec|example)s?, [0-9]+ failures?(?:, [0-9]+ [a-z ]+)*$");
pattern!(MINITEST = r"^[0-9]+ runs, [0-9]+ assertions, [0-9]+ failures, [0-9]+ errors, [0-9]+ skips$");
pattern!(PHPUNIT_PASSED = r"^OK \([0-9]+ tests?, [0-9]+ assertions?\)$");
pattern!(PHPUNIT = r"^Tests: [0-9]+, Assertions: [0-9]+(?:, [A-Za-z ]+: [0-9]+)*\.$");
pattern!(LABEL_FIRST = r"([A-Za-z]+): ([0-9]+)");
// Such as `3 passed, 0 failed`, which many a project's own script prints.
pattern!(SCRIPT = r"^(?:[A-Za-z]+: +)?[0-9]+ passed, [0-9]+ failed(?:, [0-9]+ skipped)?\.?$");

/// Parses the closing counts of the runners whose tests wgm does not read by name.
#[derive(Default)]
pub struct Counted;

impl OutputParser for Counted {
    fn line(&mut self, line: &str, collector: &mut Collector) -> bool {
        if MOCHA.is_match(line) || SCRIPT.is_match(line) {
            collector.add_unnamed(count(line, &["passing", "passed"]), count(line, &["failing", "failed"]));
        } else if AVA.is_match(line) {
            let summary = AVA.replace(line, "$1 $2");
            collector.add_unnamed(count(&summary, &["passed"]), count(&summary, &["failed"]));
        } else if JASMINE_OR_RSPEC.is_match(line) || MINITEST.is_match(line) || PHPUNIT_PASSED.is_match(line) {
            add_total(line, collector);
        } else if PHPUNIT.is_match(line) {
            add_total(&LABEL_FIRST.replace_all(line, "$2 $1").to_lowercase(), collector);
        }
        false
    }

    fn end(&mut self, _: &mut Collector) {}
}

/// Reads a summary that counts all the tests, and then those that did not pass.
fn add_total(summary: &str, collector: &mut Collector) {
    let total = count(summary, &["spec", "specs", "example", "examples", "runs", "test", "tests"]);
    let failed = count(summary, &["failure", "failures", "errors"]);
    let skipped = count(summary, &["pending", "skips", "skipped", "incomplete"]);
    collector.add_unnamed(total.saturating_sub(failed).saturating_sub(skipped), failed);
}
