//! Installs, and the folders that they fill. These use the base image as a named one, for its npm.

use super::{project, with_layers};
use crate::harness::{CLAIM, CLOSE_TASKS, Machine, PROGRESS, each_engine, wait_until};

/// The same image under another spelling, so that it gets no layers.
fn as_it_is(machine: Machine) -> Machine {
    machine.with_var("WGM_DEVCONTAINER_IMAGE", "localhost/wgm-devcontainer-base")
}

fn with_local_dependency(machine: Machine) -> Machine {
    as_it_is(machine)
        .with("package.json", r#"{"workspaces": ["libs/*"]}"#)
        .with("libs/a/package.json", r#"{"name": "a", "version": "1.0.0"}"#)
        .with("libs/a/index.js", "")
        .with("wgm.yml", "gates: [node -r a -e 0]")
}

#[test]
fn mount_points_behave_as_folders_and_stay_in_place() {
    each_engine(|machine| {
        let machine = with_local_dependency(machine).with("node_modules/own", "the host's");
        let script = "set -e; test ! -e node_modules/own; test -O libs/a/node_modules
            npm install --no-audit && npm ci --no-audit
            if mv libs moved || mv libs/a libs/b; then exit 1; fi
            rm -rf node_modules libs/a/node_modules/; test -z \"$(ls -A node_modules)\"";
        machine.run("build 1 --max-retries 0", script).ends("max-iterations", 0).says("`npm ci");
        assert_eq!(machine.ledger("result"), ["ok"]);
        assert_eq!(machine.sh("ls -A node_modules libs/a"), "libs/a:\nindex.js\npackage.json\n\nnode_modules:\nown\n");
    });
}

#[test]
fn a_failed_install_is_fed_back_and_a_changed_manifest_is_installed() {
    let manifest = r#"{"scripts": {"postinstall": "echo broken-$((6*7)); false"}}"#;
    let machine = as_it_is(project(&[("package.json", manifest), ("wgm.yml", "gates: [node -r is-number -e 0]")]));
    let script = r#"[[ $1 == *broken-42* ]] && echo '{"dependencies": {"is-number": "7.0.0"}}' > package.json"#;
    let ran = machine.run("build 1 --max-retries 0", script);
    ran.ends("max-iterations", 0).says("Installing dependencies failed: `npm install");
    assert_eq!(machine.ledger("result"), ["ok"]);
    let shell = machine.wgm("devcontainer run -- node -p 'require(\"is-number\")(7)'");
    assert_eq!(shell.exits(0).text(), "true\n");
}

#[test]
fn a_claim_that_rests_on_a_changed_dependency_is_refused() {
    let machine = with_local_dependency(project(&[("Gemfile", "")]))
        .with("wgm.yml", "gates: [node -r b -e 0]\nsandbox: {setup: 'echo ran >> set-up'}");
    let script = format!(
        r#"{CLOSE_TASKS}; {CLAIM}
        if [[ $1 == *"not on a fresh install"* ]]; then cp -r libs/a libs/b; echo '{{"name": "b"}}' > libs/b/package.json
        else touch node_modules/b.js; fi"#
    );
    let ran = machine.run("build 3", &script);
    ran.ends("success", 0).says("did not install dependencies afresh for Gemfile");
    assert_eq!(machine.ledger("result"), ["fail", "ok"]);
    // At the start, after the new manifest, and for each of the two fresh installs.
    assert_eq!(machine.read("set-up").lines().count(), 4);
}

#[test]
fn a_holdout_that_rests_on_a_changed_dependency_is_refused() {
    let machine = with_local_dependency(project(&[]))
        .with("wgm.yml", "sandbox: {toolchains: [node]}")
        .with("scenarios/loads.yaml", "steps: [{run: node -r b -e 0, expect: {exit: 0}}]");
    let script = format!(
        r#"{CLOSE_TASKS}; {CLAIM}
        if [[ $1 == *"not on a fresh install"* ]]; then cp -r libs/a libs/b; echo '{{"name": "b"}}' > libs/b/package.json
        else touch node_modules/b.js; fi"#
    );
    machine.run("build 3", &script).ends("success", 0).says("These holdouts do worse: loads").never_says("afresh for");
    assert_eq!(machine.ledger("result"), ["fail", "ok"]);
}

#[test]
fn setup_runs_once_and_a_plain_project_gets_no_caches() {
    let machine = project(&[("wgm.yml", "gates: [test -e set-up]\nsandbox: {setup: 'echo $WGM_ITER >> set-up'}")]);
    machine.run("build 2", PROGRESS).ends("max-iterations", 0);
    assert_eq!(machine.read("set-up"), "1\n");
    assert!(!machine.state().join("caches").exists());
}

#[test]
fn packages_are_a_layer() {
    let machine = project(&[("wgm.yml", "sandbox: {packages: [hello]}")]);
    assert_eq!(machine.wgm("devcontainer run --trust -- hello").exits(0).stdout, "Hello, world!\n");
}

#[test]
fn df_shows_the_caches_and_prune_spares_those_in_use() {
    let machine = with_local_dependency(project(&[]));
    let caches = |command: &str| {
        let ran = machine.wgm(&format!("devcontainer {command} --json"));
        serde_json::from_str::<serde_json::Value>(&ran.exits(0).stdout).unwrap()["caches"].take()
    };
    let mut run = machine.start("build 1", "touch waiting; until [ -e go ]; do sleep 0.05; done");
    wait_until("the agent", || machine.exists("waiting") || run.has_ended());
    assert_eq!(caches("df")[0]["in_use"], true);
    assert_eq!(caches("prune --dry-run"), serde_json::json!([]));
    machine.write("go", "");
    run.wait().exits(0);
    let unused = &caches("prune --dry-run")[0];
    assert!(unused["project"] == machine.project.to_str().unwrap() && unused["bytes"].as_u64() > Some(0), "{unused}");
}

/// The gate passes with no dependency at all, so only the install can refuse a claim.
fn claim_until_mended(machine: &Machine, told: &str, mend: &str) {
    let script = format!("{CLOSE_TASKS}; {CLAIM}; touch work; if [[ $1 == *'is refused'*'{told}'* ]]; then {mend}; fi");
    machine.run("build 3", &script).ends("success", 0).says("must install and set up from scratch");
    assert_eq!(machine.events("iteration_finished").len(), 2);
}

#[test]
fn a_claim_is_refused_while_poetry_cannot_install() {
    let manifest = "[tool.poetry]\nname = 'app'\nversion = '1'\ndescription = ''\nauthors = []\n";
    let machine = with_layers(project(&[("pyproject.toml", manifest), ("wgm.yml", "gates: ['true']")]));
    claim_until_mended(&machine, "`poetry install", "mkdir app; touch app/__init__.py");
}

#[test]
fn a_claim_is_refused_when_only_the_fresh_install_fails() {
    // The agent's own folder is up to date, since no manifest has changed.
    let manifest =
        r#"{"scripts": {"postinstall": "test ! -e work || test -e mended || { echo lost-$((6*7)); false; }"}}"#;
    let machine = as_it_is(project(&[("package.json", manifest), ("wgm.yml", "gates: ['true']")]));
    claim_until_mended(&machine, "lost-42", "touch mended");
}

#[test]
fn a_claim_is_refused_while_the_setup_fails_on_any_line() {
    let config = "gates: ['true']\nsandbox: {setup: 'test -e mended; echo ready'}";
    for files in [&[("wgm.yml", config)][..], &[("wgm.yml", config), ("package.json", "{}")]] {
        claim_until_mended(&as_it_is(project(files)), "Setting up failed", "touch mended");
    }
}

#[test]
fn an_install_that_nobody_mends_ends_the_run_with_its_cause() {
    let manifest = r#"{"scripts": {"postinstall": "false"}}"#;
    let machine = as_it_is(project(&[("package.json", manifest), ("wgm.yml", "gates: ['true']")]));
    let script = format!("{CLOSE_TASKS}; {PROGRESS}; {CLAIM}; touch work");
    let ran = machine.run("build --max-consecutive-failures 0", &script);
    ran.ends("failed", 1).says("3 claims in a row, nor before the agent began:\nInstalling dependencies failed: `npm");
}

#[test]
fn a_validation_must_pass_on_the_fresh_install_though_there_is_no_gate() {
    let plan = "# Plan\n### T1 Load b\n- **validation:** `node -r b -e 0`\n- **status:** pending\n";
    let machine = with_local_dependency(project(&[("IMPLEMENTATION_PLAN.md", plan)]));
    machine.sh("rm wgm.yml");
    let script = format!(
        r#"{CLOSE_TASKS}; {CLAIM}
        if [ $WGM_ITER = 1 ]; then touch node_modules/b.js
        else cp -r libs/a libs/b; echo '{{"name": "b"}}' > libs/b/package.json; fi"#
    );
    machine.run("build 2", &script).ends("success", 0).says("not on a fresh install");
    assert_eq!(machine.ledger("result"), ["fail", "ok"]);
}
