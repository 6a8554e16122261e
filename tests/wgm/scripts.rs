//! `scripts/engines`, with stand-ins for the engines' programs.

use crate::harness::{Machine, Ran, Running};

/// Answers every question, and starts a container only if `$WORKING` names it.
const ENGINE: &str = r#"#!/bin/bash
case $1 in
  --version) echo "${0##*/} version 1" ;;
  run) [[ $WORKING == *${0##*/}* ]] ;;
esac"#;

/// The machine has no apt-get, so the script cannot go on to install engines of its own.
fn choose_among(installed: &[&str], working: &str) -> Ran {
    let script = include_str!("../../scripts/engines").replace("/var/tmp/wgm-test-engines", "$HOME/engines");
    let machine = Machine::bare(None).with("engines", script).with("../bin/curl", "#!/bin/bash\n");
    installed.iter().for_each(|name| machine.write(format!("../bin/{name}"), ENGINE));
    let mut command = machine.command("bash");
    Running::start(command.arg("engines").env("WORKING", working).env("TMPDIR", &machine.home)).wait()
}

#[test]
fn an_engine_that_answers_and_starts_no_container_is_not_used() {
    for installed in [&["podman"][..], &["docker"], &["docker", "podman"]] {
        let ran = choose_among(installed, "");
        ran.exits(1).says("answers, but cannot run a container").never_says("WGM_TEST_ENGINES");
    }
    choose_among(&["docker", "podman"], "podman").exits(0).says("WGM_TEST_ENGINES='podman=");
    choose_among(&["docker", "podman"], "docker podman").exits(0).says("WGM_TEST_ENGINES='docker=");
}
