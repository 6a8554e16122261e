use super::*;
use crate::agent::AgentSpec;
use crate::config::Settings;
use crate::config::tests::Fixture;

fn with(config: &str) -> Fixture {
    let fixture = Fixture::new(&[]);
    fixture.write(CONFIG_FILE, config);
    fixture
}

fn load(fixture: &Fixture, args: &str) -> (Settings, GraphSettings) {
    let settings = fixture.load(Mode::Build, args).unwrap().settings;
    let PlanConfig::Graph(graph) = settings.plan_config.clone() else { panic!("no graph") };
    (settings, *graph)
}

fn gates(settings: &Settings) -> Vec<(&str, bool)> {
    settings.gates.iter().map(|gate| (&*gate.run, gate.relative)).collect()
}

#[test]
fn an_empty_config_has_the_defaults_and_the_users_own_agent() {
    let (settings, graph) = load(&with("\u{feff}{\"unknown\": 1}\r\n"), "");
    assert_eq!(gates(&settings), [("npx tsc --noEmit", false), ("npm test", true)]);
    let limits = [
        settings.limits.max_changed_files,
        settings.limits.max_changed_lines,
        settings.limits.max_no_progress_iterations,
    ];
    assert_eq!(limits, [40, 3000, 8].map(NonZeroU64::new));
    assert!(settings.verify && settings.require_done && settings.agent.is_none() && settings.roles.verifier.is_none());
    assert_eq!((graph.file.to_string(), graph.retries), ("specs/phase1/features.json".into(), 2));
    assert_eq!(graph.dev_server.map(|server| (server.command, server.port)), Some(("npm run dev".into(), 3000)));
    assert!(settings.config_files.contains(&ProjectPath::fixed("specs/phase1")));
}

#[test]
fn keys_become_settings_and_flags_beat_them() {
    let fixture = with(
        r#"{"specDir": "./", "roles": {"coder": {"adapter": "claude", "model": "opus", "permissionTier": "edit"},
          "verifier": {"adapter": "Codex"}, "gardener": {"adapter": "aider"}},
        "gates": {"typecheck": false, "test": {"command": "pytest"}, "build": {"command": "make", "timeoutMs": 1500}, "diff": false},
        "budgets": {"maxCostUSD": 2.5, "maxIterations": 7, "maxWallClockMinutes": 0.5}, "devServer": {"enabled": false}}"#,
    );
    let (settings, graph) = load(&fixture, "3");
    assert_eq!(gates(&settings), [("pytest", false), ("make", false)]);
    assert_eq!(settings.gates[1].timeout, Some(Duration::from_millis(1500)));
    assert_eq!(settings.agent, Some(AgentSpec::adapter("claude", Some("opus".into()))));
    assert_eq!((settings.roles.verifier, settings.roles.gardener), (Some(AgentSpec::adapter("codex", None)), None));
    let limits = settings.limits;
    assert_eq!((limits.max_iterations, limits.max_changed_files), (NonZeroU64::new(3), None));
    assert_eq!((limits.max_cost, limits.max_runtime), ("2.5".parse().ok(), Some(Duration::from_secs(30))));
    assert_eq!((graph.file.to_string(), graph.tier, graph.dev_server), ("features.json".into(), Tier::Edit, None));
    assert_eq!(load(&fixture, "--agent codex").0.model, None);
}

#[test]
fn every_fault_is_reported_with_its_line() {
    let config = r#"{"version": 1, "specDir": "../out",
        "roles": {"coder": {"model": "-x"}},
        "gates": {"test": true, "diff": {"maxFiles": 0}},
        "budgets": {"maxCostUsd": 0},
        "notifications": [{"type": "webhook", "url": "file:///x", "events": ["done"]}]}"#;
    let error = with(config).load(Mode::Build, "").unwrap_err().to_string();
    let expected = [
        "has 10 faults",
        ":1: specDir must be a folder in the project",
        ":2: roles.coder.adapter is missing",
        ":3: gates.test must be an object, not true",
        ":3: gates.diff.maxLines is missing",
        ":4: budgets.maxCostUsd must be a number above 0, not 0",
        ":5: notifications[0].url must be an http or https URL",
    ];
    assert!(expected.iter().all(|fault| error.contains(fault)), "{error}");
}

#[test]
fn a_limit_that_is_misspelt_misplaced_or_overwritten_is_refused() {
    for (config, expected) in [
        (r#"{"budgets": {"maxIteratons": 3}}"#, ":1: budgets.maxIteratons is no key; did you mean `maxIterations`?"),
        (r#"{"budget": {"maxCostUsd": 3}}"#, "did you mean `budgets`?"),
        (r#"{"budgets": {"dollars": 3}}"#, "budgets.dollars would set no limit; the keys here are maxCostUsd"),
        (r#"{"budgets": {"maxCostUsd": null}}"#, "budgets.maxCostUsd is null"),
        (r#"{"maxIterations": 3}"#, "maxIterations would set no limit"),
        (r#"{"loop": {"caps": {"max_cost_usd": 3}}}"#, "loop would set no limit"),
        (r#"{"stall": {"noProgresIterations": 3}}"#, "did you mean `noProgressIterations`?"),
        (r#"{"gates": {"test": {"command": "make", "timeout": 5}}}"#, "gates.test.timeout"),
        (r#"{"budgets": {"maxCostUsd": 3}, "budgets": {"maxIterations": 3}}"#, "budgets is written twice"),
    ] {
        let error = with(config).load(Mode::Build, "").unwrap_err().to_string();
        assert!(error.contains(expected), "{config}: {error}");
    }
    let honest = r#"{"$schema": "x", "team": {"name": "a"}, "devServer": {"portRange": [1, 2], "env": {"MAX_AGE": "1"}},
        "budgets": {"//": "a", "//": "b", "_maxCostUsd": 1, "MaxIterations": 3}}"#;
    assert_eq!(load(&with(honest), "").0.limits.max_iterations, NonZeroU64::new(3));
}

#[test]
fn a_webhook_needs_approval() {
    let fixture = with(r#"{"notifications": [{"type": "desktop"}, {"type": "webhook", "url": "http://127.0.0.1/x"}]}"#);
    assert!(fixture.load(Mode::Build, "").unwrap_err().to_string().contains("ralph.config.json: send notifications"));
    assert_eq!(load(&fixture, "--untrusted").0.observers.notifications.len(), 1);
}

#[test]
fn a_markdown_plan_comes_first_and_the_gates_of_wgm_yml_are_not_silently_preferred() {
    let fixture = with("{}");
    fixture.write("IMPLEMENTATION_PLAN.md", "# Plan").write("wgm.yml", "gates: [make]");
    assert!(matches!(fixture.load(Mode::Build, "").unwrap().settings.plan_config, PlanConfig::Markdown));
    let loaded = fixture.load(Mode::Build, "--plan features.json").unwrap();
    assert_eq!(gates(&loaded.settings), [("make", false)]);
    assert_eq!(loaded.warnings, ["the gates of ralph.config.json are not run, because wgm.yml lists the gates"]);
    assert!(loaded.settings.config_files.contains(&ProjectPath::fixed("features.json")));
}

#[test]
fn the_users_config_beats_a_graphs_defaults_and_loses_to_its_keys() {
    let own = "verify: false\ncommit: false\nrequire_done: false\ngates: [make]\n\
        limits: {agent_timeout: 2h, max_changed_files: 7, max_no_progress_iterations: 7, max_consecutive_failures: 7}";
    let limits = |Settings { limits, .. }: &Settings| {
        [limits.max_changed_files, limits.max_no_progress_iterations, limits.max_consecutive_failures]
    };
    let loaded = with("{}").user(own).load(Mode::Build, "").unwrap();
    let settings = &loaded.settings;
    assert_eq!((settings.verify, settings.commit, settings.require_done), (false, false, true));
    assert_eq!((gates(settings), limits(settings)), (vec![("make", false)], [7; 3].map(NonZeroU64::new)));
    assert_eq!(settings.limits.agent_timeout, Some(Duration::from_hours(2)));
    assert!(loaded.warnings[0].ends_with("config.yml lists the gates"), "{:?}", loaded.warnings);

    let written = r#"{"verify": {"enabled": true}, "stall": {"noProgressIterations": 1},
        "gates": {"typecheck": false, "diff": {"maxFiles": 5, "maxLines": 5}}}"#;
    let settings = load(with(written).user(own), "").0;
    assert!(settings.verify);
    assert_eq!((gates(&settings), limits(&settings)), (vec![("npm test", true)], [5, 2, 7].map(NonZeroU64::new)));
}

#[test]
fn a_default_gate_on_the_host_needs_approval() {
    let error = with("{}").write("wgm.yml", "sandbox: {enabled: false}").load(Mode::Build, "").unwrap_err();
    assert!(error.to_string().contains("ralph.config.json: run the gate \"npm test\""), "{error}");
}
