//! What a build by any real CLI must show. The slow suite uses this too.

use serde_json::{Value, json};

use crate::harness::{CLAIM, CLOSE_TASKS, KEY, Machine, Model, PLAN, Ran};

/// Keeps, in `seen`, all that the container knows.
const LOOK: &str = "{ env; cat /proc/*/environ /proc/*/cmdline
    find ~ /tmp -name .cache -prune -o -type f -size -1000k -exec cat {} +; } > seen 2> /dev/null";

pub const USER_CONFIG: &str = "../home/.config/wgm/config.yml";

/// Names the model, at prices that make one reply of the mock cost 0.00152.
pub fn priced(machine: Machine, model: &str) -> Machine {
    let price = "{input: 1, output: 10, cache_read: 0.1, cache_write: 0}";
    machine.with(USER_CONFIG, format!("model: {model}\nprices: {{{model}: {price}}}"))
}

/// A project whose one task is done, and whose checks pass, once the agent has run `./work`.
pub fn project(machine: Machine, config: &str) -> Machine {
    machine
        .with("IMPLEMENTATION_PLAN.md", format!("{PLAN}- **validation:** `test -s out.txt`\n"))
        .with("work", format!("#!/bin/bash\necho hi > out.txt\n{LOOK}\n{CLOSE_TASKS}\n{CLAIM}\n"))
        .with("wgm.yml", format!("gates: [grep -x hi out.txt]\n{config}"))
        .with_git()
}

/// The usage of each call of the agent, the probe first.
pub fn usages(machine: &Machine) -> Vec<Value> {
    machine.events("attempt_finished").iter().map(|event| event["usage"].clone()).collect()
}

/// The tokens of so many of the model's replies.
pub fn tokens(replies: u64, cache_write: u64) -> Value {
    json!({"input": 1000 * replies, "output": 50 * replies, "cache_read": 200 * replies, "cache_write": cache_write * replies})
}

/// `turn` is the usage of the probe, and again of the one iteration. `cost` is their sum.
#[track_caller]
pub fn assert_built(machine: &Machine, ran: &Ran, turn: &Value, cost: &str) {
    ran.ends("success", 0).never_says(KEY).never_says("so far");
    assert_eq!(machine.read("out.txt"), "hi\n");
    let exact = |mut usage: Value| {
        usage["cost"] = json!(usage["cost"].as_str().map(|cost| cost.parse::<f64>().unwrap()));
        usage
    };
    assert_eq!(usages(machine).into_iter().map(exact).collect::<Vec<_>>(), [turn.clone(), turn.clone()]);
    assert_eq!((machine.ledger("result"), machine.ledger("cost")), (vec!["ok".to_owned()], vec![cost.to_owned()]));
    let [input, output] = ["input", "output"].map(|kind| turn["tokens"][kind].as_u64().unwrap() * 2);
    ran.says(&format!("Spent by the main agent: ${cost}; tokens: {input} in, {output} out"));
}

#[track_caller]
pub fn assert_only_the_model_had_the_key(machine: &Machine, model: &Model) {
    let seen = String::from_utf8_lossy(&std::fs::read(machine.project.join("seen")).unwrap()).into_owned();
    assert!(seen.contains("_API_KEY=") && !seen.contains(KEY));
    let requests = model.requests();
    assert!(!requests.is_empty() && requests.iter().all(|request| request.key == KEY && !request.text.contains(KEY)));
}
