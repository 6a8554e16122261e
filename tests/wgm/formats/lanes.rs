//! A swarm and a batch that were cut off.

use serde_json::{Value, json};

use super::Case;
use crate::harness::{Machine, PLAN, PROGRESS, Running};

/// A line for an agent's script. The first time, it waits to be killed.
const HANG_ONCE: &str = "test -e ~/hung || { touch ~/hung; sleep 600; }";

#[test]
fn a_crashed_swarm_keeps_its_lanes_and_their_spend() {
    let swarm = "swarm 2 -n 2 -j 1 --cost-cmd 'echo 1' --json";
    let script = format!(
        r#"lane=${{PWD##*-}}; if [ $lane$WGM_ITER = 22 ]; then {HANG_ONCE}; fi
        echo $WGM_ITER >> file-$lane; {PROGRESS}; git status --porcelain -uall | cut -c4- > "$WGM_OWNERSHIP_MANIFEST""#
    );
    Case::on_host("swarm-crashed").check(
        |machine| {
            machine.write("IMPLEMENTATION_PLAN.md", PLAN);
            machine.sh("git init -q && git add -A && git commit -qm start");
            machine.kill_at("../home/hung", swarm, &script);
        },
        |machine| {
            let ran = machine.run(swarm, &script);
            ran.exits(0).says("Resuming the swarm").says("[wgm-swarm-2] resumes");
            let summary: Value = serde_json::from_str(&ran.stdout).unwrap();
            assert_eq!(summary["cost"], "4");
            assert_eq!(machine.sh("git show wgm/swarm/1:file-1 wgm/swarm/2:file-2"), "1\n2\n1\n2\n");
        },
    );
}

fn item(name: &str, first: &str, needs: &[&str]) -> Value {
    json!({"name": name, "needs": needs, "inline": {
        "name": name,
        "requirements": "Finish.",
        "workspace": {"dir": name},
        "driver": {"uses": "mock", "options": {"steps": [{"run": format!("{first}; echo {name} >> ~/turns; touch done")}]}},
        "evaluators": [{"uses": "command", "options": {"command": "test -e done"}}],
    }})
}

#[test]
fn a_crashed_batch_goes_on_where_it_was() {
    let batch = "run all.batch.yaml --trust";
    let store = |machine: &Machine| {
        let items = [item("a", "true", &[]), item("b", HANG_ONCE, &["a"])];
        machine.write("all.batch.yaml", json!({"items": items}).to_string());
        let _killed_when_dropped = Running::start(&mut machine.wgm_command(batch));
        machine.wait_for_file("../home/hung");
    };
    Case::on_host("batch-crashed").check(store, |machine| {
        machine.wgm(batch).ends("success", 0).says("Resuming the batch");
        assert_eq!(machine.read("../home/turns"), "a\nb\n");
    });
}
