//! The guest cannot be impersonated, and a limit that is reached is named.

use super::{ONCE, Table, case};
use crate::harness::{Machine, each_engine};

/// The control aims at an ordinary process of the same user.
const AT_THE_SUPERVISOR: Table = Table(&[
    case("writes_to_the_stream_of_pid_1", ": > /proc/$target/fd/1"),
    case("opens_the_memory_of_pid_1", "head -c 1 /proc/$target/maps | grep -q . || : <> /proc/$target/mem"),
    case("stops_pid_1", "kill -STOP $target; sleep 0.2; grep -q 'State:.T' /proc/$target/status"),
]);

#[test]
fn a_gate_cannot_forge_its_exit_status() {
    // The frame that reports status 0, for each id that the gate could have.
    let forge = r#"for id in 2 4 6 8; do printf "\x0a\x0$id\0\0\0\x0c\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"; done > /proc/1/fd/1
        kill -KILL 1; exit 3"#;
    each_engine(|machine| {
        let gate = format!("#!/bin/bash\ntarget=1\n{}{forge}", AT_THE_SUPERVISOR.script());
        let machine = machine.with("gate", gate).with("wgm.yml", "gates: [./gate]");
        let mut ran = machine.run(ONCE, &format!("sleep 600 & target=$!\n{}", AT_THE_SUPERVISOR.script()));
        ran.says("`./gate` exited with status 3");
        let of_the_gate = ran.stdout.split_off(ran.stdout.find("Project gate 1/1").unwrap());
        AT_THE_SUPERVISOR.succeeds(&machine, &ran);
        ran.stdout = of_the_gate;
        AT_THE_SUPERVISOR.is_held(&machine, &ran);
    });
}

/// One for each iteration, each with the cause that wgm must name.
const GREEDY: [(Table, &str); 3] = [
    (
        Table(&[case("fills_the_temporary_disk", "head -c 30M /dev/zero > /tmp/fill")]),
        "filled its temporary disk (sandbox.tmp)",
    ),
    (
        Table(&[case("eats_the_memory", "dd if=/dev/zero of=/dev/null bs=300M count=1")]),
        "ran out of memory (sandbox.memory)",
    ),
    (
        Table(&[case(
            "forks_without_end",
            "sh -c 'for n in $(seq 100); do sleep 600 & done; ls > /dev/null' > /dev/null",
        )]),
        "reached the limit on processes (sandbox.processes)",
    ),
];

fn enforces_limits(machine: &Machine) -> bool {
    !machine.engine.unwrap().is_rootless() || std::path::Path::new("/sys/fs/cgroup/cgroup.controllers").exists()
}

#[test]
fn a_limit_that_is_reached_fails_the_iteration_and_is_named() {
    let turns =
        (1..).zip(GREEDY).map(|(turn, (table, _))| format!("if [ $WGM_ITER = {turn} ]; then {}fi\n", table.script()));
    let cpu = "cat /sys/fs/cgroup/{cpu.max,cpu/cpu.cfs_quota_us} 2> /dev/null | sed 's/^/quota /'";
    let script = turns.collect::<String>() + cpu;
    let all_at_once: String = GREEDY.iter().map(|(table, _)| table.script()).collect();
    each_engine(|machine| {
        let ran = machine.run(ONCE, &format!("{all_at_once}{cpu}"));
        GREEDY.iter().for_each(|(table, _)| table.succeeds(&machine, ran.never_says("quota 150000")));
        assert_eq!(machine.ledger("result"), ["ok"]);

        machine.write("wgm.yml", "sandbox: {tmp: 20m, memory: 200m, processes: 50, cpus: 1.5}");
        if enforces_limits(&machine) {
            let ran = machine.run("build 3", &script);
            GREEDY.iter().for_each(|(table, cause)| table.is_held(&machine, ran.says(cause).says("quota 150000")));
            assert_eq!(machine.ledger("result"), ["ok", "fail", "fail", "fail"]);
        } else {
            // The guest's own bound on processes leaves room for the engine's.
            let bomb = "sh -c 'for n in $(seq 1200); do sleep 600 & done' > /dev/null; exit $?\n";
            let ran = machine.run("build 2 --max-retries 0", &format!("if [ $WGM_ITER = 2 ]; then {bomb}fi\n{script}"));
            GREEDY[0].0.is_held(&machine, ran.says(GREEDY[0].1).says("Cannot fork"));
            ran.says("this engine ignores sandbox.memory and sandbox.cpus");
            assert_eq!(machine.ledger("result"), ["ok", "fail", "fail"]);
        }
    });
}

#[test]
fn memory_processes_and_temporary_disk_are_limited_by_default() {
    let look = "echo tmp $(df --output=size -BG /tmp | tail -1), rlimit $(ulimit -u)
        cd /sys/fs/cgroup; echo pids $(cat pids.max pids/pids.max), memory $(cat memory.max memory/memory.limit_in_bytes) >&2";
    each_engine(|machine| {
        let ran = machine.run(ONCE, look);
        ran.says("tmp 8G");
        if enforces_limits(&machine) {
            let share = machine.engine.unwrap().get("info")["MemTotal"].as_u64().unwrap() / 4 * 3;
            ran.says(&format!("pids 8192, memory {}", share / 4096 * 4096));
        } else {
            ran.says("rlimit 9216");
        }
    });
}
