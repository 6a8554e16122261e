use super::HANG_ONCE;
use crate::harness::Machine;

fn project() -> Machine {
    let text: String = (0..100).map(|number| format!("{number}\n")).collect();
    Machine::host().with("long", text).with("wgm.yml", "limits: {max_changed_files: 2, max_changed_lines: 4}\n")
}

#[test]
fn the_bounds_are_inclusive_and_count_as_git_does() {
    for (script, excess) in [
        ("seq 2 > a; seq 2 > b", None),
        ("seq 2 > a; seq 3 > b", Some("touches 5 lines, and the limit is 4")),
        ("touch a b c", Some("touches 3 files, and the limit is 2")),
        ("sed -e 's/^1$/x/' -e 's/^98$/y/' long > a; mv a long", None),
        ("mv long 'moved\there'; touch a", None),
        ("rm long", Some("touches 100 lines")),
        ("{ printf '\\0'; seq 99; } > image", None),
        ("yes 12345678 | head -1000000 > huge", Some("lines, and the limit is 4")),
    ] {
        let ran = project().with_git().run("build 1", script);
        ran.says(excess.unwrap_or("Iteration 1: ok"));
    }
}

#[test]
fn a_large_change_counts_until_it_is_made_smaller() {
    let machine = project();
    let script = "case $WGM_ITER in 1) seq 9 > a ;; 3) seq 4 > a ;; 4) seq 8 > a ;; esac";
    machine.run("build 4 --metrics .wgm/metrics.tsv", script);
    assert_eq!(machine.ledger("result"), ["fail", "fail", "ok", "ok"]);
}

#[test]
fn a_kill_does_not_get_one_through() {
    let (machine, script) = (project(), format!("seq 9 > a; {HANG_ONCE}"));
    machine.kill_when_hung("build 1", &script);
    machine.run("build 1", &script).says("Resuming").says("touches 9 lines");
}
