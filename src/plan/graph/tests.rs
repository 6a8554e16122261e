use serde_json::{Value, json};

use super::json::indented;
use super::*;

/// Each feature is `ID PRIORITY STATUS DEPENDENCY…`.
fn graph(features: &[&str]) -> Graph {
    let feature = |line: &&str| {
        let words: Vec<_> = line.split(' ').collect();
        let priority: i64 = words[1].parse().unwrap();
        json!({"id": words[0], "description": "d", "priority": priority, "status": words[2], "depends_on": words[3..]})
    };
    let file = json!({"version": 2, "features": features.iter().map(feature).collect::<Vec<_>>()});
    Graph::parse("f.json", &file.to_string()).unwrap()
}

fn next(graph: &Graph, unlock: Unlock) -> Option<&str> {
    graph.next(unlock).map(|feature| &*feature.id)
}

fn replan(graph: &Graph, operations: Value) -> Result<Replanned, String> {
    graph.replanned(&serde_json::from_str(&json!({ "operations": operations }).to_string()).unwrap())
}

#[test]
fn every_fault_is_reported_at_once_with_its_line() {
    let text = r#"{"version": 3, "features": [
        {"id": "A", "description": "d", "priority": 1, "depends_on": ["B"]},
        {"id": "B", "description": "d", "priority": 1.5, "depends_on": ["A",
          "Z"]},
        {"id": "A", "description": " ", "priority": 1, "status": "done"},
        {"description": "d", "priority": "1", "attempts": -1, "dependsOn": ["A"]},
        7
    ]}"#;
    let expected = r#"f.json has 12 faults:
  f.json:1: version must be 2, not 3
  f.json:2: feature "A": depends_on is part of a cycle among "A", "B"
  f.json:3: feature "B": priority must be an integer, not 1.5
  f.json:4: feature "B": depends on the unknown feature "Z"
  f.json:5: feature "A": id is a duplicate; an earlier feature has it
  f.json:5: feature "A": description must be text that is not empty, not " "
  f.json:5: feature "A": status must be one of pending, in_progress, blocked, passed, verified, not "done"
  f.json:6: features[3].id is missing
  f.json:6: features[3].priority must be an integer, not "1"
  f.json:6: features[3].attempts must be an integer from 0, not -1
  f.json:6: features[3].dependsOn would be ignored; write depends_on
  f.json:7: features[4] must be an object, not 7"#;
    assert_eq!(Graph::parse("f.json", text).unwrap_err().to_string(), expected);
}

#[test]
fn what_is_no_graph_is_named_for_what_it_is() {
    for (text, expected) in [
        ("", "f.json:1: this is not JSON"),
        ("{\n\"version\": 2,\n}", "f.json:3: this is not JSON"),
        ("[]", "a list of version 1"),
        (r#"{"features": [{"passes": true}]}"#, "a list of version 1"),
        (r#"{"version": 2, "features": [ ]}"#, "features is empty"),
        ("{\0}\0", "not UTF-8"),
    ] {
        let error = Graph::parse("f.json", text).unwrap_err().to_string();
        assert!(error.contains(expected), "{text:?}: {error}");
    }
}

#[test]
fn writing_keeps_unknown_keys_their_order_and_their_spelling() {
    let text = "\u{feff}{\"z\":{},\"version\":2,\r\n\"features\":[{\"owner\":{\"b\":[1e3,[]],\"a\":\"\\\\\\\" {,\"},\
        \"id\":\"é\",\"status\":\"Pending\",\"description\":\"d\",\"priority\":2.0}],\"a\":null}";
    let mut graph = Graph::parse("f.json", text).unwrap();
    graph.stand("é", FeatureState { status: Status::Passed, ..FeatureState::default() }).unwrap();
    let expected = r#"{
  "z": {},
  "version": 2,
  "features": [
    {
      "owner": {
        "b": [
          1e3,
          []
        ],
        "a": "\\\" {,"
      },
      "id": "é",
      "status": "passed",
      "description": "d",
      "priority": 2.0,
      "attempts": 0
    }
  ],
  "a": null
}
"#;
    assert_eq!(graph.to_text(), expected);
    assert_eq!(Graph::parse("f.json", expected).unwrap(), graph);
}

#[test]
fn deep_nesting_takes_bounded_space() {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    assert!(indented(&deep, 0).len() < 2 * deep.len());
}

#[test]
fn the_next_feature_is_the_first_by_priority_and_id_that_can_start() {
    let by_id = graph(&["F2 1 pending", "F10 1 pending", "F0 0 in_progress", "F1 2 pending", "F3 0 blocked"]);
    assert_eq!(next(&by_id, Unlock::Verified), Some("F10"));
    let locked = graph(&["A 5 passed", "B 1 pending A", "C 2 pending D", "D 9 verified"]);
    assert_eq!((next(&locked, Unlock::Verified), next(&locked, Unlock::Passed)), (Some("C"), Some("B")));
}

#[test]
fn a_stuck_graph_names_the_causes_first() {
    let mut stuck = graph(&["C 1 pending B", "B 1 pending", "D 1 in_progress", "E 1 pending P", "P 1 passed"]);
    let blocked =
        FeatureState { status: Status::Blocked, blocked_reason: Some("no key".into()), ..FeatureState::default() };
    stuck.stand("B", blocked).unwrap();
    assert_eq!(next(&stuck, Unlock::Verified), None);
    let expected = [
        "B is blocked: no key",
        "D is in_progress, and only a pending feature is picked",
        "C waits for B, which is blocked",
        "E waits for P, which is passed",
    ];
    assert_eq!(stuck.obstacles(Unlock::Verified), expected);
}

#[test]
fn each_operation_applies_and_a_bad_one_is_skipped() {
    let before = graph(&["A 1 verified", "B 2 blocked", "C 3 pending", "D 4 pending", "E 5 pending"]);
    let sneaky = json!({"id": "N", "description": "d", "priority": 1, "status": "verified",
        "verification": {"verdict": "pass", "at": "now"}});
    let operations = json!([
        {"op": "reprioritize", "featureId": "C", "priority": 0},
        {"op": "reprioritize", "featureId": "C", "priority": "top"},
        {"op": "unblock", "featureId": "B"},
        {"op": "unblock", "featureId": "C"},
        {"op": "block", "featureId": "D", "reason": "later"},
        {"op": "block", "featureId": "A"},
        {"op": "prune", "featureId": "A"},
        {"op": "prune", "featureId": "E", "reason": "same as D"},
        {"op": "split", "newFeatures": [sneaky, sneaky, {"id": "M"}]},
        {"op": "add_dependency", "featureId": "C", "dependsOn": ["N", "N", "Z"]},
    ]);
    let Replanned { graph, applied, skipped, pruned } = replan(&before, operations).unwrap();
    let expected =
        "gave C the priority 0; unblocked B; blocked D: later; pruned E: same as D; added N; made C depend on N";
    assert_eq!((applied.join("; "), skipped.len(), pruned), (expected.to_owned(), 8, vec!["E".to_owned()]));
    assert_eq!(graph.get("N").unwrap().state, FeatureState::default());
    assert_eq!((graph.get("C").unwrap().priority, next(&graph, Unlock::Verified)), (0, Some("N")));
}

#[test]
fn a_replan_that_breaks_the_graph_or_empties_it_is_void() {
    let before = graph(&["V 1 verified", "A 1 pending", "B 2 pending A"]);
    let prune = |id| json!({"op": "prune", "featureId": id});
    for (operations, expected) in [
        (json!([prune("A")]), "unknown feature \"A\""),
        (json!([{"op": "add_dependency", "featureId": "A", "dependsOn": "B"}]), "cycle"),
        (json!([prune("B"), prune("A")]), "every feature that is left"),
    ] {
        assert!(replan(&before, operations).unwrap_err().contains(expected), "{expected}");
    }
    assert!(serde_json::from_str::<Update>(r#"{"operations": [{"op": "verify", "featureId": "A"}]}"#).is_err());
}

#[test]
fn a_list_of_version_1_is_converted() {
    let list = r#"[{"id": 1, "priority": 1, "description": "a", "passes": true, "owner": "me"},
        {"id": "b", "priority": 2, "description": "b", "passes": false, "steps": ["s"]}]"#;
    for text in [list.to_owned(), format!(r#"{{"features": {list}}}"#)] {
        let graph = Graph::from_list("l.json", &text, jiff::Timestamp::UNIX_EPOCH).unwrap();
        let written: Value = serde_json::from_str(&graph.to_text()).unwrap();
        let expected = json!({"id": "1", "priority": 1, "description": "a", "owner": "me", "category": "feature",
            "steps": [], "depends_on": [], "status": "verified", "attempts": 0,
            "verification": {"verdict": "pass", "at": "1970-01-01T00:00:00Z", "migrated": true}});
        assert_eq!((&written["features"][0], next(&graph, Unlock::Verified)), (&expected, Some("b")));
    }
    let twice = list.replace("\"b\", \"priority", "\"1\", \"priority");
    let error = Graph::from_list("l.json", &twice, jiff::Timestamp::UNIX_EPOCH).unwrap_err().to_string();
    assert!(error.starts_with("l.json:2: ") && error.contains("duplicate"), "{error}");
}
