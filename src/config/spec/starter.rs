//! The spec that `wgm init --spec` writes.

use crate::agent::{Agent, Options};
use crate::host::Host;

/// Returns the text of a new spec, with an evaluator for each of `checks`. With no `driver`, it names the agent on
/// `PATH`.
pub fn starter(name: &str, requirements: &str, checks: &[String], driver: Option<&str>, host: &Host) -> String {
    // A JSON string is a YAML one too.
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let found = Agent::resolve(None, Options::default(), host).ok();
    let driver = driver.or(found.as_ref().map(Agent::name)).unwrap_or("claude-agent-sdk");
    let evaluator = |(number, check): (usize, &String)| {
        format!("  - uses: command\n    as: check-{number}\n    options:\n      command: {}\n", quoted(check))
    };
    format!(
        "name: {}\nrequirements: {}\ndriver:\n  uses: {}\nevaluators:\n{}limits:\n  maxIterations: 5\n",
        quoted(name),
        quoted(requirements),
        quoted(driver),
        (1..).zip(checks).map(evaluator).collect::<String>(),
    )
}
