//! Imports between the top-level modules point one way.

use std::fs;
use std::path::Path;

use regex::Regex;

/// A module may import only those after it. docs/design.md explains the order.
const ORDER: &str = "main lib cli demo runner background telemetry report ui prompt scenario checks toolchain config plan \
    agent sandbox journal workspace engine guest host text digest error";

#[test]
fn a_module_imports_only_those_below_it() {
    let rank = |module: &str| ORDER.split_whitespace().position(|known| known == module);
    let (source, import) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), Regex::new(r"\bcrate::(\w*)").unwrap());
    let mut faults = Vec::new();
    for entry in ignore::Walk::new(&source).map(Result::unwrap) {
        let file = entry.path().strip_prefix(&source).unwrap();
        let is_test = file.with_extension("").iter().any(|part| part == "tests");
        if is_test || file.extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let module = file.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        let own = rank(module).unwrap_or_else(|| panic!("give `{module}` its place in ORDER"));
        for (number, line) in (1..).zip(fs::read_to_string(entry.path()).unwrap().lines()) {
            // `crate::{…}` has no rank, so it cannot hide an import.
            let is_below = |import: regex::Captures| rank(&import[1]).is_some_and(|other| other >= own);
            if !line.trim_start().starts_with("//") && !import.captures_iter(line).all(is_below) {
                faults.push(format!("src/{}:{number}: {}", file.display(), line.trim()));
            }
        }
    }
    assert!(faults.is_empty(), "these imports point up:\n{}", faults.join("\n"));
}
