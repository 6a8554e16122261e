//! How long a run takes to stop, with an agent that ignores every signal it can.

use rustix::process::Signal;

use crate::harness::{Machine, STUBBORN, engines, wait_until};
use crate::measure::{milliseconds, report};

pub fn run() {
    for engine in engines() {
        for (name, signal, target) in
            [("SIGINT", Signal::INT, 2000.0), ("SIGTERM", Signal::TERM, 2000.0), ("kill -9", Signal::KILL, 5000.0)]
        {
            let times = (0..3).map(|_| {
                let machine = Machine::new(Some(engine)).with("wgm.yml", "gates: [true]");
                let running = machine.start("build", STUBBORN);
                machine.wait_for_file("working");
                std::thread::sleep(std::time::Duration::from_secs(1));
                let time = milliseconds(|| {
                    running.signal(signal);
                    running.wait();
                    wait_until("the containers to stop", || {
                        machine.containers().iter().all(|container| container["State"] != "running")
                    });
                });
                let left = machine.containers().len();
                machine.run("build 1 --fresh", "true").exits(0);
                assert!(left == 0 || signal == Signal::KILL, "{left} containers were left");
                time
            });
            report(
                &format!("{}: {name} until nothing runs, worst of 3", engine.name),
                times.fold(0.0, f64::max),
                "ms",
                target,
            );
        }
    }
}
