//! What came of a scenario, in full. Only the operator may see this; the agent gets the kinds of its misses.

use std::time::Duration;

use serde::Serialize;

use super::Scenario;
use crate::sandbox::Redactor;

const MAX_SHOWN_BYTES: usize = 2000;

/// The way in which a step or a scenario fell short. It is a closed set, so that it can carry nothing of a scenario to
/// the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MissKind {
    ImageBuild,
    /// The target did not start, or did not become ready in time.
    NotReady,
    /// A set-up step failed.
    Setup,
    Connection,
    Timeout,
    Status,
    Headers,
    Body,
    ExitCode,
    Output,
    Screen,
    /// One of the judge's fixed categories.
    Judged(&'static str),
    /// An earlier miss left no way to try this step.
    Skipped,
}

impl MissKind {
    /// Returns the words that the agent and the operator see for this kind.
    pub fn name(self) -> &'static str {
        match self {
            Self::ImageBuild => "image build",
            Self::NotReady => "not ready",
            Self::Setup => "set-up",
            Self::Connection => "connection",
            Self::Timeout => "timeout",
            Self::Status => "status",
            Self::Headers => "headers",
            Self::Body => "body",
            Self::ExitCode => "exit code",
            Self::Output => "output",
            Self::Screen => "screen",
            Self::Judged(category) => category,
            Self::Skipped => "skipped",
        }
    }
}

impl Serialize for MissKind {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// One difference between what a scenario expected and what the software did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Miss {
    pub kind: MissKind,
    pub expected: String,
    pub observed: String,
}

impl Miss {
    /// Makes a miss, and shortens each text to about 2,000 bytes.
    pub fn new(kind: MissKind, expected: impl AsRef<str>, observed: impl AsRef<str>) -> Self {
        Self { kind, expected: shortened(expected.as_ref()), observed: shortened(observed.as_ref()) }
    }

    /// Makes the miss for something that did not come within `limit`.
    pub(super) fn timeout(what: &str, limit: Duration) -> Self {
        Self::new(MissKind::Timeout, format!("{what} within {limit:?}"), "it had not ended by then")
    }
}

fn shortened(text: &str) -> String {
    match text.split_at(text.floor_char_boundary(MAX_SHOWN_BYTES)) {
        (whole, "") => whole.to_owned(),
        (head, rest) => format!("{head}… and {} more bytes", rest.len()),
    }
}

/// The score of one step, and the misses that lowered it.
#[derive(Debug, Serialize)]
pub struct StepResult {
    /// The step's line in the scenario file.
    pub line: u64,
    pub title: String,
    pub score: f64,
    pub misses: Vec<Miss>,
}

/// The full result of playing one scenario.
pub struct Played<'a> {
    pub scenario: &'a Scenario,
    /// Why no step could be tried.
    pub fault: Option<Miss>,
    /// The scored steps that were tried. The others score 0.
    pub steps: Vec<StepResult>,
    /// The end of what the service printed.
    pub log: String,
    pub duration: Duration,
}

impl<'a> Played<'a> {
    /// Makes the result of a scenario of which no step could be tried. It scores 0.
    pub fn unplayable(scenario: &'a Scenario, fault: Miss, log: String) -> Self {
        Self { scenario, fault: Some(fault), steps: Vec::new(), log, duration: Duration::ZERO }
    }

    /// Returns the mean score of the steps, from 0 to 100, rounded down to one decimal.
    pub fn score(&self) -> f64 {
        super::score::rounded(self.exact_score())
    }

    /// Returns the mean score of the steps before rounding. Set-up steps do not count.
    pub(super) fn exact_score(&self) -> f64 {
        self.steps.iter().fold(0.0, |sum, step| sum + step.score) / self.scored_steps() as f64
    }

    /// Returns the fault, if there is one, and then the misses of each step.
    pub fn misses(&self) -> impl Iterator<Item = &Miss> {
        self.fault.iter().chain(self.steps.iter().flat_map(|step| &step.misses))
    }

    /// Takes known secrets out of all that the software under test printed.
    pub fn redact(&mut self, redactor: &Redactor) {
        self.log = redactor.redact(&self.log);
        for miss in self.fault.iter_mut().chain(self.steps.iter_mut().flat_map(|step| &mut step.misses)) {
            miss.expected = redactor.redact(&miss.expected);
            miss.observed = redactor.redact(&miss.observed);
        }
    }

    /// Describes each miss for the operator, with what was expected and what was observed, and then the end of the log.
    pub fn explanation(&self) -> String {
        let block = |text: &str| text.trim_end().replace('\n', "\n            ");
        let show = |miss: &Miss| {
            let kind = miss.kind.name();
            let expected = block(&miss.expected);
            let observed = block(&miss.observed);
            format!("  miss:     {kind}\n  expected: {expected}\n  observed: {observed}\n")
        };
        let mut text: String =
            self.fault.iter().map(|fault| format!("{}\n{}", self.scenario.file, show(fault))).collect();
        for StepResult { line, title, score, misses } in self.steps.iter().filter(|step| !step.misses.is_empty()) {
            text += &format!("{}:{line}: {title} ({score})\n", self.scenario.file);
            text.extend(misses.iter().map(show));
        }
        if self.fault.is_none() && self.steps.len() < self.scored_steps() {
            text += &format!("Steps not tried after that: {}\n", self.scored_steps() - self.steps.len());
        }
        if !self.log.trim().is_empty() {
            text += &format!("The log ends:\n  {}\n", self.log.trim_end().replace('\n', "\n  "));
        }
        text
    }

    fn scored_steps(&self) -> usize {
        self.scenario.steps.iter().filter(|step| !step.is_setup).count()
    }
}
