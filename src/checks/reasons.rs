//! The agent's reasons for tests that no longer run: one line for each, `NAME: REASON`.

use std::collections::HashMap;

use crate::text::one_line;
use crate::workspace::ProjectPath;

const MAX_REASON: usize = 500;
/// A name may hold the separator itself, but not more often than this.
const MAX_SPLITS: usize = 8;

/// Returns the file in which the agent writes its reasons. Snapshots and commits leave it out.
pub fn path() -> ProjectPath {
    ProjectPath::fixed(".wgm/test-reasons.txt")
}

/// Returns the reason that `text` gives for each of these tests. The end of a name will do, if it fits only one.
pub fn find(text: &str, tests: &[&str]) -> Vec<Option<String>> {
    let reasons = by_name(text);
    let names: Vec<_> = tests.iter().map(|name| normal(name)).collect();
    let mut owners = HashMap::<_, usize>::new();
    for end in names.iter().flat_map(|name| ends(name)).filter(|end| reasons.contains_key(*end)) {
        *owners.entry(end).or_default() += 1;
    }
    let reason_for = |name: &String| {
        let key = std::iter::once(name.as_str()).chain(ends(name).filter(|end| owners.get(end) == Some(&1)));
        key.filter_map(|key| reasons.get(key)).map(|reason| one_line(reason, MAX_REASON)).next()
    };
    names.iter().map(reason_for).collect()
}

/// Returns `text` with a line to complete for each of these tests that has none.
pub fn with_blanks(text: &str, tests: &[&str]) -> String {
    let mut lines = indexmap::IndexSet::<_>::from_iter(text.lines().map(|line| line.trim_end().to_owned()));
    lines.extend(tests.iter().map(|name| format!("{name}:")));
    lines.into_iter().map(|line| line + "\n").collect()
}

fn by_name(text: &str) -> HashMap<String, &str> {
    let mut reasons = HashMap::new();
    for line in text.split(['\n', '\r']) {
        for (at, separator) in line.match_indices(": ").take(MAX_SPLITS) {
            let reason = line[at + separator.len()..].trim();
            // A blank line's name may hold the separator too.
            if reason.contains(char::is_alphanumeric) && !reason.ends_with(':') {
                reasons.insert(normal(&line[..at]), reason);
            }
        }
    }
    reasons
}

/// Drops what an agent may put around a name: a bullet, backticks, and capitals.
fn normal(name: &str) -> String {
    name.trim_start_matches(['-', '*', ' ', '\t']).trim().trim_matches('`').to_lowercase()
}

/// Returns the name, and each suffix of it that follows a separator.
fn ends(name: &str) -> impl Iterator<Item = &str> {
    let starts = name.match_indices([':', '.', '/', ' ']).map(|(at, _)| at + 1);
    std::iter::once(0).chain(starts).map(|at| &name[at..])
}

#[cfg(test)]
mod tests {
    use super::*;

    const TESTS: [&str; 3] = ["a.py::test_old", "b.py::test_old", "api › GET: lists"];

    fn reasons(text: &str) -> Vec<String> {
        find(text, &TESTS).into_iter().map(Option::unwrap_or_default).collect()
    }

    #[test]
    fn a_reason_is_found_however_the_line_is_dressed() {
        let text =
            "\r\n- `A.py::test_old`: Moved: see c.py\r\n\r\n  * b.py::test_old:   gone  \rapi › GET: lists: no API";
        assert_eq!(reasons(text), ["Moved: see c.py", "gone", "no API"]);
    }

    #[test]
    fn the_end_of_a_name_serves_only_one_test() {
        assert_eq!(reasons("test_old: both\nlists: one"), ["", "", "one"]);
        assert_eq!(reasons("*: all\n: all\nists: half a word"), ["", "", ""]);
    }

    #[test]
    fn a_blank_is_no_reason_and_is_written_once() {
        let blanks = with_blanks("a.py::test_old: gone\n", &TESTS[1..]);
        assert_eq!(blanks, "a.py::test_old: gone\nb.py::test_old:\napi › GET: lists:\n");
        assert_eq!(with_blanks(&blanks, &TESTS[1..]), blanks);
        assert_eq!(reasons(&format!("{blanks}b.py::test_old: ...")), ["gone", "", ""]);
    }
}
