//! The errors of `tsc`, plain or `--pretty`. An error is known by its file, code and message, so one that moves is not new.

use super::pattern;
use super::results::Status;
use super::sheet::{Dialect, Sheet};

pattern!(ERROR = r"^(?:(\S.*?)(?:\([0-9]+,[0-9]+\):|:[0-9]+:[0-9]+ -) )?error (TS([0-9]+): .*)");
/// Mostly the parser's. These two are about modules.
const SYNTAX: std::ops::Range<u32> = 1002..1200;
const NOT_SYNTAX: [u32; 2] = [1149, 1192];

#[derive(Default)]
pub struct Tsc;

impl Dialect for Tsc {
    fn line(&mut self, line: &str, sheet: &mut Sheet) -> bool {
        let Some(error) = line.contains("error TS").then(|| ERROR.captures(line)).flatten() else { return false };
        let file = error.get(1).map(|file| file.as_str()).filter(|file| !file.ends_with(".json"));
        let is_syntax = error[3].parse().is_ok_and(|code| SYNTAX.contains(&code) && !NOT_SYNTAX.contains(&code));
        match file {
            Some(file) if !is_syntax => {
                sheet.keep(&[file, " ", &error[2]]).into_iter().for_each(|name| sheet.add(name, Status::Error));
            }
            _ => sheet.fault("has an error of syntax or configuration, after which tsc checks no types"),
        }
        false
    }

    fn end(&mut self, _: &mut Sheet) {}
}
