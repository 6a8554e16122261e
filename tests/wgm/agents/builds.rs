//! The real CLIs at work.

use serde_json::json;

use super::proof::{assert_built, assert_only_the_model_had_the_key, priced, project, tokens, usages};
use super::{keyed, real};
use crate::harness::{ANSWER_PROBE, CLOSE_TASKS, Machine, Model, PLAN, TICK_TASKS, each_engine, first_engine};

#[test]
fn claude_completes_a_build_on_every_engine() {
    each_engine(|machine| {
        let model = Model::working("./work");
        let machine = project(machine, "").with_agent("claude", &model);
        let ran = machine.wgm("build");
        assert_built(&machine, &ran, &json!({"tokens": tokens(2, 100), "cost": 0.01108}), "0.02216");
        assert_only_the_model_had_the_key(&machine, &model);
        ran.says("Agent: claude.").says(
            "===\n  > Bash bash -c ./work\nAll done.\n  \
             this turn: $0.01108; tokens: 2000 in, 100 out, 400 read from cache, 200 written to cache\nProject gate",
        );
    });
}

#[test]
fn codex_completes_a_build() {
    let model = Model::working("./work");
    let machine = priced(project(Machine::new(first_engine()), ""), "priced").with_agent("codex", &model);
    let ran = machine.wgm("build");
    assert_built(&machine, &ran, &json!({"tokens": tokens(2, 0), "cost": 0.00304}), "0.00608");
    assert_only_the_model_had_the_key(&machine, &model);
    ran.says("Agent: codex priced.").says("  > shell bash -c ./work\nAll done.\n");
}

#[test]
fn a_command_given_in_full_gets_the_binary_and_the_login() {
    let model = Model::working("./work");
    let machine = project(Machine::new(first_engine()), "").with_agent("claude", &model);
    let ran = machine.wgm("build -- claude -p --dangerously-skip-permissions --model typed-model");
    ran.ends("success", 0).says("===\nAll done.\n").never_says("Spent by");
    assert_only_the_model_had_the_key(&machine, &model);
    assert_eq!(model.requests()[0].model, "typed-model");
    assert_eq!(machine.ledger("cost"), [""]);
}

#[test]
fn the_planner_writes_the_plan() {
    let model = Model::working(&format!("printf '{PLAN}' > IMPLEMENTATION_PLAN.md"));
    let config = "agent: claude\nroles: {planner: {uses: codex, model: the-planner}}";
    let machine = real("codex", &model).with("wgm.yml", config);
    machine.sh("rm IMPLEMENTATION_PLAN.md");
    machine.wgm("plan --request 'A tide table'").ends("success", 0).says("Agent: codex the-planner.");
    assert_eq!(machine.read("IMPLEMENTATION_PLAN.md"), PLAN);
    let last = model.requests().pop().unwrap();
    assert!(last.model == "the-planner" && last.text.contains("A tide table"));
}

#[test]
fn a_read_only_role_cannot_write_and_takes_a_megabyte_of_prompt() {
    for name in ["claude", "codex"] {
        let model = Model::working(&format!("touch new; {CLOSE_TASKS}"));
        let prompt = format!("First line.\n{}Last line.", "Nineteen more bytes\n".repeat(50_000));
        let machine = real(name, &model).with(".wgm/prompts/review.md", &prompt);
        machine.wgm("review").ends("success", 0).says("All done.");
        assert!(!machine.exists("new") && machine.read("IMPLEMENTATION_PLAN.md") == PLAN);
        let requests = model.requests();
        assert!(requests[0].text.contains(&prompt), "{name}");
        assert!(requests.last().unwrap().text.contains("Read-only file system"), "{name}");
        assert_eq!(usages(&machine).len(), 1);
    }
}

#[test]
fn what_aider_keeps_for_itself_is_not_the_agents_work() {
    let script = format!(
        "#!/bin/bash\nmkdir -p .aider.tags.cache.v4; date +%N | tee .aider.tags.cache.v4/cache.db > .aider.chat.history.md
         {ANSWER_PROBE}\n{TICK_TASKS}; git status --short; echo IMPLEMENTATION_PLAN.md > \"$WGM_OWNERSHIP_MANIFEST\""
    );
    let machine = keyed().with("aider", script).with_git();
    machine.wgm("build 1 --commit -- ./aider").ends("max-iterations", 0).never_says(".aider");
    assert!(machine.exists(".aider.tags.cache.v4/cache.db"));
    assert_eq!(machine.sh("git status --short; git show --format= --name-only"), "IMPLEMENTATION_PLAN.md\n");
    machine.wgm("diff").says("IMPLEMENTATION_PLAN.md").never_says(".aider");
}
