//! One pass through the loop, and what its steps have found so far.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::checking::claim::Claim;
use super::checking::kept_tests::ShownTests;
use super::checking::verifier::Assignment;
use super::policy::{Closing, Fault, Observed};
use crate::journal::{Ending, Feedback, Verification};
use crate::workspace::{Change, ProjectPath, SnapshotId};

/// The findings of one iteration, or of a step outside any, such as the probe or a baseline.
pub struct Iteration {
    /// Counts from 1. A step before the first iteration has 0.
    pub number: u64,
    pub started_at: Timestamp,
    pub began: Instant,
    /// The project as it was when the iteration first began.
    pub before: SnapshotId,
    /// Whether it was begun before, and cut off.
    pub is_resumed: bool,
    /// The time spent on usage limits, toolchains and dependencies, which is not idle time.
    pub waited: Duration,
    /// The files that the agent has changed in this iteration.
    pub changes: Vec<Change>,
    /// The paths that the guards have put back, each time with the snapshot that still has the discarded versions.
    pub restored: Vec<(Vec<ProjectPath>, SnapshotId)>,
    /// Whether the plan has checks of its own that run in the sandbox, and so need the dependencies.
    pub plan_has_checks: bool,
    pub shown_tests: ShownTests,
    /// What the verifier is to be asked about, if anything.
    pub to_verify: Option<Assignment>,
    pub verification: Option<Verification>,
    /// The claim that the whole of the work is done, until it has been assessed.
    pub claim: Option<Claim>,
    /// The facts on which the policy decides.
    pub seen: Observed,
    /// What the next prompt is to say went wrong.
    pub feedback: Option<Feedback>,
}

impl Iteration {
    /// Begins with no findings, on the project as `before` has it.
    pub fn new(number: u64, before: SnapshotId) -> Self {
        Self {
            number,
            started_at: Timestamp::now(),
            began: Instant::now(),
            before,
            is_resumed: false,
            waited: Duration::ZERO,
            changes: Vec::new(),
            restored: Vec::new(),
            plan_has_checks: false,
            shown_tests: ShownTests::new(),
            to_verify: None,
            verification: None,
            claim: None,
            seen: Observed::default(),
            feedback: None,
        }
    }

    /// Whether a claim has been made and upheld.
    pub fn is_done(&self) -> bool {
        self.seen.closing == Some(Closing::Claim { upheld: true })
    }

    /// Whether no step has failed so far.
    pub fn is_sound(&self) -> bool {
        self.seen.fault.is_none()
    }

    /// Returns the ending with which a step has ended the run, if one has.
    pub fn ending(&self) -> Option<&Ending> {
        match &self.seen.fault {
            Some(Fault::Final(ending)) => Some(ending),
            _ => None,
        }
    }

    /// Fails the iteration. The first fault stands, and the next prompt has the headline of each.
    pub fn fail(&mut self, fault: Fault, feedback: Feedback) {
        self.seen.fault.get_or_insert(fault);
        match &mut self.feedback {
            Some(first) => first.headline = format!("{}\n{}", first.headline, feedback.headline),
            None => self.feedback = Some(feedback),
        }
    }

    /// Fails the iteration for a check that did not pass. The next prompt has the output of each such check.
    pub fn fail_check(&mut self, name: String, headline: String, output: String) {
        if let Some(earlier) = &mut self.feedback {
            earlier.output += &output;
        }
        self.fail(Fault::Gate(name), Feedback::new(headline).with_output(output));
    }

    /// Records that the claim is refused, even if it had been upheld before a later check.
    pub fn refuse_claim(&mut self) {
        self.seen.closing = Some(Closing::Claim { upheld: false });
    }

    /// Fails the iteration, and ends the run with it.
    pub fn end(&mut self, ending: Ending) {
        self.seen.fault = Some(Fault::Final(ending));
    }
}
