//! docs/security.md and the tests name each other.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// The names of the tests and cases under a folder.
fn names_in(path: &Path) -> BTreeSet<String> {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().flat_map(|entry| names_in(&entry.unwrap().path())).collect();
    }
    let text: String = String::from_utf8_lossy(&fs::read(path).unwrap()).split_whitespace().collect();
    let after = |mark| text.split(mark).skip(1).map(|rest| rest.chars().take_while(is_in_name).collect::<String>());
    ["#[test]fn", "#[tokio::test]asyncfn", "case(\""]
        .into_iter()
        .flat_map(after)
        .filter(|name| !name.is_empty())
        .collect()
}

fn is_in_name(letter: &char) -> bool {
    letter.is_ascii_lowercase() || letter.is_ascii_digit() || *letter == '_'
}

#[test]
fn the_manual_cites_every_case_and_only_tests_that_exist() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let manual = fs::read_to_string(root.join("docs/security.md")).unwrap();
    let is_name = |word: &&str| word.contains('_') && word.chars().all(|letter| is_in_name(&letter));
    let last_cells = manual.lines().filter_map(|line| line.strip_suffix(" |")?.rsplit('|').next());
    let cited: BTreeSet<_> = last_cells.flat_map(|cell| cell.split('`').filter(is_name)).map(String::from).collect();
    let existing = &names_in(&root.join("tests/wgm")) | &names_in(&root.join("src"));
    assert_eq!(&cited - &existing, BTreeSet::new(), "cited, and no such test");
    let uncited = &names_in(&root.join("tests/wgm/containment")) - &names_in(&root.join(file!()));
    assert_eq!(&uncited - &cited, BTreeSet::new(), "not cited");
}
