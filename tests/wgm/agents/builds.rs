//! A whole build by each real CLI.

use crate::harness::{CLAIM, CLOSE_TASKS, KEY, Machine, Model, first_engine};

#[test]
fn the_real_clis_complete_a_build() {
    for name in ["claude", "codex"] {
        let model = Model::working(&format!("echo hi > out.txt; {CLOSE_TASKS}; {CLAIM}"));
        let machine = Machine::new(first_engine()).with("wgm.yml", "gates: [test -s out.txt]").with_agent(name, &model);
        machine.wgm("build").ends("success", 0).says(&format!("Agent: {name}."));
        assert!(model.requests().iter().all(|request| request.key == KEY));
    }
}
