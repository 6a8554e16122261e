//! Output that no transcript has: quoted errors, huge lines and plain text.

use serde_json::json;

use super::*;

const QUOTES: &str = "You've hit your usage limit. 401 Unauthorized. Credit balance is too low";

async fn reader(agent: &str) -> Reader {
    Machine::new(&[]).launch(agent, Place::Host).await.reader
}

#[tokio::test]
async fn text_that_quotes_an_error_triggers_nothing() {
    let event = String::from_utf8(transcript("claude-limit.jsonl").into()).unwrap();
    let text = format!("{QUOTES}\n{event}");
    let said = json!({"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}});
    let codex = json!({"type": "item.completed", "item": {"type": "agent_message", "text": QUOTES}});
    for (agent, stdout) in [
        ("claude", format!("{said}\n{}\n", json!({"type": "result", "is_error": false, "result": text}))),
        ("codex", format!("{codex}\n{}\n", json!({"type": "turn.completed"}))),
        ("aider", "litellm.AuthenticationError: is what it logs\nTokens: 10 sent, 5 received.\n".to_owned()),
        ("claude -p", text.clone()),
        ("my-agent", text.clone()),
    ] {
        assert_eq!(read(reader(agent).await, stdout, Some(0)).failure, None, "{agent}");
    }
    for (agent, stdout) in [("my-agent", QUOTES.to_owned()), ("claude", format!("{said}\n"))] {
        assert_eq!(read(reader(agent).await, stdout, Some(1)).failure.unwrap().kind, FailureKind::Other, "{agent}");
    }
}

#[tokio::test]
async fn a_typed_command_in_plain_text_still_has_a_typed_failure() {
    let report = read(reader("claude -p").await, "Not logged in · Please run /login\n", Some(1));
    assert!(fix(report).contains("claude setup-token"));
}

#[tokio::test]
async fn a_limit_on_requests_that_google_words_like_a_lack_of_credit_is_a_limit() {
    let message = "You exceeded your current quota, please check your plan and billing details. Please retry in 41s.";
    let result = json!({"type": "result", "status": "error", "error": {"message": message}});
    let failure = read(reader("gemini").await, result.to_string(), Some(173)).failure.unwrap();
    assert_eq!(failure.kind, FailureKind::UsageLimit { resets_at: None });
}

#[tokio::test]
async fn a_huge_line_is_skipped_and_the_stream_goes_on() {
    let mut reader = reader("claude").await;
    let megabyte = Bytes::from(vec![b'x'; 1 << 20]);
    let activity: Vec<_> = (0..20).flat_map(|_| reader.stdout(megabyte.clone())).collect();
    assert!(matches!(activity[..], [Activity::Notice(_)]));
    assert_eq!(reader.stdout("x\n".into()), []);
    let report = read(reader, transcript("claude-success.jsonl"), Some(0));
    assert!(report.failure.is_none() && report.final_text.starts_with("Done."));
}

#[tokio::test]
async fn a_custom_command_is_passed_through_and_only_its_tail_is_kept() {
    let mut reader = reader("my-agent").await;
    let chunk = Bytes::from("é".repeat(100_000));
    for _ in 0..10 {
        assert_eq!(reader.stdout(chunk.clone()), [Activity::Raw(chunk.clone())]);
    }
    reader.stderr("warning\n\x1b[31mit broke\n\n".into());
    let report = read(reader, &b"\xff end"[..], Some(3));
    assert!(report.final_text.ends_with("é\u{fffd} end") && (200_000..=256 * 1024).contains(&report.final_text.len()));
    assert_eq!(report.usage, Default::default());
    assert_eq!(report.failure.unwrap().message, "the agent exited with status 3: it broke");
}

#[tokio::test]
async fn lines_that_are_not_events_are_shown_and_odd_events_are_ignored() {
    let mut reader = reader("claude").await;
    let activity = reader.stdout("npm notice\r\n{\"type\":7}\n{\"type\":\"assistant\",\"message\":[]}\n".into());
    assert_eq!(activity, [Activity::Raw("npm notice\r\n".into())]);
}

#[tokio::test]
async fn work_after_a_result_reopens_the_turn() {
    let mut reader = reader("claude").await;
    reader.stdout(transcript("claude-success.jsonl"));
    reader.stdout(transcript("claude-sigterm.jsonl"));
    assert!(!reader.finished());
}

#[tokio::test]
async fn aider_sums_tokens_over_replies_and_takes_the_cost_of_the_session() {
    let stdout = "Tokens: 12k sent, 1.5k cache write, 3k cache hit, 50 received.\nCost: $0.02 message, $0.02 session.\n\
                  Tokens: 900 sent, 1.1k received. Cost: $0.01 message, $0.03 session.\n";
    let usage = read(reader("aider").await, stdout, Some(0)).usage;
    let tokens = crate::journal::Tokens { input: 8400, output: 1150, cache_read: 3000, cache_write: 1500 };
    assert_eq!((usage.tokens, usage.cost), (Some(tokens), "0.03".parse().ok()));
}

#[tokio::test]
async fn on_the_host_the_usage_file_is_read_and_then_removed() {
    let launch = Machine::new(&[]).launch("copilot", Place::Host).await;
    let path = Path::new(launch.argv.last().unwrap());
    std::fs::write(path, transcript("copilot-usage-file.json")).unwrap();
    assert_eq!(read(launch.reader, transcript("copilot-success.jsonl"), Some(0)).usage.tokens.unwrap().total(), 2500);
    assert!(!path.exists());
}
