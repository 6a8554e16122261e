//! What an iteration finds in its container, on every engine.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;

use crate::harness::{CLAIM, PROGRESS, TICK_TASKS, each_engine};

#[test]
fn each_iteration_and_each_gate_has_a_fresh_container() {
    each_engine(|machine| {
        // Both the agent and the gate look for leftovers, and then leave some.
        let visit = "#!/bin/bash
            set -e
            test ! -e ~/left; test ! -e /tmp/left; test ! -e /dev/shm/left
            if pgrep -x sleep; then exit 1; fi
            echo $(readlink /proc/self/ns/pid) $(cut -d' ' -f22 /proc/1/stat) >> containers
            touch ~/left /tmp/left /dev/shm/left
            setsid sleep 600 > /dev/null 2>&1 &
            sleep 600 &";
        let machine = machine.with("visit", visit).with("wgm.yml", "gates: [./visit]");
        machine.run("build 2 --devcontainer", &format!("./visit && {PROGRESS}")).ends("max-iterations", 0);
        assert_eq!(machine.ledger("result"), ["ok", "ok"]);
        // The gate also runs at the start.
        assert_eq!(machine.read("containers").lines().collect::<BTreeSet<_>>().len(), 5);

        assert_eq!(machine.containers().len(), 0);
        assert_eq!(std::fs::read_dir(machine.state().join("sandboxes")).unwrap().count(), 0);
        assert_eq!(machine.sh("ls -A .wgm"), "metrics.tsv\n");
    });
}

#[test]
fn the_rest_of_the_host_is_not_there() {
    each_engine(|machine| {
        let machine =
            machine.with("../beside", "canary").with("../home/.netrc", "canary").with_var("HOST_ONLY", "canary");
        let look = format!(
            "cat ../beside {home}/.netrc /proc/1/environ; env; ls {socket} && echo canary; echo nets: $(ls /sys/class/net | grep -v ^lo$ | grep ^e)
             grep -E 'CapEff|NoNewPrivs' /proc/self/status; touch /usr/x || echo read-only",
            home = machine.home.display(),
            socket = machine.engine.unwrap().socket(),
        );
        let capabilities = if machine.engine.unwrap().is_rootless() || machine.user().0 == 0 { "a" } else { "0" };
        let ran = machine.run("build 1", &look);
        ran.exits(0).never_says("canary").says("nets:\n").says("NoNewPrivs:\t1").says("read-only");
        ran.says("WGM_IN_DEVCONTAINER=1")
            .says("HOME=/home/wgm\n")
            .says(&format!("CapEff:\t000000000000000{capabilities}"));
    });
}

#[test]
fn ordinary_tools_work_and_new_files_are_the_callers() {
    each_engine(|machine| {
        machine
            .sh("mkdir from && echo text > from/file && tar -cf other.tar --owner=777 --group=777 from && rm -r from");
        let script = r#"set -e
            test "$(whoami)" = wgm; test -O ~
            tar -xf other.tar
            printf '#!/bin/sh\necho ran > made' | tee /tmp/script ~/script > /dev/null; chmod +x /tmp/script ~/script; /tmp/script; ~/script
            git --version; curl --version; jq --version; node --version; npm --version; test -s /etc/ssl/certs/ca-certificates.crt
            echo out > /dev/stdout"#;
        machine.run("build 1 --max-retries 0", script).ends("max-iterations", 0);
        for path in ["made", "from", "from/file"] {
            let file = machine.project.join(path).metadata().unwrap();
            assert_eq!((file.uid(), file.gid()), machine.user(), "{path}");
        }
    });
}

#[test]
fn a_red_gate_is_fed_back_until_the_claim_is_earned() {
    each_engine(|machine| {
        let machine =
            machine.with("wgm.yml", "gates:\n  - test -e fixed || { echo needs-$((6*7)); false; }\n").with_git();
        let script = format!(r#"{TICK_TASKS}; {CLAIM}; if [[ $1 == *needs-42* ]]; then touch fixed; fi"#);
        machine.run("build 20", &script).ends("success", 0).says("Project gate failed");
        assert_eq!(machine.ledger("result"), ["fail", "ok"]);
        assert_eq!(machine.sh("git status --short"), " M IMPLEMENTATION_PLAN.md\n?? fixed\n");
    });
}

#[test]
fn mounts_and_variables_are_passed_as_asked() {
    each_engine(|machine| {
        let machine = machine
            .with("../data/in", "data")
            .with("../out, put=x/keep", "")
            .with("../tool/rc", "rc")
            .with_var("PASSED", "on");
        let flags = "--devcontainer-mount ../data:/data:ro --devcontainer-mount '../out, put=x:/out' \
            --devcontainer-mount ../tool:~/.config/tool --devcontainer-env PASSED --devcontainer-env SET=here";
        let script = "echo $(cat /data/in ~/.config/tool/rc) $PASSED $SET > /out/seen && mkdir ~/.config/other && ! touch /data/new";
        machine.run(&format!("build 1 --max-retries 0 {flags}"), script).ends("max-iterations", 0);
        assert_eq!(machine.read("../out, put=x/seen"), "datarc on here\n");
    });
}

#[test]
fn the_host_image_and_a_named_image_work() {
    each_engine(|machine| {
        let look = "git --version; ! touch /usr/x";
        machine
            .run("build 1 --devcontainer-image host", look)
            .ends("max-iterations", 0)
            .says("image host")
            .says("git version");
        let named = machine.with_var("WGM_DEVCONTAINER_IMAGE", "docker.io/library/debian:trixie-slim");
        named.run("build 1", "whoami; ! type git").ends("max-iterations", 0).says("\nwgm\n");
    });
}
