//! Holdout scenarios: user journeys that are played against the running software, and that its author never sees.

mod expect;
pub mod file;
mod http;
mod judge_request;
mod junit;
mod miss;
mod play;
mod remote;
mod running_target;
mod score;
mod start;
mod suite;
mod terminal;
#[cfg(test)]
mod tests;
mod vars;
pub mod verdict;

use std::collections::BTreeMap;
use std::time::Duration;

pub use http::status;
pub use judge_request::{Interruption, Judge, JudgeRequest};
pub use junit::junit;
pub use miss::{Miss, MissKind, Played, StepResult};
pub use play::{Stage, play};
pub use score::Tally;
pub use suite::Suite;

use self::expect::Expect;
use self::http::Request;

/// One user journey, as read from a scenario file.
#[derive(Debug)]
pub struct Scenario {
    pub name: String,
    /// The file that it was read from, for messages to the operator.
    pub file: String,
    description: String,
    /// The tier, from 1 to 3. A suite lists the lower tiers first.
    pub tier: u8,
    weight: f64,
    /// The part of the software that it tests. JUnit output has it as the class name.
    pub component: Option<String>,
    /// Besides the name, the only text that the agent may be shown.
    hint: Option<String>,
    target: Target,
    /// The set-up comes first.
    steps: Vec<Step>,
}

/// The software that a scenario tests, and how to start it.
#[derive(Debug)]
struct Target {
    kind: Kind,
    /// The command that starts it. With `None`, the image's own command does.
    start: Option<String>,
    port: Option<u16>,
    /// Goes before the path of each request.
    prefix: String,
    env: BTreeMap<String, String>,
    /// What shows that it is ready: a path to request, or for a terminal some text on its screen.
    ready: Option<String>,
    /// The time limit for the start, and for each step.
    timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Http,
    Cli,
    Tui,
}

#[derive(Debug)]
struct Step {
    line: u64,
    /// It is not scored, but the scenario cannot go on without it.
    is_setup: bool,
    action: Action,
    expect: Expect,
    /// By name, a JSON pointer into the answer.
    capture: BTreeMap<String, String>,
}

#[derive(Debug)]
enum Action {
    Prose { action: String, expect: Option<String> },
    Request(Request),
    Run { command: String, stdin: String },
    Keys(String),
}

impl Scenario {
    /// Returns whether the scenario needs the judge, and so costs tokens.
    pub fn is_judged(&self) -> bool {
        self.steps.iter().any(Step::is_prose)
    }
}

impl Step {
    fn is_prose(&self) -> bool {
        matches!(self.action, Action::Prose { .. })
    }

    /// Describes the step in a few words, for the operator and the judge.
    fn title(&self) -> String {
        match &self.action {
            Action::Prose { action, .. } => action.trim().to_owned(),
            Action::Request(request) => format!("{} {}", request.method(), request.path),
            Action::Run { command, .. } => command.trim().to_owned(),
            Action::Keys(keys) => format!("keys {keys:?}"),
        }
    }
}
