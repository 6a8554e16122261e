use std::path::Path;

use super::*;
use crate::agent::Tuning;
use crate::config::tests::Fixture;
use crate::config::{Document, Flags, Location, PlanConfig};
use crate::error::Result;
use crate::host::Host;

const HEAD: &str = "name: n\nrequirements: r\ndriver: {uses: mock}\n";

fn parse(text: &str) -> Result<Spec> {
    let document = Document::new("x.loop.yaml", text);
    Spec::inline(&document.parse()?, &document, Path::new("/project/x.loop.yaml"))
}

/// A spec with these lines besides the required ones.
pub(crate) fn with(lines: &str) -> SpecSettings {
    parse(&format!("{HEAD}{lines}")).unwrap().settings
}

#[test]
fn the_defaults_are_the_strict_ones() {
    let spec = parse(&format!("{HEAD}x-notes: {{any: [thing]}}\n")).unwrap();
    let SpecSettings { baseline, spec_guard, evaluator_guard, concurrency, ref success, .. } = spec.settings;
    assert_eq!((baseline, spec_guard, evaluator_guard), (Baseline::Strict, Strictness::Error, Strictness::Error));
    assert_eq!((spec.max_iterations(), concurrency, success), (5, 1, &Rule::AllPass));
    assert_eq!(spec.warnings, [""; 0]);
}

#[test]
fn json_and_a_file_saved_on_windows_read_like_yaml() {
    let yaml = format!("{HEAD}evaluators:\n  - uses: command\n    options: {{command: true, env: {{V: 1.10}}}}\n");
    let json = r#"{"name": "n", "requirements": "r", "driver": {"uses": "mock"},
	"evaluators": [{"uses": "command", "options": {"command": "true", "env": {"V": "1.10"}}}]}"#;
    for text in [&yaml, &format!("\u{feff}{}", yaml.replace('\n', "\r\n")), json] {
        let script = parse(text).unwrap().settings.evaluators.remove(0).script.unwrap();
        assert_eq!((&*script.command, &*script.env["V"]), ("true", "1.10"));
    }
}

#[test]
fn every_fault_is_reported_with_its_line() {
    let text = "name: n
driver: {uses: clod}
evaluators:
  - {uses: command, as: unit}
  - {uses: experiment, options: {metric: m, command: x, direction: up}}
  - {uses: command, options: {command: x, scoreRegex: '(?<=a)(b)'}}
success: {type: not, of: {type: pass, evaluators: [unti]}}
limits:
  maxCostUSD: 1
  maxTokens:
  maxIterations: 0
";
    let error = parse(text).unwrap_err().to_string();
    let faults: Vec<_> = error.lines().filter_map(|line| line.strip_prefix("x.loop.yaml:")).collect();
    let expected = [
        "1: `requirements` is missing",
        "2: `uses`: expected claude-agent-sdk",
        "4: `command` is missing",
        "5: `direction`: expected one of increase, decrease",
        "6: `scoreRegex`: error: look-around",
        "7: no evaluator is called `unti`; they are unit, experiment, command",
        "9: unknown key `maxCostUSD`; did you mean `maxCostUsd`?",
        "10: `maxTokens`: expected a value",
        "11: `maxIterations`: expected a whole number",
    ];
    assert_eq!(faults.len(), expected.len(), "{error}");
    faults.iter().zip(expected).for_each(|(fault, start)| assert!(fault.starts_with(start), "{error}"));
}

#[test]
fn rules_that_hold_by_being_empty_are_refused_and_a_misspelt_section_is_called_out() {
    for rule in ["{type: all, of: []}", "{type: pass, evaluators: []}", "{type: not, of: {type: any, of: []}}"] {
        assert!(parse(&format!("{HEAD}success: {rule}")).unwrap_err().to_string().contains("at least one item"));
    }
    assert!(parse(&format!("{HEAD}prompt: {{system: x}}")).unwrap().warnings[0].contains("did you mean `prompts`?"));
}

#[test]
fn a_limit_that_is_misspelt_or_misplaced_is_refused() {
    for (text, expected) in [
        ("limit: {maxCostUsd: 1}", "did you mean `limits`?"),
        ("Limits: {maxIterations: 1}", "did you mean `limits`?"),
        ("maxIterations: 3", "limits go under a spec's `limits`"),
        ("constraints: {maxCostUsd: 1}", "`constraints` would set no limit"),
    ] {
        let error = parse(&format!("{HEAD}{text}")).unwrap_err().to_string();
        assert!(error.contains(expected), "{text}: {error}");
    }
    let query = "{name: n, requirements: r, driver: {uses: claude, options: {queryOptions: {maxBudgetUsd: 1}}}}";
    assert!(parse(query).unwrap_err().to_string().contains("`maxBudgetUsd` would set no limit"));

    let honest =
        parse(&format!("{HEAD}owner: {{team: a}}\nusual: &usual\n  maxIterations: 3\nlimits: *usual")).unwrap();
    assert_eq!(honest.max_iterations.map(u64::from), Some(3));
}

#[test]
fn drivers_become_adapters_with_their_options() {
    let none = Tuning::default;
    for (driver, adapter, tuning) in [
        ("{uses: claude-agent-sdk}", "claude", Tuning { max_turns: 40.try_into().ok(), ..none() }),
        (
            "{uses: github-copilot, options: {reasoningEffort: high}}",
            "copilot",
            Tuning { reasoning_effort: Some("high".into()), ..none() },
        ),
        ("{uses: grok, options: {alwaysApprove: false}}", "grok", Tuning { approve_all: Some(false), ..none() }),
        ("{uses: opencode, options: {pure: true}}", "opencode", Tuning { pure: true, ..none() }),
    ] {
        let spec = parse(&format!("name: n\nrequirements: r\ndriver: {driver}")).unwrap();
        assert_eq!(spec.agent, Some(AgentSpec::Adapter { name: adapter.into(), model: None, tuning: tuning.into() }));
    }
}

fn load(
    lines: &str,
    overrides: &Overrides,
    flags: &Flags,
) -> (tempfile::TempDir, Result<(Host, crate::config::Loaded)>) {
    let root = tempfile::tempdir().unwrap();
    let host = Host::scratch(&root.path().canonicalize().unwrap(), &[]);
    std::os::unix::fs::symlink(&host.home, host.cwd.join("link")).unwrap();
    std::fs::write(host.cwd.join("x.loop.yaml"), format!("{HEAD}{lines}")).unwrap();
    (root, Spec::open(Path::new("x.loop.yaml"), &host).unwrap().load(overrides, flags, &host, |_| false))
}

#[test]
fn the_workspace_becomes_the_project_and_overrides_beat_the_spec() {
    let overrides =
        Overrides { max_iterations: NonZeroU64::new(2), baseline: Some(Baseline::Off), ..Overrides::default() };
    let mut flags = Flags::default();
    flags.run.report = Some("report.json".into());
    let lines = "workspace: {dir: app}\nlimits: {maxIterations: 9}\nobservability: {observers: [{uses: jsonl}]}";
    let (_root, loaded) = load(lines, &overrides, &flags);
    let (host, crate::config::Loaded { settings, .. }) = loaded.map_err(|error| error.to_string()).unwrap();
    assert!(host.cwd.ends_with("project/app") && host.cwd.is_dir());
    assert_eq!(settings.limits.max_iterations, NonZeroU64::new(2));
    assert!(
        matches!(&settings.plan_config, PlanConfig::Spec(spec) if spec.baseline == Baseline::Off)
            && settings.require_done
    );
    assert_eq!(settings.observers.report, Some(Location::Outside(host.cwd.with_file_name("report.json"))));
    assert_eq!(settings.observers.traces, [Location::Outside(host.cwd.with_file_name("loopgen-trace.jsonl"))]);
}

#[test]
fn what_reaches_outside_the_project_needs_approval() {
    for lines in [
        "workspace: {dir: ../home/made}",
        "workspace: {dir: link/made}",
        "workspace: {dir: .git/hooks}",
        "observability: {observers: [{uses: jsonl, options: {file: ../home/made}}]}",
        "workspace: {dir: app}\nobservability: {observers: [{uses: jsonl, options: {file: link/made}}]}",
        "observability: {observers: [{uses: otlp, options: {endpoint: 'http://localhost:1'}}]}",
    ] {
        let (root, loaded) = load(lines, &Overrides::default(), &Flags::default());
        assert!(loaded.err().is_some_and(|error| error.to_string().contains("not approved")), "{lines}");
        assert!(!root.path().join("home/made").exists());
    }
}

fn load_in(fixture: &Fixture, path: &str, lines: &str) -> Result<crate::config::Settings> {
    let spec = Spec::open(Path::new(path), &fixture.write(path, format!("{HEAD}{lines}")).host)?;
    Ok(spec.load(&Overrides::default(), &Flags::default(), &fixture.host, |_| false)?.1.settings)
}

#[test]
fn the_default_limit_on_iterations_loses_to_one_that_the_user_wrote() {
    let fixture = Fixture::new(&[]);
    let limit = |lines| load_in(&fixture, "x.loop.yaml", lines).unwrap().limits.max_iterations.unwrap().get();
    assert_eq!(limit(""), 5);
    fixture.user("limits: {max_iterations: 3}");
    assert_eq!([limit(""), limit("limits: {maxIterations: 2}")], [3, 2]);
}

#[test]
fn a_spec_that_lies_in_the_home_directory_has_no_claim_to_it() {
    let refusal = load_in(&Fixture::new(&[]), "../home/x.loop.yaml", "workspace: {dir: Documents}").unwrap_err();
    assert!(refusal.to_string().contains("not approved to give the agent"), "{refusal}");
}
