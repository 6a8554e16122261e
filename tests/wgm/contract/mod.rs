//! The operator's contract: flags, variables, files, exit codes and the output that scripts read.
//!
//! What could differ in the sandbox runs in both places, with the same expectations.

mod command_line;
mod commits;
mod crashes;
mod gate_file;
mod hooks;
mod ledger;
mod limits;
mod modes;
mod one_run;
mod output;
mod prompts;
mod reference;
mod resume;
mod resume_later;
mod saved_files;
mod sentinel;
mod snapshots;

use crate::harness::{ANSWER_PROBE, Machine, Ran};

const PLAN_FILE: &str = "IMPLEMENTATION_PLAN.md";
/// Lines for an agent's script.
const KEEP_PROMPT: &str = r#"printf %s "$1" > ".wgm/prompt-$WGM_ITER""#;
const DECLARE_ALL: &str = r#"git status --porcelain -uall --no-renames | cut -c4- > "$WGM_OWNERSHIP_MANIFEST""#;
/// The first time, waits for [`Machine::crash`].
const HANG_ONCE: &str = "if [ ! -e .wgm/hung ]; then touch .wgm/hung; sleep 600; fi";

impl Machine {
    fn with_gate(self, gate: &str) -> Self {
        self.with("wgm.yml", format!("gates:\n  - |-\n    {gate}\n"))
    }

    /// An agent that is named as `./NAME`.
    fn with_script(self, name: &str, script: &str) -> Self {
        self.with(name, format!("#!/bin/bash\n{ANSWER_PROBE}\n{script}\n"))
    }

    /// What [`KEEP_PROMPT`] kept.
    #[track_caller]
    fn prompt(&self, iteration: u64) -> String {
        self.read(format!(".wgm/prompt-{iteration}"))
    }

    /// Kills wgm once its agent has reached [`HANG_ONCE`].
    fn crash(&self, arguments: &str, script: &str) -> Ran {
        self.kill_at(".wgm/hung", arguments, script)
    }

    /// The iterations that have a commit, oldest first.
    fn commits(&self) -> Vec<u64> {
        let subjects = self.sh("git log --reverse --format=%s");
        subjects.lines().filter_map(|line| line.strip_prefix("chore: wgm build iteration ")?.parse().ok()).collect()
    }

    /// Takes the last run's journal back to just after its last event of this type, as a crash there would leave it.
    fn cut_journal_after(&self, kind: &str) {
        let events = self.journal();
        let kept = &events[..=events.iter().rposition(|event| event["type"] == kind).unwrap()];
        let runs = self.runs_folder();
        let last = runs.join(format!("{}.jsonl", runs.read_dir().unwrap().count()));
        std::fs::write(last, kept.iter().map(|event| format!("{event}\n")).collect::<String>()).unwrap();
    }

    fn runs_folder(&self) -> std::path::PathBuf {
        self.state().join("projects").read_dir().unwrap().next().unwrap().unwrap().path().join("runs")
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
