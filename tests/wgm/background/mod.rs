//! Runs in the background, and the commands that look at every run.

mod crashes;
mod deleting;
mod logs;
mod plans;
mod restarting;
mod service;
mod starting;
mod status;
mod stopping;
mod watch;

use std::ops::Deref;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::harness::{ANSWER_PROBE, Machine, PROGRESS, Ran, wait_until};

/// A line for an agent's script. Its iteration N makes `.wgm/at-N`, and goes on once `.wgm/go-N` is there.
const IN_STEP: &str = "touch .wgm/at-$WGM_ITER; until [ -e .wgm/go-$WGM_ITER ]; do sleep 0.05; done";
const AGENT: &str = "--agent ./agent";

/// A machine that ends its background runs when dropped, so that a failed test leaves nothing running.
struct Night(Machine);

impl Night {
    /// With `./agent`, which makes progress and then runs `script`.
    fn on(machine: Machine, script: &str) -> Self {
        Self(machine.with("agent", format!("#!/bin/bash\n{ANSWER_PROBE}\n{PROGRESS}\n{script}\n")))
    }

    fn new(script: &str) -> Self {
        Self::on(Machine::host(), script)
    }

    #[track_caller]
    fn launch(&self, arguments: &str) -> Ran {
        let ran = self.wgm(&format!("start -- {arguments} {AGENT}"));
        ran.exits(0);
        ran
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.wgm(&format!("{arguments} --json")).exits(0).stdout).unwrap()
    }

    #[track_caller]
    fn status(&self) -> Value {
        self.json("status .")
    }

    /// Lets every earlier iteration pass, and waits until this one's agent is at work.
    #[track_caller]
    fn reach(&self, iteration: u64) {
        self.pass(iteration - 1);
        self.wait_for_file(&format!(".wgm/at-{iteration}"));
    }

    fn pass(&self, last: u64) {
        (1..=last).for_each(|iteration| self.write(format!(".wgm/go-{iteration}"), ""));
    }

    /// So that [`Self::reach`] waits for the iteration to be begun again.
    fn forget(&self, iteration: u64) {
        std::fs::remove_file(self.project.join(format!(".wgm/at-{iteration}"))).unwrap();
    }

    /// Waits until every process has gone, and returns the status.
    #[track_caller]
    fn ends(&self, state: &str) -> Value {
        let log = self.wgm("logs -f");
        let status = self.status();
        assert_eq!(status["state"], state, "{status:#}\n{}", log.text());
        status
    }

    #[track_caller]
    fn wait_for_state(&self, state: &str) {
        wait_until(state, || self.status()["state"] == state);
    }

    /// `who` is `pid` or `supervisor_pid`.
    #[track_caller]
    fn signal(&self, who: &str, signal: Signal) {
        kill_process(Pid::from_raw(self.status()[who].as_i64().unwrap() as i32).unwrap(), signal).unwrap();
    }
}

impl Deref for Night {
    type Target = Machine;

    fn deref(&self) -> &Machine {
        &self.0
    }
}

impl Drop for Night {
    fn drop(&mut self) {
        let wgm = |arguments: &[&str]| self.command("wgm").current_dir(&self.root).args(arguments).output().unwrap();
        let listed: Value = serde_json::from_slice(&wgm(&["list", "--json"]).stdout).unwrap_or_default();
        for project in listed["projects"].as_array().into_iter().flatten() {
            wgm(&["stop", "--now", project["name"].as_str().unwrap()]);
        }
    }
}
