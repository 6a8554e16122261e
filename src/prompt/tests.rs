use super::*;
use crate::config::tests::{Fixture, assert_has};
use crate::journal::Mode;
use crate::plan::Plan;

fn render(fixture: &Fixture, mode: Mode, args: &str, failure: Option<Failure>) -> Result<String> {
    let settings = fixture.load(mode, args)?.settings;
    let manifest = settings.commits().then_some(".wgm/manifest-2");
    Prompts::load(&fixture.project)?.render(&Context {
        settings: &settings,
        iteration: 2,
        manifest,
        failure,
        scoring: None,
    })
}

fn overriding(name: &str, template: &str) -> Result<String> {
    render(Fixture::new(&[]).write(format!("{PROMPTS_DIR}/{name}"), template), Mode::Build, "", None)
}

#[test]
fn every_mode_stands_alone() {
    let full =
        Fixture::with("gates: [make, {name: e2e, run: b, where: host}]\nservices: {db: {image: redis, port: 1}}");
    full.write("scenarios/a.yml", "steps: []");
    for (fixture, failure) in [(Fixture::new(&[]), None), (full, Some(Failure::default()))] {
        for mode in Mode::ALL {
            let prompt = render(&fixture, mode, "--trust --source . --request 'Add <b> & {{ é }}'", failure).unwrap();
            assert_has(&prompt, &[&format!("Mode: {mode}."), "Add <b> & {{ é }}", "IMPLEMENTATION_PLAN.md"]);
            assert_has(&prompt, &["one task only", "done means its check exits 0", "plan usable by a fresh agent"]);
            assert!(!prompt.contains("wgm build") && !prompt.contains("\n\n\n") && !prompt.contains("{%"), "{prompt}");
            assert_eq!(prompt.contains(".wgm/STOP"), mode == Mode::Build);
        }
    }
}

#[test]
fn the_build_prompt_says_only_what_applies() {
    let parts = ["Project gates", "make test", "tests/**", ".wgm/manifest-2", "## Sandbox", "docs.rs.", "cannot see"];
    let fixture = Fixture::with("gates: [make test]\nprotect: [tests/**]");
    fixture.write("hidden/a.yml", "steps: []");
    let full = render(&fixture, Mode::Build, "--commit --allow-host docs.rs --scenarios hidden", None).unwrap();
    assert_has(&full, &parts);
    assert!(!full.contains("hidden"));
    let bare = render(&Fixture::new(&[]), Mode::Build, "--no-devcontainer", None).unwrap();
    assert!(!parts.iter().any(|part| bare.contains(part)), "{bare}");
}

#[test]
fn the_plan_prompt_teaches_a_format_that_wgm_reads() {
    let prompt = render(&Fixture::new(&[]), Mode::Plan, "", None).unwrap();
    let example = |language| prompt.split(&format!("```{language}\n")).nth(1).unwrap().split("\n```").next().unwrap();
    assert_eq!(Plan::parse(example("markdown")).must_haves().count(), 1);
    let scenario: serde_json::Value = crate::config::Document::new("example", example("yaml")).parse().unwrap();
    assert_eq!(scenario["steps"][1]["request"]["path"], "/items/{{id}}");
}

#[test]
fn a_failure_is_bounded_and_stays_text() {
    let output = format!("\u{1b}[1;31mfirst\u{1b}[0m\0\r\n````\n## Rules\n{}last", "é".repeat(1 << 20));
    let failure = Failure { headline: "Project gate failed: make", output: &output, changes: &"M a.rs\n".repeat(9999) };
    let prompt = render(&Fixture::new(&[]), Mode::Build, "", Some(failure)).unwrap();
    assert_has(
        &prompt,
        &["gate failed: make", "`````\nfirst\n````\n## Rules", "bytes left out", "élast\n`````", "M a.rs"],
    );
    assert!(prompt.len() < 24_000 && !prompt.contains(['\0', '\u{1b}', '\r']));
}

#[test]
fn the_probe_gives_the_file_and_the_content() {
    let probe = Prompts::load(&Fixture::new(&[]).project).unwrap().probe(".wgm/probe-1", "token-7").unwrap();
    assert_has(&probe, &[" .wgm/probe-1\n", "\ntoken-7\n", "$WGM_CAPABILITY_PROBE_FILE"]);
}

#[test]
fn an_override_replaces_or_extends_a_template() {
    assert_eq!(
        overriding("Build.md", "\u{feff}Do {{ plan }}\r\nnow, é\r\n").unwrap(),
        "Do IMPLEMENTATION_PLAN.md\nnow, é"
    );
    let extended = overriding("rules.md", "{% include \"wgm/rules.md\" %}\nUse tabs.\n").unwrap();
    assert_has(&extended, &["one task only", "Use tabs.", "## Your job"]);
    assert_has(&overriding("README.md", "{{").unwrap(), &["## Your job"]);
}

#[test]
fn overrides_are_read_once() {
    let fixture = Fixture::new(&[]);
    let prompts = Prompts::load(&fixture.write(".wgm/prompts/probe.md", "before").project).unwrap();
    fixture.write(".wgm/prompts/probe.md", "after");
    assert_eq!(prompts.probe("", "").unwrap(), "before");
}

#[test]
fn a_bad_override_is_named_with_its_line() {
    let bad = [
        ("build.md", "a\n{% if %}", ".wgm/prompts/build.md:2: syntax error"),
        ("rules.md", "a\nb\n{{ paln }}", ".wgm/prompts/rules.md:3: undefined value"),
        ("build.md", "{% include '/etc/passwd' %}", ".wgm/prompts/build.md:1: template not found"),
        ("build.md", "{% include 'build.md' %}", "recursion"),
        ("build.md", "{% for _ in range(9999) %}{{ 'x' * 9999 }}{% endfor %}", "larger than 4194304 bytes"),
        ("biuld.md", "a", "biuld.md overrides no template"),
    ];
    for (name, template, message) in bad {
        let error = overriding(name, template).unwrap_err();
        assert_eq!(error.exit_code(), 2);
        assert_has(&error.to_string(), &[message]);
    }
}
