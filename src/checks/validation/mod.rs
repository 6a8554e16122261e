//! Whether checks can fail: they must pass on a correct program, and reject each faulty one.

mod inputs;

use std::fmt;
use std::path::Path;

use futures_util::{StreamExt, TryStreamExt, stream};
pub use inputs::{hashes, unmapped};
use serde::Serialize;

use super::evaluator::Outcome;
use crate::config::spec::{Manifest, ManifestCheck};
use crate::error::Result;

const FEEDBACK_CHARS: usize = 3000;

/// The result of a trial, a counterexample, a claim or a whole validation. Each of those uses three of the variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// The trial's check exited with status 0.
    Passed,
    /// The trial's check exited with a status that the manifest lists as a rejection.
    Rejected,
    /// A check of the counterexample's own claim rejected it.
    Caught,
    /// No check of the counterexample's own claim rejected it.
    Escaped,
    /// The claim has counterexamples and all were caught, or every claim of the report is validated.
    Validated,
    /// The claim has no counterexample, or one escaped.
    Gap,
    /// The report has a claim with a gap, or has no claim.
    Gaps,
    /// A check neither passed nor rejected, or did not pass on the control.
    Error,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The result of validating the checks of one manifest.
#[derive(Debug, Serialize)]
pub struct Report {
    pub name: String,
    pub goal: String,
    pub assumptions: Vec<String>,
    /// The gaps that the manifest itself admits to.
    pub gaps: Vec<String>,
    /// The overall result: `Validated`, `Gaps` or `Error`.
    pub outcome: Status,
    /// The trials on the correct program. Unless all of them pass, no counterexample is tried.
    pub control: Vec<Trial>,
    pub counterexamples: Vec<Counterexample>,
    pub claims: Vec<Claim>,
}

/// One run of one check on one fixture. Its status is `Passed`, `Rejected` or `Error`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Trial {
    pub check: String,
    pub status: Status,
    pub exit_code: Option<u8>,
    /// How the check ended, and the last of what it printed.
    pub feedback: String,
}

/// The trials on one faulty program. Its status is `Caught`, `Escaped` or `Error`.
#[derive(Debug, Serialize)]
pub struct Counterexample {
    pub id: String,
    /// The id of the claim that the program violates.
    pub claim: String,
    pub status: Status,
    pub checks: Vec<Trial>,
}

/// The result for one claim of the manifest. Its status is `Validated`, `Gap` or `Error`.
#[derive(Debug, Serialize)]
pub struct Claim {
    pub id: String,
    pub description: String,
    pub status: Status,
    /// The ids of its counterexamples that were caught.
    pub caught: Vec<String>,
}

/// Tries every check on the control, and then on the counterexamples, `at_once` of them at a time. `run` runs a check
/// in a fresh copy of a fixture.
pub async fn validate(
    manifest: &Manifest,
    at_once: usize,
    run: impl AsyncFn(&Path, &ManifestCheck) -> Result<Outcome>,
) -> Result<Report> {
    let try_on = async |fixture: &Path| -> Result<Vec<Trial>> {
        let mut trials = Vec::new();
        for check in &manifest.checks {
            trials.push(trial(check, &run(fixture, check).await?));
        }
        Ok(trials)
    };
    let Manifest { name, goal, assumptions, gaps, .. } = manifest.clone();
    let control = try_on(&manifest.control).await?;
    let counterexamples = Vec::new();
    let claims = Vec::new();
    let mut report = Report { name, goal, assumptions, gaps, outcome: Status::Error, control, counterexamples, claims };
    if report.control.iter().any(|trial| trial.status != Status::Passed) {
        return Ok(report);
    }
    let tried = stream::iter(&manifest.counterexamples).map(|example| try_on(&example.dir)).buffered(at_once);
    for (example, checks) in manifest.counterexamples.iter().zip(tried.try_collect::<Vec<_>>().await?) {
        let own = manifest.claims.iter().filter(|claim| claim.id == example.claim).flat_map(|claim| &claim.checks);
        let rejects = |id: &String| checks.iter().any(|trial| trial.check == *id && trial.status == Status::Rejected);
        let status = if checks.iter().any(|trial| trial.status == Status::Error) {
            Status::Error
        } else if own.into_iter().any(rejects) {
            Status::Caught
        } else {
            Status::Escaped
        };
        report.counterexamples.push(Counterexample {
            id: example.id.clone(),
            claim: example.claim.clone(),
            status,
            checks,
        });
    }
    for claim in &manifest.claims {
        let own = Vec::from_iter(report.counterexamples.iter().filter(|example| example.claim == claim.id));
        let caught = own.iter().filter(|example| example.status == Status::Caught).map(|example| example.id.clone());
        let status = summary(own.iter().map(|example| example.status).collect(), Status::Caught, Status::Gap);
        report.claims.push(Claim {
            id: claim.id.clone(),
            description: claim.description.clone(),
            status,
            caught: caught.collect(),
        });
    }
    report.outcome = summary(report.claims.iter().map(|claim| claim.status).collect(), Status::Validated, Status::Gaps);
    Ok(report)
}

fn summary(parts: Vec<Status>, good: Status, short: Status) -> Status {
    if parts.contains(&Status::Error) {
        Status::Error
    } else if !parts.is_empty() && parts.iter().all(|part| *part == good) {
        Status::Validated
    } else {
        short
    }
}

fn trial(check: &ManifestCheck, outcome: &Outcome) -> Trial {
    let status = match outcome.code() {
        Some(0) => Status::Passed,
        Some(code) if check.rejections.contains(&code) => Status::Rejected,
        _ => Status::Error,
    };
    Trial { check: check.id.clone(), status, exit_code: outcome.code(), feedback: outcome.describe(FEEDBACK_CHARS) }
}

impl Report {
    /// Lists what keeps the report from being `Validated`.
    pub fn faults(&self) -> Vec<String> {
        let on = |fixture: &str, trial: &Trial| format!("on {fixture}, `{}` {}", trial.check, trial.feedback);
        let failing = self.control.iter().filter(|trial| trial.status != Status::Passed);
        let mut faults = Vec::from_iter(failing.map(|trial| on("the control", trial)));
        for Counterexample { id, claim, status, checks } in &self.counterexamples {
            let broken = checks.iter().filter(|trial| trial.status == Status::Error);
            faults.extend(broken.map(|trial| on(&format!("`{id}`"), trial)));
            if *status == Status::Escaped {
                faults.push(format!("`{id}` escaped every check of `{claim}`"));
            }
        }
        let untried = |claim: &&Claim| self.counterexamples.iter().all(|example| example.claim != claim.id);
        faults.extend(self.claims.iter().filter(untried).map(|claim| format!("`{}` has no counterexample", claim.id)));
        faults
    }

    /// Returns the status for wgm to exit with: 0 if validated, 1 for gaps, and 2 for an error.
    pub fn exit_code(&self) -> u8 {
        match self.outcome {
            Status::Validated => 0,
            Status::Gaps => 1,
            _ => 2,
        }
    }
}
