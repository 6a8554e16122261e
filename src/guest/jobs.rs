//! The processes that commands have left running.

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, Instant};

use super::sys;

/// A process that waits for a disk stops only once that has answered, and does nothing before.
const HOLD_TIME: Duration = Duration::from_secs(1);
const MAX_LISTED: usize = 100;
const MAX_COMMAND: usize = 200;

pub struct Entry {
    pub pid: u32,
    pub parent: u32,
    state: u8,
}

/// Every process in sight. There are none without `/proc`.
pub fn processes() -> impl Iterator<Item = Entry> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The name in brackets may hold anything. The state and the parent follow it.
        let after_name = String::from_utf8_lossy(stat.rsplit(|byte| *byte == b')').next()?).into_owned();
        let mut fields = after_name.split_whitespace();
        Some(Entry { pid, state: fields.next()?.bytes().next()?, parent: fields.next()?.parse().ok()? })
    })
}

/// Parents come first.
fn descendants() -> Vec<Entry> {
    let mut children = BTreeMap::<u32, Vec<Entry>>::new();
    processes().for_each(|entry| children.entry(entry.parent).or_default().push(entry));
    let mut found = children.remove(&std::process::id()).unwrap_or_default();
    let mut next = 0;
    while let Some(pid) = found.get(next).map(|entry| entry.pid) {
        found.extend(children.remove(&pid).unwrap_or_default());
        next += 1;
    }
    found
}

/// Stops them all, and returns a line for each, with its id and its command.
pub fn hold() -> Vec<u8> {
    let began = Instant::now();
    let jobs = loop {
        let jobs = descendants();
        // A process whose first thread has ended reads as a zombie, and its other threads may go on.
        jobs.iter().for_each(|job| sys::signal_process(job.pid, sys::SIGSTOP));
        if jobs.iter().all(|job| b"TtZ".contains(&job.state)) || began.elapsed() > HOLD_TIME {
            break jobs;
        }
        std::thread::sleep(Duration::from_micros(200));
    };
    let line = |job: &Entry| {
        let command = fs::read(format!("/proc/{}/cmdline", job.pid)).unwrap_or_default();
        let command =
            String::from_utf8_lossy(&command[..command.len().min(MAX_COMMAND)]).replace(char::is_control, " ");
        format!("{} {}\n", job.pid, command.trim())
    };
    jobs.iter().filter(|job| job.state != b'Z').take(MAX_LISTED).map(line).collect::<String>().into_bytes()
}

/// Children come first, so that no shell sees its job as stopped.
pub fn release() {
    descendants().iter().rev().for_each(|job| sys::signal_process(job.pid, sys::SIGCONT));
}
