//! A graph's run that was killed goes on where it was.

use rustix::process::Signal;
use serde_json::json;

use super::*;

/// Kills the run once its agent has done `last`.
fn crash(machine: &Machine, script: &str, last: &str) {
    machine.kill_at("../hung", "build", &script.replace("LAST", &format!("{last}; touch ../hung; sleep 600")));
}

#[test]
fn a_kill_at_any_point_loses_and_doubles_nothing() {
    let machine = project(None, &["A", "B A", "C B", "D C", "E D"], json!({"stall": {"noProgressIterations": 9}}));
    let coder = format!("{BUILD}; grep -q \"attempt 2\" <<< \"$1\" || touch broken");
    let script = roles(&coder, PASS);
    let mut random = fastrand::Rng::with_seed(1);
    let finished = loop {
        let mut running = machine.start("build", &script);
        // Each run gets as far as one more decision, and is killed at some point of carrying it out.
        let decided = || {
            machine.sh("cat \"$HOME\"/.local/state/wgm/projects/*/runs/*.jsonl 2>/dev/null | grep -c decided || true")
        };
        let before = decided();
        crate::harness::wait_until("a decision", || decided() != before || running.has_ended());
        std::thread::sleep(std::time::Duration::from_micros(random.u64(..40_000)));
        if running.has_ended() {
            break running.wait();
        }
        running.signal(Signal::KILL);
        running.wait();
    };
    finished.ends("success", 0);
    assert_eq!(standings(&machine), "A verified 1, B verified 1, C verified 1, D verified 1, E verified 1");
    let commits = commits(&machine);
    assert!(
        commits.len() == 10 && commits.iter().all(|commit| commit.contains(".txt") == commit.contains("verified")),
        "{commits:#?}"
    );
}

#[test]
fn a_turn_that_was_cut_off_is_judged_whole() {
    let machine = project(None, &["A"], json!({}));
    crash(&machine, "LAST", BUILD);
    machine.run("build", &roles("true", PASS)).ends("success", 0).says("Resuming");
    assert_eq!(commits(&machine), ["ralph(A): verified — Build A: A.txt features.json"]);
}

#[test]
fn a_revert_after_the_resume_spares_what_a_run_in_between_wrote() {
    let machine = project(None, &["A"], json!({"retries": {"maxAttempts": 0}}));
    crash(&machine, "LAST", "touch broken");
    machine.run("analyze", "echo Findings. | tee specs/findings.md notes.md").exits(0);
    machine.run("build", BUILD).ends("blocked", 1).says("Resuming");
    assert_eq!(["broken", "A.txt", "notes.md"].map(|path| machine.exists(path)), [false, false, true]);
}

#[test]
fn a_feature_that_was_marked_before_the_crash_is_open_again() {
    let machine = project(None, &["A"], json!({"retries": {"maxAttempts": 0}}));
    crash(&machine, "LAST", &format!(r#"sed -i 's/"id"/"status": "verified", "id"/' {FILE}"#));
    machine.run("build", "true").ends("blocked", 1).says("wgm has restored specs/phase1/features.json");
}

#[test]
fn a_gardener_that_was_cut_off_leaves_nothing() {
    let machine = project(None, &["A", "B"], json!({"garden": {"everyIterations": 1}}));
    let script = roles(&format!("if [[ -n ${{WGM_ROLE:-}} ]]; then LAST; else {BUILD}; fi"), PASS);
    crash(&machine, &script, "touch half");
    machine.run("build", &script.replace("LAST", "touch again")).ends("success", 0);
    assert!(!machine.exists("half") && !machine.exists("again"));
}
