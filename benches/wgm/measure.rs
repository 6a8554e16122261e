//! Medians, verdicts, and the baseline that most targets are a ratio of.

use std::process::Command;
use std::time::{Instant, SystemTime};

use crate::harness::{Engine, Ran, Running, engines};

pub const BASE: &str = "localhost/wgm-devcontainer-base:latest";
/// The flag for a long run whose agent never closes a task, which would otherwise end as a stall.
pub const NO_STALL: &str = "--max-no-progress-iterations 0";
/// The first and last lines of an agent's script, for [`Turns`].
pub const STAMP_START: &str = "echo start $EPOCHREALTIME";
pub const STAMP_END: &str = "echo end $EPOCHREALTIME";

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn milliseconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1000.0
}

/// On the clock that [`Turns`] uses.
pub fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64() * 1000.0
}

/// The most memory that a process has had so far. `None` once it has ended.
pub fn peak_megabytes(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.trim_end_matches("kB").trim();
    Some(kilobytes.parse::<f64>().ok()? * 1024.0 / 1e6)
}

/// When it was launched, how long it took, and what it printed. Building a machine's command takes time of its own.
pub fn timed(command: &mut Command) -> (f64, f64, Ran) {
    let began = now();
    let ran = Running::start(command).wait();
    (began, now() - began, ran)
}

/// Prints a figure that should be at most `target`.
pub fn report(what: &str, value: f64, unit: &str, target: f64) {
    println!(
        "{what:<56} {value:>8.1} {unit:<4} target {target:>7.1}  {}",
        if value <= target { "met" } else { "MISSED" }
    );
}

/// `docker` or `podman`, aimed at the first engine.
pub fn engine_cli() -> Command {
    cli_of(&engines()[0])
}

pub fn program_of(engine: &Engine) -> &'static str {
    if engine.name == "docker" { "docker" } else { "podman" }
}

pub fn cli_of(engine: &Engine) -> Command {
    let mut command = Command::new(program_of(engine));
    command.args([if engine.name == "docker" { "-H" } else { "--url" }, &engine.address]);
    command
}

/// B: `docker run --rm IMAGE true`, in milliseconds.
pub fn docker_run() -> f64 {
    let once = || assert!(engine_cli().args(["run", "--rm", BASE, "true"]).output().unwrap().status.success());
    median((0..11).map(|_| milliseconds(once)))
}

/// When each iteration's agent started and ended, in milliseconds, by the agent's own stamps.
pub struct Turns {
    pub starts: Vec<f64>,
    pub ends: Vec<f64>,
}

impl Turns {
    pub fn of(ran: &Ran) -> Self {
        let stamps = |word| {
            ran.stdout
                .lines()
                .filter_map(|line| line.strip_prefix(word)?.parse().ok())
                .map(|seconds: f64| seconds * 1000.0)
                .collect()
        };
        Self { starts: stamps("start "), ends: stamps("end ") }
    }

    /// From each agent's exit to the next one's start.
    pub fn gaps(&self) -> Vec<f64> {
        self.ends.iter().zip(&self.starts[1..]).map(|(end, start)| start - end).collect()
    }
}
