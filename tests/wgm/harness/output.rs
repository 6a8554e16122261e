//! A command that is running, and one that has ended.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};

/// Killed when dropped, so that a failed test leaves nothing running.
pub struct Running {
    child: Child,
    stdout: File,
    stderr: File,
}

#[derive(Debug)]
pub struct Ran {
    /// A signal counts as its negative.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        command.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap()).process_group(0);
        Self { child: command.spawn().unwrap(), stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    pub fn wait(mut self) -> Ran {
        let status = self.child.wait().unwrap();
        let [stdout, stderr] = [&self.stdout, &self.stderr].map(|mut file| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        });
        Ran { code: status.code().or(status.signal().map(|signal| -signal)).unwrap(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Ran {
    /// Both streams.
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert!(
            self.code == code && !self.stderr.contains("panicked"),
            "exit {}, not {code}:\n{}",
            self.code,
            self.text()
        );
        self
    }

    /// The outcome is the last line.
    #[track_caller]
    pub fn ends(&self, outcome: &str, code: i32) -> &Self {
        assert_eq!(self.stdout.lines().last(), Some(&*format!("outcome: {outcome}")), "in:\n{}", self.text());
        self.exits(code)
    }

    #[track_caller]
    pub fn says(&self, fragment: &str) -> &Self {
        assert!(self.text().contains(fragment), "no {fragment:?} in:\n{}", self.text());
        self
    }

    #[track_caller]
    pub fn never_says(&self, fragment: &str) -> &Self {
        assert!(!self.text().contains(fragment), "{fragment:?} in:\n{}", self.text());
        self
    }
}
