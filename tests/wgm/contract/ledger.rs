//! One row for each iteration.

use crate::harness::{Machine, PROGRESS, each_place};

#[test]
fn the_header_is_written_once_and_each_row_has_its_cells() {
    let machine = Machine::host().with_var("TZ", "Asia/Tokyo");
    let began = jiff::Timestamp::now().as_second();
    machine.run("loop 2", PROGRESS).exits(0);
    let machine = machine.with_var("WGM_PARENT_TASK", "=SUM(A1)\tb\nc");
    machine.run("1 --cost-cmd 'echo 0.25' --max-retries 0", "false").exits(1);

    let text = machine.read(".wgm/metrics.tsv");
    let (header, rows) = text.split_once('\n').unwrap();
    let names = "start_timestamp end_timestamp iter mode agent duration_s plan_changed result cost parent";
    assert_eq!(header, names.replace(' ', "\t"));
    let rows = rows.lines().map(|row| {
        let cells: Vec<_> = row.split('\t').collect();
        for time in &cells[..2] {
            assert!(time.len() == 20 && time.ends_with('Z'), "{time}");
            assert!((began..began + 3600).contains(&time.parse::<jiff::Timestamp>().unwrap().as_second()));
        }
        assert!(cells[5].parse::<u32>().is_ok());
        [&cells[2..5], &cells[6..]].concat().join("|")
    });
    let expected = ["1|build|main|1|ok||none", "2|build|main|1|ok||none", "1|build|main|0|fail|0.25|'=SUM(A1) b c"];
    assert_eq!(rows.collect::<Vec<_>>(), expected);
}

#[test]
fn runner_files_never_make_git_status_dirty() {
    each_place(|machine| {
        let machine = machine.with_git();
        machine.run("1", "touch STOP .wgm/STOP; git status --short | sed s/^/dirty:/").exits(0).never_says("dirty:");
        machine.run("1 --metrics 'logs/my [1].tsv'", "").exits(0);
        assert_eq!(machine.read("logs/my [1].tsv").lines().count(), 2);
        assert_eq!(machine.sh("git status --short"), "");
    });
}

#[test]
fn it_can_be_off_and_an_unwritable_one_is_reported_first() {
    let machine = Machine::host().with("file", "");
    machine.run("1 --metrics off", PROGRESS).exits(0);
    assert!(!machine.exists("off") && !machine.exists(".wgm/metrics.tsv"));
    for path in ["file/ledger.tsv", "../bin"] {
        machine.run(&format!("1 --metrics {path}"), "touch ran").exits(2).says("the ledger is not writable");
    }
    assert!(!machine.exists("ran"));
}

#[test]
fn neither_the_agent_nor_a_gate_can_change_it() {
    let forge =
        |iteration: u64| format!("if [ $WGM_ITER = {iteration} ]; then echo forged > .wgm/metrics.tsv; fi; true");
    each_place(|machine| {
        let machine = machine.with_gate(&forge(2));
        machine.run("3 --gates-on-host", &format!("{}; {PROGRESS}", forge(1))).exits(0).says("The ledger is protected");
        assert_eq!(machine.ledger("iter"), ["1", "2", "3"]);
        assert_eq!(machine.ledger("result")[1..], ["fail", "ok"]);
    });
}

#[test]
fn rows_that_other_runs_add_to_a_shared_ledger_are_kept() {
    let machine = Machine::host();
    machine.run("1 --metrics ../all.tsv", "echo another project >> ../all.tsv").ends("max-iterations", 0);
    assert_eq!(machine.read("../all.tsv").lines().nth(1), Some("another project"));
    assert_eq!(machine.read("../all.tsv").lines().count(), 3);
}
