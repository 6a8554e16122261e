//! Journals hold ids, so the tasks that version 0.1.0 saw keep theirs.

use super::*;

fn ids(text: &str) -> Vec<String> {
    Plan::parse(text).counted().map(|task| task.id.to_string()).collect()
}

#[test]
fn boxes_keep_their_ids_under_headings_that_are_now_tasks() {
    let text =
        "## Stage 1\nStatus: pending\n- [ ] Task #1 parse\n- [ ] Phase 2 notes (done)\n### Task #2\n- [ ] US-001 print";
    assert_eq!(ids(text), ["Stage 1", "task 1 parse", "phase 2 notes done", "us 001 print"]);
}

#[test]
fn newer_forms_take_no_id_from_a_box_or_a_t_number() {
    assert_eq!(ids("## ☐ Parser\n- [ ] Parser\n- [ ] Parser"), ["parser #3", "parser", "parser #2"]);
    assert_eq!(ids("| Task | Status |\n|-|-|\n| T1 | todo |\n\n- [ ] T1 parse"), ["T1 #2", "T1"]);
}

#[test]
fn a_run_resumes_though_its_journal_holds_a_legend_as_tasks() {
    let stored = r#"{"pending": {"title": "Pending", "done": false, "ever_done": false}}"#;
    let memory: TaskMemory = serde_json::from_str(stored).unwrap();
    assert_eq!(memory.objections(&Plan::parse("## Legend\n- [ ] Pending\n## Work\n- [x] a")), []);
}

#[test]
fn giving_a_heading_a_status_renumbers_no_other() {
    let plan = |first: &str| ids(&format!("## Lexer\n### Errors{first}\n## Parser\n### Errors (todo)"));
    assert_eq!(plan(""), ["errors #2"]);
    assert_eq!(plan(" (done)"), ["errors", "errors #2"]);
}
