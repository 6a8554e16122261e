//! Resuming a conversation.

use super::*;

async fn launch(text: &str, resumes: Option<&Conversation>) -> Launch {
    let keys = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "COPILOT_GITHUB_TOKEN"].map(|var| (var, KEY));
    let thread = Thread { folder: Path::new("/kept"), resumes };
    Machine::new(&keys).agent(text).launch_in(&turn(SANDBOX), Some(thread)).await.unwrap()
}

async fn first_turn(name: &str) -> Report {
    read(launch(name, None).await.reader, transcript(&format!("{name}-success.jsonl")), Some(0))
}

#[tokio::test]
async fn the_id_that_a_cli_prints_resumes_it() {
    for (name, words) in [
        ("claude", "--resume c804ec9c-ef8f-483a-9017-47af17891c2a"),
        ("codex", "resume 01a2d4fb-7dff-7672-995e-5bf2147f10bf -"),
        ("opencode", "--session ses_d2b047b34ffeJ5ExXXYsjcSMLV"),
        ("gemini", "--resume 98002997-7f89-422d-9b0a-6293da379aaf"),
        ("copilot", "--resume c578b594-62bf-4e48-b236-2fa0afd0013e"),
    ] {
        let command = launch(name, first_turn(name).await.conversation.as_ref()).await.argv.join(" ");
        assert!(command.ends_with(words), "{command}");
    }
}

#[tokio::test]
async fn a_resumed_turn_counts_only_what_it_spent_itself() {
    for name in ["claude", "codex"] {
        let first = first_turn(name).await;
        let reader = launch(name, first.conversation.as_ref()).await.reader;
        assert_eq!(read(reader, transcript(&format!("{name}-resume.jsonl")), Some(0)).usage, first.usage, "{name}");
    }
}

#[tokio::test]
async fn a_turn_that_is_turned_away_does_not_forget_the_totals() {
    let first = first_turn("codex").await;
    let refused =
        read(launch("codex", first.conversation.as_ref()).await.reader, transcript("codex-429.jsonl"), Some(1));
    let reader = launch("codex", refused.conversation.as_ref()).await.reader;
    assert_eq!(read(reader, transcript("codex-resume.jsonl"), Some(0)).usage, first.usage);
}

#[tokio::test]
async fn a_conversation_that_is_not_found_or_has_a_flag_for_an_id_cannot_be_resumed() {
    let reader = launch("claude", first_turn("claude").await.conversation.as_ref()).await.reader;
    let report = read(reader, transcript("claude-resume-missing.jsonl"), Some(1));
    assert!(report.conversation.is_none() && report.failure.is_some());
    let event = r#"{"type": "thread.started", "thread_id": "--last"}"#;
    assert_eq!(read(launch("codex", None).await.reader, event, Some(0)).conversation, None);
}

#[tokio::test]
async fn a_custom_command_is_told_by_variables() {
    let first = launch("my-agent", None).await;
    let (env, conversation) = (first.env, read(first.reader, "", Some(0)).conversation);
    let second = launch("my-agent", conversation.as_ref()).await.env;
    assert_eq!([&env["WGM_CONVERSATION"], &second["WGM_CONVERSATION"]], ["new", "resumed"]);
    assert_eq!(env["WGM_CONVERSATION_ID"], second["WGM_CONVERSATION_ID"]);
    assert_eq!(second["WGM_CONVERSATION_DIR"], "/home/wgm/.wgm-conversation");
}
