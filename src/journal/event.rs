//! What the journal records. These types are a stored format: a change that an older journal
//! would not fit needs a new [`FORMAT`] and a migration.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Check, DroppedTest, Ending, Finished, Scoring, Subject, Terms, Usage, Verification, goal, graph, spec};
use crate::workspace::{ProjectPath, SnapshotId};

/// The version of the journal's format. A journal with a higher one is refused.
pub const FORMAT: u32 = 1;

/// One line of the journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub at: Timestamp,
    /// How long the run has been going, without the time for which it was down.
    pub runtime_ms: u64,
    #[serde(flatten)]
    pub event: Event,
}

/// Something that happened in a run. The journal is a sequence of these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    /// The run began. This is always the first event.
    RunStarted {
        format: u32,
        #[serde(flatten)]
        subject: Subject,
    },
    /// The run was taken up again after it had been cut off.
    RunResumed {
        iteration: u64,
    },
    /// Other runs, or the user, changed the project while this run waited to be resumed.
    ChangedByOthers {
        /// Each snapshot from before unfinished work, and the one with those changes that takes its place.
        rebased: Vec<(SnapshotId, SnapshotId)>,
        /// Whether the plan is among the changes.
        plan: bool,
    },
    /// The sandbox can be used. This follows each start and each resumption.
    SandboxReady {
        description: String,
    },
    /// The run's limits and guards are set. This also follows each start and each resumption.
    Armed(Terms),
    /// The agent passed the capability probe.
    ProbePassed,
    IterationStarted {
        iteration: u64,
        #[serde(rename = "seat")]
        role: Role,
        before: SnapshotId,
        /// The task to work on, where the host picks it.
        task: Option<String>,
    },
    /// A call of an agent began.
    AttemptStarted {
        iteration: u64,
        #[serde(rename = "seat")]
        role: Role,
    },
    /// What a call has reported so far. It counts only if the call is lost, as in a crash.
    Spending {
        iteration: u64,
        #[serde(rename = "seat")]
        role: Role,
        usage: Usage,
    },
    /// A call of an agent ended. The probe's iteration is 0.
    AttemptFinished {
        iteration: u64,
        #[serde(rename = "seat")]
        role: Role,
        usage: Usage,
        failure: Option<String>,
        /// The start of its last message.
        #[serde(default)]
        summary: String,
        /// The id of the conversation, where it has one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        conversation: Option<String>,
        /// It stopped at `maxTurns`, which is no failure.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        out_of_turns: bool,
    },
    /// The run waits to try a failed call again. `after` says what failed.
    Retrying {
        retry: u64,
        of: u64,
        delay_ms: u64,
        after: String,
    },
    WaitingForUsageLimit {
        until: Timestamp,
        message: String,
    },
    /// The run waits for the container engine to come back.
    WaitingForEngine {
        text: String,
    },
    /// The agent gave this answer, in a mode that asks it a question.
    Answered {
        iteration: u64,
        text: String,
    },
    GateStarted {
        number: usize,
        of: usize,
        name: String,
        /// It is one of a spec's evaluators, and no gate of the project.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        evaluator: bool,
        /// The tasks whose validation it is, when it is no gate of the project either.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        task: Option<String>,
    },
    GateFinished(Check),
    /// At a claim, the gates still run the tests of the start, except for these.
    TestsCompared {
        dropped: Vec<DroppedTest>,
    },
    /// The verifier gave its verdict.
    Verified(Verification),
    /// The holdout scenarios were scored.
    Scored(Scoring),
    /// These paths were put back. The snapshot `discarded` still has the changes.
    PathsRestored {
        paths: Vec<ProjectPath>,
        discarded: SnapshotId,
    },
    /// The iteration's changes have been taken back.
    Reverted {
        iteration: u64,
        discarded: SnapshotId,
    },
    /// The sandbox was refused a connection to this network host.
    HostRefused {
        host: String,
        explanation: String,
    },
    /// The iteration as it will be recorded once its commit is made, so that a resumed run can finish it.
    Committing(Box<Finished>),
    Committed {
        iteration: u64,
        commit: String,
    },
    /// What the host remembers of the plan's tasks, in the plan's own form. Recorded when it changes.
    PlanSeen {
        memory: serde_json::Value,
    },
    IterationFinished(Box<Finished>),
    /// The agent in this role takes the next iterations.
    Switched {
        to: Role,
    },
    /// The user is told something.
    Notice {
        text: String,
    },
    /// There is a reason to trust the outcome less.
    Caveat {
        text: String,
    },
    /// Something happened that is worth a notification.
    Alerted {
        alert: Alert,
        title: String,
        message: String,
    },
    Graph(graph::Event),
    Spec(spec::Event),
    Goal(goal::Event),
    /// The project as the run leaves it, after its last commit or revert.
    Left {
        snapshot: SnapshotId,
    },
    /// The run has its outcome. This is always the last event.
    RunEnded(Ending),
}

impl Event {
    /// Makes the `AttemptFinished` event for a call of which the journal keeps no words.
    pub fn unquoted_attempt(iteration: u64, role: Role, usage: Usage, failure: Option<String>) -> Self {
        let summary = String::new();
        let conversation = None;
        Self::AttemptFinished { iteration, role, usage, failure, summary, conversation, out_of_turns: false }
    }

    /// Returns the free text, in which a secret could stand.
    pub fn texts_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::IterationStarted { task, .. } => task.iter_mut().collect(),
            Self::Armed(terms) => terms.guards.iter_mut().collect(),
            Self::AttemptFinished { failure, summary, .. } => failure.iter_mut().chain([summary]).collect(),
            Self::GateStarted { name, task, .. } => task.iter_mut().chain([name]).collect(),
            Self::GateFinished(check) => check.texts_mut(),
            Self::TestsCompared { dropped } => dropped.iter_mut().flat_map(DroppedTest::texts_mut).collect(),
            Self::Verified(verification) => verification.texts_mut(),
            Self::Alerted { title, message, .. } => vec![title, message],
            Self::Graph(event) => event.texts_mut(),
            Self::Spec(event) => event.texts_mut(),
            Self::Goal(event) => event.texts_mut(),
            Self::Retrying { after: text, .. }
            | Self::WaitingForUsageLimit { message: text, .. }
            | Self::Answered { text, .. }
            | Self::Caveat { text }
            | Self::WaitingForEngine { text }
            | Self::Notice { text } => vec![text],
            Self::HostRefused { host, explanation } => vec![host, explanation],
            Self::Committing(finished) | Self::IterationFinished(finished) => {
                let feedback =
                    finished.feedback.iter_mut().flat_map(|it| [&mut it.headline, &mut it.output, &mut it.changes]);
                feedback.chain(finished.ending.iter_mut().map(|ending| &mut ending.reason)).collect()
            }
            Self::RunEnded(ending) => vec![&mut ending.reason],
            _ => Vec::new(),
        }
    }
}

/// What a notification is about. The last three follow from how a run ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Alert {
    Milestone,
    Blocked,
    Stall,
    Replan,
    Budget,
    Complete,
    Halt,
}

/// The job that an agent has in a run. Only the first two take iterations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// The cheaper coder, from which `Main` takes over on escalation.
    Frugal,
    /// The main coder.
    #[default]
    Main,
    /// It scores the prose steps of holdout scenarios.
    Judge,
    /// It gives a verdict on the coder's work.
    Verifier,
    Planner,
    /// It proposes changes to a feature graph between iterations.
    Replanner,
    Gardener,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
