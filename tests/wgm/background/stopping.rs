//! `wgm stop`, for runs in the background and in the foreground.

use super::{AGENT, IN_STEP, Night};
use crate::harness::{Running, STUBBORN};

#[test]
fn a_stop_lets_the_iteration_finish_and_the_agent_cannot_undo_it() {
    for in_background in [true, false] {
        let night = Night::new(&format!("{IN_STEP}; rm -f STOP .wgm/STOP"));
        let start = if in_background { "start --" } else { "" };
        let run = Running::start(&mut night.wgm_command(&format!("{start} build {AGENT}")));
        night.reach(2);
        let stop = Running::start(&mut night.wgm_command("stop"));
        night.wait_for_state("stopping");
        night.pass(9);
        stop.wait().exits(0).says("project has ended: stopped");
        run.wait().exits(0);
        assert_eq!(night.ledger("result"), ["ok", "ok"]);
        night.wgm("stop").exits(0).says("not running");
    }
}

#[test]
fn now_ends_the_agent() {
    let night = Night::new(STUBBORN);
    night.launch("build");
    night.wait_for_file("working");
    let ended = night.json("stop --now");
    assert_eq!((&ended["state"], ended["pid"].is_null()), (&"aborted".into(), true));
    assert_eq!(night.sh("for id in $(<working); do kill -0 $id 2>/dev/null && echo $id; done; true"), "");
    assert_eq!(night.events("run_ended").len(), 1);
}

#[test]
fn a_process_id_that_a_dead_run_left_is_not_signalled() {
    let night = Night::new("true");
    night.wgm(&format!("1 {AGENT}")).exits(0);
    let mut bystander = Running::start(night.command("sleep").arg("600"));
    let store = night.state().join("projects").read_dir().unwrap().next().unwrap().unwrap().path();
    night.write(store.join("lock"), format!("{}\n", bystander.id()));
    night.wgm("stop --now").exits(0).says("not running");
    assert!(!bystander.has_ended());
}
