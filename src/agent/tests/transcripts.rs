//! Every parser, on what the real CLI printed.

use super::*;
use crate::journal::Tokens;

const DONE: &str = "Done. <promise>COMPLETE</promise>";

async fn launch(file: &str, options: Options) -> Launch {
    let names = [
        "ANTHROPIC_API_KEY",
        "OPENAI_API_KEY",
        "GEMINI_API_KEY",
        "COPILOT_GITHUB_TOKEN",
        "CURSOR_API_KEY",
        "XAI_API_KEY",
    ];
    let machine = Machine::new(&names.map(|name| (name, KEY)));
    let agent = machine.resolve(file.split('-').next().unwrap(), options).unwrap();
    agent.launch(&turn(SANDBOX)).await.unwrap()
}

/// Seven bytes at a time, which cuts lines and characters.
async fn replay(file: &str, exit_code: Option<i32>, options: Options) -> (Vec<Activity>, Report) {
    let Launch { mut reader, read_back, .. } = launch(file, options).await;
    let activity = transcript(file).chunks(7).flat_map(|chunk| reader.stdout(Bytes::copy_from_slice(chunk))).collect();
    let files = read_back.into_iter().map(|path| (path, transcript("copilot-usage-file.json").to_vec())).collect();
    (activity, reader.finish(exit_code, &files))
}

fn spent(report: &Report) -> (Option<[u64; 4]>, Option<String>) {
    let counts = |it: Tokens| [it.input, it.output, it.cache_read, it.cache_write];
    (report.usage.tokens.map(counts), report.usage.cost.map(|cost| cost.to_string()))
}

#[tokio::test]
async fn a_success_has_its_text_and_its_exact_usage() {
    for (file, text, tokens, cost) in [
        ("claude-success.jsonl", DONE, [2000, 100, 400, 200], Some("0.01108")),
        ("claude-json.jsonl", DONE, [2000, 100, 400, 200], Some("0.00554")),
        ("claude-429-retry-after-20.jsonl", DONE, [2000, 100, 400, 200], Some("0.01108")),
        ("claude-unknown-model.jsonl", DONE, [2000, 100, 400, 200], None),
        ("codex-success.jsonl", DONE, [2000, 100, 400, 0], None),
        ("codex-conda-success.jsonl", DONE, [2000, 100, 400, 0], None),
        ("opencode-success.jsonl", DONE, [2000, 100, 400, 200], Some("0.00837")),
        ("gemini-success.jsonl", DONE, [2000, 100, 400, 0], None),
        ("copilot-success.jsonl", DONE, [2000, 100, 400, 0], None),
        ("aider-success.txt", "out.txt\n\n```\nhi\n\n```", [1200, 50, 0, 0], Some("0.0032")),
    ] {
        let (_, report) = replay(file, Some(0), Options::default()).await;
        assert_eq!(report.failure, None, "{file}");
        assert_eq!(report.final_text, text, "{file}");
        assert_eq!(spent(&report), (Some(tokens), cost.map(String::from)), "{file}");
    }
}

#[tokio::test]
async fn a_failure_has_its_kind_whatever_the_exit_code() {
    for (file, exit_code, kind, words) in [
        ("claude-401.jsonl", Some(1), "login", "Invalid API key"),
        ("claude-401-oauth.jsonl", Some(1), "login", "Not logged in"),
        ("claude-nokey.jsonl", Some(1), "login", "Not logged in"),
        ("claude-limit.jsonl", Some(1), "limit with a reset", "5-hour limit"),
        ("claude-429-oauth.jsonl", Some(1), "limit", "temporarily limiting"),
        ("claude-quota.jsonl", Some(1), "credit", "too low"),
        ("claude-529.jsonl", Some(1), "other", "Overloaded"),
        ("claude-budget.jsonl", Some(1), "other", "maximum budget"),
        ("claude-sigint.jsonl", Some(0), "other", "stop_reason"),
        ("claude-sigterm.jsonl", Some(143), "other", "status 143"),
        ("claude-sigterm.jsonl", Some(0), "other", "without giving a result"),
        ("codex-401.jsonl", Some(1), "login", "401"),
        ("codex-429.jsonl", Some(1), "limit", "429"),
        ("codex-limit-midrun.jsonl", Some(1), "limit with a reset", "usage limit"),
        ("codex-quota.jsonl", Some(1), "credit", "Quota exceeded"),
        ("codex-529.jsonl", Some(1), "other", "Overloaded"),
        ("codex-binary-alone.jsonl", Some(0), "other", "Code Mode is unavailable"),
        ("codex-noserver.jsonl", None, "other", "before it finished"),
        ("codex-sigint.jsonl", Some(1), "other", "status 1"),
        ("opencode-401.jsonl", Some(1), "login", "invalid x-api-key"),
        ("opencode-429.jsonl", Some(1), "limit", "rate limit"),
        ("opencode-529.jsonl", Some(1), "other", "Overloaded"),
        ("gemini-401.jsonl", Some(145), "login", "not valid"),
        ("gemini-429.jsonl", Some(173), "limit", "exhausted"),
        ("gemini-529.jsonl", Some(247), "other", "overloaded"),
        ("copilot-401.jsonl", Some(1), "login", "Authentication failed"),
        ("copilot-429.jsonl", Some(1), "limit", "Rate limit"),
        ("aider-401.txt", Some(0), "login", "AuthenticationError"),
        ("aider-429.txt", Some(0), "limit", "Rate limit"),
    ] {
        let failure = replay(file, exit_code, Options::default()).await.1.failure.expect(file);
        let found = match &failure.kind {
            FailureKind::BadLogin { fix } if fix.starts_with("Check the key in ") => "login",
            FailureKind::BadLogin { fix } => fix,
            FailureKind::UsageLimit { resets_at: Some(_) } => "limit with a reset",
            FailureKind::UsageLimit { resets_at: None } => "limit",
            FailureKind::NoCredit => "credit",
            FailureKind::Other => "other",
        };
        assert_eq!(found, kind, "{file}");
        assert!(failure.message.contains(words), "{file}: {failure}");
    }
}

#[tokio::test]
async fn claudes_limit_has_its_exact_reset() {
    let (_, report) = replay("claude-limit.jsonl", Some(1), Options::default()).await;
    let resets_at = jiff::Timestamp::from_second(1_798_873_266).ok();
    assert_eq!(report.failure.unwrap().kind, FailureKind::UsageLimit { resets_at });
}

#[tokio::test]
async fn a_failed_turn_keeps_what_it_spent() {
    for (file, tokens, cost) in [
        ("claude-budget.jsonl", Some([1000, 50, 200, 100]), Some("0.00554")),
        ("claude-429-noretry.jsonl", Some([1000, 50, 200, 100]), Some("0.00554")),
        ("claude-sigint.jsonl", Some([1000, 50, 200, 100]), Some("0.00554")),
        ("claude-sigterm.jsonl", Some([1000, 1, 200, 100]), None),
        ("claude-401.jsonl", Some([0; 4]), Some("0")),
        ("codex-limit-midrun.jsonl", None, None),
    ] {
        let (_, report) = replay(file, Some(1), Options::default()).await;
        assert_eq!(spent(&report), (tokens, cost.map(String::from)), "{file}");
    }
}

#[tokio::test]
async fn configured_prices_give_a_cost() {
    let [input, output, cache_read, cache_write] = ["1", "10", "0.1", "2"].map(|price| price.parse().unwrap());
    for (file, model, listed, cost) in [
        ("codex-success.jsonl", Some("gpt-x"), "gpt-x", Some("0.00304")),
        ("codex-success.jsonl", Some("gpt-y"), "gpt-x", None),
        ("codex-success.jsonl", None, "gpt-x", None),
        ("gemini-success.jsonl", None, "gemini-2.5-pro", Some("0.00304")),
        ("copilot-success.jsonl", None, "gpt-4.1", Some("0.00304")),
        ("claude-unknown-model.jsonl", None, "not-a-real-model", Some("0.00344")),
        ("opencode-success.jsonl", Some("anthropic/m"), "m", Some("0.00344")),
    ] {
        let prices = [(listed.to_owned(), Price { input, output, cache_read, cache_write })].into();
        let options = Options { model: model.map(String::from), prices, ..Options::default() };
        assert_eq!(spent(&replay(file, Some(0), options).await.1).1.as_deref(), cost, "{file}");
    }
}

#[tokio::test]
async fn activity_is_the_tools_and_the_text_and_never_the_prompt() {
    for (file, name, detail) in [
        ("claude-success.jsonl", "Bash", "echo hi > out.txt"),
        ("codex-success.jsonl", "shell", "echo hi > out.txt"),
        ("codex-edit-write.jsonl", "edit", "/scratch/repo/out.txt"),
        ("opencode-success.jsonl", "bash", "echo hi > out.txt"),
        ("gemini-success.jsonl", "run_shell_command", "echo hi > out.txt"),
        ("copilot-success.jsonl", "bash", "echo hi > out.txt"),
    ] {
        let (activity, _) = replay(file, Some(0), Options::default()).await;
        assert_eq!(
            activity,
            [Activity::Tool { name: name.into(), detail: detail.into() }, Activity::Text(DONE.into())]
        );
    }
}

#[tokio::test]
async fn only_the_last_event_finishes_and_an_agent_that_hangs_after_it_has_succeeded() {
    for name in ["claude", "codex", "opencode", "gemini", "copilot"] {
        let file = format!("{name}-success.jsonl");
        let mut reader = launch(&file, Options::default()).await.reader;
        for line in transcript(&file).split_inclusive(|byte| *byte == b'\n') {
            assert!(!reader.finished() && !reader.auth_rejected(), "{file}");
            reader.stdout(Bytes::copy_from_slice(line));
        }
        assert!(reader.finished(), "{file}");
        assert_eq!(read(reader, "", None).failure, None);
    }
}

#[tokio::test]
async fn the_first_retry_with_a_refused_key_is_hopeless() {
    for (file, last_line) in [("claude-401.jsonl", "\"attempt\":1,"), ("codex-401.jsonl", "1/5")] {
        let mut reader = launch(file, Options::default()).await.reader;
        let text = String::from_utf8(transcript(file).into()).unwrap();
        let stopped_at = text.split_inclusive('\n').find(|line| {
            reader.stdout(line.to_string().into());
            reader.auth_rejected()
        });
        assert!(stopped_at.unwrap().contains(last_line), "{file}");
        assert!(fix(read(reader, "", None)).contains("_API_KEY"));
    }
}

/// These two streams are written from the CLIs' documentation, not recorded.
#[tokio::test]
async fn the_untested_adapters_read_their_documented_events() {
    let cursor = r#"{"type":"tool_call","subtype":"started","tool_call":{"readToolCall":{"args":{"path":"a"}}}}
{"type":"assistant","message":{"content":[{"type":"text","text":"All done"}]}}
{"type":"result","is_error":false,"result":"All done","usage":{"inputTokens":7,"outputTokens":2}}"#;
    let grok = r#"{"type":"text","data":"All "}
{"type":"text","data":"done"}
{"type":"end","usage":{"input_tokens":7,"output_tokens":2}}"#;
    for (name, stdout) in [("cursor", cursor), ("grok", grok)] {
        let report = read(launch(name, Options::default()).await.reader, stdout, Some(0));
        assert_eq!(spent(&report), (Some([7, 2, 0, 0]), None));
        assert_eq!((report.final_text.as_str(), report.failure), ("All done", None));
    }
}
