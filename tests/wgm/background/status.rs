//! `wgm status` and `wgm list`.

use serde_json::json;

use super::{AGENT, IN_STEP, Night};
use crate::harness::Running;

#[test]
fn a_foreground_run_shows_its_step_task_gates_and_spend() {
    let night = Night::new("true");
    night.wgm("status").exits(0).says("No runs yet");
    assert_eq!(night.json("status"), json!({ "projects": [] }));
    assert!(!night.state().exists());
    night.write("wgm.yml", format!("gates:\n  - 'true'\n  - {{name: slow, run: '{IN_STEP}'}}\n"));
    let run = Running::start(&mut night.wgm_command(&format!("9 {AGENT} --cost-cmd 'echo 1.5' --max-cost 20")));
    night.reach(3);

    let table = night.wgm("status").stdout;
    let row: Vec<_> = table.lines().nth(1).unwrap().split("  ").map(str::trim).filter(|it| !it.is_empty()).collect();
    assert_eq!([&row[..5], &row[6..]].concat(), ["project", "running", "3/9", "0/1 tasks", "3/20", "gate 2/2: slow"]);
    night.wgm("status project").says("T1 First").says("✓ true").says("███░").says("3 of 20");
    assert_eq!(night.status()["pid"], run.id());
    night.wgm("list").says("No project has a name");

    drop(run);
    night.wait_for_state("cut-off");
    night.wgm("status absent").exits(2).says("no project is called `absent`").says("project");
}

#[test]
fn a_project_that_has_moved_or_gone_is_shown_as_such() {
    let night = Night::new("true");
    night.launch("1");
    night.ends("max-iterations");
    let outside = |arguments: &str| Running::start(night.wgm_command(arguments).current_dir(&night.home)).wait();
    let renamed = night.root.join("renamed");
    std::fs::rename(&night.project, &renamed).unwrap();
    outside("status").says("folder moved to");
    outside("list").says(&format!("moved to {}", renamed.display()));
    outside("start project").exits(2).says("has moved");

    outside("start ../renamed").exits(0).says("Started project");
    outside("logs -f project").ends("max-iterations", 0);
    assert_eq!(outside("status").stdout.lines().count(), 2);
    std::fs::remove_dir_all(&renamed).unwrap();
    outside("status").exits(0).says("moved or deleted");
    outside("status project --json").says("\"missing\"");
    outside("start project").exits(2).says("wgm delete project");
    outside("delete project").exits(0);
    outside("status").says("No runs yet");
}

#[test]
fn one_damaged_journal_does_not_hide_the_others() {
    let night = Night::new("true");
    night.sh(&format!("cp -r . ../other; wgm 1 {AGENT}; cd ../other; wgm 1 {AGENT}"));
    night.sh(&format!(
        "for journal in '{}'/projects/other-*/runs/*; do echo '{{' >> \"$journal\"; done",
        night.state().display()
    ));
    night.wgm("status").exits(0).says("unreadable").says("max-iterations");
}
