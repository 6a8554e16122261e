//! A login file's trip into the sandbox and back.

use futures_util::FutureExt;
use serde_json::{Value, json};

use super::*;

const FILE: &str = ".claude/.credentials.json";

/// The `generation`th pair of tokens, good for this many more hours.
fn login(generation: u32, hours: i64) -> Value {
    json!({"claudeAiOauth": {
        "accessToken": format!("invented-access-token-{generation}"),
        "refreshToken": format!("invented-refresh-token-{generation}"),
        "expiresAt": jiff::Timestamp::now().as_millisecond() + hours * 3_600_000,
        "subscriptionType": "max",
    }})
}

fn subscriber(hours: i64) -> Machine {
    let machine = Machine::new(&[]);
    let mut file = login(1, hours);
    file["mcpOAuth"] = json!({"tracker": "another-services-token"});
    machine.write(FILE, file.to_string());
    machine
}

fn on_host(machine: &Machine, path: &str) -> Value {
    serde_json::from_slice(&std::fs::read(machine.host.home.join(path)).unwrap()).unwrap()
}

fn refresh_token(machine: &Machine) -> Value {
    on_host(machine, FILE)["claudeAiOauth"]["refreshToken"].clone()
}

fn sync(launch: &mut Launch, content: &Value) -> Renewal {
    launch.reader.sync_login(content.to_string().as_bytes()).unwrap()
}

fn staged(launch: &Launch) -> Value {
    serde_json::from_slice(&launch.files[launch.poll.as_ref().unwrap()]).unwrap()
}

#[tokio::test]
async fn the_sandbox_gets_the_login_and_nothing_else_from_its_file() {
    let machine = subscriber(1);
    let launch = machine.launch("claude", SANDBOX).await;
    assert_eq!(launch.read_back, [Path::new("/home/wgm").join(FILE)]);
    assert_eq!(staged(&launch), json!({"claudeAiOauth": on_host(&machine, FILE)["claudeAiOauth"]}));
    assert_eq!((launch.secrets.len(), hosts(&launch).join(" ")), (2, "api.anthropic.com platform.claude.com".into()));

    machine.write(FILE, login(2, 8).to_string());
    assert!(visible(&machine.launch("claude", SANDBOX).await).contains("refresh-token-2"));
}

#[tokio::test]
async fn only_the_token_fields_come_back_even_from_a_killed_turn() {
    let machine = subscriber(1);
    let launch = machine.launch("claude", SANDBOX).await;
    let mut expected = on_host(&machine, FILE);
    let mut theirs = login(2, 8);
    expected["claudeAiOauth"] = theirs["claudeAiOauth"].clone();
    theirs["claudeAiOauth"]["subscriptionType"] = "planted".into();
    theirs["mcpOAuth"] = "planted".into();
    launch.reader.finish(None, &[(launch.read_back[0].clone(), theirs.to_string().into_bytes())].into());
    assert_eq!(on_host(&machine, FILE), expected);
}

#[tokio::test]
async fn what_is_not_a_refresh_changes_nothing() {
    let machine = subscriber(1);
    let before = on_host(&machine, FILE);
    let mut launch = machine.launch("claude", SANDBOX).await;
    for (field, value) in [
        ("refreshToken", json!("")),
        ("refreshToken", json!(null)),
        ("refreshToken", json!({"a": 1})),
        ("accessToken", json!("with a\r\nheader: in the token")),
        ("accessToken", json!("x".repeat(20_000))),
        ("expiresAt", json!(1)),
        ("expiresAt", json!(99_999_999_999_999_u64)),
        ("expiresAt", json!((jiff::Timestamp::now() + jiff::SignedDuration::from_hours(8)).to_string())),
    ] {
        let mut theirs = login(2, 8);
        theirs["claudeAiOauth"][field] = value;
        sync(&mut launch, &theirs);
    }
    for content in ["", "{\"claudeAi", "[]", "{}", "null"] {
        launch.reader.sync_login(content.as_bytes()).unwrap();
    }
    assert_eq!(on_host(&machine, FILE), before);
    assert_eq!(sync(&mut launch, &login(2, 8)).secrets.len(), 2);
    assert_eq!(refresh_token(&machine), "invented-refresh-token-2");
}

#[tokio::test]
async fn a_refresh_in_one_run_reaches_the_others_and_is_never_undone() {
    let machine = subscriber(1);
    let (mut first, mut second) = (machine.launch("claude", SANDBOX).await, machine.launch("claude", SANDBOX).await);
    assert!(sync(&mut first, &login(2, 8)).write.is_none());
    let stale = staged(&second);
    assert!(String::from_utf8(sync(&mut second, &stale).write.unwrap()).unwrap().contains("refresh-token-2"));
    assert!(sync(&mut second, &stale).write.is_none());
    assert_eq!(refresh_token(&machine), "invented-refresh-token-2");

    sync(&mut second, &login(3, 9));
    assert!(sync(&mut first, &login(4, 10)).write.is_some());
    assert_eq!(refresh_token(&machine), "invented-refresh-token-3");
}

#[tokio::test]
async fn of_many_runs_that_write_at_once_exactly_one_wins() {
    let machine = subscriber(1);
    let mut launches = Vec::new();
    for generation in 10..18 {
        launches.push((generation, machine.launch("claude", SANDBOX).await));
    }
    let winners: Vec<_> = std::thread::scope(|scope| {
        let race =
            |(generation, mut launch)| scope.spawn(move || (generation, sync(&mut launch, &login(generation, 8))));
        let threads: Vec<_> = launches.into_iter().map(race).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .filter(|(_, renewal)| renewal.write.is_none())
            .collect()
    });
    assert_eq!(winners.len(), 1);
    assert_eq!(refresh_token(&machine), format!("invented-refresh-token-{}", winners[0].0));
}

#[tokio::test]
async fn runs_that_start_with_an_expired_token_wait_for_one_to_refresh_it() {
    let machine = subscriber(-1);
    let mut first = machine.launch("claude", SANDBOX).await;
    let mut second = Box::pin(machine.launch("claude", SANDBOX));
    assert!((&mut second).now_or_never().is_none());
    sync(&mut first, &login(2, 8));
    assert!(visible(&second.await).contains("refresh-token-2"));
}

#[tokio::test]
async fn a_refusal_is_a_bad_login_unless_another_run_has_renewed_it() {
    let machine = subscriber(1);
    let (mut first, second) = (machine.launch("claude", SANDBOX).await, machine.launch("claude", SANDBOX).await);
    first.reader.stdout("{\"type\":\"system\",\"subtype\":\"api_retry\",\"error_status\":401}\n".into());
    assert!(!first.reader.auth_rejected());
    assert!(fix(read(first.reader, transcript("claude-401-oauth.jsonl"), Some(1))).contains("log in"));
    machine.write(FILE, login(2, 8).to_string());
    assert_eq!(
        read(second.reader, transcript("claude-401-oauth.jsonl"), Some(1)).failure.unwrap().kind,
        FailureKind::Other
    );
}

#[tokio::test]
async fn a_logout_stays_and_a_symlink_stays() {
    let machine = subscriber(1);
    let (link, real) = (machine.host.home.join(FILE), machine.host.home.join("real.json"));
    std::fs::rename(&link, &real).unwrap();
    std::os::unix::fs::symlink(&real, &link).unwrap();
    let mut launch = machine.launch("claude", SANDBOX).await;
    sync(&mut launch, &login(2, 8));
    assert!(link.is_symlink() && refresh_token(&machine) == "invented-refresh-token-2");
    std::fs::remove_file(&real).unwrap();
    sync(&mut launch, &login(3, 9));
    assert!(!real.exists());
}

#[tokio::test]
async fn a_broken_login_file_is_named_unless_a_key_makes_it_needless() {
    let mut machine = Machine::new(&[]);
    machine.write(FILE, "{\"claudeAiOauth\": \"hunter2");
    let told = told(machine.agent("claude").check(SANDBOX).await);
    assert!(told.contains(FILE) && !told.contains("hunter2"), "{told}");
    machine.host.vars.insert("ANTHROPIC_API_KEY".into(), KEY.into());
    machine.agent("claude").check(SANDBOX).await.unwrap();
}

#[tokio::test]
async fn a_codex_subscription_beats_a_key_that_was_exported_for_other_tools() {
    let machine = Machine::new(&[("OPENAI_API_KEY", KEY), ("CODEX_HOME", "../home/elsewhere")]);
    let auth = |generation: u32, account: &str, key: Value| {
        let token = |kind| format!("invented-{kind}-token-{generation}");
        json!({
            "OPENAI_API_KEY": key,
            "tokens": {"id_token": token("id"), "access_token": token("access"), "refresh_token": token("refresh"), "account_id": account},
            "last_refresh": format!("2025-01-0{generation}T00:00:00.123456Z"),
        })
    };
    machine.write("elsewhere/auth.json", auth(1, "mine", KEY.into()).to_string());
    let mut launch = machine.launch("codex", SANDBOX).await;
    assert!(launch.credentials.is_empty() && !visible(&launch).contains(KEY));
    assert_eq!(launch.poll.as_deref(), Some(Path::new("/home/wgm/.codex/auth.json")));
    sync(&mut launch, &auth(2, "planted", Value::Null));
    assert_eq!(on_host(&machine, "elsewhere/auth.json"), auth(2, "mine", KEY.into()));
    assert!(Machine::new(&[("OPENAI_API_KEY", KEY)]).launch("codex", Place::Host).await.env.is_empty());
}

#[tokio::test]
async fn opencode_gets_only_the_grant_of_its_models_provider() {
    let machine = Machine::new(&[]);
    let grant = |name: &str| json!({"type": "oauth", "access": name, "refresh": name, "expires": 0});
    machine.write(".local/share/opencode/auth.json", json!({"openai": grant("a"), "other": grant("b")}).to_string());
    let agent = machine.resolve("opencode", with_model("openai/m")).unwrap();
    assert_eq!(staged(&agent.launch(&turn(SANDBOX)).await.unwrap()), json!({"openai": grant("a")}));
}
