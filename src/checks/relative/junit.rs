//! JUnit reports. They are reached through the gate's own session, since a folder such as `target` is not the host's there.

use std::time::Duration;

use roxmltree::{Document, Node};

use super::collector::Collector;
use super::results::{Results, Status, Tool};
use crate::checks::gate;
use crate::error::Result;
use crate::sandbox::{Command, Redactor, Session};

const MAX_REPORT: usize = 64 << 20;
const MAX_NODES: u32 = 2_000_000;
const TIME: Option<Duration> = Some(Duration::from_secs(120));

fn script(action: &str, reports: &str) -> Command {
    Command::new(["bash", "-c", include_str!("junit.sh"), "junit", action, reports])
}

/// Deletes old reports, so that only what the gate writes is read. Returns the fault if one could not be deleted.
pub async fn clear(session: &Session, reports: &str, redactor: &Redactor) -> Result<Option<String>> {
    let ran = gate::run(session, script("clear", reports).merged(), TIME, redactor, |_, _| {}).await?;
    if ran.failure().is_none() {
        return Ok(None);
    }
    Ok(Some(format!("has an old report that wgm cannot delete: {}", ran.output.trim())))
}

/// Reads the reports that the pattern `reports` names. If there is none, or one is unreadable, the results hold a
/// fault.
pub async fn read(session: &Session, reports: &str, redactor: &Redactor) -> Result<Results> {
    let mut reader = Reports::default();
    let take = |bytes: &[u8], on_stderr: bool| reader.push(if on_stderr { &[] } else { bytes });
    let ran = gate::run(session, script("print", reports), TIME, redactor, take).await?;
    if ran.failure().is_some() {
        return Ok(Results::unread(format!("left a report at {reports} that wgm cannot read")));
    }
    if reader.count == 0 {
        return Ok(Results::unread(format!("wrote no JUnit report at {reports}")));
    }
    Ok(reader.finish())
}

/// Parses a stream of JUnit reports, and holds only one of them in memory at a time.
#[derive(Default)]
pub struct Reports {
    report: Vec<u8>,
    count: usize,
    collector: Collector,
}

impl Reports {
    /// Takes the next piece of the stream. A NUL ends each report.
    pub fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == 0) {
            if self.report.len() <= MAX_REPORT {
                self.report.extend(piece.strip_suffix(&[0]).unwrap_or(piece));
            }
            if piece.ends_with(&[0]) {
                let report = std::mem::take(&mut self.report);
                self.count += 1;
                if let Err(why) = self.parse(&report) {
                    self.collector.fault(format!("wrote a JUnit report that {why}"));
                }
            }
        }
    }

    /// Returns the tests of all the reports that were complete.
    pub fn finish(self) -> Results {
        let mut results = Results::default();
        self.collector.merge_into(Tool::Junit, &mut results);
        results
    }

    fn parse(&mut self, report: &[u8]) -> Result<(), String> {
        if report.len() > MAX_REPORT {
            return Err(format!("is larger than {} MiB", MAX_REPORT >> 20));
        }
        let text = String::from_utf8_lossy(report);
        let options = roxmltree::ParsingOptions { nodes_limit: MAX_NODES, ..Default::default() };
        let document = Document::parse_with_options(&text, options).map_err(|why| format!("is not valid: {why}"))?;
        let is_failure = |node: Node| node.has_tag_name("failure") || node.has_tag_name("error");
        let mut failed = 0;
        let mut counted = 0;
        for node in document.descendants() {
            if node.has_tag_name("testcase") {
                let is_skipped = node.children().any(|child| child.has_tag_name("skipped"))
                    || matches!(node.attribute("status"), Some("notrun" | "disabled" | "skipped"));
                let failures = node.children().filter(|child| is_failure(*child)).count() as u64;
                let status = match failures {
                    0 if is_skipped => Status::Skipped,
                    0 => Status::Passed,
                    _ => Status::Failed,
                };
                // pytest reports a file that it cannot import as if that were a test.
                if node.children().any(|child| child.attribute("message") == Some("collection failure")) {
                    self.collector.fault(super::collector::UNBUILT);
                }
                failed += failures;
                let [class, name] = ["classname", "name"].map(|key| node.attribute(key).unwrap_or_default());
                let name = self.collector.keep(&[class, if class.is_empty() { "" } else { " " }, name]);
                if let Some(name) = name {
                    self.collector.add(name, status);
                }
            } else if node.has_tag_name("testsuite") {
                let number = |key| node.attribute(key).and_then(|text| text.parse::<u32>().ok()).map_or(0, u64::from);
                // An outer suite counts those within it once more.
                if !node.children().any(|child| child.has_tag_name("testsuite")) {
                    counted += number("failures").max(number("errors"));
                }
                if node.children().any(is_failure) {
                    return Err("has an error outside any test".to_owned());
                }
            }
        }
        if counted > failed { Err(format!("counts {counted} failing tests, but names {failed}")) } else { Ok(()) }
    }
}
