//! What grows in a background run of 2,000 iterations, each of which prints 20 kB, passes a gate and commits.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use crate::harness::{ANSWER_PROBE, Machine, first_engine};
use crate::measure::{NO_STALL, median, report};

const ITERATIONS: usize = if cfg!(debug_assertions) { 200 } else { 2000 };
const WORK: &str =
    r#"seq $WGM_ITER $((WGM_ITER + 4000)) | tee work; printf '# Plan\n%s\n' $WGM_ITER > "$WGM_PLAN_FILE""#;
const DECLARE: &str = r#"printf '%s\n' work IMPLEMENTATION_PLAN.md > "$WGM_OWNERSHIP_MANIFEST""#;
/// What each part of the project's store may take, in MB.
const BOUNDS: [(&str, f64); 2] = [("output", 21.5), ("logs", 290.0)];

struct Sample {
    iteration: usize,
    /// Memory in MB, open files, threads and containers.
    gauges: [f64; 4],
}

pub fn run() {
    for engine in [None, first_engine()] {
        let machine = Machine::new(engine)
            .with("agent", format!("#!/bin/bash\n{ANSWER_PROBE}\n{WORK}\n{DECLARE}"))
            .with("wgm.yml", "gates: [test -s work]")
            .with_git();
        let name = engine.map_or("no sandbox", |engine| &engine.name);
        machine.wgm(&format!("start -- {ITERATIONS} {NO_STALL} --commit --agent ./agent")).exits(0);
        let samples: Vec<_> = std::iter::from_fn(|| sample(&machine)).collect();
        machine.wgm("logs -f").ends("max-iterations", 0);
        assert_eq!(machine.ledger("result"), vec!["ok"; ITERATIONS]);

        // The first tenth is left out, in which buffers and caches fill.
        let between = |from: usize, to: usize, gauge: usize| {
            let within =
                samples.iter().filter(|it| (ITERATIONS * from..ITERATIONS * to).contains(&(it.iteration * 10)));
            median(within.map(|sample| sample.gauges[gauge]))
        };
        let gauges = [("memory", "MB", 2.0), ("open files", "", 6.0), ("threads", "", 4.0), ("containers", "", 2.0)];
        for (gauge, (what, unit, slack)) in gauges.into_iter().enumerate() {
            let (early, late) = (between(1, 3, gauge), between(8, 10, gauge));
            report(&format!("{name}: {what}, late in the run (early: {early:.1})"), late, unit, early + slack);
        }
        assert!(engine.is_none() || machine.containers().is_empty());

        let store = machine.state().join("projects").read_dir().unwrap().next().unwrap().unwrap().path();
        let size = |part: &str| megabytes(&store.join(part));
        BOUNDS.iter().for_each(|(part, bound)| report(&format!("{name}: {part} on disk"), size(part), "MB", *bound));
        let rest = megabytes(&machine.state()) - size("output") - size("logs") - size("runs");
        report(&format!("{name}: snapshots and all other state"), rest, "MB", 2700.0);
        report(&format!("{name}: journal, for each iteration"), size("runs") * 1000.0 / ITERATIONS as f64, "kB", 5.0);
    }
}

/// `None` once the worker has gone.
fn sample(machine: &Machine) -> Option<Sample> {
    std::thread::sleep(Duration::from_millis(if machine.engine.is_some() { 1000 } else { 100 }));
    let status: serde_json::Value = serde_json::from_str(&machine.wgm("status . --json").stdout).unwrap();
    let process = Path::new("/proc").join(status["pid"].as_i64()?.to_string());
    let facts = fs::read_to_string(process.join("status")).ok()?;
    let fact = |name| {
        facts.lines().find_map(|line| line.strip_prefix(name)?.trim_end_matches("kB").trim().parse::<f64>().ok())
    };
    let files = process.join("fd").read_dir().ok()?.count();
    let containers = machine.engine.map_or(0, |_| machine.containers().len());
    Some(Sample {
        iteration: status["run"]["iteration"].as_u64()? as usize,
        gauges: [fact("VmRSS:")? * 1024.0 / 1e6, files as f64, fact("Threads:")?, containers as f64],
    })
}

fn megabytes(path: &Path) -> f64 {
    let file = path.symlink_metadata().unwrap();
    let inside = file.is_dir().then(|| path.read_dir().unwrap().map(|entry| megabytes(&entry.unwrap().path())).sum());
    file.blocks() as f64 * 512.0 / 1e6 + inside.unwrap_or(0.0)
}
