//! The gap between the iterations of a committing run in a large repository, against one `git status` of it.
//! `WGM_BENCH_FILES` and `WGM_BENCH_ITERATIONS` shrink it.

use crate::harness::{Machine, PROGRESS, first_engine};
use crate::measure::{NO_STALL, STAMP_END, STAMP_START, Turns, median, milliseconds, report};

/// How many gaps each median is taken of.
const WINDOW: usize = 15;

pub fn run() {
    let size = |name, full: usize| std::env::var(name).map_or(full, |size| size.parse().unwrap());
    let (files, iterations) = (size("WGM_BENCH_FILES", 100_000), size("WGM_BENCH_ITERATIONS", 1000));
    assert!(iterations > 2 * WINDOW, "WGM_BENCH_ITERATIONS must be over {}", 2 * WINDOW);
    let machine = Machine::new(first_engine());
    for number in 0..files {
        machine.write(format!("src/{}/{}/{number}.txt", number / 5000, number / 50), format!("file {number}\n"));
    }
    machine.sh("git init -q; git config gc.auto 0; git add -A; git commit -qm start; git repack -adq");

    let status = || {
        let mut git = machine.command("git");
        git.args(["status", "--porcelain"]);
        median((0..11).map(|_| milliseconds(|| assert_eq!(git.output().unwrap().stdout, b""))))
    };
    let before = status();
    // Around the measured gaps the agent takes a second, in which the next container is made, as it is in a real turn.
    let script = format!(
        r#"{STAMP_START}
        if (( WGM_ITER <= {early} || WGM_ITER >= {late} )); then sleep 1; fi
        echo $WGM_ITER >> src/0/0/0.txt; {PROGRESS}
        printf '%s\n' src/0/0/0.txt IMPLEMENTATION_PLAN.md > "$WGM_OWNERSHIP_MANIFEST"
        {STAMP_END}"#,
        early = WINDOW + 3,
        late = iterations - WINDOW - 3,
    );
    let gaps = Turns::of(machine.run(&format!("build {iterations} --commit {NO_STALL}"), &script).exits(0)).gaps();
    assert_eq!(machine.sh("git rev-list --count HEAD").trim(), (iterations + 1).to_string());
    let after = status();

    println!("{files} files; `git status`: {before:.1} ms before the run, {after:.1} ms after it");
    let target = 2.0 * before.min(after);
    let early = median(gaps[2..][..WINDOW].iter().copied());
    let late = median(gaps[gaps.len() - WINDOW..].iter().copied());
    report("gap near iteration 10", early, "ms", target);
    report(&format!("gap near iteration {iterations}"), late, "ms", target);
    println!("The late gap is {:.2} times the early one", late / early);
}
