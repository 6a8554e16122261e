//! Settings, plans and manifests as people really save them.

use super::PLAN_FILE;
use crate::harness::{CLAIM, Machine};

fn variants(text: &str) -> [String; 5] {
    [
        text.to_owned(),
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
        text.replace('\n', "\r"),
        text.replace('\n', " \n") + "\n  \n",
        text.trim_end().to_owned(),
    ]
}

#[test]
fn settings_read_the_same_or_name_the_line() {
    for text in variants("# Réglages\ngates:\n    - make été\n    - name: b\n      run: c\nlimits:\n max_retries: 4\n")
    {
        Machine::host().with("wgm.yml", text).wgm("--dry-run").says("(2)").says("retries=4 ").says("\nmake été\n");
    }
    for (text, fragment) in [("gates:\n  - a\n\t- b\n", "tab"), ("agent:\u{a0}a\n", "\\u{a0}")] {
        Machine::host().with("wgm.yml", text).wgm("--dry-run").exits(2).says("wgm.yml:").says(fragment);
    }
}

#[test]
fn a_plan_reads_the_same() {
    for text in
        variants("# Plan\n### T1 Done\n- **Status:** DONE\n### T2 Café\n- **status:** pending\n## Later\n- [ ] x\n")
    {
        let ran = Machine::host().with(PLAN_FILE, text).with_gate("true").run("1", CLAIM);
        ran.says("refused:\n\"T2 Café\" is not marked done\nIteration");
    }
}

#[test]
fn a_plan_whose_tasks_cannot_be_seen_earns_no_success() {
    let utf16: Vec<_> = "\u{feff}- [ ] one\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    Machine::host().with(PLAN_FILE, utf16).with_gate("true").run("1", CLAIM).exits(2).says("UTF-8");
    Machine::host().with(PLAN_FILE, "\n").with_gate("true").run("1", CLAIM).exits(1).says("there is no plan");
}

#[test]
fn a_manifest_reads_the_same() {
    for text in variants("# mine\na\n\ncafé b\n") {
        let machine = Machine::host().with("../manifest", text).with_git();
        machine.run("1 --commit", "touch a 'café b'; cp ../manifest $WGM_OWNERSHIP_MANIFEST").exits(0);
        assert_eq!((machine.commits(), &*machine.sh("git status --short")), (vec![1], ""));
    }
}
