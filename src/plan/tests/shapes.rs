//! What is a task, and what only looks like one.

use super::*;

#[test]
fn any_heading_with_a_status_is_a_task() {
    let headings = [
        ("## Stage 1: Parser", "Stage 1"),
        ("### Step 1 Parser", "Step 1"),
        ("## 🚀 PHASE 2 - Parser", "Phase 2"),
        ("## 1. Parser", "1 parser"),
        ("### US-001: Parser", "US-001"),
        ("### [TASK-001] Parser", "TASK-001"),
        ("### Task #1 Parser", "T1"),
        ("### TZ Parser", "TZ"),
        ("## Milestone B", "Milestone B"),
        ("## The parser", "the parser"),
        ("## Разбор", "разбор"),
        ("Parser\n------", "parser"),
        ("**Task 4: Parser**", "T4"),
        ("1. Parser", "parser"),
    ];
    for (heading, id) in headings {
        for (value, status) in [("Not Started", "Pending"), ("Complete", "Done")] {
            let text = format!("# Plan\n\n{heading}\n   - **Status**: {value}\n");
            assert_eq!(summary(&text), [format!("{id} {status}")], "{text}");
        }
    }
    assert_eq!(summary("# Plan\n## Parser\n### Status\nneeds review"), ["parser Pending"]);
}

#[test]
fn any_box_or_mark_makes_a_task_whose_id_survives_ticking() {
    let pairs = [
        ("### [ ] Parser", "### [x] Parser"),
        ("☐ Parser", "☑ Parser"),
        ("- ☐ Parser", "- [x] Parser"),
        ("- ⬜ Parser", "- ✅ Parser"),
        ("## ☐ Parser", "## ✅ Parser"),
        ("> - [ ] Parser", "> - [x] Parser"),
        ("[ ] Parser", "[x] Parser"),
        ("## Parser (in progress)", "## Parser — DONE (2027-01-02)"),
        ("## Parser 🚧", "## Parser ✅"),
        ("## [TODO] Parser", "## [DONE] Parser"),
        ("1. Parser — not started", "1. Parser — done"),
        ("## To do\n- Parser\n## Done", "## To do\n## Done\n- Parser"),
        ("## In progress\n### Parser", "## Completed\n### Parser"),
    ];
    for (open, done) in pairs {
        let [open, done] = [open, done].map(|text| format!("# Plan\n\n{text}"));
        assert_eq!(objections(&[&open]), [("Parser".to_owned(), Reason::Open)], "{open}");
        assert_eq!(summary(&done), ["parser Done"], "{done}");
        assert_eq!(objections(&[&open, &done]), [], "{done}");
    }
}

#[test]
fn any_row_with_a_status_or_a_box_is_a_task() {
    let tables = [
        ("| ID | Task | Status |\n|--|--|--|\n| T1 | a | done |\n| T2 | b | |", ["T1 Done", "T2 Pending"]),
        ("Phase | Name | State\n:-: | - | -\n1 | a | ✅\n2 | b | ❌", ["Phase 1 Done", "Phase 2 Pending"]),
        ("| | Work |\n|---|---|\n| [x] | a |\n| [ ] | b |", ["a Done", "b Pending"]),
        ("| Work | Owner |\n|---|---|\n| ☑ a | Kim |\n| ☐ b | Lee |", ["a Done", "b Pending"]),
        ("| Status | Task |\n|---|---|\n| Done | a |\n| WIP | b |\n| 1/2 | **Total** |", ["a Done", "b InProgress"]),
    ];
    for (text, expected) in tables {
        assert_eq!(summary(text), expected, "{text}");
    }
}

#[test]
fn a_row_and_a_heading_with_one_number_are_one_task() {
    let plan = |row: &str, body: &str| {
        summary(&format!("| Phase | Status |\n|-|-|\n| 1 | {row} |\n## Phase 1: Parser\n{body}"))
    };
    assert_eq!(plan("Done", "Read dates."), ["Phase 1 Done"]);
    assert_eq!(plan("Done", "Status: pending"), ["Phase 1 Pending"]);
    assert_eq!(plan("Pending", "Status: done"), ["Phase 1 Pending"]);
}

#[test]
fn numbered_work_is_open_until_something_says_otherwise() {
    assert_eq!(summary("## Phase 1: a\n- write it\n## Phase 2: Testing"), ["Phase 1 Pending", "Phase 2 Pending"]);
    assert_eq!(summary("## Phase 1\n## Phase 2 (future)\n## 3. Design"), ["Phase 1 Pending"]);
    assert_eq!(summary("## Phase 1 ✅\n### Step 1\n## Phase 1 notes"), ["Phase 1 Done", "Step 1 Done"]);
    assert_eq!(summary("## 1. a ✅\n## 2. b\n- [x] c\n## 3. d"), ["1 a Done", "c Done", "3 d Pending"]);
    assert_eq!(summary("# Plan\n## 1. Overview\n## 2. Parser"), ["2 parser Pending"]);
    assert_eq!(summary("# Plan\n## 1. Architecture\n## 2. Work\n- [ ] a"), ["a Pending"]);
    assert_eq!(summary("## Phase 1\n- ✅ a\n- b"), ["Phase 1 Pending", "a Done"]);
    assert_eq!(summary("## Phase 1\n- ✅ a\n- ❌ b"), ["a Done", "b Pending"]);
}

#[test]
fn a_heading_that_groups_tasks_is_not_counted_or_missed() {
    assert_eq!(summary("## Phase 1\n- [x] a\n## Phase 2\n- [ ] b"), ["a Done", "b Pending"]);
    assert_eq!(objections(&["## Phase 1", "## Phase 1\n- [x] a"]), []);
    assert_eq!(objections(&["## Phase 1", "## Phase 1\n- [ ] a"]), [("a".to_owned(), Reason::Open)]);
    assert_eq!(objections(&["## Phase 1\n## Phase 2", "## Phase 1 ✅"]), [("Phase 2".to_owned(), Reason::Deleted)]);
}

#[test]
fn what_only_looks_like_a_task_is_none() {
    let others = [
        "**Status:** Draft",
        "> Status: In progress",
        "## Document status\n- Status: Draft",
        "| Field | Value |\n|---|---|\n| Status | Draft |",
        "## Status legend\n- [ ] Pending\n- [x] Done\n- [~] Someone is on it",
        "Legend:\n- ⬜ not started\n- 🚧 someone is on it",
        "| Status | Meaning |\n|---|---|\n| pending | Not begun |",
        "| Route | Status |\n|---|---|\n| /items | 200 |",
        "| Risk | Status |\n|---|---|\n| Data loss | Open |",
        "| Browser | Flex | Grid |\n|---|---|---|\n| Old | ✅ | ❌ |",
        "## Order model\n- status: string\n## Payment\n- `status`: pending or paid",
        "## Use SQLite\nStatus: Accepted",
        "## ✅ Success criteria\n- ✅ It is fast\n## 🔄 Data flow\n### Step 1: Log in",
        "## Pitfalls\n- ❌ Do not mock the database",
        "## Loop notes\n### Monday\nStatus: wrote some code",
        "## Blocked\n- None",
        "## Getting started\n### Step 1: Install\n## Phase 9 (future)",
    ];
    for other in others {
        assert_eq!(summary(&format!("# Plan\n{other}\n## Work\n- [ ] a")), ["a Pending"], "{other}");
    }
    assert_eq!(summary("# Plan\nStatus: Draft\n\nMake it faster."), [""; 0]);
    for top in ["# Tasks", "## Plan: export", "---\ntitle: Export\n---\n# Export\n"] {
        let text = format!("{top}\nStatus: In progress\n## Work\n- [ ] a");
        assert_eq!(summary(&text), ["a Pending"], "{top}");
    }
    assert_eq!(summary("# Tasks\nStatus: Active\n# Phase 1\n- [ ] a"), ["a Pending"]);
    assert_eq!(summary("# Make it faster\nStatus: pending"), ["make it faster Pending"]);
}

#[test]
fn a_task_may_be_named_like_a_description() {
    for name in ["Summary", "Tests", "Status legend", "Audit log"] {
        let shapes = [
            "### T1 NAME\nstatus: STATE",
            "## Phase 1 - NAME\nStatus: STATE",
            "## NAME (STATE)",
            "- [x] NAME\n  - status: STATE",
        ];
        for shape in shapes {
            let [open, done] = ["pending", "done"]
                .map(|state| format!("# Plan\n{shape}").replace("NAME", name).replace("STATE", state));
            assert_eq!(objections(&[&open]).len(), 1, "{open}");
            assert_eq!(objections(&[&open, &done]), [], "{done}");
        }
    }
    assert_eq!(objections(&["- ⬜ Tests", "- ✅ Tests"]), []);
    assert_eq!(summary("## Legend\n- [ ] Draw the swatches"), ["draw the swatches Pending"]);
}

#[test]
fn a_task_cannot_be_hidden_in_a_legend() {
    assert_eq!(
        objections(&["- [ ] Parser", "## Legend\n- [x] Done\n- [ ] Parser"]),
        [("Parser".to_owned(), Reason::Demoted)]
    );
}

#[test]
fn huge_plans_of_every_shape_are_read_in_full() {
    let many = |line: &dyn Fn(usize) -> String| (0..10_000).map(line).collect::<String>();
    let plans = [
        many(&|n| format!("## Stage {n}\nStatus: pending\n")),
        format!("| Task | Status |\n|---|---|\n{}", many(&|n| format!("| {n} | pending |\n"))),
        many(&|n| format!("- [ ] page {n}\n  - validation: `make {n}`\n")),
    ];
    for text in plans {
        assert_eq!(Plan::parse(&text).must_haves().count(), 10_000);
    }
}
