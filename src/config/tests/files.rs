//! The files: what they may hold, and what is said when they are wrong.

use std::time::Duration;

use super::*;

#[test]
fn a_gate_is_its_text_as_written() {
    let gates = ["true", "False", "1.0", "007", "0x1F", "1e999", "no", "null", "~", ".inf", "echo é#1 \"a:b\" $HOME"];
    let block: String = gates.iter().map(|gate| format!("  - {gate}  # why\n")).collect();
    assert_eq!(Fixture::with(&format!("# café\ngates:\n{block}")).gates(""), gates);
    assert_eq!(Fixture::with("gates: [false, 1.50, 'a: b', {run: 1.0}]").gates(""), ["false", "1.50", "a: b", "1.0"]);
    assert_eq!(Fixture::with("gates:\n- |\n  a\n  b\n- &x 1.0\n- *x").gates(""), ["a\nb", "1.0", "1.0"]);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean =
        "# Réglages\ngates:\n  - 1.0\n\n  # next\n  - name: tests\n    run: echo é\n    timeout: 1h30m\nsandbox:\n";
    let tests = Gate {
        name: "tests".into(),
        run: "echo é".into(),
        timeout: Some(Duration::from_secs(5400)),
        ..Gate::default()
    };
    let saved = [
        clean.to_owned(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        format!("---\n{}", clean.replace("\n  ", "\n")),
        clean.replace("\n  ", "\n       ").replace("run: ", "run:\t").replace('\n', " \t\n"),
    ];
    for text in saved {
        let gates = Fixture::with(&text).settings("").gates;
        assert_eq!((gates[0].run.as_str(), &gates[1]), ("1.0", &tests), "{text:?}");
    }
}

#[test]
fn every_kind_of_value_is_read() {
    let fixture = Fixture::with(
        "roles: {judge: {uses: codex}, planner: claude}\nprotect:\nrequire_done: On\nmetrics: off\ncheckpoint_interval: 08\n\
         limits: {max_runtime: 8h, idle_timeout: 90, agent_timeout: 1h 5m, agent_silence: 0, max_cost: $12.10}\n\
         prices: {m: {input: 0.1, output: 15, cache_read: 0}}\n\
         services: {db: {image: 'postgres:17', port: 5432, env: {A: 1.0, B: true}, ready: pg_isready}}\n\
         sandbox: {engine: docker, toolchains: [go, rust], packages: [g++], memory: 1.5GiB, tmp: 512m, cpus: 0.5, processes: 0}",
    );
    let settings = fixture.user("key_command: {ANTHROPIC_API_KEY: pass show key}").settings("--trust");
    let Limits { max_runtime, idle_timeout, agent_timeout, agent_silence, max_cost, .. } = settings.limits;
    let seconds = [max_runtime, idle_timeout, agent_timeout, agent_silence].map(|span| span.map(|span| span.as_secs()));
    assert_eq!((seconds, max_cost), ([Some(28_800), Some(90), Some(3900), None], "12.1".parse().ok()));
    let price = settings.prices["m"];
    assert_eq!([price.output, price.cache_read, price.cache_write].map(|cost| cost.to_string()), ["15", "0", "0.1"]);
    assert_eq!(settings.services["db"].env.values().collect::<Vec<_>>(), ["1.0", "true"]);
    let (memory, tmp) = ((3_u64 << 29).try_into().ok(), (1_u64 << 29).try_into().ok());
    assert_eq!(settings.sandbox.resources, Resources { memory, tmp, cpus: Some(0.5), processes: None });
    assert_eq!(settings.sandbox.toolchains.unwrap(), [Toolchain::Rust, Toolchain::Go]);
    assert_eq!(settings.key_commands["ANTHROPIC_API_KEY"], "pass show key");
    assert_eq!((settings.checkpoint_interval.unwrap().get(), settings.require_done, settings.metrics), (8, true, None));
    assert!(settings.roles.judge.is_some() && settings.roles.planner.is_some());
}

#[test]
fn a_mistake_is_shown_on_its_line_with_the_way_out() {
    let mistakes = [
        ("gaets: [a]", "Did you mean `gates`?"),
        ("limits:\n  max_tokens: 1\n  max-cost: 1", "Did you mean `max_cost`?"),
        ("limits:\n  max_runtime_seconds: 1", "Did you mean `max_runtime`?"),
        ("limits:\n  max_cost:", "Give it one"),
        ("sandbox:\n  colour: red", "The keys here are enabled,"),
        ("gates:\n  - name: a\n    rnu: b", "Did you mean `run`?"),
        ("gates:\n  - a\n  - echo \"it's: b\"", "quote it: - 'echo \"it''s: b\"'"),
        ("gates:\n  - grep -q TODO:", "quote it: - 'grep -q TODO:'"),
        ("gates:\n  - ! grep -r TODO src", "quote it: - '! grep -r TODO src'"),
        ("gates:\n  - run: ! grep x", "quote it: - run: '! grep x'"),
        ("gates:\n  - run: echo a: b", "quote it: - run: 'echo a: b'"),
        ("gates:\n  - [ -f a ]", "quote it: - '[ -f a ]'"),
        ("gates:\n  - [ -f a ] && b", "quote it: - '[ -f a ] && b'"),
        ("gates:\n  - \"$CC\" -v", "quote it: - '\"$CC\" -v'"),
        ("gates:\n  - true\n   - false", "by the same amount"),
        ("gates: [echo a: b]", "put it in quotes"),
        ("gates:\n\t- a", "Indent with spaces"),
        ("gates: make test", "expected a list"),
        ("gates: []", "no executable gate"),
        ("gates:", "no executable gate"),
        ("gates:\n  - a\n  - ' '", "no executable gate"),
        ("gates:\n  - a\n  - # b", "no executable gate"),
        ("gates:\n  - {run: a, where: hots}", "Did you mean `host`?"),
        ("gates:\n  - {run: a, junit: a.xml}", "Add `baseline: relative`"),
        ("gates: [a]\ngates: [b]", "duplicate"),
        ("threshold: -1", "non-negative integer"),
        ("limits:\n  max_tokens: 1\n  max_runtime: 1h30", "such as 10m"),
        ("stratified: perhaps", "true or false"),
        ("agent: {uses: a, command: b}", "either `uses`"),
        ("model: --dangerous", "a model's name"),
        ("protect:\n  - a\n  - ../b", "relative to the project"),
        ("protect: ['a[']", "unclosed"),
        ("sandbox:\n  packages:\n    - jq\n    - 'a; b'", "Debian package"),
        ("sandbox:\n  packages: [bash-]", "Debian package"),
        ("sandbox:\n  toolchains: [pyhton]", "Did you mean `python`?"),
        ("sandbox:\n  memory: 8", "such as 512m"),
        ("sandbox:\n  cpus: nan", "number of CPUs"),
        ("sandbox:\n  env: [A B]", "a variable's name"),
        ("sandbox:\n  allow: ['https://docs.rs/x']", "Write docs.rs"),
        ("sandbox:\n  mounts:\n    - /a\n    - /a:b", "must be absolute"),
        ("services:\n  a/b: {image: redis}", "in the service"),
        ("key_command:\n  KEY: cat key", "config.yml"),
        ("sandbox:\n  build_network: host", "config.yml"),
    ];
    let unhelpful = mistakes.into_iter().filter_map(|(text, way_out)| {
        let text = format!("# é\ncommit: true\n{text}");
        let (number, line) = (text.lines().count(), text.lines().last().unwrap().replace('\t', "\\t"));
        let refusal = Fixture::with(&format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"))).refusal("--trust");
        let parts = [&format!("wgm.yml:{number}: "), &format!("{number} | {line}\n"), way_out];
        (!parts.iter().all(|part| refusal.contains(part))).then(|| format!("{text}\n=> {refusal}\n"))
    });
    let unhelpful: String = unhelpful.collect();
    assert!(unhelpful.is_empty(), "{unhelpful}");
}

#[test]
fn a_file_that_sets_nothing_is_refused_unless_it_is_the_users() {
    for text in ["", "# nothing\n", "checks: [a]", "- make test", "make test"] {
        assert_has(&Fixture::with(text).refusal(""), &["wgm.yml must declare a gates"]);
    }
    assert_has(&Fixture::new(&[]).write("g.yml", "commit: true").refusal("--gates g.yml"), &["must declare a gates"]);
    assert_has(&Fixture::new(&[]).refusal("--gates g.yml --dry-run"), &["gates file not found: g.yml"]);
    assert!(Fixture::new(&[]).user("# nothing\n").gates("").is_empty());
}

#[test]
fn gates_come_from_one_file_and_every_candidate_is_protected() {
    let fixture = Fixture::with("protect: [tests]");
    let chosen = |args| (fixture.gates(args).concat(), fixture.settings(args).gate_file.unwrap());
    assert_eq!(fixture.user("gates: [user]").gates(""), ["user"]);
    fixture.write(".wgm/gates.yml", "gates: [aside]").write("ci/g.yml", "gates: [named]");
    assert_eq!(chosen(""), ("aside".into(), ".wgm/gates.yml".into()));
    fixture.write("wgm.yml", "protect: [tests]\ngates: [root]");
    assert_eq!(chosen(""), ("root".into(), "wgm.yml".into()));
    assert_has(&fixture.load(Mode::Build, "").unwrap().warnings[0], &[".wgm/gates.yml is not read"]);
    assert_eq!(chosen("--gates ./ci/g.yml"), ("named".into(), "ci/g.yml".into()));

    let settings = fixture.settings("--gates ci/g.yml");
    let protected: Vec<_> = settings.config_files.iter().map(ToString::to_string).chain(settings.protect).collect();
    assert_eq!(protected, ["wgm.yml", ".wgm/gates.yml", ".wgm/prompts", "ci/g.yml", "tests"]);
    assert_eq!(Fixture::new(&[]).settings("").config_files.len(), 3);
}

#[test]
fn input_past_a_limit_is_refused() {
    assert_has(&Fixture::with(&"#".repeat(2 << 20)).refusal(""), &["larger than 1048576 bytes"]);
    assert_has(&Fixture::new(&[]).user(&"#".repeat(2 << 20)).refusal(""), &["larger than 1048576 bytes"]);
    assert_has(&Fixture::with(&format!("gates: [&a a{}]", ", *a".repeat(1001))).refusal(""), &["1000 aliases"]);
    let laughs: String =
        (0..9).map(|n| format!("k{}: &k{} [{}]\n", n + 1, n + 1, format!("*k{n}, ").repeat(9))).collect();
    for text in [format!("k0: &k0 a\n{laughs}"), format!("k: {}{}", "[".repeat(40), "]".repeat(40))] {
        let error = Document::new("a.yml", &text).parse::<serde_json::Value>().unwrap_err();
        assert_has(&error.to_string(), &["too complex"]);
    }
}

#[test]
fn what_is_not_a_text_file_of_the_project_is_refused() {
    let utf16: Vec<u8> = "\u{feff}gates: [a]".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_has(&Fixture::new(&[]).write("wgm.yml", utf16).refusal(""), &["Save it as UTF-8"]);
    assert_has(&Fixture::new(&[]).write("wgm.yml", b"gates: [grep caf\xe9 a]").refusal(""), &["Save it as UTF-8"]);
    let fixture = Fixture::new(&[]);
    fixture.write("../home/private", "canary: 1");
    std::os::unix::fs::symlink("../home/private", fixture.host.cwd.join("wgm.yml")).unwrap();
    let refusal = fixture.refusal("");
    assert!(refusal.contains("cannot read wgm.yml") && !refusal.contains("canary"), "{refusal}");
    assert!(!Fixture::with("\"\\e[2J\": \u{202e}").refusal("").contains(['\u{1b}', '\u{202e}']));
}
