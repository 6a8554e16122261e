//! Naming an agent, and the command that results.

use super::*;

fn run(launch: &Launch) -> String {
    let output = std::process::Command::new(&launch.argv[0]).args(&launch.argv[1..]).env_clear().output().unwrap();
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn with_no_name_the_first_agent_on_path_is_taken() {
    let machine = Machine::new(&[]);
    let find = || Agent::resolve(None, Options::default(), &machine.host);
    assert!(told(find()).contains("--agent"));
    machine.write("bin/aider", "");
    machine.write("bin/codex", "");
    assert_eq!(find().unwrap().name(), "codex");
}

#[test]
fn bad_names_say_what_to_write() {
    let machine = Machine::new(&[]);
    let resolve = |spec| Agent::resolve(Some(&spec), Options::default(), &machine.host);
    assert!(told(resolve(AgentSpec::adapter("clade", None))).contains("claude, codex"));
    assert!(told(resolve(AgentSpec::Argv(Vec::new()))).contains("empty"));
    assert!(told(resolve(AgentSpec::Text(" \n".into()))).contains("empty"));
    assert!(told(resolve(AgentSpec::Text("my-agent # the cheap one".into()))).contains("WGM_PROMPT_STDIN=1"));
    assert!(told(machine.resolve("claude", with_model("--bare"))).contains("not a model"));
    assert!(told(machine.resolve("claude -p", with_model("sonnet"))).contains("in full"));
    assert_eq!(machine.agent(" Claude\r\n").name(), "claude");
}

#[test]
fn the_flags_enforce_a_tier_on_the_host_and_leave_it_to_the_mounts_in_the_sandbox() {
    let machine = Machine::new(&[]);
    let mut commands = String::new();
    for adapter in adapters::ALL {
        let agent = machine.resolve(adapter.name, with_model("p/m")).unwrap();
        for (tier, place) in [
            (Tier::Full, Place::Host),
            (Tier::Edit, Place::Host),
            (Tier::ReadOnly, Place::Host),
            (Tier::ReadOnly, SANDBOX),
        ] {
            let command = agent.command(&Turn { tier, ..turn(place) }).unwrap().join(" ");
            commands += &format!("{tier:?} in {}: {command}\n", if place == SANDBOX { "sandbox" } else { "host" });
        }
    }
    insta::assert_snapshot!("tiers", commands);
}

#[tokio::test]
async fn every_adapter_takes_a_prompt_of_a_megabyte() {
    let prompt = "p".repeat(1 << 20);
    for adapter in adapters::ALL {
        let agent = Machine::new(&[]).agent(adapter.name);
        let launch = agent.launch(&Turn { prompt: &prompt, ..turn(Place::Host) }).await.unwrap();
        let file = launch.argv.iter().find(|word| word.ends_with("prompt.md"));
        assert_eq!(file.map_or(launch.stdin, |file| std::fs::read(file).unwrap()).len(), prompt.len());
        assert!(launch.files.is_empty() && launch.hosts.is_empty(), "{}", adapter.name);
    }
}

#[tokio::test]
async fn the_prompt_is_data_after_the_commands_own_arguments() {
    let machine = Machine::new(&[]);
    let prompt = "$(echo run) `echo run` \"'\n; echo run *";
    let argv = AgentSpec::Argv(["printf", "[%s]", "$HOME"].map(String::from).into());
    let text = |text: &str| AgentSpec::Text(text.into());
    for (spec, own) in
        [(argv, "$HOME"), (text("printf '[%s]' \"a b\"\r\n"), "a b"), (text("x=1; printf [%s] $x;"), "1")]
    {
        let agent = Agent::resolve(Some(&spec), Options::default(), &machine.host).unwrap();
        let launch = agent.launch(&Turn { prompt, ..turn(Place::Host) }).await.unwrap();
        assert_eq!(run(&launch), format!("[{own}][{prompt}]"));
        assert!(launch.stdin.is_empty());
    }
}

#[tokio::test]
async fn a_prompt_too_large_for_an_argument_names_the_way_out() {
    let machine = Machine::new(&[]);
    let prompt = "p".repeat(128 * 1024);
    let large = Turn { prompt: &prompt, ..turn(Place::Host) };
    assert!(told(machine.agent("printf %s").launch(&large).await).contains("WGM_PROMPT_STDIN=1"));
    let largest = machine.agent("printf %s").launch(&Turn { prompt: &prompt[1..], ..large }).await.unwrap();
    assert_eq!(run(&largest).len(), prompt.len() - 1);

    let piping = machine.resolve("printf x", Options { prompt_stdin: true, ..Options::default() }).unwrap();
    let launch = piping.launch(&large).await.unwrap();
    assert_eq!((run(&launch).as_str(), launch.stdin.len()), ("x", prompt.len()));
}

#[tokio::test]
async fn a_command_given_in_full_runs_as_typed_with_the_adapters_login() {
    let machine = Machine::new(&[("ANTHROPIC_API_KEY", KEY)]);
    let words = ["/opt/bin/claude", "-p", "--output-format=stream-json"].map(String::from);
    let agent = Agent::resolve(Some(&AgentSpec::Argv(words.into())), Options::default(), &machine.host).unwrap();
    let launch = agent.launch(&turn(Place::Sandbox { root: true })).await.unwrap();
    assert_eq!(launch.argv, ["claude", "-p", "--output-format=stream-json", "the prompt"]);
    assert_eq!((launch.credentials.len(), launch.env["IS_SANDBOX"].as_str()), (1, "1"));
    assert_eq!(agent.command(&turn(Place::Host)).unwrap()[0], "/opt/bin/claude");
    assert!(read(launch.reader, transcript("claude-success.jsonl"), Some(0)).usage.cost.is_some());
    assert!(!machine.launch("claude", SANDBOX).await.env.contains_key("IS_SANDBOX"));
}

#[test]
fn an_agent_says_which_ceilings_it_can_enforce() {
    let machine = Machine::new(&[]);
    for (text, tokens, cost) in [
        ("claude", true, true),
        ("DEBUG=1 claude -p --output-format stream-json --verbose", true, true),
        ("claude -p", false, false),
        ("claude -p --output-format stream-json | cat", false, false),
        ("codex", true, false),
        ("codex exec --json -m priced", true, true),
        ("copilot --output-format json --model priced -p", false, false),
        ("my-agent --json -m priced", false, false),
    ] {
        let options = Options { prices: [("priced".into(), Price::default())].into(), ..Options::default() };
        let agent = machine.resolve(text, options).unwrap();
        assert_eq!((agent.reports_tokens(), agent.reports_cost()), (tokens, cost), "{text}");
    }
}

#[test]
fn claude_is_told_what_is_left_to_spend() {
    let limited = Turn { budget: "1.25".parse().ok(), ..turn(SANDBOX) };
    assert!(Machine::new(&[]).agent("claude").command(&limited).unwrap().join(" ").ends_with("--max-budget-usd 1.25"));
}

#[tokio::test]
async fn on_the_host_a_missing_program_is_reported() {
    let machine = Machine::new(&[]);
    assert!(told(machine.agent("claude").check(Place::Host).await).contains("cannot find"));
    machine.write("bin/claude", "");
    machine.agent("claude").check(Place::Host).await.unwrap();
}
