//! `wgm report` on a journal of 100,000 events: 200 real iterations, with their snapshots, repeated.

use serde_json::Value;

use crate::harness::{Machine, PROGRESS};
use crate::measure::{NO_STALL, median, milliseconds, report};

const EVENTS: usize = if cfg!(debug_assertions) { 2000 } else { 100_000 };
const REAL: u64 = if cfg!(debug_assertions) { 10 } else { 200 };

pub fn run() {
    let machine = Machine::host().with("wgm.yml", "gates: [true, 'test -d src', 'test -d .']");
    (0..500).for_each(|number| machine.write(format!("src/part-{}/file-{number}", number % 20), "text\n".repeat(200)));
    let script = format!("{PROGRESS}; echo more | tee -a src/part-$((WGM_ITER % 20))/file-$WGM_ITER");
    machine.run(&format!("build {REAL} {NO_STALL}"), &script).exits(0);

    let real = machine.journal();
    let first = real.iter().position(|event| event["type"] == "iteration_started").unwrap();
    let (head, body) = real[..real.len() - 1].split_at(first);
    let length = real[real.len() - 1]["runtime_ms"].as_u64().unwrap();
    let shifted = |round: u64, event: &Value| {
        let mut event = event.clone();
        for (field, step) in [("/iteration", REAL), ("/row/iteration", REAL), ("/runtime_ms", length)] {
            if let Some(value) = event.pointer_mut(field) {
                *value = (value.as_u64().unwrap() + round * step).into();
            }
        }
        event
    };
    let repeated = (0..).flat_map(|round| body.iter().map(move |event| shifted(round, event)));
    let lines: String = head.iter().cloned().chain(repeated).take(EVENTS).map(|event| format!("{event}\n")).collect();
    let store = machine.state().join("projects").read_dir().unwrap().next().unwrap().unwrap().path();
    std::fs::write(store.join("runs/1.jsonl"), lines).unwrap();

    for format in ["json", "md", "html"] {
        let once = || assert_eq!(machine.wgm(&format!("report --out ../report.{format}")).code, 0);
        report(&format!("{EVENTS} events as {format}"), median((0..5).map(|_| milliseconds(once))), "ms", 1000.0);
    }
}
