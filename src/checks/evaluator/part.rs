//! The parts of a file that define a check, where the rest of that file is the agent's to change.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::digest;
use crate::journal::spec::Part;

/// Returns a digest for each piece of the part. The part is intact while all of them are still found.
pub(super) fn pieces(part: &Part, path: &str, text: &str) -> BTreeSet<String> {
    match part {
        Part::Key(pointer) => {
            let whole = if path.ends_with(".toml") {
                toml::from_str::<Value>(text).ok()
            } else {
                serde_json::from_str(text).ok()
            };
            let value = whole.and_then(|mut whole| whole.pointer_mut(pointer).map(Value::take));
            BTreeSet::from([digest::short(value.unwrap_or_default().to_string())])
        }
        Part::Section(name) => {
            let lines = text.lines().skip_while(|line| !line.starts_with(&format!("[{name}]"))).skip(1);
            let body: String = lines.take_while(|line| !line.starts_with('[')).map(str::trim).collect();
            BTreeSet::from([digest::short(body)])
        }
        Part::RustTests => rust_tests(text).iter().map(digest::short).collect(),
    }
}

/// Each test function and each `#[cfg(test)]` module's first line, with their attributes, and without what a
/// formatter changes.
fn rust_tests(text: &str) -> Vec<String> {
    let mut tests = Vec::new();
    let mut attributes = String::new();
    let mut lines = text.lines();
    let bare = |line: &str| line.replace(|c: char| c.is_whitespace() || c == ',', "");
    while let Some(line) = lines.next() {
        let code = line.trim();
        if code.starts_with("/*") && !code.contains("*/") {
            lines.find(|line| line.contains("*/"));
        }
        if code.is_empty() || code.starts_with("//") || code.starts_with("/*") {
            continue;
        }
        // An inner `#![cfg(..)]` switches off all that follows it.
        if code.starts_with("#![cfg(") {
            break;
        }
        attributes += &bare(code);
        if code.starts_with("#[") && code.ends_with(']') {
            continue;
        }
        let mut item = std::mem::take(&mut attributes);
        if !item.starts_with("#[") {
            continue;
        }
        if item.contains("#[cfg(test)]") && code.contains("mod ") {
            tests.push(item.split_inclusive(['{', ';']).next().unwrap_or_default().to_owned());
        } else if ["#[test]", "::test]", "::test(", "#[rstest"].iter().any(|marker| item.contains(marker)) {
            let end = format!("{}}}", &line[..line.len() - line.trim_start().len()]);
            let mut is_open = !code.ends_with('}');
            while is_open && let Some(line) = lines.next() {
                item += &bare(line);
                is_open = !line.starts_with(&end);
            }
            tests.push(item);
        }
    }
    tests
}
