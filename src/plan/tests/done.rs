//! Only an unqualified "done" is done.

use super::*;

/// Returns the status that `value` gives a task in each place where a status can stand.
fn statuses(value: &str) -> Vec<Status> {
    let plans = [
        format!("### T1 Parser\n- **status:** {value}"),
        format!("## Stage 1: Parser\n**Status**: {value}"),
        format!("## Parser\nSize: S | Status: {value} | Owner: Kim"),
        format!("| Task | Status |\n|---|---|\n| Parser | {value} |"),
    ];
    plans.iter().map(|text| Plan::parse(text).must_haves().next().expect(text).status).collect()
}

fn first(text: &str) -> Task {
    Plan::parse(text).must_haves().next().expect(text).clone()
}

#[test]
fn a_qualified_done_is_open() {
    let qualified = [
        "0% complete",
        "3/5 done",
        "done, but tests still fail",
        "❌ done",
        "99.5 % done",
        "done (3 of 5)",
        "3 done",
        "done?",
        "done-ish",
        "Complete (backend only)",
        "✅ Done — awaiting review",
        "done ⚠️",
        "done, 11/12 tests pass",
        "done, 0 tests pass",
        "[ ] done",
        "✅ mostly",
        "implemented, untested",
        "done → reopened",
    ];
    for value in qualified {
        assert!(!statuses(value).contains(&Status::Done), "{value}");
    }
}

#[test]
fn a_date_a_commit_or_a_tick_is_no_qualification() {
    let unqualified = [
        "done",
        "100% complete",
        "5/5 done",
        "✔️ Done",
        "🟢 Completed on 2 Jan 2027",
        "2027-01-02 done",
        "done (commit 3ec67c3)",
        "**DONE** in `deadbeef`, PR #12 🎉",
        "done; all 12 tests pass",
        "✅ Implemented",
    ];
    for value in unqualified {
        assert_eq!(statuses(value), [Status::Done; 4], "{value}");
    }
}

#[test]
fn a_finished_step_does_not_finish_its_task() {
    let plans = [
        "### T1 Parser\n**Status:** STATE\n#### Step 1\n**Status:** Done",
        "## Stage 1: Parser\nStatus: STATE\n### Notes\nStatus: Done",
        "### T1 Parser\nStatus: STATE\n\n**Step 1: lexer**\n\nStatus: Done",
        "### T1 Parser\n- status: STATE\n\n| Step | Status |\n|--|--|\n| lexer | done |",
        "### T1 Parser\n#### Step 1\nStatus: Done\n#### Step 2\nStatus: STATE",
    ];
    for text in plans {
        assert_ne!(first(&text.replace("STATE", "In Progress")).status, Status::Done, "{text}");
        assert_eq!(first(&text.replace("STATE", "Done")).status, Status::Done, "{text}");
    }
}

#[test]
fn a_tick_on_some_of_a_tasks_work_does_not_finish_it() {
    for text in [
        "### T1 Parser\n#### Lexer ✅\n#### Grammar",
        "## Phase 1\n### Lexer ✅\n### Grammar",
        "### T1 Parser\n- ✅ lexer",
    ] {
        assert_eq!(first(text).status, Status::Pending, "{text}");
    }
    assert_eq!(first("### T1 Parser\n#### Lexer ✅\n#### Grammar ✅\n#### Notes").status, Status::Done);
}

#[test]
fn an_open_box_keeps_its_task_open() {
    for above in
        ["### T1 Show ✅ for passing tests", "### T1 Parser ✅", "### T1 Parser\n- status: done", "## Parser (done)"]
    {
        assert_ne!(first(&format!("{above}\n- [x] one\n- [ ] two")).status, Status::Done, "{above}");
        assert_eq!(first(&format!("{above}\n- [x] one\n- [x] two")).status, Status::Done, "{above}");
    }
}

#[test]
fn a_title_that_only_mentions_a_status_has_none() {
    let titles =
        ["Show ✅ for passing tests", "Render `[x]`", "— Complete the parser", "Add status: done", "Mark it DONE"];
    for title in titles {
        assert_eq!(first(&format!("### T1 {title}")).status, Status::Pending, "{title}");
    }
    for title in ["List orders (pending, paid)", "Close issues (open)", "— Blocked users page", "Show ❌ on errors"]
    {
        assert_eq!(first(&format!("### T1 {title}\nstatus: done")).status, Status::Done, "{title}");
        assert_eq!(first(&format!("- [x] {title}")).status, Status::Done, "{title}");
    }
}

#[test]
fn marks_that_disagree_leave_a_task_open_and_say_why() {
    let cases = [
        ("- [x] Parser (partially done)", "it is also marked in_progress"),
        ("- [x] Parser\n  - status: blocked", "it is also marked blocked"),
        ("### [ ] T1 Parser\nstatus: done", "it is also marked pending"),
        ("### T1 Parser ✅ (backend only)", "its status, \"✅ (backend only)\", says more than done"),
        ("### T1 Parser (3/5 done)", "its status, \"(3/5 done)\", says more than done"),
        ("### T1 Parser\nstatus: done\n- [ ] dates", "its part \"dates\" is still open"),
    ];
    for (text, doubt) in cases {
        let task = first(text);
        assert_ne!(task.status, Status::Done, "{text}");
        assert_eq!(task.doubt.as_deref(), Some(doubt), "{text}");
    }
    assert_eq!(first("- [x] Parser — done 2027-01-02").doubt, None);
}
