//! The scripted agent.

use crate::harness::{KEY, Machine, each_place};

const SCRIPTED: &str = r#"
agent:
  uses: mock
  defaultSummary: Nothing more to say.
  steps:
    - files: {"a folder/$(x) -n.txt": "it's $HOME\n\n", gone/file: "", count: 1}
      deleteFiles: [gone]
      summary: Wrote three.
    - run: echo "$WGM_ITER ${WGM_IN_DEVCONTAINER:-0}" >> ran
gates: [test -e ran]
"#;

#[test]
fn each_iteration_applies_its_step_and_the_last_repeats() {
    each_place(|machine| {
        let machine = machine.with("wgm.yml", SCRIPTED);
        let ran = machine.wgm("build 3 --trust --max-cost 1");
        ran.ends("max-iterations", 0).says("Agent: mock.").says("Wrote three.\n").says("Nothing more to say.\n");
        assert_eq!(
            (machine.read("a folder/$(x) -n.txt"), machine.read("count")),
            ("it's $HOME\n\n".into(), "1".into())
        );
        assert!(!machine.exists("gone"));
        let inside = u8::from(machine.engine.is_some());
        assert_eq!(machine.read("ran"), format!("2 {inside}\n3 {inside}\n"));
        assert_eq!(machine.ledger("result"), ["fail", "ok", "ok"]);
        assert_eq!(machine.ledger("cost"), ["0"; 3]);
    });
}

#[test]
fn it_has_no_login_needs_no_network_and_fails_with_its_command() {
    let machine = super::keyed().with("wgm.yml", "agent: {uses: mock, steps: [{run: env > seen; exit 7}]}");
    machine.wgm("build 1 --max-retries 0 --network none").exits(1).says("status 7");
    assert!(!machine.read("seen").contains("ANTHROPIC") && !machine.read("seen").contains(KEY));
}

#[test]
fn steps_that_reach_outside_are_refused() {
    for (agent, error) in [
        ("{uses: mock, steps: [{deleteFiles: [../home]}]}", "not a relative one in the project"),
        (r#"{uses: mock, steps: [{files: {a: "\0"}}]}"#, "NUL"),
        ("{uses: claude, steps: []}", "only for `uses: mock`"),
        ("{uses: mock, steps: [{run: touch ran}]}", "wgm trust"),
    ] {
        let machine = Machine::host().with("wgm.yml", format!("agent: {agent}"));
        machine.wgm("build 1").exits(2).says(error);
        assert!(!machine.exists("ran"));
    }
}
