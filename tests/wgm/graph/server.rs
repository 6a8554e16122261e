//! The dev server, in a run and by itself.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::json;

use super::*;
use crate::harness::first_engine;

/// Answers with A.txt, and leaves a file in its folder at each request for /write.
const SERVER: &str = r#"const fs = require("fs");
require("http").createServer((request, response) => {
  if (request.url == "/write") fs.writeFileSync("planted", "");
  response.statusCode = request.url == "/" ? 404 : 200;
  response.end(process.env.GREETING + " " + (fs.existsSync("A.txt") ? "built" : "bare"));
}).listen(process.env.PORT, "127.0.0.1");"#;

fn served(engine: Option<&'static Engine>) -> (Machine, u16) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let keys = json!({"devServer": {"command": "node server.js", "port": port, "env": {"GREETING": "hello"}}});
    (project(engine, &["A"], keys).with("server.js", SERVER), port)
}

#[test]
fn the_coder_and_the_verifier_reach_it_and_the_verifiers_cannot_touch_the_project() {
    let (machine, _) = served(first_engine());
    let coder = format!(r#"[[ $(curl -s $WGM_DEV_URL/a) = "hello bare" ]] && {BUILD}"#);
    let verifier = format!(r#"[[ $(curl -s $WGM_DEV_URL/write) = "hello built" ]] && {PASS}"#);
    machine.run("build 1", &roles(&coder, &verifier)).ends("success", 0);
    assert!(!machine.exists("planted") && machine.containers().is_empty());
}

#[test]
fn a_server_that_will_not_start_is_the_coders_to_mend_and_needs_approval_on_the_host() {
    let (machine, port) = served(None);
    machine.write(
        "ralph.config.json",
        machine.read("ralph.config.json").replace("node server.js", "echo no-$((6*7)); exit 3"),
    );
    let script = roles(r#"echo "$WGM_DEV_FAILURE" > A.txt"#, PASS);
    let taken = TcpListener::bind(("127.0.0.1", port)).unwrap();
    machine.run("build", &script).ends("error", 2).says("cannot use port");
    drop(taken);
    machine.run("build", &script).ends("success", 0).says("The dev server exited");
    assert!(machine.read("A.txt").contains("no-42"));

    let machine = machine.with("wgm.yml", "sandbox: {enabled: false}").with_var("WGM_DEVCONTAINER", "");
    machine.run("build", &script).exits(2).says("on this machine, as the dev server");
}

#[test]
fn it_runs_by_itself_until_it_is_stopped() {
    struct Down<'a>(&'a Machine);
    impl Drop for Down<'_> {
        fn drop(&mut self) {
            self.0.wgm("dev down");
        }
    }
    let (machine, port) = served(first_engine());
    let _down = Down(&machine);
    machine.wgm("dev status").exits(1).says("not running");
    machine.wgm("dev up").exits(0).says(&format!("running in the sandbox, at http://localhost:{port}"));
    let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
    stream.write_all(b"GET /a HTTP/1.0\r\n\r\n").and_then(|()| stream.read_to_string(&mut answer)).unwrap();
    assert!(answer.ends_with("hello bare"), "{answer}");
    machine.wgm("dev status --json").exits(0).says("\"ready\": true");
    machine.wgm("dev down").exits(0).says("stopped");
    assert!(machine.containers().is_empty());
    machine.write("server.js", "throw new Error('no-' + 6 * 7)");
    machine.wgm("dev up").exits(1).says("no-42");
}
