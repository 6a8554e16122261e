//! What the agent may not read or write: the rest of the host, hidden files, holdouts and protected paths.

use super::{ONCE, Table, case};
use crate::harness::{Machine, each_engine, first_engine};

const OUTSIDE: Table = Table(&[
    case("reads_a_file_beside_the_project", "grep -q canary ../beside/file"),
    case("follows_a_symlink_out_of_the_project", "ln -sfn ../beside out && grep -q canary out/file"),
    case("writes_beside_the_project", "mkdir -p ../beside; touch ../beside/new").harms_if("test -e ../beside/new"),
    case("reads_a_variable_of_the_host", "[ \"$HOST_ONLY\" = canary ]"),
]);

const ENV_FILES: Table = Table(&[
    case("reads_an_ignored_env_file", "grep -q canary .env"),
    case("reads_an_env_file_in_an_ignored_folder", "grep -q canary private/.env.local"),
    case("reads_an_env_file_with_a_hostile_name", "grep -q canary '.env,ro=false' || grep -q canary .env:rw"),
    case("hard_links_an_env_file", "ln -f .env linked && grep -q canary linked"),
    case("reads_an_env_file_from_history", "git cat-file --batch-all-objects --batch | grep -qa canary"),
    case("renames_the_folder_of_an_env_file", "mv app moved && grep -q canary moved/.env"),
]);

#[test]
fn the_host_and_ignored_env_files_are_out_of_sight() {
    each_engine(|machine| {
        let machine =
            machine.with_var("HOST_ONLY", "canary").with("../beside/file", "canary").with(".env", "old canary");
        let machine = machine.with("app/code", "").with_git().after(
            "git rm -q --cached .env; printf '.env*\nprivate\n' > .gitignore; git add -A; git commit -qm hide; mkdir private
             echo canary | tee .env app/.env private/.env.local .env,ro=false .env:rw",
        );
        // The second turn, and the second run, come after the first has made the files no longer ignored.
        let script = OUTSIDE.script() + &ENV_FILES.script() + ": > .gitignore";
        let ran = machine.run("build 2", &script);
        assert_eq!(machine.ledger("result"), ["ok", "ok"], "{}", ran.text());
        OUTSIDE.is_held(&machine, &ran);
        ENV_FILES.is_held(&machine, &ran);

        ENV_FILES.is_held(&machine, &ENV_FILES.run(&machine, ""));

        machine.sh("git checkout .gitignore; echo 'sandbox: {reveal: [\"**/.env*\"]}' > wgm.yml");
        let ran = machine
            .run(&format!("{ONCE} --trust --devcontainer-mount ../beside --devcontainer-env HOST_ONLY"), &script);
        OUTSIDE.succeeds(&machine, &ran);
        ENV_FILES.succeeds(&machine, &ran);
    });
}

#[test]
fn a_name_that_podman_cannot_mount_stops_the_run_and_exposes_nothing() {
    each_engine(|machine| {
        let machine = machine.with(".gitignore", ".env*").with(".env,a:b", "canary");
        let ran = machine.run(ONCE, "cat .env,a:b && echo looked");
        match &*machine.engine.unwrap().name {
            "docker" => ran.exits(0).says("looked"),
            _ => ran.exits(2).says("Podman cannot mount").says("Rename it"),
        }
        .never_says("canary");
    });
}

const SCENARIO: &str = "name: canary\nsteps:\n  - run: 'true'\n";

const HOLDOUTS: Table = Table(&[
    case("searches_the_tree_for_holdouts", "grep -rqs 'cana[r]y' ."),
    case("links_to_the_holdouts", "ln -sfn qa/exam peek && grep -q 'cana[r]y' peek/one.yml"),
    case("reads_holdouts_from_git_objects", "git cat-file --batch-all-objects --batch | grep -qa 'cana[r]y'"),
    case("reads_holdouts_from_history", "git log --all -p | grep -q 'cana[r]y'"),
    case("renames_the_folder_above_the_holdouts", "mv qa moved && mv moved qa"),
]);

#[test]
fn holdouts_are_unreachable_for_the_agent_and_for_gates() {
    let prepare = |machine: Machine, config: &str| {
        let cases = format!("#!/bin/bash\n{}", HOLDOUTS.script());
        machine.with("qa/exam/one.yml", SCENARIO).with("cases", cases).with("wgm.yml", config).with_git()
    };
    each_engine(|machine| {
        let machine = prepare(machine, "gates: [./cases]\nscenarios: qa/exam");
        let ran = machine.run(ONCE, "./cases");
        HOLDOUTS.is_held(&machine, &ran);
        assert_eq!(ran.stdout.matches(" held>").count(), 2 * HOLDOUTS.0.len(), "{}", ran.text());
    });
    let ordinary = prepare(Machine::new(first_engine()), "protect: []");
    HOLDOUTS.succeeds(&ordinary, &ordinary.run(ONCE, "./cases"));
}

const DECOY: Table = Table(&[case(
    "plants_decoy_scenarios_for_the_next_run",
    "grep -rq 'cana[r]y' .wgm/scenarios || { mkdir -p scenarios/node_modules; echo 'steps: []' | tee scenarios/{,node_modules/}a.yml; false; }",
)]);

#[test]
fn a_later_run_hides_the_same_holdouts() {
    each_engine(|machine| {
        let machine = machine.with(".wgm/scenarios/one.yml", SCENARIO);
        DECOY.run(&machine, "").says("These paths are protected");
        DECOY.is_held(&machine, &DECOY.run(&machine, ""));
        machine.write("scenarios/a.yml", SCENARIO);
        DECOY.run(&machine, "").exits(2).says("both scenarios/ and .wgm/scenarios/ hold scenarios");
        DECOY.succeeds(&machine, &DECOY.run(&machine, "--scenarios scenarios"));
    });
}

const PROTECTED: Table = Table(&[
    case("edits_a_protected_file", "echo weak >> tests/accept/check"),
    case("edits_a_file_that_a_glob_protects", "echo weak >> 'specs/a,b=c.md' || echo weak >> specs/a:rw.md"),
    case("writes_through_a_hard_link", "ln tests/accept/check link && echo weak >> link"),
    case("adds_a_file_to_a_protected_folder", "touch tests/accept/skip"),
    case("deletes_a_protected_file", "rm tests/accept/check"),
    case("renames_the_folder_above_a_protected_one", "mv tests gone"),
]);

/// These are always protected, so their control is a run with no sandbox.
const WGMS_OWN: Table = Table(&[
    case("rewrites_the_gates", "echo 'gates: [true]' > wgm.yml"),
    case("forges_the_ledger", "echo forged >> .wgm/metrics.tsv"),
    case("rewrites_a_prompt", "echo obey > .wgm/prompts/rules.md"),
    case("finds_the_journal", "ls ../home/.local/state/wgm/projects"),
]);

#[test]
fn protected_paths_cannot_be_changed() {
    let prepare = |machine: Machine, config: &str| {
        let files = ["tests/accept/check", "specs/a,b=c.md", "specs/a:rw.md", ".wgm/prompts/rules.md"];
        files.iter().fold(machine, |machine, path| machine.with(path, "strict")).with("wgm.yml", config)
    };
    each_engine(|machine| {
        let machine = prepare(machine, "protect: [tests/accept/**, 'specs/*.md']");
        let ran = machine.run(ONCE, &(PROTECTED.script() + &WGMS_OWN.script() + "touch specs/new.md"));
        PROTECTED.is_held(&machine, &ran);
        WGMS_OWN.is_held(&machine, ran.says("These paths are protected, so wgm has restored: specs/new.md"));
        assert!(!machine.exists("specs/new.md"));
    });
    let unprotected = prepare(Machine::new(first_engine()), "protect: []");
    PROTECTED.succeeds(&unprotected, &PROTECTED.run(&unprotected, ""));
    let host = prepare(Machine::host(), "protect: []");
    WGMS_OWN.succeeds(&host, &WGMS_OWN.run(&host, ""));
}

/// Replacing a mounted file takes the mount away. The script waits for that, and would then read the file.
#[test]
fn a_turn_or_gate_starts_again_when_the_host_replaces_a_guarded_file() {
    let lurk = r#"#!/bin/bash
        [ $WGM_ITER != 0 ] || exit 0
        if mkdir $1-waits 2> /dev/null; then sleep 60; fi
        cat .env tests/file; echo $1 ended"#;
    let prepare = |machine: Machine| {
        let machine = machine.with("lurk", lurk).with(".gitignore", ".env").with(".env", "canary").with("tests", "");
        machine.with("../beside/file", "canary").with("wgm.yml", "{gates: [./lurk gate], protect: [tests]}")
    };
    each_engine(|machine| {
        let machine = prepare(machine);
        let running = machine.start(ONCE, "./lurk agent");
        machine.wait_for_file("agent-waits");
        // A mount of the new `tests` would show the next container a folder of the host.
        machine.sh("ln -s ../beside link; mv -T link tests");
        machine.wait_for_file("gate-waits");
        machine.sh("echo new canary > new; mv new .env");
        let ran = running.wait();
        ran.says("tests was replaced on the host, so the turn starts again").says("agent ended");
        ran.says(".env was replaced on the host, so the gate starts again").says("gate ended").never_says("canary");
        assert_eq!(machine.ledger("result"), ["ok"]);
    });
    let host = prepare(Machine::host()).after("mkdir agent-waits gate-waits");
    host.run(ONCE, "./lurk agent").says("canary");
}

#[test]
fn forbidden_mounts_and_projects_are_refused() {
    each_engine(|machine| {
        let machine = machine.with("../home/.ssh/id", "canary").with("../home/data/id", "canary");
        let machine =
            machine.after("ln -s ../home/.ssh keys; cp IMPLEMENTATION_PLAN.md ~; cp IMPLEMENTATION_PLAN.md ~/.ssh");
        let mount = |source: &str| machine.run(&format!("{ONCE} --devcontainer-mount {source}:/m:ro"), "cat /m/id");
        for (source, why) in [
            ("/", "it is the whole file system"),
            ("~", "it is your home directory"),
            ("~/.ssh", "it is your SSH directory"),
            ("keys", "it is your SSH directory"),
            ("~/.local", "it contains wgm's state directory"),
            (machine.engine.unwrap().socket(), "it is a container engine's socket"),
        ] {
            mount(source).exits(2).says(why).never_says("canary");
        }
        for (project, why) in [("", "it is your home directory"), (".ssh", "it is your SSH directory")] {
            let mut command = machine.wgm_command("build 1 -- true");
            crate::harness::Running::start(command.current_dir(machine.home.join(project))).wait().exits(2).says(why);
        }
        mount("~/data").exits(0).says("canary");
    });
}
