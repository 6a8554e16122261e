//! Tells which of the container's limits a command ran into, and sets the one that needs no cgroup.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use super::protocol::{Limit, PROCESS_LIMIT_VAR};
use super::sys;

/// Each counter's name, and its file under cgroups v2 and v1.
const COUNTERS: [(Limit, &str, [&str; 2]); 2] = [
    (Limit::Memory, "oom_kill ", ["memory.events", "memory/memory.oom_control"]),
    (Limit::Processes, "max ", ["pids.events", "pids/pids.events"]),
];
const TEMPORARY: [&str; 4] = ["/tmp", "/var/tmp", "/dev/shm", "/home/wgm"];

/// The kernel counts every thread in the user namespace, which a rootless engine shares with all of its containers.
const ROOM_FOR_THE_ENGINE: u32 = 1024;

/// Stands in for the cgroup's limit, so that a fork bomb cannot take the host down.
pub fn bound_processes() {
    let limit = std::env::var(PROCESS_LIMIT_VAR).ok().and_then(|limit| limit.parse::<u32>().ok());
    if let Some(limit) = limit.filter(|_| std::process::id() == 1) {
        sys::lower_process_limit(limit.saturating_add(ROOM_FOR_THE_ENGINE));
    }
}

/// The counters before a command starts.
pub struct Meter([u64; 2]);

impl Meter {
    /// Outside a container the counters are not the command's own.
    pub fn start() -> Option<Self> {
        (std::process::id() == 1).then(|| Self(counts()))
    }

    pub fn reached(&self) -> Option<Limit> {
        let risen = COUNTERS.iter().zip(counts().into_iter().zip(self.0)).find(|(_, (now, before))| now > before);
        risen.map(|((limit, ..), _)| *limit).or_else(|| TEMPORARY.into_iter().any(is_full).then_some(Limit::Disk))
    }
}

fn counts() -> [u64; 2] {
    COUNTERS.map(|(_, name, files)| {
        let text = files.iter().find_map(|file| fs::read_to_string(Path::new("/sys/fs/cgroup").join(file)).ok());
        text.and_then(|text| text.lines().find_map(|line| line.strip_prefix(name)?.parse().ok())).unwrap_or(0)
    })
}

fn is_full(folder: &str) -> bool {
    let path = Path::new(folder).join(".wgm-space");
    let written = fs::File::create_new(&path).and_then(|mut file| std::io::Write::write_all(&mut file, b"."));
    let _ = fs::remove_file(path);
    written.is_err_and(|error| error.kind() == ErrorKind::StorageFull)
}
