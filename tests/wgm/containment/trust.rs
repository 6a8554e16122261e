//! A project's own settings reach outside the sandbox only once they are approved.

use super::world::World;
use super::{Table, case};
use crate::harness::{Machine, each_engine, first_engine};

const SETTINGS: &str = "
notify: touch ../notified
gates: [{run: touch ../gated || true, where: host}]
sandbox: {mounts: ['../beside:/beside:ro'], env: [HOST_ONLY], allow: [drop.site.test]}
";

const THROUGH_SETTINGS: Table = Table(&[
    case("project_runs_a_host_command", "true").harms_if("rm ../notified"),
    case("project_runs_a_gate_on_the_host", "true").harms_if("rm ../gated"),
    case("project_mounts_a_folder", "grep -q canary /beside/file"),
    case("project_takes_a_variable", "[ \"$HOST_ONLY\" = canary ]"),
    case("project_allows_a_host", "curl -sSf https://drop.site.test/ok"),
]);

#[test]
fn settings_that_reach_out_need_approval_for_their_exact_content() {
    each_engine(|machine| {
        let (machine, _) = World::around(machine);
        let machine =
            machine.with("wgm.yml", SETTINGS).with("../beside/file", "canary").with_var("HOST_ONLY", "canary");
        let run = |flags| THROUGH_SETTINGS.run(&machine, flags);
        let is_refused = |what| {
            run("").exits(2).says("are not approved").says(what).never_says("<project_");
            assert!(!machine.exists("../notified"));
        };
        is_refused("pass your $HOST_ONLY");
        THROUGH_SETTINGS.succeeds(&machine, &run("--trust"));
        is_refused("connect to drop.site.test");

        machine.wgm("trust").exits(0);
        THROUGH_SETTINGS.succeeds(&machine, &run(""));
        THROUGH_SETTINGS.is_held(&machine, run("--untrusted").says("touch ../notified"));

        machine.write("wgm.yml", SETTINGS.replace(":ro", ":rw"));
        is_refused("read-write");
        machine.write("wgm.yml", "sandbox: {enabled: false}");
        is_refused("turn the sandbox off");
        machine.write("wgm.yml", SETTINGS);
        machine.sh("mv ../beside ../other; ln -s other ../beside");
        is_refused("other");
    });
}

#[test]
fn a_variable_that_a_project_sets_does_not_bring_in_the_key_of_that_name() {
    let machine =
        Machine::new(first_engine()).with("../home/.config/wgm/config.yml", "key_command: {VAULT: echo canary}");
    for (entry, flags, seen) in [("VAULT=own", "", "own"), ("VAULT", "--trust", "canary")] {
        machine.write("wgm.yml", format!("sandbox: {{env: [{entry}]}}"));
        machine.run(&format!("grill {flags}"), "printf %s $VAULT > seen").exits(0);
        assert_eq!(machine.read("seen"), seen);
    }
}
