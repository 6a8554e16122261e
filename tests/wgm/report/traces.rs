//! `--trace` and OTLP.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::server::Server;
use super::{assert_holds, gated, hanging, json, two_steps};
use crate::harness::{Machine, wait_until};

fn spans(export: &Value) -> Vec<Value> {
    export["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().clone()
}

fn received(collector: &Server) -> Vec<Value> {
    collector.posts().iter().flat_map(|post| spans(&post.body)).collect()
}

fn attribute<'a>(holder: &'a Value, key: &str) -> &'a Value {
    &holder["attributes"].as_array().unwrap().iter().find(|it| it["key"] == key).unwrap()["value"]["stringValue"]
}

/// Such as `check<iteration!`, for a check that failed.
fn outline(spans: &[Value]) -> Vec<String> {
    let line = |span: &Value| {
        assert_eq!(span["traceId"], spans[0]["traceId"]);
        let parent = spans.iter().find(|parent| parent["spanId"] == span["parentSpanId"]);
        let parent = parent.map_or("", |parent| parent["name"].as_str().unwrap());
        format!("{}<{parent}{}", span["name"].as_str().unwrap(), if span["status"]["code"] == 2 { "!" } else { "" })
    };
    spans.iter().map(line).collect()
}

#[test]
fn the_trace_grows_with_the_run_and_ends_as_its_whole_journal() {
    let machine = gated(Machine::host(), "");
    let trace = || machine.read("trace").lines().map(json).collect::<Vec<_>>();
    let running = hanging(&machine, "--trace trace");
    assert_eq!(trace(), machine.journal());
    running.signal(Signal::KILL);
    running.wait();
    machine.run("--trace trace", &format!("cp trace ../seen; echo forged > trace; {}", two_steps())).ends("success", 0);
    assert!(machine.read("../seen").contains("run_started") && machine.read("../seen").contains("run_resumed"));
    assert_eq!(trace(), machine.journal());
}

#[test]
fn a_collector_and_a_file_get_the_same_spans() {
    let collector = Server::accepting();
    let machine = gated(Machine::host(), "")
        .with_var("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url)
        .with_var("OTEL_EXPORTER_OTLP_HEADERS", "x-key=invented%20key")
        .with_var("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
        .with_var("OTEL_SERVICE_NAME", "nightly")
        .with_var("OTEL_RESOURCE_ATTRIBUTES", "team=parsers");
    machine.run("1", "true");
    assert!(collector.posts().is_empty(), "the variables alone ask for nothing");

    machine.run("--otlp-file spans.json", &two_steps()).ends("success", 0).never_says("warning");
    let spans_sent = received(&collector);
    let iterations = ["agent<iteration", "check<iteration!", "iteration<run!", "agent<iteration", "check<iteration"];
    assert_eq!(outline(&spans_sent), [&["agent<run"][..], &iterations, &["iteration<run", "run<"]].concat());
    assert_eq!(attribute(&spans_sent[2], "wgm.check.name"), "unit");
    assert_eq!(attribute(&spans_sent[7], "wgm.outcome"), "success");
    assert_eq!(spans(&json(&machine.read("spans.json"))), spans_sent);

    let post = &collector.posts()[0];
    assert_eq!(post.path, "/v1/traces");
    assert_holds(&json!(post.headers), &json!({"x-key": "invented key", "content-type": "application/json"}));
    let resource = &post.body["resourceSpans"][0]["resource"];
    assert_eq!([attribute(resource, "service.name"), attribute(resource, "team")], ["nightly", "parsers"]);
}

#[test]
fn a_resumed_run_goes_on_in_the_same_trace() {
    let collector = Server::accepting();
    let (machine, flag) = (gated(Machine::host(), ""), format!("--otlp={}", collector.url));
    let running = hanging(&machine, &flag);
    wait_until("the first iteration's spans", || received(&collector).len() == 4);
    running.signal(Signal::KILL);
    running.wait();
    machine.run(&flag, &two_steps()).ends("success", 0);
    let outline = outline(&received(&collector));
    assert_eq!(outline[3..6], ["iteration<run!", "agent<iteration!", "iteration<run!"]);
    assert_eq!(outline[outline.len() - 2..], ["iteration<run", "run<"]);
}

#[test]
fn a_collector_that_fails_or_hangs_costs_one_warning() {
    for answer in [Some("401 Unauthorized".to_owned()), None] {
        let collector = Server::answering(answer);
        let machine = gated(Machine::host(), "").with_var("OTEL_EXPORTER_OTLP_TIMEOUT", "100");
        let ran = machine.run(&format!("--otlp={}/canary", collector.url), &two_steps());
        ran.ends("success", 0).never_says("canary");
        assert_eq!(ran.stderr.matches("misses spans").count(), 1, "{}", ran.stderr);
    }
    Machine::host().wgm("--otlp=localhost:4318 -- touch ran").exits(2).says("is not a URL");
}
