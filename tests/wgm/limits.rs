//! Inputs that are huge, deeply nested or made to multiply. docs/limits.md has the figures.

use crate::harness::{Machine, PLAN};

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
        (format!("gates: [{{run: {}}}]", "x".repeat(128 << 10)), "less than 128 KiB"),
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

#[test]
fn an_ignore_file_with_one_huge_line_is_refused() {
    let machine = Machine::host().with(".gitignore", "*a".repeat(400_000) + "\n*.bin\n").with_git();
    machine.run("build 1 --commit", "touch b.bin").exits(2).says("a rule of more than 4096 bytes on line 1");
    assert!(!machine.exists("b.bin"));
}

#[test]
fn a_plan_that_is_too_large_is_refused_or_put_back() {
    let plan = "- [ ] a\n".repeat(100_001);
    Machine::host().with("IMPLEMENTATION_PLAN.md", plan).run("build 1", "true").exits(2).says("more than 100000 tasks");
    let machine = Machine::host();
    machine.run("build 1", r#"head -c 17000000 /dev/zero | tr '\0' x >> "$WGM_PLAN_FILE""#);
    assert_eq!((machine.read("IMPLEMENTATION_PLAN.md"), machine.ledger("result")), (PLAN.into(), vec!["fail".into()]));
}

const SPEC: &str = "name: a\nrequirements: b\ndriver: {uses: mock}\n";

#[test]
fn a_spec_that_multiplies_or_has_a_fault_on_every_line_is_refused() {
    let faults = format!("{}evaluators:\n{}", "\n".repeat(500_000), "- 1\n".repeat(10_000));
    for (rest, why) in [
        (alias_bomb("mine"), "too complex"),
        (format!("success: {}", "{type: not, of: ".repeat(100)), "too complex"),
        (faults, "and 9960 more"),
        (format!("evaluators: [{{uses: command, guard: ['{}']}}]", "?".repeat(400_000)), "a path or a glob"),
    ] {
        Machine::host().with("a.loop.yaml", format!("{SPEC}{rest}")).wgm("lint a.loop.yaml").exits(2).says(why);
    }
}

#[test]
fn a_makefile_that_calls_itself_is_read_once() {
    let recipe: String = (0..60).map(|n| format!("\tmake -C part{n} test\n")).collect();
    let evaluators = "evaluators: [{uses: command, options: {command: 'false && make test'}}]";
    let machine = Machine::host()
        .with("Makefile", format!("test:\n{recipe}"))
        .with("a.loop.yaml", format!("{SPEC}{evaluators}\nlimits: {{maxIterations: 1}}"));
    machine.wgm("run a.loop.yaml --trust --skip-preflight").says("Iteration 1: fail");
}

#[test]
fn a_graph_with_too_many_features_or_faults_is_refused() {
    let needy = serde_json::json!({"id": "x".repeat(1 << 20), "depends_on": vec!["z"; 20_000]});
    for (features, why) in [
        ("{},".repeat(200_000) + "{}", "features has more than 200000 entries"),
        (needy.to_string(), "at least 10000 faults"),
        (nested("[", "]"), "must be an object"),
    ] {
        let machine = Machine::host().with("features.json", format!(r#"{{"version": 2, "features": [{features}]}}"#));
        let ran = machine.wgm("build 1 --plan features.json -- true");
        assert!(ran.exits(2).says(why).text().len() < 100_000);
    }
}

#[test]
fn a_template_that_overflows_the_stack_is_refused() {
    let template = format!("{{{{ 1{} }}}}", "+1".repeat(2 * DEEP));
    Machine::host().with(".wgm/prompts/build.md", &template).wgm("--dry-run -- true").exits(2).says("nests too deeply");
    let graph = r#"{"version": 2, "features": [{"id": "a", "priority": 1, "description": "A"}]}"#;
    let machine =
        Machine::host().with("specs/phase1/prompts/coder.md", template).with("specs/phase1/features.json", graph);
    machine.wgm("--dry-run --plan specs/phase1/features.json -- true").exits(2).says("nests too deeply");
}

#[test]
fn a_scenario_that_multiplies_what_it_captures_misses() {
    let step = |run: &str, uses| {
        format!("- {{run: {run}, stdin: '{}', expect: {{exit: 0}}, capture: {{v: $}}}}\n", "{{v}}".repeat(uses))
    };
    let steps = [step("seq 30000", 0), step("cat", 10), step("cat", 100_000)].concat();
    let machine = Machine::host().with("scenarios/a.yaml", format!("steps:\n{steps}"));
    machine.wgm("validate --trust").exits(1).says("at most 64 MiB of captured values");
}
