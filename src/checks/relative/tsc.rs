//! The errors of `tsc`, plain or `--pretty`. An error is known by its file, code and message, so one that moves is not new.

use super::collector::{Collector, OutputParser};
use super::pattern;
use super::results::Status;

pattern!(ERROR = r"^(?:(\S.*?)(?:\([0-9]+,[0-9]+\):|:[0-9]+:[0-9]+ -) )?error (TS([0-9]+): .*)");
/// The error codes that mostly come from the parser. The two in `NOT_SYNTAX` are about modules.
const SYNTAX: std::ops::Range<u32> = 1002..1200;
const NOT_SYNTAX: [u32; 2] = [1149, 1192];

/// Parses the errors that the TypeScript compiler prints.
#[derive(Default)]
pub struct Tsc;

impl OutputParser for Tsc {
    fn line(&mut self, line: &str, collector: &mut Collector) -> bool {
        if !line.contains("error TS") {
            return false;
        }
        let Some(error) = ERROR.captures(line) else { return false };
        let file = error.get(1).map(|file| file.as_str()).filter(|file| !file.ends_with(".json"));
        let is_syntax = error[3].parse().is_ok_and(|code| SYNTAX.contains(&code) && !NOT_SYNTAX.contains(&code));
        match file {
            Some(file) if !is_syntax => {
                if let Some(name) = collector.keep(&[file, " ", &error[2]]) {
                    collector.add(name, Status::Error);
                }
            }
            _ => collector.fault("has an error of syntax or configuration, after which tsc checks no types"),
        }
        false
    }

    fn end(&mut self, _: &mut Collector) {}
}
