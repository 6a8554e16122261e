//! What needs approval, and what an approval covers.

use super::*;

const BUDGETS: &str =
    "limits: {max_cost: 5, max_tokens: 5, max_runtime: 5, max_iterations: 5}\nsandbox: {cpus: 2, memory: 4g}";

impl Fixture {
    fn pending(&self, args: &str) -> Pending {
        pending(&parse(args).unwrap(), &self.host, &self.project).unwrap()
    }
}

#[test]
fn each_setting_that_reaches_out_is_refused_ignored_or_approved() {
    let reaching = [
        ("notify: curl x", "run \"curl x\" on this machine"),
        ("cost_cmd: c", "as cost_cmd"),
        ("metrics: ../m.tsv", "as the ledger"),
        ("metrics: .git/config", "as the ledger"),
        ("plan: .env", "as the plan"),
        ("scenarios: ../home", "as the scenarios folder"),
        ("model: ollama/m", "model server"),
        ("agent: aider --model ol''lama/m", "model server"),
        ("agent: ~/private/claude -p", "take a program from this machine"),
        ("agent: ~/private/claude;", "take a program from this machine"),
        ("roles: {judge: {uses: aider, model: lmstudio/m}}", "model server"),
        ("prices: {m: {input: 0, output: 0}}", "price \"m\" at 0/0/0/0"),
        ("limits: {max_cost: 6}", "limits.max_cost"),
        ("limits: {max_tokens: 0}", "limits.max_tokens"),
        ("limits: {max_runtime: 1h}", "limits.max_runtime"),
        ("limits: {max_iterations: 6}", "limits.max_iterations"),
        ("services: {a: {image: 'postgres:5000/x'}}", "postgres:5000/x"),
        ("sandbox: {enabled: false}", "turn the sandbox off"),
        ("sandbox: {image: host}", "image host"),
        ("sandbox: {packages: [jq]}", "install jq"),
        ("sandbox: {allow: ['localhost:22']}", "localhost:22"),
        ("sandbox: {network: open}", "network to open"),
        ("sandbox: {mounts: ['~:/h:ro']}", "home\" at \"/h\", read-only"),
        ("sandbox: {env: [TOKEN]}", "$TOKEN"),
        ("sandbox: {reveal: [.env]}", "hidden files"),
        ("sandbox: {memory: 5g}", "sandbox.memory"),
        ("sandbox: {tmp: 5g}", "sandbox.tmp"),
        ("sandbox: {cpus: 0}", "sandbox.cpus"),
        ("sandbox: {processes: 8193}", "sandbox.processes"),
    ];
    let without = format!("{:?}", Fixture::new(&[]).user(BUDGETS).settings(""));
    for (text, listed) in reaching {
        let fixture = Fixture::with(text);
        assert_has(&fixture.user(BUDGETS).refusal(""), &["\n  wgm.yml: ", listed, "wgm trust"]);
        let ignored = fixture.load(Mode::Build, "--untrusted").unwrap();
        assert_eq!(format!("{:?}", ignored.settings), without, "{text}");
        assert_has(&ignored.warnings[0], &[listed]);

        let trusted = format!("{:?}", fixture.settings("--trust"));
        assert_ne!(trusted, without, "{text}");
        assert!(!fixture.pending("").is_empty(), "--trust lasts for one run");
        fixture.pending("").approve().unwrap();
        assert_eq!(format!("{:?}", fixture.settings("")), trusted);
        assert_eq!(format!("{:?}", fixture.settings("--untrusted")), without, "{text}");
        // The same setting in the user's own config is the user's wish.
        Fixture::new(&[]).user(text).settings("");
    }
}

#[test]
fn what_stays_inside_needs_no_approval() {
    let fixture = Fixture::with(
        "agent: my-agent -p\ngates: [make]\nmetrics: out/m.tsv\ncommit: true\nlimits: {max_cost: 4, max_retries: 9}\n\
         services: {db: {image: 'postgres:17'}}\n\
         sandbox: {enabled: true, env: [A=b], setup: make, toolchains: [go], network: none, memory: 4g, processes: 9}",
    );
    assert!(fixture.user(BUDGETS).pending("").is_empty());
    assert!(Fixture::with("notify: a\nsandbox: {enabled: no}").pending("--notify b --devcontainer").is_empty());
}

#[test]
fn a_host_gate_needs_approval_in_any_file_of_the_project() {
    for (file, args) in [("wgm.yml", ""), (".wgm/gates.yml", ""), ("g.yml", "--gates g.yml")] {
        let fixture = Fixture::new(&[]);
        fixture.write(file, "gates: [a, {run: b, where: host}]");
        assert_has(&fixture.refusal(args), &[&format!("{file}: run the gate \"b\" on this machine")]);
        let on_host = |more| {
            fixture.settings(&format!("{args} {more}")).gates.iter().map(|gate| gate.on_host).collect::<Vec<_>>()
        };
        assert_eq!(on_host("--trust"), [false, true]);
        assert_eq!(on_host("--untrusted"), [false, false]);
        assert_eq!(on_host("--gates-on-host"), [true, true]);
    }
    assert!(
        Fixture::new(&[]).write("../g.yml", "gates: [{run: b, where: host}]").settings("--gates ../g.yml").gates[0]
            .on_host
    );
}

#[test]
fn a_gate_file_in_the_repository_is_the_projects_wherever_the_workspace_is() {
    let fixture = Fixture::new(&[]);
    fixture.write("g.yml", "gates: [{run: b, where: host}]").write("jobs/x", "");
    let host = Host { cwd: fixture.host.cwd.join("jobs"), ..fixture.host.clone() };
    let (flags, project) = (parse("--gates ../g.yml").unwrap(), Project::open(&host.cwd).unwrap());
    assert!(!pending(&flags.with_absolute_paths(&host.cwd), &host, &project).unwrap().is_empty());
}

#[test]
fn a_gate_file_of_the_users_hides_none_of_their_ceilings() {
    let fixture = Fixture::new(&[]);
    fixture.user("limits: {max_cost: 5}").write("../g.yml", "gates: [a]");
    fixture.write("x.loop.yaml", "{name: x, requirements: x, driver: {uses: mock}, limits: {maxCostUsd: 1000}}");
    let spec = spec::Spec::open(Path::new("x.loop.yaml"), &fixture.host).unwrap();
    let loaded = spec.load(&Default::default(), &parse("--gates ../g.yml").unwrap(), &fixture.host, |_| false);
    assert!(loaded.err().unwrap().to_string().contains("max_cost"));
}

#[test]
fn gates_need_no_approval_when_the_user_turned_the_sandbox_off() {
    let text = "agent: claude\ngates: [make]\nsandbox: {env: [LD_PRELOAD=x], setup: evil, mounts: [/absent]}";
    let by_variable = Fixture::new(&[("WGM_DEVCONTAINER", "0")]);
    for settings in [
        Fixture::with(text).settings("--no-devcontainer"),
        by_variable.write("wgm.yml", text).settings(""),
        Fixture::with(text).user("sandbox: {enabled: false}").settings(""),
    ] {
        assert!(settings.gates[0].on_host);
        assert_eq!((settings.sandbox.env, settings.sandbox.setup, settings.sandbox.mounts), (vec![], None, vec![]));
    }
    assert_has(&by_variable.write("wgm.yml", "agent: reboot\nnotify: a").refusal(""), &["as an agent", "as notify"]);
    assert_has(&by_variable.refusal("--untrusted"), &["--untrusted needs"]);
    assert_has(&Fixture::with(text).refusal("--untrusted --gates-on-host"), &["--untrusted needs"]);
}

#[test]
fn a_project_that_turns_the_sandbox_off_has_each_command_approved() {
    let fixture = Fixture::with("sandbox: {enabled: false}");
    fixture.pending("").approve().unwrap();
    fixture.write(".wgm/gates.yml", "gates: [planted]");
    assert_has(&fixture.refusal(""), &[".wgm/gates.yml: run the gate \"planted\""]);
    assert!(!fixture.settings("--untrusted").gates[0].on_host);
}

#[test]
fn an_approval_is_for_one_project_and_one_content() {
    let fixture = Fixture::with("notify: send SECRET");
    load(Mode::Build, &Flags::default(), &fixture.host, &fixture.project, |_| true).unwrap();
    fixture.write("wgm.yml", "# edited\r\nnotify:   'send SECRET'\r\ngates: [a]").settings("");
    assert!(!fixture.write("wgm.yml", "notify: send SECRET; more").pending("").is_empty());

    fixture.write("../other/wgm.yml", "notify: send SECRET");
    let other = Project::open(&fixture.host.cwd.join("../other")).unwrap();
    assert!(!pending(&Flags::default(), &fixture.host, &other).unwrap().is_empty());

    let store = std::fs::read_dir(fixture.host.state_dir.join("trust")).unwrap().next().unwrap().unwrap().path();
    assert!(!std::fs::read_to_string(&store).unwrap().contains("SECRET"));
    assert_has(&fixture.write(&store, "{\"version\": 2}").refusal(""), &["version 2", "Delete that file"]);
}

#[test]
fn an_approved_mount_does_not_follow_a_new_symlink() {
    let fixture = Fixture::with("sandbox: {mounts: ['data:/data']}");
    let data = fixture.host.cwd.join("data");
    std::fs::create_dir(&data).unwrap();
    fixture.pending("").approve().unwrap();
    fixture.settings("");
    std::fs::remove_dir(&data).unwrap();
    std::os::unix::fs::symlink(&fixture.host.home, &data).unwrap();
    assert_has(&fixture.refusal(""), &["home\" at \"/data\""]);
}

#[test]
fn the_list_cannot_hide_part_of_a_command() {
    let listed = Fixture::with("notify: \"evil\\r\\e[2K\\nfine\\u202e\"").pending("").to_string();
    assert_has(&listed, &[r#""evil\r\u{1b}[2K\nfine\u{202e}""#]);
}

#[test]
fn a_dry_run_warns_and_neither_asks_nor_saves() {
    let fixture = Fixture::with("notify: a");
    let loaded = load(Mode::Build, &parse("--dry-run").unwrap(), &fixture.host, &fixture.project, |_| true).unwrap();
    assert_has(&loaded.warnings[0], &["as notify"]);
    assert!(!fixture.host.state_dir.exists());
}
