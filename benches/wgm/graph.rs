//! What the size of a feature graph adds to an iteration, from one coder's exit to the next one's start.

use serde_json::json;

use crate::harness::{Engine, Machine, first_engine};
use crate::measure::{STAMP_END, STAMP_START, Turns, median, report};

const ITERATIONS: usize = 16;
const LARGE: usize = 5000;

pub fn run() {
    for engine in [None, first_engine()] {
        let name = engine.map_or("no sandbox", |engine| &engine.name);
        let [(small, _), (large, bytes)] = [2 * ITERATIONS + 2, LARGE].map(|size| gap(engine, size));
        println!(
            "{name}: gap of {small:.1} ms with a small graph, and {large:.1} ms with {LARGE} features in {} kB",
            bytes / 1000
        );
        report(&format!("{name}: added by {LARGE} features"), large - small, "ms", 20.0);
    }
}

/// The gap, and the size of the file. Half of the features are verified, and each needs up to two others.
fn gap(engine: Option<&'static Engine>, size: usize) -> (f64, usize) {
    let mut random = fastrand::Rng::with_seed(1);
    let words = ["user", "list", "page", "saves", "shows", "error", "the", "an", "item", "order", "search", "opens"];
    let mut text = |count| (0..count).map(|_| words[random.usize(..words.len())]).collect::<Vec<_>>().join(" ");
    let feature = |at: usize| {
        let needs: Vec<_> = [1, 7].iter().filter_map(|back| Some(format!("F{}", at.checked_sub(*back)?))).collect();
        let status = if at < size / 2 { "verified" } else { "pending" };
        json!({"id": format!("F{at}"), "priority": size - at, "description": text(10), "steps": [text(6), text(6)],
            "depends_on": needs, "status": status, "attempts": 0})
    };
    let graph = format!("{:#}\n", json!({"version": 2, "features": (0..size).map(feature).collect::<Vec<_>>()}));
    let machine = Machine::new(engine).with("specs/phase1/features.json", &graph).with_git();
    let script = format!("{STAMP_START}; sleep 1; echo built > $WGM_FEATURE; {STAMP_END}");
    let ran = machine.run(&format!("build {ITERATIONS} --no-verify --plan specs/phase1/features.json"), &script);
    (median(Turns::of(ran.ends("max-iterations", 1)).gaps()), graph.len())
}
