//! Inputs that are huge, deeply nested or made to multiply. docs/limits.md has the figures.

use crate::harness::Machine;

const DEEP: usize = 200_000;

fn nested(open: &str, close: &str) -> String {
    open.repeat(DEEP) + &close.repeat(DEEP)
}

/// A billion values in ten lines.
fn alias_bomb(key: &str) -> String {
    let level = |n: usize| format!("  - &a{n} [{}]\n", vec![format!("*a{}", n - 1); 10].join(","));
    format!("{key}:\n  - &a0 [x]\n{}", (1..10).map(level).collect::<String>())
}

#[test]
fn settings_that_are_too_large_too_deep_or_multiply_are_refused() {
    for (text, why) in [
        ("#".repeat((1 << 20) + 1), "larger than 1048576 bytes"),
        (format!("gates: {}", nested("[", "]")), "wgm.yml:1:"),
        (format!("gates: [&a {}{}]", "x".repeat(900_000), ",*a".repeat(990)), "too complex"),
        (format!("protect: ['{}']", nested("{", "}")), "nested too deeply"),
    ] {
        Machine::host().with("wgm.yml", text).wgm("--dry-run -- true").exits(2).says(why);
    }
}

#[test]
fn a_deep_devcontainer_file_is_passed_over() {
    let machine = Machine::host().with(".devcontainer.json", format!("{{a: {}}}", nested("[", "]")));
    machine.wgm("--dry-run --devcontainer -- true").exits(0).says("more than 500 opening brackets");
}

#[test]
fn a_projects_manifests_cannot_stop_init() {
    let long_glob = serde_json::json!({"workspaces": ["?".repeat(400_000)]}).to_string();
    for (package, workspace) in [(nested("[", "]"), alias_bomb("packages")), (long_glob, String::new())] {
        let machine =
            Machine::host().with("package.json", package).with("Cargo.toml", format!("a = {}", "[".repeat(999)));
        if !workspace.is_empty() {
            machine.write("pnpm-workspace.yaml", workspace);
        }
        machine.wgm("init").exits(0);
    }
}

#[test]
fn a_manifest_with_too_many_paths_commits_nothing() {
    let machine = Machine::host().with_git();
    let ran = machine.run("build 1 --commit", "touch a; yes a | head -n 500001 > .wgm/manifest-1");
    ran.says("more than 500000 paths");
    assert_eq!(machine.sh("git log --format=%s"), "start\n");
}

#[test]
fn a_path_of_a_million_folders_in_a_manifest_is_passed_over() {
    let machine = Machine::host().with_git();
    machine.run("build 1 --commit", r"touch a; { echo a; yes /b | head -n 1000000 | tr -d '\n'; } > .wgm/manifest-1");
    assert_eq!(machine.sh("git show --name-only --format="), "a\n");
}
