//! wgm's memory under a flood of output, and the disk that a second project costs.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use crate::harness::{ANSWER_PROBE, Engine, Machine, engines};
use crate::measure::{peak_megabytes, report};

const LINE: &str = "a line of about the length that a compiler or a test runner prints";

pub fn run() {
    for engine in engines().iter().map(Some).chain([None]) {
        let name = engine.map_or("no sandbox", |engine| &engine.name);
        let (peak, seconds) = flood(&Machine::new(engine).with_git());
        report(&format!("{name}: peak memory while 1 GB is printed, in {seconds:.1} s"), peak, "MB", 30.0);
    }
    for engine in engines() {
        let project = || Machine::new(Some(engine)).run("build 1", "true").exits(0).code;
        project();
        let before = layer_bytes(engine);
        project();
        report(
            &format!("{}: image bytes added by a second project", engine.name),
            layer_bytes(engine) - before,
            "B",
            0.0,
        );
    }
}

fn flood(machine: &Machine) -> (f64, f64) {
    let script = format!("{ANSWER_PROBE}; yes '{LINE}' | head -c 1000000000");
    let began = Instant::now();
    let mut wgm = machine.wgm_command("build 1 -- bash -c").arg(script).stdout(Stdio::null()).spawn().unwrap();
    let mut peak = 0.0;
    while wgm.try_wait().unwrap().is_none() {
        peak = peak_megabytes(wgm.id()).unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(5));
    }
    assert!(wgm.wait().unwrap().success());
    (peak, began.elapsed().as_secs_f64())
}

/// From the disk, since a copy of an image for another uid is in no list of the API's.
fn layer_bytes(engine: &Engine) -> f64 {
    let info = engine.get("info");
    let folder = format!("{}/{}", info["DockerRootDir"].as_str().unwrap(), info["Driver"].as_str().unwrap());
    let sizes = Command::new("find").args([&folder, "-type", "f", "-printf", "%s\n"]).output().unwrap();
    String::from_utf8(sizes.stdout).unwrap().lines().map(|size| size.parse::<f64>().unwrap()).sum()
}
