//! An agent that says it is blocked ends the run as `blocked`, with its reasons.

use super::{PLAN_FILE, project, report};
use crate::harness::{Machine, PROGRESS, each_place};

const BLOCKED_PLAN: &str = "# Plan\n### T1 Export\n- **status:** blocked\n- **question:** Comma or semicolon?\n\
    ### T2 Pay\n- **status:** blocked: needs a test key\n### T3 Docs\n- **status:** done\n";
const REASONS: [&str; 2] = ["T1 Export: Comma or semicolon?", "T2 Pay: needs a test key"];

#[test]
fn the_reasons_are_in_the_last_lines_the_status_and_the_report() {
    each_place(|machine| {
        let machine = project(machine, &[""; 3]).with("blocked.md", BLOCKED_PLAN);
        let script = format!("cp blocked.md {PLAN_FILE}; echo blocked > .wgm/STOP");
        let ran = machine.run("build --notify 'echo $WGM_EVENT >> ../events'", &script);
        ran.ends("blocked", 1);
        assert_eq!(machine.read("../events"), "start\nerror\n");
        assert!(!machine.exists(".wgm/STOP"));
        for reason in REASONS {
            assert!(ran.stderr.contains(reason), "{}", ran.text());
            machine.wgm("status .").says(reason);
            machine.wgm("report").says(reason);
            assert!(report(&machine)["reason"].as_str().unwrap().contains(reason));
        }
    });
}

#[test]
fn it_is_read_as_agents_write_it() {
    for (written, shown) in [
        (r"\xef\xbb\xbfBLOCKED.\r\n", "has not said why"),
        (r"Blocked: the \x1b[31mdatabase is down\n", "Blocked: the database is down"),
        (r"All remaining tasks are blocked\n", "All remaining tasks are blocked"),
    ] {
        Machine::host().run("build", &format!("printf '{written}' > .wgm/STOP")).ends("blocked", 1).says(shown);
    }
    Machine::host().run("build", &format!("{PROGRESS}; echo unblocked, thanks > STOP")).ends("stopped", 0);
}
