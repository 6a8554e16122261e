//! `wgm plan --idea`, `wgm migrate` and `wgm export`.

use serde_json::json;

use super::*;

fn empty() -> Machine {
    Machine::bare(None)
}

#[test]
fn an_idea_becomes_a_graph_that_builds() {
    let machine = empty();
    let prd = "mkdir -p specs/phase1; cd specs/phase1; [[ $1 = *'a todo app'* ]] && echo prd > PRD.md";
    machine.run("plan --idea 'a todo app' --prd-only", prd).ends("success", 0);
    let planner = format!(
        r#"cd specs/phase1; [[ $1 = *"owner may have edited"* ]] && echo spec > app_spec.txt
        if [[ $1 = *"unknown feature"* ]]; then echo '{}'; else echo '{}'; fi > features.json"#,
        features(&["A"]),
        features(&["A Z"])
    );
    machine.run("plan --idea 'a todo app'", &planner).ends("success", 0).says("asked to correct");
    machine.run("plan --idea again", &planner).exits(2).says("already exists");
    machine.run("build", &roles(BUILD, PASS)).ends("success", 0);
}

#[test]
fn a_planner_cannot_write_features_that_are_done() {
    let done = features(&["A"]).replace("\"id\"", "\"status\": \"verified\", \"id\"");
    let planner = format!(
        "mkdir -p specs/phase1; cd specs/phase1; echo x | tee PRD.md app_spec.txt; echo '{done}' > features.json"
    );
    empty().run("plan --idea x", &planner).ends("failed", 1).says("must be pending");
}

#[test]
fn an_old_project_is_migrated_once_and_exported() {
    let list = json!([{"id": 1, "priority": 1, "description": "a", "passes": true},
        {"id": 2, "priority": 2, "description": "b", "passes": false, "steps": ["s"]}])
    .to_string();
    let machine = empty()
        .with("specs/phase1/feature_list.json", "[{}]")
        .with("scripts/dev-up.sh", "#!/bin/sh")
        .with(".gitignore", "db");
    machine.wgm("migrate").exits(2).says("feature_list.json:1: features[0].passes is missing");
    machine.write("specs/phase1/feature_list.json", &list);
    machine.wgm("migrate").exits(0).says("1 of 2 features verified");
    assert_eq!(
        (machine.read("specs/phase1/feature_list.json.v1.bak"), machine.read(".gitignore")),
        (list.clone(), "db\n.ralph/\n".into())
    );
    machine.sh("test -x .ralph/legacy/scripts/dev-up.sh -a ! -e scripts/dev-up.sh");
    machine.wgm("print-prompt").exits(0).says("Your feature: 2").says("npx tsc --noEmit");
    machine.write("specs/phase1/feature_list.json", &list);
    machine.wgm("migrate").exits(2).says("already exists");

    machine.wgm("export --format eval-jsonl --out rows.jsonl").exits(0);
    assert_eq!(machine.wgm("export").stdout, machine.read("rows.jsonl"));
    let rows: Vec<Value> = machine.read("rows.jsonl").lines().map(|row| serde_json::from_str(row).unwrap()).collect();
    let open = json!({"feature_id": "2", "description": "b", "steps": ["s"], "status": "pending", "verdict": null,
        "stepResults": [], "concerns": [], "verified_at": null, "verifier": null});
    assert_eq!((rows.len(), &rows[0]["verdict"], &rows[1]), (2, &json!("pass"), &open));
    machine.wgm("export --format csv").exits(2);
    machine.wgm(&format!("export --out {FILE}")).exits(2);
}
