//! Approvals are hashes of what was listed, so each kind of setting that needs one is here.

use super::Case;

const USER_CONFIG: &str = "limits: {max_cost: 5, max_tokens: 5, max_runtime: 5, max_iterations: 5}\nsandbox: {cpus: 2}";
const SETTINGS: &str = r#"
agent: ./my-agent --fast
roles: {judge: aider --model ollama/m, verifier: ~/private/claude -p}
gates: [{run: "echo \"one\"\necho two", where: host}]
notify: curl x
cost_cmd: echo 1
metrics: ../m.tsv
notifications: [{type: webhook, url: "https://hooks.example.com/secret"}]
prices: {m: {input: 0.5, output: 2}}
limits: {max_cost: 6.5, max_tokens: 0, max_runtime: 1h, max_iterations: 6}
services: {a: {image: example.com/a}}
sandbox:
  packages: [jq]
  allow: ['localhost:22']
  network: open
  mounts: ['~/.config:/beside:ro']
  env: [TOKEN]
  reveal: [.env]
  memory: 5g
  cpus: 0
"#;
const DEVCONTAINER: &str =
    r#"{"build": {"dockerfile": "Dockerfile", "context": "..", "args": {"A": "b"}, "target": "t"}}"#;
const SPEC: &str = r#"
name: stored
requirements: Finish.
workspace: {dir: ../home/elsewhere}
driver: {uses: mock, options: {defaultSummary: Did it., steps: [{files: {a: "b\n"}, deleteFiles: [c], run: "true"}]}}
evaluators: [{uses: command, options: {command: test -e a, cwd: sub, env: {A: b}}}]
observability:
  observers:
    - {uses: jsonl, options: {file: ../trace.jsonl}}
    - uses: otlp
      options: {endpoint: "https://otel.example.com/v1", file: s.json, serviceName: s, headers: {k: v}, timeoutMs: 1500}
"#;
const TUNED_SPEC: &str = r#"
name: tuned
requirements: Finish.
driver: {uses: claude, options: {model: opus, extraArgs: [--add-dir, "it's é"], env: {A: "b\tc"}}}
"#;
const GRAPH: &str = r#"{"devServer": {"command": "./serve", "installCommand": "./install", "env": {"A": "b"}}}"#;

/// Each is a folder to go to, and the arguments of `wgm trust` there.
const REQUESTS: [(&str, &str); 7] = [
    ("settings", ""),
    ("settings", "--no-devcontainer"),
    ("image", ""),
    ("spec", "x.loop.yaml"),
    ("spec", "x.loop.yaml --no-devcontainer"),
    ("spec", "tuned.loop.yaml --no-devcontainer"),
    ("graph", ""),
];

#[test]
fn no_approval_is_asked_for_again() {
    let case = Case::on_host("approvals");
    let trust = |folder: &str, arguments: &str| format!("unset WGM_DEVCONTAINER; cd {folder}; wgm trust {arguments}");
    case.check(
        |machine| {
            machine.write("../home/.config/wgm/config.yml", USER_CONFIG);
            machine.write("settings/wgm.yml", SETTINGS);
            machine.write("image/.devcontainer/devcontainer.json", DEVCONTAINER);
            machine.write("image/.devcontainer/Dockerfile", "FROM scratch AS t\n");
            machine.write("spec/x.loop.yaml", SPEC);
            machine.write("spec/tuned.loop.yaml", TUNED_SPEC);
            machine.write("graph/ralph.config.json", GRAPH);
            machine.write("graph/wgm.yml", "sandbox: {enabled: false}");
            for (folder, arguments) in REQUESTS {
                let said = machine.sh(&trust(folder, arguments));
                assert!(said.contains("Approved."), "{folder} {arguments}: {said}");
            }
        },
        |machine| {
            for (folder, arguments) in REQUESTS {
                assert_eq!(machine.sh(&trust(folder, arguments)), "Nothing in this project needs approval.\n");
            }
        },
    );
}
