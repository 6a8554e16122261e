//! Desktop and webhook notifications.

use serde_json::json;

use super::server::Server;
use super::{gated, two_steps};
use crate::harness::Machine;

fn events(server: &Server) -> Vec<String> {
    server.posts().iter().map(|post| post.body["event"].as_str().unwrap().to_owned()).collect()
}

fn hooks(hooks: &[(&Server, &str)]) -> String {
    let hook =
        |(server, more): &(&Server, &str)| format!("  - {{type: webhook, url: {}/canary, {more}}}\n", server.url);
    format!("notifications:\n{}", hooks.iter().map(hook).collect::<String>())
}

#[test]
fn each_webhook_gets_the_events_that_it_asks_for_once_it_is_approved() {
    let (all, halts) = (Server::accepting(), Server::accepting());
    let machine = gated(Machine::host(), &hooks(&[(&all, ""), (&halts, "events: [halt]")]));
    machine.run("", &two_steps()).exits(2).says(&all.url).never_says("canary");
    machine.run("1 --untrusted", "true").never_says("canary");
    machine.run("1 --trust", &two_steps()).says("outcome: max-iterations");
    machine.run("--trust", &two_steps()).ends("success", 0);
    assert_eq!(events(&all), ["budget", "milestone", "complete"]);
    assert_eq!(events(&halts), ["halt"]);

    let post = all.posts().pop().unwrap();
    let (title, message) = ("wgm in project: success", machine.journal().pop().unwrap()["reason"].clone());
    let line = format!("{title}: {}", message.as_str().unwrap());
    assert_eq!(
        post.body,
        json!({"event": "complete", "title": title, "message": message, "text": line, "content": line})
    );
    assert_eq!((&*post.path, &*post.headers["content-type"]), ("/canary", "application/json"));
}

#[test]
fn a_webhook_that_fails_redirects_or_hangs_does_not_hurt_the_run_or_show_its_address() {
    let (elsewhere, hung) = (Server::accepting(), Server::answering(None));
    let redirecting = Server::answering(Some(format!("307 Temporary Redirect\r\nlocation: {}", elsewhere.url)));
    let dead = format!("  - {{type: webhook, url: 'http://{}/canary'}}\n", crate::harness::dead_registry());
    let machine = gated(Machine::host(), &(hooks(&[(&hung, ""), (&redirecting, "")]) + &dead));
    let ran = machine.run("--trust --report ../report.html", &format!("cat wgm.yml | tee copy; {}", two_steps()));
    ran.ends("success", 0).says("it answered 307").says("it did not answer").says("gave up").never_says("canary");
    assert!(!machine.read("../report.html").contains("canary"));
    assert_eq!(events(&hung), ["milestone", "complete"]);
    assert!(elsewhere.posts().is_empty());

    machine.write("wgm.yml", "notifications: [{type: webhook, url: hooks.invalid/canary}]");
    machine.wgm("--trust -- true").exits(2).says("is not a URL").never_says("canary");
}

#[test]
fn an_agents_words_stay_text_on_the_desktop_and_in_a_chat() {
    let server = Server::accepting();
    let machine = Machine::host().with("wgm.yml", hooks(&[(&server, "")]) + "  - {type: desktop}\n");
    let run = || machine.wgm(r#"--trust -- bash -c 'echo "<!here> @all \\0 \$(id)" >&2; false'"#);
    run().ends("failed", 1).says("there will be no desktop notifications");
    let body = server.posts().pop().unwrap().body;
    assert!(body["text"].as_str().unwrap().ends_with(r"&lt;!here&gt; @all \0 $(id)"), "{body}");
    assert!(body["content"].as_str().unwrap().ends_with("\\<!here\\> @\u{2060}all \\\\0 \\$(id)"), "{body}");

    for program in ["notify-send", "osascript"] {
        machine.write(format!("../bin/{program}"), "#!/bin/bash\nprintf '%s\\n' \"$@\" > ~/shown\n");
    }
    run().ends("failed", 1).never_says("warning");
    let shown = machine.read("../home/shown");
    let message = if cfg!(target_os = "macos") { r"<!here> @all \0 $(id)" } else { r"&lt;!here&gt; @all \\0 $(id)" };
    assert!(shown.contains("\n--\nwgm in project: failed\n") && shown.trim_end().ends_with(message), "{shown}");
}
