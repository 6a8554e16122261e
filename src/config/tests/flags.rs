//! Flags, variables, the order of the layers, and the paths that they choose.

use std::num::NonZeroU64;
use std::time::Duration;

use clap::CommandFactory;

use super::*;
use crate::agent::AgentSpec;

fn seconds(n: u64) -> Option<Duration> {
    Some(Duration::from_secs(n))
}

#[test]
fn the_defaults_are_the_documented_ones() {
    Cli::command().debug_assert();
    let settings = Fixture::new(&[]).settings("");
    let three = NonZeroU64::new(3);
    let limits = Limits {
        agent_silence: seconds(1800),
        engine_wait: seconds(600),
        max_no_progress_iterations: three,
        max_consecutive_failures: three,
        ..Limits::default()
    };
    assert_eq!(settings.limits, limits);
    assert_eq!(
        settings.retry,
        Retry { max_retries: 2, base_delay: Duration::from_secs(5), max_delay: Duration::from_secs(60) }
    );
    assert_eq!(
        settings.escalation,
        Escalation { escalate_after: NonZeroU64::new(2), downgrade_after: NonZeroU64::new(5) }
    );
    assert_eq!((settings.threshold, settings.commits(), settings.sandbox.enabled), (95, false, true));
    assert_eq!(settings.metrics.unwrap().to_string(), ".wgm/metrics.tsv");
    assert_eq!((settings.agent, settings.gate_file, settings.scenarios), (None, None, None));
}

#[test]
fn every_limit_flag_reaches_its_setting() {
    let settings = Fixture::new(&[]).settings(
        "08 --max-runtime-seconds 1 --idle-timeout 2 --agent-timeout-seconds 3 --max-no-progress-iterations 4 \
         --max-consecutive-failures 0 --max-cost .5 --max-tokens 010 --max-retries 9 --max-retries 7 \
         --retry-base-delay 0 --retry-max-delay 9 --escalate-after 0 --downgrade-after 1 --checkpoint-interval 2",
    );
    let limits = Limits {
        max_iterations: NonZeroU64::new(8),
        max_runtime: seconds(1),
        idle_timeout: seconds(2),
        agent_timeout: seconds(3),
        agent_silence: seconds(1800),
        engine_wait: seconds(600),
        max_no_progress_iterations: NonZeroU64::new(4),
        max_consecutive_failures: None,
        max_cost: "0.5".parse().ok(),
        max_tokens: NonZeroU64::new(10),
        ..Limits::default()
    };
    assert_eq!(settings.limits, limits);
    assert_eq!(settings.retry, Retry { max_retries: 7, base_delay: Duration::ZERO, max_delay: Duration::from_secs(9) });
    assert_eq!(settings.escalation, Escalation { escalate_after: None, downgrade_after: NonZeroU64::new(1) });
    assert!(settings.commits());
}

#[test]
fn only_build_is_unlimited_by_default() {
    let fixture = Fixture::with("limits: {max_iterations: 20}");
    let cap = |mode, args| fixture.load(mode, args).unwrap().settings.limits.max_iterations.map_or(0, NonZeroU64::get);
    assert_eq!([cap(Mode::Build, ""), cap(Mode::Build, "only"), cap(Mode::Build, "0")], [20, 1, 0]);
    assert_eq!([cap(Mode::Plan, ""), cap(Mode::Plan, "3")], [1, 3]);
}

#[test]
fn a_bad_number_is_told_what_it_must_be() {
    let refusal = |args: &str| parse(args).err().map(|error| (error.exit_code(), error.to_string())).unwrap();
    for flag in
        ["", "--threshold", "--max-runtime-seconds", "--max-retries", "--checkpoint-interval", "--escalate-after"]
    {
        for number in ["-1", "1.5", "abc", "''", "+1", "0x10", "5s", "99999999999999999999"] {
            let (code, message) = refusal(&format!("{flag} {number}"));
            assert_eq!(code, 2);
            assert_has(&message, &["non-negative integer"]);
        }
    }
    assert_has(&refusal("--threshold 101").1, &["up to 100"]);
    assert_has(&refusal("--idle-timeout 9999999999999").1, &["below 2^32"]);
    for cost in ["-1", "-0.5", "lots", "1,5"] {
        assert_has(&refusal(&format!("--max-cost {cost}")).1, &["non-negative number for --max-cost"]);
    }
}

#[test]
fn the_agent_is_argv_then_flag_then_variable_then_project_then_user() {
    let text = |text: &str| Some(AgentSpec::Text(text.into()));
    let fixture = Fixture::new(&[("WGM_AGENT", "variable"), ("WGM_FRUGAL_AGENT", "cheap")]);
    fixture.write("wgm.yml", "agent: project");
    let argv = AgentSpec::Argv(["a b", "--agent", "-1"].map(Into::into).into());
    assert_eq!(fixture.settings("2 --agent flag -- 'a b' --agent -1").agent, Some(argv));
    assert_eq!(fixture.settings("--agent flag").agent, text("flag"));
    assert_eq!((fixture.settings("").agent, fixture.settings("").roles.frugal), (text("variable"), text("cheap")));
    assert_eq!(Fixture::with("agent: project").user("agent: user").settings("").agent, text("project"));
    assert_eq!(Fixture::new(&[]).user("agent: {command: user}").settings("").agent, text("user"));
}

#[test]
fn a_model_stays_with_its_agent() {
    let fixture = Fixture::with("agent: {uses: claude, model: opus}");
    let adapter = AgentSpec::adapter("claude", Some("haiku".into()));
    assert_eq!(fixture.settings("--model haiku").agent, Some(adapter));
    assert_eq!(fixture.settings("--agent claude").model.as_deref(), Some("opus"));
    assert_eq!(fixture.settings("--agent codex").model, None);
    assert_eq!(Fixture::with("model: opus").settings("--agent claude").model.as_deref(), Some("opus"));
    assert_eq!(Fixture::with("model: opus").settings("-- my-agent").model, None);
}

#[test]
fn lists_add_up_and_the_stronger_layer_wins_a_clash() {
    let fixture = Fixture::with("protect: [./a/**]\nthreshold: 80\nsandbox: {env: [A=project, B=project]}");
    fixture.user("protect: [b]\nthreshold: 70\ncommit: yes\nsandbox: {env: [A=user], mounts: ['~:/data']}");
    let settings = fixture.settings("--devcontainer-env B=x=y --env C --devcontainer-mount .:/data:ro");
    let env: Vec<_> = settings.sandbox.env.iter().map(|var| (var.name.as_str(), var.value.as_deref())).collect();
    assert_eq!(env, [("A", Some("project")), ("B", Some("x=y")), ("C", None)]);
    assert_eq!(settings.sandbox.mounts, [crate::sandbox::Mount::read_only(&fixture.host.cwd, "/data")]);
    assert_eq!((settings.protect, settings.threshold, settings.commit), (vec!["a/**".into(), "b".into()], 80, true));
}

#[test]
fn variables_are_read_and_checked() {
    let vars = [
        ("WGM_PARENT_TASK", "T1"),
        ("WGM_PROMPT_STDIN", "1"),
        ("WGM_DEVCONTAINER_IMAGE", "host"),
        ("WGM_BUILD_NETWORK", "host"),
    ];
    let settings = Fixture::new(&vars).settings("--notify '' --metrics off --request '- a list'");
    assert_eq!((settings.parent_task.as_deref(), settings.prompt_stdin), (Some("T1"), true));
    assert_eq!([settings.sandbox.image.unwrap(), settings.sandbox.build_network.unwrap()], ["host", "host"]);
    assert_eq!((settings.notify, settings.metrics, settings.request.as_deref()), (None, None, Some("- a list")));
    assert_has(&Fixture::new(&[("WGM_DEVCONTAINER", "maybe")]).refusal(""), &["WGM_DEVCONTAINER", "1 or 0"]);
}

#[test]
fn the_last_word_on_the_sandbox_holds_and_it_never_nests() {
    let off = Fixture::new(&[("WGM_DEVCONTAINER", "0")]);
    let args = ["", "--devcontainer", "--devcontainer --no-devcontainer", "--no-devcontainer --devcontainer"];
    assert_eq!(args.map(|args| off.settings(args).sandbox.enabled), [false, true, false, true]);
    assert_has(&off.refusal("--devcontainer-mount . --dry-run"), &["--devcontainer-mount requires --devcontainer"]);
    let nested = Fixture::new(&[("WGM_IN_DEVCONTAINER", "1")]).settings("--devcontainer --devcontainer-mount /absent");
    assert!(nested.sandbox.nested && !nested.sandbox.enabled && nested.sandbox.mounts.is_empty());
}

#[test]
fn what_is_missing_stops_a_run_but_not_a_dry_run() {
    let fixture = Fixture::new(&[]);
    for flag in ["--devcontainer-mount", "--plan", "--scenarios", "--source"] {
        assert_has(&fixture.refusal(&format!("{flag} absent")), &["not found", "absent"]);
        assert_has(
            &fixture.load(Mode::Build, &format!("{flag} absent --dry-run")).unwrap().warnings[0],
            &["not found"],
        );
    }
    assert_eq!(fixture.load(Mode::Plan, "--plan new.md --scenarios new").unwrap().settings.plan.to_string(), "new.md");
    assert_eq!(std::fs::read_dir(&fixture.host.home).unwrap().count(), 0);
}

#[test]
fn the_plan_is_the_named_one_then_the_one_kept_aside_then_the_root_one() {
    let fixture = Fixture::new(&[]);
    let plan = |args: &str| fixture.settings(args).plan.to_string();
    assert_eq!(plan(""), "IMPLEMENTATION_PLAN.md");
    fixture.write("IMPLEMENTATION_PLAN.md", "#").write(".wgm/IMPLEMENTATION_PLAN.md", "#").write("é/p.md", "#");
    assert_eq!(plan(""), ".wgm/IMPLEMENTATION_PLAN.md");
    assert_eq!(plan(&format!("--plan {}/é/p.md", fixture.host.cwd.display())), "é/p.md");
    assert_has(&fixture.refusal("--plan ../p.md"), &["outside the project"]);
    assert_has(&Fixture::new(&[("WGM_PLAN", "absent.md")]).refusal(""), &["plan file not found: absent.md"]);
}

#[test]
fn a_folder_is_taken_for_holdouts_only_if_it_holds_a_scenario() {
    let fixture = Fixture::new(&[]);
    let folder = || fixture.settings("").scenarios.map(|folder| folder.to_string());
    fixture.write("scenarios/level.yaml", "# steps: none\nmax_steps: 3").write("scenarios/notes.txt", "steps: []");
    assert_eq!(folder(), None);
    fixture.write(".wgm/scenarios/a.yml", "{name: a, \"steps\": []}");
    assert_eq!(folder().unwrap(), ".wgm/scenarios");
    fixture.write("scenarios/api/b.YAML", "\u{feff}steps:\r\n  - [broken\r\n");
    assert_has(&fixture.refusal(""), &["both scenarios/ and .wgm/scenarios/ hold scenarios", "--scenarios"]);
    std::fs::remove_dir_all(fixture.host.cwd.join(".wgm")).unwrap();
    assert_eq!(folder().unwrap(), "scenarios");
    assert_has(&fixture.refusal("--scenarios ."), &["holds the whole project"]);
}

#[test]
fn a_projects_own_folder_of_that_name_is_left_alone() {
    for (file, text) in [
        ("route.yaml", "name: bus\nstops:\n  - a\n"),
        ("model.yaml", "name: decay\nstep: 0.1\nrun: 3\n"),
        ("tour.json", r#"{"steps": [{"title": "Hello"}]}"#),
        ("check.py", "steps: list\nexpect: str\nrun: bool\n"),
    ] {
        let fixture = Fixture::new(&[]);
        assert_eq!(fixture.write(format!("scenarios/{file}"), text).settings("").scenarios, None, "{file}");
    }
}
