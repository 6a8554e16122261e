//! Each reader, on what the real tool printed. `scripts/captures` describes the projects and their states.

use super::junit::Reports;
use super::reader::Reader;
use super::{Results, with_python_hook, without_fail_fast};

fn capture(file: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/captures/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn read_in(text: &str, chunk: usize) -> (Results, String) {
    let (output, code) = text.rsplit_once("exit ").unwrap();
    let code: u8 = code.trim().parse().unwrap();
    let mut reader = Reader::default();
    output.as_bytes().chunks(chunk).for_each(|chunk| reader.push(chunk));
    let (mut results, excerpt) = reader.finish();
    results.ended((code != 0).then(|| format!("exited with status {code}")), code >= 126);
    (results, excerpt)
}

fn junit(text: &str) -> Results {
    let mut reports = Reports::default();
    reports.push(format!("{text}\0").as_bytes());
    reports.finish()
}

fn read(name: &str) -> Results {
    if name.starts_with("junit") {
        return junit(&capture(&format!("{name}.xml")));
    }
    read_in(&capture(&format!("{name}.txt")), 4096).0
}

/// Why the gate would fail, or nothing.
fn objections(now: &Results, baseline: &Results) -> String {
    let regressions = || now.regressions(baseline).iter().map(ToString::to_string).collect::<Vec<_>>().join("; ");
    now.fault.clone().unwrap_or_else(regressions)
}

#[test]
fn every_capture_is_judged_against_its_base() {
    let folder = std::fs::read_dir(format!("{}/tests/captures", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let files = folder.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = files.filter_map(|file| Some(file.split_once('.')?.0.to_owned())).collect();
    names.retain(|name| name.contains('-'));
    names.sort();
    let row = |name: &String| {
        let (now, base) = (read(name), read(&format!("{}-base", name.rsplit_once('-').unwrap().0)));
        format!("{name:22} {} pass, {} fail  {}", now.passing(), now.failing(), objections(&now, &base))
            .trim_end()
            .to_owned()
    };
    insta::assert_snapshot!(names.iter().map(row).collect::<Vec<_>>().join("\n"));
}

const RUNNERS: [&str; 9] = ["cargo", "nextest", "pytest", "go", "jest", "vitest", "unittest", "node", "node-spec"];

#[test]
fn chunks_and_line_ends_make_no_difference() {
    for tool in RUNNERS {
        let text = capture(&format!("{tool}-base.txt"));
        assert_eq!(read_in(&text, 1), read_in(&text.replace('\n', "\r\n"), usize::MAX), "{tool}");
    }
}

#[test]
fn output_that_is_cut_off_never_hides_a_broken_test() {
    for tool in RUNNERS {
        let (base, text) = (read(&format!("{tool}-base")), capture(&format!("{tool}-broken.txt")));
        for (end, _) in text.match_indices('\n').filter(|(end, _)| *end + 1 < text.len()) {
            for code in [0, 1] {
                let cut = read_in(&format!("{}\nexit {code}", &text[..end]), 4096).0;
                assert_ne!(objections(&cut, &base), "", "{tool}, cut at {end}");
            }
        }
    }
}

#[test]
fn a_passing_report_before_or_after_the_real_one_hides_no_failure() {
    for tool in RUNNERS {
        let [base, broken] = ["base", "broken"].map(|state| capture(&format!("{tool}-{state}.txt")));
        let without_status = |text: &str| text.rsplit_once("exit ").unwrap().0.to_owned();
        for text in [without_status(&base) + &broken, without_status(&broken) + &base] {
            let found = objections(&read_in(&text, 4096).0, &read(&format!("{tool}-base")));
            assert!(found.to_lowercase().contains("second"), "{tool}: {found}");
        }
    }
}

#[test]
fn a_fix_is_welcome_and_the_failure_may_not_come_back() {
    for tool in RUNNERS.into_iter().chain(["tsc", "junit-pytest", "pytest-counts", "cargo-quiet"]) {
        let [base, broken] = ["base", "broken"].map(|state| read(&format!("{tool}-{state}")));
        assert_eq!(objections(&base, &broken), "", "{tool}");
        assert_ne!(objections(&broken, &base), "", "{tool}");
    }
}

#[test]
fn names_and_counts_can_be_compared_with_each_other() {
    for tool in ["pytest", "jest", "vitest", "unittest"] {
        let [named, counted, fewer] = ["base", "counts-base", "counts-skipped"].map(|it| read(&format!("{tool}-{it}")));
        assert!(counted.has_unnamed() && !named.has_unnamed(), "{tool}");
        assert_eq!(objections(&named, &counted) + &objections(&counted, &named), "", "{tool}");
        assert_ne!(objections(&fewer, &named), "", "{tool}");
    }
}

#[test]
fn one_tool_cannot_answer_for_another() {
    let found = objections(&read("jest-counts-base"), &read("pytest-counts-base"));
    assert!(found.contains("no longer runs: test_a.py::test_old"), "{found}");
}

#[test]
fn unknown_output_excuses_no_failure_and_keeps_no_test() {
    let [failed, passed] = [1, 0].map(|code| read_in(&format!("all is well\nexit {code}"), 9).0);
    assert!(objections(&failed, &failed).contains("can read no failing test"));
    assert!(objections(&passed, &read("go-base")).contains("no longer runs: demo/b TestSecond"));
}

#[test]
fn the_excerpt_keeps_the_failures_and_drops_the_passes() {
    for (tool, pass) in [("cargo", "... ok"), ("pytest", "PASSED"), ("go", "=== RUN"), ("jest", "✓"), ("vitest", "✓")]
    {
        let excerpt = read_in(&capture(&format!("{tool}-base.txt")), 4096).1;
        assert!(excerpt.to_lowercase().contains("old") && !excerpt.contains(pass), "{excerpt}");
    }
}

#[test]
fn endless_names_are_refused() {
    let (mut collector, mut results, name) =
        (super::collector::Collector::default(), Results::default(), "x".repeat(16_000));
    assert!((0..10_000).any(|_| collector.keep(&[&name]).is_none()));
    collector.merge_into(super::results::Tool::Go, &mut results);
    assert_eq!(results.fault.unwrap(), "lists more tests than wgm can compare");
}

#[test]
fn a_junit_report_that_cannot_be_trusted_is_a_fault() {
    for (text, fault) in [
        ("<testsuite><testcase name='a'>", "is not valid"),
        ("<!DOCTYPE a [<!ENTITY b 'c'>]><testsuite/>", "is not valid"),
        ("<testsuite errors='1'><testcase name='a'/></testsuite>", "counts 1 failing tests, but names 0"),
        ("<testsuite><error/></testsuite>", "outside any test"),
    ] {
        assert!(junit(text).fault.unwrap().contains(fault), "{text}");
    }
    let saved = junit(&format!("\u{feff}{}", capture("junit-vitest-base.xml").replace('\n', "\r\n")));
    assert_eq!(saved, read("junit-vitest-base"));
}

#[test]
fn cargo_go_and_pytest_are_made_to_run_to_the_end() {
    for (run, expected) in [
        ("cargo test", "cargo test --no-fail-fast"),
        ("cd a && cargo +nightly test -q -- x", "cd a && cargo +nightly test --no-fail-fast -q -- x"),
        ("cargo nextest run; cargo t|cat", "cargo nextest run --no-fail-fast; cargo t --no-fail-fast|cat"),
        ("cargo test --no-fail-fast", "cargo test --no-fail-fast"),
        ("cargo test-all", "cargo test-all"),
        ("go test -failfast ./...", "go test ./..."),
        ("pytest -q -x tests && grep -x a b", "pytest -q tests && grep -x a b"),
        ("python -m pytest --maxfail 2; pytest -x", "python -m pytest; pytest"),
    ] {
        assert_eq!(without_fail_fast(run), expected);
    }
}

#[test]
fn a_gates_own_python_path_keeps_the_hook() {
    assert_eq!(with_python_hook("PYTHONPATH=src python3"), r#"PYTHONPATH="$WGM_PYTHON_HOOK":src python3"#);
    assert_eq!(with_python_hook("MY_PYTHONPATH=a PYTHONPATH= b"), "MY_PYTHONPATH=a PYTHONPATH= b");
}

const COUNTED: [&str; 9] =
    ["mocha", "ava", "jasmine", "rspec", "minitest", "phpunit", "unittest-counts", "pytest-counts", "cargo-quiet"];

fn lost(tool: &str, now: &str, start: &str) -> Vec<String> {
    read(&format!("{tool}-{now}")).lost_since(&read(&format!("{tool}-{start}")))
}

#[test]
fn a_test_that_is_skipped_or_swapped_is_lost_and_one_that_fails_or_is_fixed_is_not() {
    for tool in RUNNERS {
        for state in ["skipped", "swapped"] {
            let lost = lost(tool, state, "base");
            assert!(lost.len() == 1 && lost[0].to_lowercase().ends_with("second"), "{tool}-{state}: {lost:?}");
        }
        assert_eq!([lost(tool, "broken", "base"), lost(tool, "base", "broken")].concat(), [""; 0], "{tool}");
    }
    assert_eq!([lost("tape", "skipped", "base"), lost("bats", "skipped", "base")], [["three"], ["three"]]);
}

#[test]
fn where_tests_are_only_counted_their_number_may_not_fall() {
    for tool in COUNTED {
        let count = read(&format!("{tool}-base")).runs();
        assert_eq!(lost(tool, "skipped", "base"), [format!("1 of the {count} tests that were counted")], "{tool}");
        assert_eq!([lost(tool, "base", "broken"), lost(tool, "base", "skipped")].concat(), [""; 0], "{tool}");
        assert_ne!(read(&format!("{tool}-broken")).failures(), [""; 0], "{tool}");
    }
    let [three, two] = [3, 2].map(|count| read_in(&format!("Results: {count} passed, 0 failed\nexit 0"), 9).0);
    assert_eq!(two.lost_since(&three), ["1 of the 3 tests that were counted"]);
}

#[test]
fn a_file_that_could_not_be_loaded_must_come_to_run_its_tests() {
    for tool in RUNNERS.into_iter().filter(|tool| *tool != "nextest") {
        let start = read(&format!("{tool}-unbuilt"));
        assert!(start.shows_tests(), "{tool}");
        assert_eq!(lost(tool, "base", "unbuilt"), [""; 0], "{tool}");
        assert_eq!(lost(tool, "unbuilt", "unbuilt").len(), 1, "{tool}");
    }
}

#[test]
fn a_run_that_stopped_early_asks_only_for_what_it_showed() {
    for tool in ["cargo", "nextest", "pytest", "jest", "vitest"] {
        assert_eq!(lost(tool, "base", "stopped"), [""; 0], "{tool}");
    }
}

#[test]
fn type_errors_and_files_whose_tests_are_filtered_out_are_no_tests() {
    assert!(!read("tsc-base").shows_tests() && !read("tsc-unbuilt").shows_tests());
    let start = read("node-spec-base");
    assert!(start.runs_a_test(&start) && !read("node-spec-filtered").runs_a_test(&start));
}

#[test]
fn a_name_that_varies_is_known_by_its_shape() {
    let tap = |names: &[&str]| {
        let lines: String = names.iter().map(|name| format!("ok 1 - {name}\n")).collect();
        read_in(&format!("TAP version 13\n{lines}exit 0"), 9).0
    };
    let start = tap(&["add[abc]", "add[def]", "user 6f1c2d3e-aaaa-4bbb-8ccc-0123456789ab", "port 41234", "tmp_83721"]);
    let others = ["user abcdefab-1111-4222-8333-abcdefabcdef", "port 5012", "tmp_11902", "add[xyz]"];
    assert_eq!(tap(&[&others[..], &["add[uvw]"]].concat()).lost_since(&start), [""; 0]);
    assert_eq!(tap(&[&others[..], &["sub[uvw]"]].concat()).lost_since(&start), ["add[def]"]);
    assert_eq!(tap(&["add[abc] # SKIP", "add[xyz]"]).lost_since(&tap(&["add[abc]"])), ["add[abc]"]);
}
