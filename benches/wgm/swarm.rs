//! Sixteen lanes against one, wgm's memory meanwhile, and how long they take to stop.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::harness::{Engine, Machine, PROGRESS, STUBBORN, engines, wait_until};
use crate::measure::{NO_STALL, milliseconds, peak_megabytes, report};

const LANES: usize = 16;

pub fn run() {
    let engine = &engines()[0];
    let ((alone, _), (together, peak)) = (swarm(engine, 1), swarm(engine, LANES));
    let what = format!("{}: {LANES} lanes in {together:.1} s, one in {alone:.1} s", engine.name);
    report(&what, together / alone * 100.0, "%", 115.0);
    report(&format!("{}: peak memory with {LANES} lanes", engine.name), peak, "MB", 100.0);
    for engine in engines() {
        report(&format!("{}: SIGINT until none of {LANES} lanes runs", engine.name), stop(engine), "ms", 3000.0);
    }
}

/// Ten turns of five seconds in each lane, each with a commit that no other lane makes. Returns the seconds, and wgm's peak memory.
fn swarm(engine: &'static Engine, lanes: usize) -> (f64, f64) {
    let machine = Machine::new(Some(engine));
    (0..50).for_each(|file| machine.write(format!("src/{file}.txt"), format!("file {file}\n")));
    let machine = machine.with_git();
    let script = format!(
        r#"sleep 5; echo $WGM_ITER $PWD >> work; {PROGRESS}; printf 'work\nIMPLEMENTATION_PLAN.md\n' > "$WGM_OWNERSHIP_MANIFEST""#
    );
    let (began, mut peak) = (Instant::now(), 0.0);
    let mut running = machine.start(&format!("swarm 10 -n {lanes} {NO_STALL}"), &script);
    while !running.has_ended() {
        peak = peak_megabytes(running.id()).unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(20));
    }
    let seconds = began.elapsed().as_secs_f64();
    running.wait().exits(0);
    assert_eq!(machine.sh("git rev-list --count --branches ^main"), format!("{}\n", lanes * 10));
    (seconds, peak)
}

/// With agents that ignore every signal they can.
fn stop(engine: &'static Engine) -> f64 {
    let machine = Machine::new(Some(engine)).with_git();
    let running = machine.start(&format!("swarm -n {LANES}"), STUBBORN);
    (1..=LANES).for_each(|lane| machine.wait_for_file(&format!(".wgm/worktrees/wgm-swarm-{lane}/working")));
    wait_until("the next containers", || {
        machine.containers().iter().filter(|it| it["State"] == "running").count() >= 2 * LANES
    });
    let time = milliseconds(|| {
        running.signal(Signal::INT);
        running.wait().exits(130);
        wait_until("the containers to stop", || machine.containers().iter().all(|it| it["State"] != "running"));
    });
    machine.wgm("devcontainer run -- true").exits(0);
    time
}
