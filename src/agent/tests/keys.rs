//! Keys and tokens: from the environment, a `key_command` or wgm's own store.

use super::*;
use crate::sandbox::Secret;
use crate::sandbox::egress::Credential;

const ALL_KEYS: [(&str, &str); 4] =
    [("ANTHROPIC_API_KEY", KEY), ("OPENAI_API_KEY", KEY), ("GEMINI_API_KEY", KEY), ("XAI_API_KEY", KEY)];

fn url_for(upstream: &str) -> String {
    Credential::new(Secret::new(KEY), upstream, "ANY").unwrap().url()
}

fn with_key_command(var: &str, command: &str) -> Options {
    Options { key_commands: KeyCommands::new([(var.into(), command.into())].into()), ..Options::default() }
}

#[tokio::test]
async fn a_key_reaches_the_gateway_and_never_the_container() {
    let machine = Machine::new(&ALL_KEYS);
    for (agent, count) in
        [("claude", 1), ("codex", 1), ("gemini", 1), ("grok", 1), ("aider", 4), ("opencode", 4), ("mine", 4)]
    {
        let launch = machine.launch(agent, SANDBOX).await;
        assert_eq!(launch.credentials.len(), count, "{agent}");
        assert!(launch.credentials.iter().all(|it| it.key().expose() == KEY && visible(&launch).contains(&it.url())));
        assert!(!visible(&launch).contains(KEY) && launch.secrets.contains(&Secret::new(KEY)), "{agent}");
        assert_eq!(hosts(&launch).contains(&"api.openai.com".into()), agent == "mine", "{agent}");
    }
}

#[tokio::test]
async fn a_models_prefix_selects_the_one_key_that_it_needs() {
    let agent = Machine::new(&ALL_KEYS).resolve("opencode", with_model("anthropic/m")).unwrap();
    let launch = agent.launch(&turn(SANDBOX)).await.unwrap();
    assert_eq!(launch.credentials.len(), 1);
    assert!(launch.env["OPENCODE_CONFIG_CONTENT"].contains(&format!("{}/v1", url_for("https://api.anthropic.com"))));
}

#[tokio::test]
async fn the_hosts_base_url_is_the_upstream() {
    let upstream = "http://127.0.0.1:4000/llm";
    let machine = Machine::new(&[("ANTHROPIC_AUTH_TOKEN", KEY), ALL_KEYS[0], ("ANTHROPIC_BASE_URL", upstream)]);
    let launch = machine.launch("claude", SANDBOX).await;
    assert_eq!(launch.env["ANTHROPIC_BASE_URL"], url_for(upstream));
    assert!(launch.env.contains_key("ANTHROPIC_AUTH_TOKEN") && !launch.env.contains_key("ANTHROPIC_API_KEY"));
    assert!(launch.hosts.is_empty());

    let keyless = Machine::new(&[("OPENAI_BASE_URL", upstream)]).launch("mine", SANDBOX).await;
    assert!(keyless.env["OPENAI_BASE_URL"] == upstream && hosts(&keyless).contains(&"localhost:4000".into()));
}

#[tokio::test]
async fn no_login_is_an_error_before_anything_starts() {
    let machine = Machine::new(&[("GITHUB_TOKEN", KEY), ("ANTHROPIC_API_KEY", " ")]);
    for adapter in adapters::ALL {
        let told = told(machine.agent(adapter.name).check(SANDBOX).await);
        assert!(told.contains("no login") && told.contains(adapter.login_hint), "{told}");
    }
    machine.agent("mine").check(SANDBOX).await.unwrap();
}

#[tokio::test]
async fn a_login_that_the_user_passes_in_is_left_alone() {
    let passing = |name: &str| Options { sandbox_env: vec![name.into()], ..Options::default() };
    let agent = Machine::new(&ALL_KEYS[..1]).resolve("claude", passing("ANTHROPIC_API_KEY")).unwrap();
    let launch = agent.launch(&turn(SANDBOX)).await.unwrap();
    assert!(launch.credentials.is_empty() && !launch.env.contains_key("ANTHROPIC_API_KEY"));
    assert!(hosts(&launch).contains(&"api.anthropic.com".into()));

    let machine = Machine::new(&[]);
    machine.resolve("claude", passing("CLAUDE_CODE_USE_BEDROCK")).unwrap().check(SANDBOX).await.unwrap();
    assert!(machine.resolve("claude", passing("STRIPE_API_KEY")).unwrap().check(SANDBOX).await.is_err());
}

#[tokio::test]
async fn a_key_command_runs_once_for_all_roles_and_turns() {
    let machine = Machine::new(&[]);
    let options = with_key_command("ANTHROPIC_API_KEY", &format!("echo >> ../runs; printf '{KEY}\\r\\n'"));
    let [main, judge] = ["claude", "aider"].map(|name| machine.resolve(name, options.clone()).unwrap());
    assert_eq!(main.launch(&turn(SANDBOX)).await.unwrap().credentials[0].key().expose(), KEY);
    assert_eq!(judge.launch(&turn(Place::Host)).await.unwrap().env["ANTHROPIC_API_KEY"], KEY);
    assert_eq!(std::fs::read_to_string(machine.root.path().join("runs")).unwrap(), "\n");
    let reader = main.launch(&turn(SANDBOX)).await.unwrap().reader;
    assert!(fix(read(reader, transcript("claude-401.jsonl"), Some(1))).contains("key_command"));
}

#[tokio::test]
async fn a_key_command_that_fails_shows_its_error_and_not_its_output() {
    let machine = Machine::new(&[]);
    for (command, words) in [
        ("echo hunter2; echo 'vault is sealed' >&2; exit 3", "vault is sealed"),
        ("false | echo hunter2", "failed"),
        ("true", "one line"),
        ("echo hunter2; echo more", "one line"),
        ("while echo hunter2; do :; done", "key_command"),
    ] {
        let agent = machine.resolve("codex", with_key_command("OPENAI_API_KEY", command)).unwrap();
        let told = told(agent.check(SANDBOX).await);
        assert!(told.contains(words) && told.contains("OPENAI_API_KEY") && !told.contains("hunter2"), "{told}");
    }
}

#[tokio::test]
async fn a_key_command_for_another_agent_is_not_run_for_the_sandbox() {
    let agent = Machine::new(&[]).resolve("mine", with_key_command("CURSOR_API_KEY", "exit 1")).unwrap();
    assert!(agent.launch(&turn(SANDBOX)).await.unwrap().secrets.is_empty());
}

#[tokio::test]
async fn a_key_command_starts_outside_the_project() {
    let machine = Machine::new(&[]);
    machine.write("key", KEY);
    std::fs::write(machine.host.cwd.join("key"), "planted-by-the-agent").unwrap();
    let agent = machine.resolve("claude", with_key_command("ANTHROPIC_API_KEY", "echo $(<key)")).unwrap();
    assert_eq!(agent.launch(&turn(SANDBOX)).await.unwrap().credentials[0].key().expose(), KEY);
}

#[tokio::test]
async fn a_keychain_user_stores_a_token_once_and_the_gateway_carries_it() {
    let machine = Machine::new(&[]);
    machine.write("bin/claude", "");
    let agent = machine.agent("claude");
    assert!(agent.token_setup(Place::Host).await.unwrap().is_none());
    let setup = agent.token_setup(SANDBOX).await.unwrap().unwrap();
    assert_eq!(setup.command, ["claude", "setup-token"]);
    assert!(told(setup.store("the code from the browser page")).contains("sk-ant-oat") && !setup.path.exists());

    setup.store(" sk-ant-oat01-invented\r\n  -token\n").unwrap();
    assert_eq!(setup.path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(setup.path.starts_with(&machine.host.config_dir) && agent.token_setup(SANDBOX).await.unwrap().is_none());
    let launch = agent.launch(&turn(SANDBOX)).await.unwrap();
    assert_eq!(launch.credentials[0].key().expose(), "sk-ant-oat01-invented-token");
    assert!(launch.env["CLAUDE_CODE_OAUTH_TOKEN"].starts_with("sk-ant-oat01-wgm-placeholder"));
    assert!(fix(read(launch.reader, transcript("claude-401-oauth.jsonl"), Some(1))).contains("tokens/claude"));
}

#[tokio::test]
async fn a_key_in_a_login_file_goes_through_the_gateway_too() {
    let machine = Machine::new(&[]);
    machine.write(".codex/auth.json", format!("\u{feff}{{\"OPENAI_API_KEY\": \"{KEY}\"}}\r\n"));
    machine.write(".local/share/opencode/auth.json", format!(r#"{{"groq": {{"type": "api", "key": "{KEY}"}}}}"#));
    for agent in ["codex", "opencode"] {
        let launch = machine.launch(agent, SANDBOX).await;
        assert_eq!(launch.credentials[0].key().expose(), KEY);
        assert!(!visible(&launch).contains(KEY) && launch.poll.is_none(), "{agent}");
    }
}

#[tokio::test]
async fn a_providers_key_without_its_url_stays_on_the_host() {
    let machine = Machine::new(&[("COPILOT_PROVIDER_API_KEY", KEY), ("COPILOT_GITHUB_TOKEN", "github_pat_invented")]);
    let launch = machine.launch("copilot", SANDBOX).await;
    assert!(launch.env.contains_key("COPILOT_GITHUB_TOKEN") && !launch.env.values().any(|value| value == KEY));
}
