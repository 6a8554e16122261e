//! A run that was killed goes on where it was.

use super::{DECLARE_ALL, HANG_ONCE, KEEP_PROMPT, PLAN_FILE, assert_has};
use crate::harness::{CLAIM, Machine, PLAN, PROGRESS, each_place};

fn hanging_in(iteration: u64) -> String {
    format!("if [ $WGM_ITER = {iteration} ]; then {HANG_ONCE}; fi; {KEEP_PROMPT}; {PROGRESS}")
}

fn runs(machine: &Machine) -> usize {
    machine.runs_folder().read_dir().unwrap().count()
}

#[test]
fn it_keeps_its_id_spend_iter_and_feedback_and_reads_flags_again() {
    each_place(|machine| {
        let machine = machine.with_gate("test $WGM_ITER != 1 || { echo needs-$((6*7)); false; }");
        machine.crash("--cost-cmd 'echo 5' --max-cost 99", &hanging_in(2));
        let ran = machine.run("--cost-cmd 'echo 5' --max-cost 7", &hanging_in(2));
        ran.ends("budget-exceeded", 0).says("Resuming").says("(10 >= 7)");
        assert_eq!((runs(&machine), machine.ledger("iter")), (1, vec!["1".into(), "2".into()]));
        assert_has(&machine.prompt(2), &["needs-42"]);
    });
}

#[test]
fn it_keeps_its_escalation_and_its_streaks() {
    let machine = Machine::host().with_script("cheap", "false");
    let (flags, script) = ("--frugal-agent ./cheap --max-retries 0", format!("{HANG_ONCE}; false"));
    machine.crash(flags, &script);
    machine.run(flags, &script).says("Circuit breaker: 3 consecutive");
    assert_eq!(machine.ledger("agent"), ["frugal", "frugal", "main"]);
}

#[test]
fn it_remembers_the_tasks_that_it_has_seen() {
    let machine = Machine::host().with_gate("true");
    let script = format!("echo '# Nothing to do' > {PLAN_FILE}; {HANG_ONCE}; {CLAIM}");
    machine.crash("1", &script);
    machine.run("1", &script).ends("max-iterations", 0).says("left the plan unfinished");
    assert_eq!(machine.ledger("plan_changed"), ["1"]);
}

#[test]
fn runtime_is_carried_over_and_downtime_is_not() {
    // The journal is made to say that the run was going for this long, many years ago.
    let resumed_after = |seconds: u64| {
        let machine = Machine::host();
        machine.crash("2", &hanging_in(2));
        let aged = machine.journal().into_iter().map(|mut event| {
            (event["at"], event["runtime_ms"]) = ("2001-01-01T00:00:00Z".into(), (seconds * 1000).into());
            format!("{event}\n")
        });
        machine.write(machine.runs_folder().join("1.jsonl"), aged.collect::<String>());
        machine.run("2 --max-runtime-seconds 1000", &hanging_in(2))
    };
    resumed_after(1).ends("max-iterations", 0);
    resumed_after(1000).ends("max-runtime", 0).never_says("wgm build");
}

#[test]
fn an_operators_sentinel_still_holds() {
    let machine = Machine::host();
    machine.crash("", &hanging_in(2));
    machine.write("STOP", "");
    machine.run("", &hanging_in(2)).ends("stopped", 0).never_says("wgm build");
    assert!(!machine.exists("STOP"));
}

#[test]
fn fresh_another_mode_and_another_plan_start_anew_as_does_a_run_after_an_outcome() {
    for arguments in ["1 --fresh", "grill", "1 --plan other.md"] {
        let machine = Machine::host().with("other.md", PLAN);
        machine.crash("", &hanging_in(2));
        machine.write("STOP", "");
        for _ in 0..2 {
            machine.run(arguments, PROGRESS).exits(0).never_says("Resuming");
        }
        assert_eq!((runs(&machine), machine.ledger("iter").join(" ")), (3, "1 1 1".into()));
    }
}

#[test]
fn a_plan_that_the_crashed_agent_deleted_or_emptied_comes_back() {
    let check = |machine: Machine, plan: &str, flags: &str, damage: &str| {
        machine.sh(&format!("mkdir -p .wgm; mv {PLAN_FILE} moved; mv moved {plan}"));
        let script = format!(
            r#"[ $WGM_ITER = 1 -o -e .wgm/hung ] || {{ {damage} "$WGM_PLAN_FILE"; {HANG_ONCE}; }}; {PROGRESS}"#
        );
        machine.crash(flags, &script);
        machine.run(flags, &script).ends("max-iterations", 0).says("wgm has restored it").says("Resuming");
        assert_eq!(machine.read(plan), format!("{PLAN}note 1\nnote 2\n"));
    };
    each_place(|machine| check(machine, PLAN_FILE, "2", "rm"));
    check(Machine::host(), PLAN_FILE, "2", ": >");
    check(Machine::host(), ".wgm/IMPLEMENTATION_PLAN.md", "2", "rm");
    check(Machine::host(), "named.md", "2 --plan named.md", "rm");
}

#[test]
fn a_row_that_the_crash_kept_out_is_written_once_whatever_runs_next() {
    for (event, next, expected) in [
        ("iteration_finished", "3 --commit", "1 2 3"),
        ("iteration_finished", "1 --commit --fresh", "1 2 1"),
        ("iteration_finished", "grill", "1 2 1"),
        ("committed", "3 --commit", "1 2 3"),
        ("committed", "1 --commit --fresh", "1 2 1"),
    ] {
        for row_is_lost in [true, event == "committed"] {
            let (machine, script) = (Machine::host().with_git(), format!("{PROGRESS}; {DECLARE_ALL}; true"));
            machine.run("2 --commit", &script).exits(0);
            machine.cut_journal_after(event);
            if row_is_lost {
                machine.write(".wgm/metrics.tsv", machine.sh("head -n 2 .wgm/metrics.tsv"));
            }
            machine.run(next, &script).exits(0);
            assert_eq!(machine.ledger("iter").join(" "), expected, "{event}, {next}");
        }
    }
}

#[test]
fn an_edit_after_the_crash_does_not_get_an_iteration_committed_twice() {
    let (machine, script) = (Machine::host().with_git(), format!("{PROGRESS}; {DECLARE_ALL}"));
    machine.run("1 --commit", &script).exits(0);
    machine.cut_journal_after("committing");
    machine.write("by-hand", "");
    machine.run("2 --commit", &script).exits(0);
    assert_eq!(machine.commits(), [1, 2]);
}

#[test]
fn a_journal_that_cannot_be_read_is_named_and_fresh_gets_past_it() {
    for (content, fragment) in [("{\"format\":99}\n", "a newer wgm"), ("{]\n", "damaged at line 1")] {
        let machine = Machine::host();
        machine.run("1", PROGRESS).exits(0);
        assert_eq!(machine.journal()[0]["format"], 1);
        machine.write(machine.runs_folder().join("1.jsonl"), content);
        machine.run("1", PROGRESS).exits(2).says(fragment).says("--fresh");
        machine.run("1 --fresh", PROGRESS).exits(0);
    }
}
