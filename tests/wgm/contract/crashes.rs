//! `kill -9` at seeded points of a committing run. `WGM_TEST_KILLS` sets how many.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::PLAN_FILE;
use crate::harness::{Machine, PROGRESS, first_engine};

const ITERATIONS: u64 = 3;
const FLAGS: &str = "3 --commit --cost-cmd 'echo 1' --max-cost 3";
/// The events that a kill follows, by up to some milliseconds, with how often each occurs. Counting from an event, and
/// not from the start, spreads the points in the same way on any machine. Half of them fall around a commit.
const MARKS: [(&str, u64, u64); 10] = [
    ("run_started", 1, 60),
    ("iteration_started", ITERATIONS, 30),
    ("attempt_finished", ITERATIONS + 1, 10),
    ("gate_finished", ITERATIONS, 10),
    ("committing", ITERATIONS, 10),
    ("committing", ITERATIONS, 25),
    ("committing", ITERATIONS, 50),
    ("committing", ITERATIONS, 80),
    ("committed", ITERATIONS, 0),
    ("iteration_finished", ITERATIONS, 5),
];

/// Each call makes a file of its own, so that a repeated iteration cannot cover up a lost one.
fn script() -> String {
    format!(
        r#"file=work/$WGM_ITER-$RANDOM$RANDOM; mkdir -p work
        printf '%s\n' $file {PLAN_FILE} >> "$WGM_OWNERSHIP_MANIFEST"; echo $file > $file; {PROGRESS}"#
    )
}

fn journal_text(machine: &Machine) -> String {
    let projects = machine.state().join("projects").read_dir().into_iter().flatten().flatten();
    projects.filter_map(|project| std::fs::read_to_string(project.path().join("runs/1.jsonl")).ok()).collect()
}

/// Returns false if the run had its outcome first.
fn kill_at(machine: &Machine, event: &str, count: u64, delay: Duration) -> bool {
    let (mut running, began) = (machine.start(FLAGS, &script()), Instant::now());
    let mark = format!(r#""type":"{event}""#);
    while (journal_text(machine).matches(&mark).count() as u64) < count && !running.has_ended() {
        assert!(began.elapsed() < Duration::from_secs(180), "still waiting for {event}");
        std::thread::sleep(Duration::from_micros(300));
    }
    std::thread::sleep(delay);
    if !running.has_ended() {
        running.signal(Signal::KILL);
    }
    running.wait();
    !journal_text(machine).contains("run_ended")
}

fn check_ledger(machine: &Machine) -> u64 {
    let text = machine.read(".wgm/metrics.tsv");
    assert!(text.ends_with('\n') && text.lines().all(|line| line.split('\t').count() == 10), "{text}");
    let rows = machine.ledger("iter");
    assert!((1..).zip(&rows).all(|(expected, row): (u64, _)| *row == expected.to_string()), "{text}");
    rows.len() as u64
}

fn resume_and_check(machine: &Machine) {
    check_ledger(machine);
    let work = machine.sh("find . -path './work/*' | cut -c3-");

    machine.run(FLAGS, &script()).ends("budget-exceeded", 0).says("Resuming").says("(3 >= 3)");
    assert_eq!(machine.journal().last().unwrap()["type"], "run_ended");
    assert_eq!(machine.runs_folder().read_dir().unwrap().count(), 1);
    assert_eq!(check_ledger(machine), ITERATIONS);
    assert_eq!(machine.ledger("result"), ["ok"; ITERATIONS as usize]);
    assert_eq!(machine.commits(), Vec::from_iter(1..=ITERATIONS));

    let committed = machine.sh("git ls-tree -r --name-only HEAD");
    assert!(work.lines().all(|file| committed.lines().any(|line| line == file)), "{work}\nis not in\n{committed}");
    let left =
        "git fsck --strict --no-dangling 2>&1; git status --short; find .git -name '*.lock' -o -name 'wgm-*'; ls .wgm";
    assert_eq!(machine.sh(left), "metrics.tsv\n");
    assert!(machine.engine.is_none() || machine.containers().is_empty());
}

#[test]
fn a_committing_run_survives_a_kill_at_any_point() {
    let points: u64 = std::env::var("WGM_TEST_KILLS").map_or(20, |count| count.parse().unwrap());
    for point in 0..points {
        let mut random = fastrand::Rng::with_seed(point);
        let (event, occurs, spread) = MARKS[point as usize % MARKS.len()];
        let (count, mut delay) = (random.u64(1..=occurs), Duration::from_micros(random.u64(0..=spread * 1000)));
        // Seven has no factor in common with the number of marks, so the sandbox meets each of them.
        let engine = if point % 7 == 5 { first_engine() } else { None };
        // A kill that came too late is made again, earlier.
        let machine = (0..20).find_map(|missed| {
            println!("point {point}: {delay:?} after {event} {count}, sandboxed: {}", engine.is_some());
            let machine = Machine::new(engine).with_gate("true").with_git();
            let was_in_time = kill_at(&machine, event, if missed < 2 { count } else { 1 }, delay);
            delay /= 4;
            was_in_time.then_some(machine)
        });
        resume_and_check(&machine.unwrap());
    }
}
