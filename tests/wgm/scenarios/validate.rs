//! `wgm validate`: each kind of target, and each way in which software can fail.

use rustix::process::Signal;

use super::scenario;
use crate::harness::{Machine, Running, each_engine, first_engine, wait_until};

const HTTP: &str = r#"
target: {start: node server.js, ready: /items}
steps:
  - request: {path: /items}
    expect: {json: []}
  - request: {method: POST, path: /items, json: {name: pen}}
    expect: {status: 201, json: {name: pen}, headers: {content-type: application/json}}
    capture: {id: $.id}
  - request: {path: "/items/{{id}}"}
    expect: {status: 200, contains: pen}
  - run: curl -s localhost:$PORT/items/{{id}}
    expect: {json: {name: pen}}
"#;
/// Passes only in a copy that no other scenario has touched, and that lacks what is hidden.
const CLI: &str = r#"
setup: [{run: test ! -e mine && echo 1 > mine}]
steps:
  - {run: cat mine - kept && echo 2 > kept, stdin: "in\n", expect: {exit: 0, stdout: "1\nin\nkept\n"}}
  - {run: ls -d scenarios .git .env; exit 7, expect: {exit: 7, stdout: ""}}
"#;
const TUI: &str = r#"
target: {start: 'printf "Name? "; read name; printf "\033[2J\033[5;3HHello $name"; read -sn1; printf "\rGoodbye\033[K"; exit 4'}
steps:
  - {keys: "Adx<Backspace>a<Enter>", expect: {matches: '\A\n{4}  Hello Ada\z'}}
  - {keys: q, expect: {screen: Goodbye, exit: 4}}
"#;

fn with_cli(machine: Machine, copies: usize) -> Machine {
    let machine = machine.with("kept", "kept\n").with(".env", "KEY=1").with(".gitignore", ".env");
    (0..copies).fold(machine, |machine, number| machine.with_scenario(&format!("cli-{number}"), CLI)).with_git()
}

#[test]
fn http_cli_and_tui_targets_pass_on_every_engine() {
    each_engine(|machine| {
        let machine = with_cli(machine.with_server().with_scenario("http", HTTP).with_scenario("tui", TUI), 3);
        machine.wgm("validate").exits(0).says("score: 100, converged");
        assert_eq!((machine.sh("git status --short"), machine.containers().len()), (String::new(), 0));
        assert_eq!(std::fs::read_dir(machine.state().join("sandboxes")).unwrap().count(), 0);
    });
}

#[test]
fn with_the_sandbox_off_they_run_in_a_copy_on_this_machine() {
    let machine = with_cli(Machine::host().with_scenario("tui", TUI), 2);
    machine.wgm("validate").exits(0).says("score: 100, converged");
    assert_eq!(machine.sh("git status --short"), "");

    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    machine.write(
        "scenarios/http.yaml",
        format!("target: {{start: sleep 9, port: {port}}}\nsteps: [request: {{path: /}}]"),
    );
    machine.wgm("validate").exits(2).says(&format!("cannot use port {port}"));
}

#[test]
fn the_project_is_set_up_first_as_for_a_build() {
    let machine = Machine::new(first_engine()).with("wgm.yml", "sandbox: {setup: touch generated}");
    let ran = machine.with_scenario("uses-it", "steps: [run: ls generated]").wgm("validate --json");
    assert_eq!(scenario(ran.exits(0), "uses-it")["score"], 100.0);
}

#[test]
fn a_miss_is_explained_in_text_json_and_junit() {
    let miss = "weight: 3\ntarget: {start: node server.js}\nsteps:\n  - request: {path: /items}\n  - request: {path: /leak, body: <&>}\n    expect: {status: 200}";
    let machine = Machine::new(first_engine())
        .with_server()
        .with_scenario("miss", miss)
        .with_scenario("pass", "steps: [run: 'true']");
    let ran = machine.wgm("validate --junit out/junit.xml");
    ran.exits(1).says("scenarios/miss.yaml:5: GET /leak").says("expected: 200").says("observed: 500");
    ran.says("cannot handle <&>").says("/leak <&>").says("score: 62.5, under 95");
    machine.sh("ln -s ../home planted");
    machine.wgm("validate --junit planted/junit.xml").exits(2).says("symlink");
    assert!(!machine.exists("../home/junit.xml"));
    let xml = machine.read("out/junit.xml");
    assert!(xml.contains(r#"tests="2""#) && xml.contains(r#"failures="1""#) && xml.contains("&lt;&amp;&gt;"), "{xml}");

    let ran = machine.wgm("validate --json --threshold 62");
    let miss = scenario(ran.exits(0), "miss");
    assert_eq!((miss["tier"].as_u64(), miss["score"].as_f64()), (Some(1), Some(50.0)));
}

#[test]
fn software_that_crashes_never_listens_hangs_or_never_ends_gets_a_bounded_miss() {
    let request = |path| format!("target: {{start: node server.js}}\nsteps: [request: {{path: {path}}}]");
    // Only the limit that a case is meant to reach is short, so that a slow start cannot change its miss.
    let hang = "while :; do printf ''; sleep 1; done";
    let cases = [
        ("crash", request("/crash"), "connection", "exited with status 3"),
        ("endless", request("/endless"), "body", "at most 16 MiB"),
        ("dies", "target: {start: echo oops; exit 9}\nsteps: [request: {path: /}]".into(), "not ready", "oops"),
        (
            "deaf",
            "target: {start: sleep 600, timeout: 1}\nsteps: [request: {path: /}]".into(),
            "not ready",
            "not within 1s",
        ),
        ("hang", request("/hang").replace("server.js", "server.js, timeout: 6"), "timeout", "within 6s"),
        ("stuck", format!("target: {{timeout: 1}}\nsteps:\n- run: {hang}\n- run: 'true'"), "timeout", "within 1s"),
        ("flood", "steps: [run: 'yes']".into(), "output", "at most 16 MiB"),
    ];
    let machine = Machine::new(first_engine()).with_server();
    let machine = cases.iter().fold(machine, |machine, (name, text, ..)| machine.with_scenario(name, text));
    let ran = machine.wgm("validate --json");
    for (name, _, kind, detail) in cases {
        let played = scenario(ran.exits(1), name);
        let text = played.to_string();
        assert!(
            played["score"] == 0.0 && text.contains(&format!(r#""kind":"{kind}""#)) && text.contains(detail),
            "{text}"
        );
    }
    assert_eq!(machine.containers().len(), 0);
}

#[test]
fn an_interrupted_scoring_leaves_nothing_behind() {
    let machine = Machine::new(first_engine()).with_scenario("slow", "steps: [run: touch begun; sleep 600]");
    let running = Running::start(&mut machine.wgm_command("validate"));
    let begun = format!("find {} -name begun 2>/dev/null || true", machine.state().display());
    wait_until("the scenario", || !machine.sh(&begun).is_empty());
    running.signal(Signal::INT);
    running.wait().exits(130);
    assert_eq!(machine.sh(&begun), "");
    wait_until("its container to stop", || machine.runs_nothing());
}

#[test]
fn a_bad_file_is_refused_with_its_line_before_any_turn() {
    let machine = Machine::host().with_scenario("bad", "steps:\n  - run: 'true'\n    expcet: {exit: 0}\n");
    machine.wgm("validate").exits(2).says("scenarios/bad.yaml:3").says("Did you mean `expect`?");
    machine.wgm("build -- touch ran").exits(2).says("scenarios/bad.yaml:3");
    assert!(!machine.exists("ran"));
    Machine::host().wgm("validate").exits(2).says("there are no scenarios");
}

#[test]
fn a_scenario_that_is_too_large_is_refused_and_not_passed_over() {
    let machine = Machine::host().with_scenario("large", &format!("steps: [run: 'true']\n#{}", "x".repeat(1 << 20)));
    machine.wgm("build 1 -- true").exits(2).says("large.yaml");
}
