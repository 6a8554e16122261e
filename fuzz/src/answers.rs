//! What an agent says or writes.

use std::os::unix::ffi::OsStrExt;
use std::path::Component;
use std::sync::{LazyLock, OnceLock};

use tokio::runtime::{Builder, Runtime};
use wgm::agent::{Activity, Agent, AgentSpec, FailureKind, Options, Place, Tier, Turn};
use wgm::checks::{block, verdict};
use wgm::journal::Verdict;
use wgm::workspace::{ProjectPath, manifest};

use crate::{HOST, in_any_chunks};

pub fn agent(adapter: &str, bytes: &[u8]) {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());
    static AGENT: OnceLock<Agent> = OnceLock::new();
    let agent = AGENT.get_or_init(|| {
        assert!(wgm::agent::is_adapter(adapter), "there is no target {adapter}");
        Agent::resolve(Some(&AgentSpec::Text(adapter.into())), Options::default(), &HOST).unwrap()
    });
    let turn = Turn { tier: Tier::Full, place: Place::Host, prompt: "", budget: None };
    let exit = [Some(0), Some(1), None][bytes.len() % 3];
    let (activity, finished, report) = in_any_chunks(bytes, |chunks| {
        // This only prepares a command, and starts nothing.
        let mut reader = RUNTIME.block_on(agent.launch(&turn)).unwrap().reader;
        let activity: Vec<_> = chunks.flat_map(|chunk| reader.stdout(chunk.to_vec().into())).collect();
        let finished = reader.finished();
        let mut report = reader.finish(exit, &Default::default());
        // "Try again in an hour" depends on the clock.
        if let Some(FailureKind::UsageLimit { resets_at }) = report.failure.as_mut().map(|failure| &mut failure.kind) {
            *resets_at = None;
        }
        (activity, finished, report)
    });
    let is_one_line = |text: &str| !text.contains(['\n', '\r']) && text.chars().count() < 1000;
    for step in &activity {
        match step {
            Activity::Tool { name, detail } => assert!(is_one_line(name) && is_one_line(detail)),
            Activity::Notice(text) => assert!(is_one_line(text)),
            _ => {}
        }
    }
    assert!(report.failure.iter().all(|failure| is_one_line(&failure.message)));
    // The id goes on the next command line.
    assert!(report.conversation.iter().all(|conversation| !conversation.id.starts_with('-')));
    let was_cut_short = exit == Some(1) || (exit.is_none() && !finished && bytes.ends_with(b"\n"));
    assert!(!was_cut_short || report.failure.is_some() || report.out_of_turns);
}

pub fn verdict(text: &str) {
    const TOKEN: &str = "5f1c09ab7d3e2a64";
    let signed = |verdict| format!(r#"<ralph-verdict>{{"token":"{TOKEN}","verdict":"{verdict}"}}</ralph-verdict>"#);
    let read = |answer: &str, planted: bool| verdict::read(answer, TOKEN, || Ok(planted.then(String::new))).unwrap();
    let alone = read(text, false);
    assert!(alone.verdict != Verdict::Pass || alone.steps.iter().all(|step| step.ok));
    assert_eq!(read(&verdict::defused(text), false).verdict, Verdict::Inconclusive);
    assert_eq!(read(&format!("{text}{}", signed("pass")), true).verdict, Verdict::Pass);
    if !text.contains(TOKEN) {
        assert_ne!(read(text, true).verdict, Verdict::Pass);
        assert_eq!(read(&format!("{text}{}{text}", signed("fail")), false).verdict, Verdict::Fail);
    }
    let json = serde_json::to_string(text).unwrap().replace('<', "\\u003c");
    assert_eq!(block::last::<String>(&format!("{text}<t>```json\n{json}\n```</t>"), "t").unwrap(), text);
}

pub fn judge(text: &str) {
    let scores = |text: &str| Vec::from_iter(wgm::scenario::verdict::read(text).iter().flatten().map(|it| it.score));
    assert!(scores(text).iter().all(|score| (0.0..=100.0).contains(score)));
    assert_eq!(scores(&format!("{text}\n{}", r#"{"steps": [{"score": 7}]}"#)), [7.0]);
}

pub fn manifest(bytes: &[u8]) {
    let prefix = ProjectPath::fixed("app");
    let read = |content: &[u8]| manifest::parse(content, &HOST.cwd, Some(&prefix)).unwrap().concat();
    for path in read(bytes) {
        assert!(path.as_path().components().all(|part| matches!(part, Component::Normal(_))));
        assert!(!path.as_bytes().is_empty() && !path.as_bytes().contains(&0));
    }
    // Any file can be declared, in git's quotes.
    if let Some(path) = ProjectPath::new(std::ffi::OsStr::from_bytes(bytes)) {
        let quoted: String = bytes.iter().map(|byte| format!("\\{byte:03o}")).collect();
        assert!(read(format!("\u{feff}# mine\r\n\"{quoted}\"\r\n").as_bytes()).contains(&path));
    }
}
