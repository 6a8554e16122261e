//! A disk that fills up, a state directory that turns read-only, and a clock that jumps.

use std::process::Command;

use crate::harness::{ANSWER_PROBE, Machine, PROGRESS, Ran, Running};

/// Runs bash where `$SMALL`, a folder of the machine, is a disk of 2 MB that nothing else sees. `fill` fills it.
fn on_small_disk(machine: &Machine, folder: &str, script: &str) -> Ran {
    let [unshare, mount] = ["unshare", "mount"].map(|program| which::which(program).unwrap().display().to_string());
    let script = format!(
        "cp -a $SMALL ../kept && {mount} -t tmpfs -o size=2m tmpfs $SMALL && cp -a ../kept/. $SMALL && cd $PWD || exit 99
         fill() {{ yes > $SMALL/ballast 2>/dev/null; true; }}; export -f fill; {script}"
    );
    let mut command = machine.command(&unshare);
    command.args(["--map-root-user", "--mount", "bash", "-c", &script]);
    Running::start(command.env("SMALL", machine.root.join(folder)).env("MOUNT", mount)).wait()
}

/// In its second iteration it works, and then does `harm`, once.
fn agent(machine: &Machine, harm: &str) {
    let harm = format!("[ $WGM_ITER != 2 ] || [ -e ../harmed ] || {{ touch ../harmed; {harm}; }}");
    machine.write("../agent", format!("#!/bin/bash\n{ANSWER_PROBE}\n{PROGRESS}; seq 9999 > work-$WGM_ITER; {harm}"));
}

const BUILD: &str = "wgm build 3 --commit --agent ../agent";
const DECLARE: &str = r#"printf '%s\n' IMPLEMENTATION_PLAN.md work-$WGM_ITER > "$WGM_OWNERSHIP_MANIFEST""#;

fn committing(harm: &str) -> Machine {
    let machine = Machine::host().with_git();
    agent(&machine, harm);
    machine.write("../agent", machine.read("../agent").replace("seq 9999", &format!("{DECLARE}; seq 9999")));
    machine
}

#[test]
fn a_full_state_disk_is_named_and_the_run_resumes() {
    let machine = committing("fill");
    let ran = on_small_disk(&machine, "home", &format!("{BUILD}; echo first=$?; rm $SMALL/ballast; {BUILD}"));
    ran.ends("max-iterations", 0).says("No space left on device").says("hint: Free some space").says("first=1");
    assert_eq!(machine.ledger("iter"), ["1", "2", "3"]);
    assert_eq!(machine.sh("git fsck --strict && git status --short && git rev-list --count HEAD"), "4\n");
}

#[test]
fn a_full_project_disk_is_named_and_the_repository_stays_whole() {
    let machine = committing("fill");
    let after = "rm ballast; git fsck --strict && git status --short && wc -l < work-2 && wgm diff --stat";
    let ran = on_small_disk(&machine, "project", &format!("echo ballast >> .git/info/exclude; {BUILD}; {after}"));
    ran.exits(0).says("No space left on device").says("hint: Free some space").says("outcome: error").says("9999\n");
}

#[test]
fn a_state_directory_that_turns_read_only_is_named_and_the_work_stays() {
    let machine = committing("$MOUNT --bind $SMALL $SMALL; $MOUNT -o remount,bind,ro $SMALL");
    on_small_disk(&machine, "home", BUILD).ends("error", 1).says("Read-only file system").says("hint: ");
    assert_eq!(machine.sh("git status --short"), " M IMPLEMENTATION_PLAN.md\n?? work-2\n");
}

/// Adds the seconds in the file `$CLOCK_SHIFT` to the wall clock.
const SHIFTED_CLOCK: &str = r#"
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
int clock_gettime(clockid_t clock, struct timespec *time) {
    int result = ((int (*)(clockid_t, struct timespec *))dlsym(RTLD_NEXT, "clock_gettime"))(clock, time);
    FILE *file = clock == CLOCK_REALTIME && getenv("CLOCK_SHIFT") ? fopen(getenv("CLOCK_SHIFT"), "r") : NULL;
    long shift;
    if (file && fscanf(file, "%ld", &shift) == 1) time->tv_sec += shift;
    if (file) fclose(file);
    return result;
}"#;

#[test]
fn a_clock_that_jumps_trips_no_limit_and_hides_no_change() {
    let machine = Machine::host().with("../clock.c", SHIFTED_CLOCK).with("same-size", "0");
    let compile = ["-shared", "-fPIC", "clock.c", "-o", "clock.so", "-ldl"];
    assert!(Command::new("cc").args(compile).current_dir(&machine.root).status().unwrap().success());
    let root = machine.root.display().to_string();
    let machine =
        machine.with_var("LD_PRELOAD", &format!("{root}/clock.so")).with_var("CLOCK_SHIFT", &format!("{root}/shift"));

    let jump = "echo $((WGM_ITER % 2 ? 400000000 : -400000000)) > ../shift; printf $WGM_ITER > same-size";
    let limits = "build 4 --max-runtime-seconds 3600 --idle-timeout 3600 --agent-timeout-seconds 3600";
    machine.run(limits, &format!("{PROGRESS}; {jump}")).ends("max-iterations", 0);

    let ends = machine.ledger("end_timestamp");
    assert!(ends[1] < ends[0] && ends[1] < ends[2], "{ends:?}");
    assert!(machine.ledger("duration_s").iter().all(|seconds| seconds.parse::<u64>().unwrap() < 3600));
    for iteration in 1..=4 {
        machine.wgm(&format!("diff {iteration}")).exits(0).says(&format!("\n+{iteration}\n"));
    }
    machine.run("build 1", PROGRESS).ends("max-iterations", 0).never_says("Resuming");
}
