//! Times wgm as a user runs it, beside baselines taken in the same run. `scripts/bench NAME…` runs some of them.

// A failed `unwrap` is a failed benchmark.
#![allow(clippy::unwrap_used)]

mod commit;
mod footprint;
mod graph;
#[path = "../../tests/wgm/harness/mod.rs"]
mod harness;
mod iteration;
mod measure;
mod proxy;
mod report;
mod rival;
mod scale;
mod scenarios;
mod soak;
mod status;
mod stopping;
mod swarm;

const BENCHMARKS: &[(&str, fn())] = &[
    ("iteration", iteration::run),
    ("commit", commit::run),
    ("footprint", footprint::run),
    ("stopping", stopping::run),
    ("scenarios", scenarios::run),
    ("proxy", proxy::run),
    ("report", report::run),
    ("rival", rival::run),
    ("scale", scale::run),
    ("soak", soak::run),
    ("status", status::run),
    ("swarm", swarm::run),
    ("graph", graph::run),
];

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for name in &wanted {
        assert!(BENCHMARKS.iter().any(|(known, _)| known == name), "no benchmark is called {name}");
    }
    for (name, run) in
        BENCHMARKS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|wanted| wanted == name))
    {
        println!("\n## {name}");
        run();
    }
}
