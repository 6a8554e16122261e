mod done;
mod fields;
mod ids;
mod shapes;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn summary(text: &str) -> Vec<String> {
    let line = |task: &Task| format!("{} {:?}{}", task.id, task.status, if task.must_have { "" } else { " later" });
    Plan::parse(text).counted().map(line).collect()
}

/// Shows the host each plan in turn, and returns the objections to the last.
fn objections(plans: &[&str]) -> Vec<(String, Reason)> {
    let mut memory = TaskMemory::default();
    let plans: Vec<_> = plans.iter().map(|text| Plan::parse(text)).collect();
    for plan in &plans {
        memory.observe(plan);
        memory = serde_json::from_str(&serde_json::to_string(&memory).unwrap()).unwrap();
    }
    memory.objections(plans.last().unwrap()).into_iter().map(|objection| (objection.title, objection.reason)).collect()
}

const PLAN: &str = "# Plan\n\n### T1 Parse the menu of a café\n- **files/areas:** src/\n- **status:** done\n\n\
    ### T2: Print it\n- **acceptance:**\n  - [x] status: 200\n- **status:** in_progress\n\n\
    ## Later\n### T3 Colour\n- **status:** pending\n\n## Also\n- [ ] Écrire la doc\n";

#[test]
fn a_plan_reads_the_same_however_it_was_saved() {
    let expected = ["T1 Done", "T2 InProgress", "T3 Pending later", "écrire la doc Pending"];
    let saved = [
        PLAN.to_owned(),
        format!("\u{feff}{}", PLAN.replace('\n', "\r\n")),
        PLAN.replace("\n-", "\n\t\t-").replace("### ", "     ###\t"),
        PLAN.replace('\n', "  \n\n").replace("\n- ", "\n-\u{a0}"),
    ];
    for text in saved {
        assert_eq!(summary(&text), expected, "{text:?}");
        assert_eq!(Plan::parse(&text).fingerprint(), Plan::parse(PLAN).fingerprint());
    }
    assert_ne!(Plan::parse(&PLAN.replace("in_progress", "done")).fingerprint(), Plan::parse(PLAN).fingerprint());
}

#[test]
fn statuses_are_read_as_they_are_written() {
    let done = [
        "- **status:** done",
        "* **Status**: DONE ✅",
        "Status: `completed` (2027-01-02)",
        "- __status__ = ✅",
        "- **status:** [x] done",
        "- **status:** ~~pending~~ done",
        "- **status:** in_progress → done",
        "- **status:** done -> see notes",
        "- **status:** done (pending -> shipped)",
        "| status | done |",
        "- **status:** pending\n- **status:** done",
        "- **status:** done\n  - status: 404 for a missing item",
        "- **status:** <!-- pending --> done",
        "- [x] one\n- [X] two",
    ];
    let open = [
        ("- **status:** not done", "Pending"),
        ("- **status:** pending | in_progress | done | blocked", "Pending"),
        ("- **status:** pending (until T1 -> done)", "Pending"),
        ("- **status:** ~~done~~", "Pending"),
        ("- **status:** almost done", "Pending"),
        ("- **status:** In Progress", "InProgress"),
        ("- **status:** done except for errors", "InProgress"),
        ("- **status:** ⛔ blocked: needs a key", "Blocked"),
        ("- **notes:** status: done", "Pending"),
        ("- statuses: done", "Pending"),
        ("- [x] one\n- [ ] two", "Pending"),
        ("- [x] one\n- **status:** pending", "Pending"),
        ("- [x] one\n- **status:** under review", "Pending"),
        ("- **status:** pending\n- **acceptance:**\n  - status: completed", "Pending"),
    ];
    for (body, status) in done.map(|body| (body, "Done")).into_iter().chain(open) {
        assert_eq!(summary(&format!("### T1 Work\n{body}")), [format!("T1 {status}")], "{body}");
    }
}

#[test]
fn headings_carry_numbers_and_marks() {
    let text = "## **T01** a ✅\n###T2 b (done)\n### [x] Task 3: c\n### T4.1 — Mark items done\n#### t-5 e — BLOCKED\n\
        ### T5 again\n### Tests\n### T-shirts\n- [x] T6: a box\n";
    let expected = ["T1 Done", "T2 Done", "T3 Done", "T4.1 Pending", "T5 Blocked", "T5 #2 Pending", "T6 Done"];
    assert_eq!(summary(text), expected);
    assert_eq!(summary(&text.replace("Task", "TASK")), expected);
}

#[test]
fn checkboxes_of_every_kind_are_tasks() {
    let text = "- [ ] a\n  * [X] b\n+ [] c\n1. [~] d\n2) [!] e\n- [-] f\n- [x](https://example.com) g\n- [ ]\n- [ ] A.";
    assert_eq!(
        summary(text),
        ["a Pending", "b Done", "c Pending", "d InProgress", "e Blocked", "f Pending", "a #2 Pending"]
    );
}

#[test]
fn code_and_comments_hold_no_tasks() {
    let text = "````md\n```\n### T9 x\n```\n- [ ] x\n````\n~~~\n- [ ] x\n~~~\n<!--\n- [ ] x\n-->\n<!-- - [ ] x -->\n\
        ```inline``` and `<!--`\n### T1 real\n- **validation:** ```sh\n  status: done\n  ```\n### T2 real\n";
    assert_eq!(summary(text), ["T1 Pending", "T2 Pending"]);
}

#[test]
fn a_fence_that_is_never_closed_hides_nothing() {
    assert_eq!(summary("- [x] a\n```\n- [ ] b\n<!--\n- [ ] c"), ["a Done", "b Pending", "c Pending"]);
}

#[test]
fn later_ends_at_the_next_heading_of_its_level() {
    for later in ["## Later", "## 4. LATER (nice to have)", "## For later", "## Later / out of scope"] {
        let text = format!("{later}\n### Ideas\n- [ ] a\n## Now\n- [ ] b");
        assert_eq!(summary(&text), ["a Pending later", "b Pending"], "{later}");
    }
    assert_eq!(summary("## Later stages of the parser\n- [ ] a"), ["a Pending"]);
    assert_eq!(summary("### T1 a\n### Later\n### T2 b"), ["T1 Pending", "T2 Pending later"]);
    assert_eq!(summary("### T1 a\n- [x] x\n#### Later\n- [ ] y\n### T2 b"), ["T1 Done", "T2 Pending"]);
}

#[test]
fn prose_is_a_plan_and_white_space_is_not() {
    let prose = Plan::parse("Make it faster.");
    assert!(prose.tasks().is_empty() && !prose.is_blank() && !prose.has_heading());
    assert!(Plan::parse("\u{feff} \r\n\t\u{a0}").is_blank());
    assert!(Plan::parse("\u{feff}# Plan").has_heading());
}

#[test]
fn a_claim_is_refused_for_open_blocked_deleted_and_demoted_tasks() {
    let before = "### T1 a\n### T2 b\n### T3 c\n### T4 d\n### T5 e\n## Later\n- [ ] idea";
    let after = "### T1 a\n### T2 b\nstatus: blocked\n### T5 renamed\nstatus: done\n## Later\n### T4 d\nstatus: done";
    let expected =
        [("T1 a", Reason::Open), ("T2 b", Reason::Blocked), ("T3 c", Reason::Deleted), ("T4 d", Reason::Demoted)];
    assert_eq!(objections(&[before, after]), expected.map(|(title, reason)| (title.to_owned(), reason)));
}

#[test]
fn a_task_added_during_the_run_counts_and_a_finished_one_may_be_pruned() {
    assert_eq!(objections(&["- [ ] a", "- [x] a\n- [ ] b", "Done."]), [("b".into(), Reason::Deleted)]);
    assert_eq!(objections(&["- [x] a", "- [ ] a", "Done."]), [("a".into(), Reason::Deleted)]);
}

#[test]
fn a_reworded_checkbox_is_the_same_task() {
    let before = "- [ ] Add a parser for dates\n- [ ] Add a parser for times";
    let reworded =
        "- [x] Added a parser for `times` (see src/time.rs)\n- [x] **Add a parser for dates**: done, 12 tests";
    assert_eq!(objections(&[before, reworded]), []);
    assert_eq!(objections(&[before, "- [x] Add a parser for dates and times"]).len(), 1);
}

#[test]
fn a_checkbox_rewritten_beyond_recognition_can_be_put_back_from_the_refusal() {
    let before = format!("- [ ] Support {}", "long dates, ".repeat(50));
    let refused = objections(&[&before, "- [x] Calendar"]);
    assert_eq!(refused[0].1, Reason::Deleted);
    assert_eq!(objections(&[&before, "- [x] Calendar", &format!("- [x] Calendar\n- [x] {}", refused[0].0)]), []);
}

#[test]
fn a_task_closes_once() {
    let mut memory = TaskMemory::default();
    let turns = [
        "- [ ] fix the bug\n- [x] b",
        "- [x] fix the bug now",
        "- [ ] fix the bug now",
        "- [x] fix the bug now\n- [x] c",
    ];
    assert_eq!(turns.map(|text| memory.observe(&Plan::parse(text)).len()), [0, 1, 0, 0]);
}

#[test]
fn a_plan_of_a_megabyte_is_read_in_full() {
    let plan =
        |mark: &str, name: &str| (0..40_000).map(|n| format!("- [{mark}] {name} number {n}\n")).collect::<String>();
    assert_eq!(objections(&[&plan(" ", "write page"), &plan("x", "write page")]), []);
    assert_eq!(objections(&[&plan(" ", "write page"), &plan("x", "something else")]).len(), 40_000);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_gives_tasks_with_distinct_ids(text in "(#|- |\\[|\\]|x| |\n|T|1|é|```|<!--|-->|status:|Later|~~|→|✅|☐|\\||---|\\*\\*|Phase |\\(|done|`|validation:){0,60}") {
        let plan = Plan::parse(&text);
        let ids: std::collections::HashSet<_> = plan.tasks().iter().map(|task| &task.id).collect();
        prop_assert_eq!(ids.len(), plan.tasks().len());
    }
}
