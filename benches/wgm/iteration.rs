//! What the sandbox adds to a run, in a git repository of 50 files with an agent that works for a second.

use crate::harness::{Engine, Machine, PROGRESS, engines};
use crate::measure::{NO_STALL, STAMP_END, STAMP_START, Turns, docker_run, median, now, report};

pub fn run() {
    let machines: Vec<_> = engines().iter().map(Some).chain([None]).map(project).collect();
    let b = docker_run();
    println!("B, `docker run --rm IMAGE true`: {b:.0} ms");
    for machine in machines {
        let name = machine.engine.map_or("no sandbox", |engine| &engine.name);
        let turns = |arguments: &str| {
            let ran = machine
                .run(&format!("{arguments} {NO_STALL}"), &format!("{STAMP_START}; sleep 1; {PROGRESS}; {STAMP_END}"));
            Turns::of(ran.exits(0))
        };
        report(&format!("{name}: gap"), median(turns("build 16").gaps()), "ms", b / 15.0);
        machine.write("wgm.yml", "gates: [true]");
        report(&format!("{name}: gap with one gate"), median(turns("build 16").gaps()), "ms", b / 8.0);
        let launch = (0..7).map(|_| -now() + turns("build 2").starts[0]);
        report(&format!("{name}: launch to the first iteration"), median(launch), "ms", b * 1.8);
    }
}

fn project(engine: Option<&'static Engine>) -> Machine {
    let machine = Machine::new(engine);
    (1..50).for_each(|number| {
        machine.write(format!("src/part-{}/file-{number}.txt", number % 5), "text\n".repeat(number * 20))
    });
    machine.with_git()
}
